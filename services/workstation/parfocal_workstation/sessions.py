"""Who is signed in, and the brake on guessing passwords."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from fastapi import HTTPException

from parfocal.client import Lab
from parfocal.contracts.access import Account, Credentials
from parfocal.contracts.base import folded
from parfocal_workstation.tokens import Tokens

IDLE_S = 15 * 60
LONGEST_S = 12 * 3600
RECHECK_S = 1  # how long a changed role, share, password or token may go unnoticed
FREE_GUESSES = {"user": 5, "address": 30}
FORGIVEN_AFTER_S = 3600
LONGEST_LOCK_S = 15 * 60


@dataclass
class Session:
    credentials: Credentials
    began: float
    active: float
    checked: float


class Sessions:
    """Kept here, so that signing out ends one for good. The cookie holds only its key."""

    def __init__(self, lab: Lab, clock: Callable[[], float] = time.monotonic) -> None:
        self._lab, self._clock = lab, clock
        self.tokens = Tokens(lab, clock, RECHECK_S)
        self._lock = threading.Lock()
        self._open: dict[str, Session] = {}
        self._guesses: dict[tuple[str, str], tuple[int, float]] = {}  # how many, and the last
        self._token: str | None = None
        self.guest: str | None = None

    def invite(self, guest: str | None) -> str:
        self._token, self.guest = secrets.token_urlsafe(24), guest
        return self._token

    def check_token(self, token: str, *, spend: bool) -> None:
        with self._lock:
            if not (self._token and secrets.compare_digest(token.encode(), self._token.encode())):
                raise HTTPException(401, "This link has been used, or is from an earlier start.")
            if spend:
                self._token = None

    def begin(self, credentials: Credentials) -> str:
        now, key = self._clock(), secrets.token_urlsafe(32)
        with self._lock:
            self._open = {k: one for k, one in self._open.items() if self._is_alive(one)}
            self._open[key] = Session(credentials, now, now, now)
        return key

    def end(self, key: str | None) -> None:
        self._open.pop(key or "", None)

    def needs_recheck(self, key: str | None) -> bool:
        session = self._open.get(key or "")
        return session is not None and self._clock() - session.checked > RECHECK_S

    def recheck(self, key: str) -> None:
        if session := self._open.get(key):
            now = self._lab.credentials(session.credentials.account.name)
            if now.account.disabled or now.password_hash != session.credentials.password_hash:
                self.end(key)
            session.credentials, session.checked = now, self._clock()

    def account(self, key: str | None, *, active: bool) -> Account | None:
        """`active` is for what the user did, and not what the page does by itself."""
        if (session := self._open.get(key or "")) is None or not self._is_alive(session):
            return None
        if active:
            session.active = self._clock()
        return session.credentials.account

    def has_password(self, key: str | None) -> bool:
        session = self._open.get(key or "")
        return bool(session and session.credentials.password_hash)

    def verify(self, name: str, password: str, address: str) -> Credentials | None:
        """Each wrong guess past the free ones doubles the wait, for the name and the address."""
        guessers = (("user", folded(name)), ("address", address))
        with self._lock:
            now = self._clock()
            self._guesses = {
                k: v for k, v in self._guesses.items() if now - v[1] < FORGIVEN_AFTER_S
            }
            if (wait_s := max(map(self._wait_s, guessers))) > 0:
                retry = {"Retry-After": str(math.ceil(wait_s))}
                raise HTTPException(429, f"Too many attempts. Wait {math.ceil(wait_s)} s.", retry)
            # Counted first, so that guesses made all at once gain nothing.
            before = self._guesses.get(guessers[1], (0, now))
            for guesser in guessers:
                self._guesses[guesser] = (self._guesses.get(guesser, (0, 0))[0] + 1, now)
        if found := self._lab.verify_password(name, password):
            with self._lock:
                # The address is forgiven this name's typos, and not its guesses at other names.
                own = self._guesses.pop(guessers[0], (1, now))[0]
                count = self._guesses.get(guessers[1], before)[0]
                self._guesses[guessers[1]] = (max(count - own, 0), before[1])
        return found

    def _wait_s(self, guesser: tuple[str, str]) -> float:
        count, last = self._guesses.get(guesser, (0, 0))
        if (excess := count - FREE_GUESSES[guesser[0]]) < 0:
            return 0
        return last + min(15 * 2 ** min(excess, 10), LONGEST_LOCK_S) - self._clock()

    def _is_alive(self, session: Session) -> bool:
        now = self._clock()
        return now - session.active < IDLE_S and now - session.began < LONGEST_S

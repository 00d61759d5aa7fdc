"""Who is signed in, and the brake on guessing passwords."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from fastapi import HTTPException

from parfocal.client import Lab
from parfocal.contracts.access import (
    IDLE_S,
    BeginSession,
    CheckSession,
    Credentials,
    EndSession,
    KeepSession,
    Session,
)
from parfocal.contracts.base import content_id, folded
from parfocal_workstation.tokens import Tokens

KEEP_EVERY_S = 10
RECHECK_S = 1  # how long a changed role, share, password or token may go unnoticed
FREE_GUESSES = {"user": 5, "address": 30}
FORGIVEN_AFTER_S = 3600
LONGEST_LOCK_S = 15 * 60


class Checked(NamedTuple):
    session: Session
    at: float
    kept: float  # when case-records was last told that its user is active


class Sessions:
    """case-records keeps them, so a restart signs nobody out. The cookie holds only a key."""

    def __init__(self, lab: Lab, clock: Callable[[], float] = time.time) -> None:
        self._lab, self._clock = lab, clock
        self.tokens = Tokens(lab, clock)
        self._lock = threading.Lock()
        self._checked: dict[str, Checked] = {}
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

    def begin(self, name: str, origin: str) -> tuple[str, Session]:
        """Sign a user in, and give their session with its key."""
        key, now = secrets.token_urlsafe(32), self._clock()
        session = self._lab.node.ask(
            BeginSession(actor=name, key_hash=content_id(key), at=now, origin=origin)
        )
        with self._lock:
            self._checked = {k: one for k, one in self._checked.items() if now - one.at < IDLE_S}
            self._checked[key] = Checked(session, now, now)
        return key, session

    def end(self, key: str | None) -> None:
        if key and (session := self.check(key, active=False)):
            name = session.account.name
            self._lab.node.ask(EndSession(actor=name, key_hash=content_id(key), at=self._clock()))
            with self._lock:
                self._checked.pop(key, None)

    def recall(self, key: str, *, active: bool, within_s: float = RECHECK_S) -> Session | None:
        """Give a session that needs no checking now."""
        checked, now = self._checked.get(key), self._clock()
        if (
            checked
            and abs(now - checked.at) <= within_s
            and not (active and now - checked.kept > KEEP_EVERY_S)
        ):
            return checked.session
        return None

    def check(self, key: str, *, active: bool) -> Session | None:
        """Ask case-records. `active` is for what the user did, and not what the page does."""
        known, facts = self._checked.get(key), {"key_hash": content_id(key), "at": self._clock()}
        now, kept = self._clock(), known.kept if known else -math.inf
        session = self._lab.node.ask(CheckSession(**facts))
        if session and active and now - kept > KEEP_EVERY_S:
            self._lab.node.ask(KeepSession(**facts))
            kept = now
        with self._lock:
            self._checked.pop(key, None)
            if session:
                self._checked[key] = Checked(session, now, kept)
        return session

    def verify(self, name: str, password: str, address: str) -> Credentials | None:
        """Check a password, and give its account's credentials if it is right.

        Each wrong guess past the free ones doubles the wait, for the name and the address.
        """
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

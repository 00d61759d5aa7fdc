"""The tokens that programs sign in with."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from parfocal.client import Lab
from parfocal.contracts.access import IDLE_S
from parfocal.contracts.base import content_id
from parfocal.contracts.message import Account

LONGEST = 500


def bearer_token(connection: HTTPConnection) -> str | None:
    """Give the bearer token in a request's Authorization header, or None if there is none."""
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Tokens:
    """Used from the event loop only."""

    def __init__(self, lab: Lab, clock: Callable[[], float]) -> None:
        self._lab, self._clock = lab, clock
        self._checked: dict[str, tuple[Account, float]] = {}  # by digest

    async def account(self, token: str, *, within_s: float) -> Account | None:
        """Find a token's account. An answer stands for `within_s`."""
        if not 0 < len(token) <= LONGEST:
            return None
        digest, now = content_id(token), self._clock()
        if (known := self._checked.get(digest)) and now - known[1] <= within_s:
            return known[0]
        account = await run_in_threadpool(self._lab.account_of_token, token)
        self._checked = {
            other: known
            for other, known in self._checked.items()
            if other != digest and now - known[1] <= IDLE_S
        }
        if account:
            self._checked[digest] = account, now
        return account

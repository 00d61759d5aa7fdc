"""Who holds the controls, and who may watch."""

import threading
import time
from collections.abc import Callable, Iterable

from parfocal.contracts.base import folded
from parfocal.contracts.microscope import LEASE_S, ChangeLease, Lease
from parfocal.errors import BadInput, Conflict

CLAIM_S = 60  # that a user has to take up the controls that were handed over
MAX_ASKING = 20


class Controls:
    """A user holds the controls for as long as one of their connections shows signs of life."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.stops = 0
        self._clock = clock
        self._lock = threading.RLock()
        self._holder: str | None = None
        self._expiries: dict[str, float] = {}  # by connection
        self._watchers: set[str] = set()
        self._asking: list[str] = []

    def lease(self) -> Lease:
        with self._lock:
            holder = self._current_holder()
            watchers, asking = sorted(self._watchers), self._asking
            return Lease(holder=holder, watchers=watchers, asking=asking, stops=self.stops)

    def change(self, request: ChangeLease) -> Lease:
        with self._lock:
            before = self.lease()
            user, holder = request.actor, before.holder
            if request.action == "ask":
                if not _is_among(user, [holder or user, *self._asking]):
                    self._asking = [*self._asking, user][-MAX_ASKING:]
            elif request.action == "release":
                if _is_among(user, [holder]):
                    self._expiries.pop(request.connection, None)
            elif request.action == "take" and holder is None:
                self._give(user, request.connection, LEASE_S)
            else:
                self.check_holder(user)
                self._as_holder(request)
            after = self.lease()
            return after.model_copy(update={"changed": after != before})

    def is_present(self, user: str) -> bool:
        return _is_among(user, [self._current_holder(), *self._watchers])

    def check_holder(self, user: str) -> None:
        if (holder := self._current_holder()) is None:
            raise Conflict(f"{user} does not hold the microscope's controls")
        if not _is_among(user, [holder]):
            raise Conflict(f"{holder} holds the microscope's controls; ask for them")

    def check_watcher(self, user: str) -> None:
        holder = self._current_holder()
        if not _is_among(user, [holder or user, *self._watchers]):
            raise Conflict(f"{holder} is at the microscope, and has not admitted {user} to watch")

    def _as_holder(self, request: ChangeLease) -> None:
        if request.action in ("take", "renew"):
            self._holder = request.actor  # as they spell it
            self._expiries.pop("unclaimed", None)
            self._expiries[request.connection] = self._clock() + LEASE_S
        elif request.user is None:
            raise BadInput(f"say whom to {request.action}")
        elif request.action == "admit":
            self._watchers.add(request.user)
            self._answered(request.user)
        elif request.action == "dismiss":
            self._unwatch(request.user)
            self._answered(request.user)
        else:
            self._watchers.add(request.actor)
            self._give(request.user, "unclaimed", CLAIM_S)

    def _give(self, user: str, connection: str, for_s: float) -> None:
        self._holder, self._expiries = user, {connection: self._clock() + for_s}
        self._unwatch(user)
        self._answered(user)

    def _unwatch(self, user: str) -> None:
        self._watchers = {other for other in self._watchers if not _is_among(user, [other])}

    def _answered(self, user: str) -> None:
        self._asking = [other for other in self._asking if not _is_among(user, [other])]

    def _current_holder(self) -> str | None:
        with self._lock:
            now = self._clock()
            self._expiries = {key: end for key, end in self._expiries.items() if end > now}
            if not self._expiries:
                self._holder, self._watchers, self._asking = None, set(), []
            return self._holder


def _is_among(user: str, others: Iterable[str | None]) -> bool:
    return folded(user) in (folded(other) for other in others if other)

"""What a process has done lately, and the heartbeat that tells the others."""

import socket
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from parfocal.contracts.base import new_id, now
from parfocal.contracts.operations import RECENT_S, Heartbeat, Work
from parfocal.errors import BadInput, NotFound

Kind = Literal["query", "step", "http"]
Outcome = Literal["ok", "refused", "failed"]
SLOT_S = 10
TIMES_KEPT = 200  # of each type of message


class Meter:
    def __init__(self) -> None:
        self.id = new_id()[:12]
        self.listeners: list[Callable[[str, Kind, str, float, Outcome], None]] = []
        self._started = now()
        self._lock = threading.Lock()
        self._slots: dict[int, Counter[tuple[str, str, Outcome]]] = defaultdict(Counter)
        self._times: dict[tuple[str, str], deque[float]] = defaultdict(
            lambda: deque(maxlen=TIMES_KEPT)
        )

    def observe(
        self, service: str, kind: Kind, type_: str, seconds: float, outcome: Outcome
    ) -> None:
        with self._lock:
            self._slots[self._forget()][service, type_, outcome] += 1
            self._times[service, type_].append(seconds)
        for listener in self.listeners:
            listener(service, kind, type_, seconds, outcome)

    @contextmanager
    def timing(self, service: str, kind: Kind, type_: str) -> Iterator[None]:
        began = time.perf_counter()
        outcome: Outcome = "failed"
        try:
            yield
            outcome = "ok"
        except BadInput, NotFound:
            outcome = "refused"
            raise
        finally:
            self.observe(service, kind, type_, time.perf_counter() - began, outcome)

    def heartbeat(self, services: Sequence[str], microscope: str | None) -> Heartbeat:
        from importlib.metadata import version

        with self._lock:
            self._forget()
            counts = sum(self._slots.values(), Counter())
            times = {key[:2]: sorted(self._times[key[:2]]) for key in counts}
        work = [
            Work(
                service=service,
                type=type_,
                count=sum(counts[service, type_, end] for end in ("ok", "refused", "failed")),
                refused=counts[service, type_, "refused"],
                failed=counts[service, type_, "failed"],
                median_s=seconds[len(seconds) // 2],
                slow_s=seconds[int(0.95 * len(seconds))],
            )
            for (service, type_), seconds in sorted(times.items())
        ]
        return Heartbeat(
            id=self.id,
            host=socket.gethostname(),
            version=version("parfocal"),
            services=sorted(services),
            microscope=microscope,
            started=self._started,
            work=work,
        )

    def _forget(self) -> int:
        """Drop the slots that are no longer recent, and give the present one."""
        slot = int(time.monotonic() // SLOT_S)
        for old in [each for each in self._slots if each <= slot - RECENT_S // SLOT_S]:
            del self._slots[old]
        return slot

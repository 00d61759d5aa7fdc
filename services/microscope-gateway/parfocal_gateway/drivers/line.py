"""Requests and their replies over a serial port, for any controller.

Replies carry no request number, so a late one looks like the answer to the next request. After any
fault the line therefore counts as out of step. It sends nothing more until it has sent a handshake,
whose reply is like no other, and has thrown away everything that came before that reply.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from parfocal.errors import Unavailable
from parfocal_gateway.description import Part
from parfocal_gateway.drivers.port import Framing, Port, readable
from parfocal_gateway.drivers.readings import Unanswered, retried
from parfocal_gateway.drivers.waiting import polls, raise_if_halted

INTEGER = r"[+-]?\d{1,15}"
DECIMAL = rf"{INTEGER}(?:\.\d+)?"


class Refused(Unavailable):
    """The controller answered with an error."""


class Handshake(NamedTuple):
    request: str
    reply: str  # a pattern that is found in its reply, and in no other
    undo: str | None = None  # undoes it, on closing


@dataclass(frozen=True)
class Dialect:
    name: str
    framing: Framing
    handshakes: tuple[Handshake, ...]
    # Each is given the request and a line that is not the reply hoped for.
    refusal: Callable[[str, str], str | None] = lambda request, line: None
    is_unsolicited: Callable[[str, str], bool] = lambda request, line: False
    advice: str = "check the power, the cable and the baud rate"


class Line:
    def __init__(self, part: Part, dialect: Dialect, traffic: Callable[[str], None]) -> None:
        self.dialect = dialect
        self.name = f"{dialect.name} on {part.port}"
        self._port = Port(part, dialect.framing, traffic)
        self._timeout_s = part.timeout_s
        self._lock = threading.RLock()
        self._halt: threading.Event | None = None
        self._handshakes = list(dialect.handshakes)
        self._unanswered: Counter[Handshake] = Counter()
        self._undo_requests: set[str] = set()
        self._unconfirmed_stop: str | None = None
        self._in_step = False

    @contextmanager
    def reserved(self, halt: threading.Event | None = None) -> Iterator[None]:
        """Keep other threads off the line. Within, `halt` ends any wait and bars any request."""
        with self._lock:
            outer, self._halt = self._halt, halt
            try:
                yield
            finally:
                self._halt = outer

    def connect(self, *more: Handshake) -> None:
        """Make sure that the controller is there, and is what the description says."""
        with self._lock:
            if more:
                self._handshakes += more
                self._in_step = False
            retried(self.tell)

    def tell(self, *requests: str) -> None:
        """Send requests that have no reply."""
        with self._exchange():
            self._get_in_step()
            for request in requests:
                raise_if_halted(self._halt)
                self._port.write(request)

    def ask(self, request: str, reply: str, timeout_s: float | None = None) -> re.Match[str]:
        with self._lock:
            self.tell(request)
            return self.reply_to(request, reply, timeout_s)

    def reply_to(self, request: str, reply: str, timeout_s: float | None = None) -> re.Match[str]:
        """Read the next line that is not unsolicited. All of it must match pattern `reply`."""
        with self._exchange():
            for line in self._incoming(timeout_s or self._timeout_s):
                if match := re.fullmatch(reply, line):
                    return match
                if reason := self.dialect.refusal(request, line):
                    raise Refused(f"{self.name} refused {readable(request)}: {readable(reason)}")
                if not self.dialect.is_unsolicited(request, line):
                    raise Unanswered(
                        f"{self.name} gave a garbled reply to {readable(request)}: {line[:60]!a}"
                    )
            raise self._silence(request)

    def interrupt(self, stop: str) -> None:
        """Send `stop` now, in step or not, and again until the controller is next heard from."""
        with self._lock:
            self._in_step, self._unconfirmed_stop = False, stop
            self._port.write(stop)

    def close(self) -> None:
        with self._lock:
            with suppress(Unavailable):
                while self._undo_requests:
                    self._port.write(self._undo_requests.pop())
            self._port.close()

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except BaseException:
                self._in_step = False
                raise

    def _get_in_step(self) -> None:
        if self._in_step and self._is_quiet():
            return
        self._port.drop_unfinished_line()
        if self._unconfirmed_stop:
            for _ in range(2):  # the first is lost if the line went in the middle of a request
                self._port.write(self._unconfirmed_stop)
        for handshake in self._handshakes:
            self._handshake(handshake)
        self._in_step, self._unconfirmed_stop = True, None

    def _is_quiet(self) -> bool:
        """Tell whether nothing has come unasked. A port that died while idle gets reopened."""
        try:
            return all(
                self.dialect.is_unsolicited("", line) for line in self._port.lines(wait=False)
            )
        except Unavailable:
            return False

    def _handshake(self, handshake: Handshake) -> None:
        self._port.write(handshake.request)
        self._unanswered[handshake] += 1
        if not self._hears(handshake):
            raise self._silence(handshake.request)
        # That may have answered an earlier handshake. Wait for the rest, unless they were lost.
        while self._unanswered[handshake] and self._hears(handshake):
            pass
        del self._unanswered[handshake]
        if handshake.undo:
            self._undo_requests.add(handshake.undo)

    def _hears(self, handshake: Handshake) -> bool:
        heard = any(re.search(handshake.reply, line) for line in self._incoming(self._timeout_s))
        self._unanswered[handshake] -= heard
        return heard

    def _incoming(self, timeout_s: float) -> Iterator[str]:
        for _ in polls(timeout_s, self._halt, every_s=0):
            yield from self._port.lines(wait=True)

    def _silence(self, request: str) -> Unanswered:
        return Unanswered(f"{self.name} did not answer {readable(request)}; {self.dialect.advice}")

"""A serial port as lines of text. It opens when needed, and again after a pulled cable."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import serial

from parfocal.errors import Unavailable
from parfocal_gateway.description import Part
from parfocal_gateway.drivers.waiting import POLL_S

ENCODING = "latin-1"  # one character for each byte, whatever the noise


@dataclass(frozen=True)
class Framing:
    baud: int
    stop_bits: int
    parity: str = serial.PARITY_NONE
    terminator: str = "\r"


class Port:
    def __init__(self, part: Part, framing: Framing, traffic: Callable[[str], None]) -> None:
        self.name = part.port
        self._terminator = framing.terminator
        self._traffic = traffic
        self._received = ""
        self._closed = False
        self._serial = serial.Serial(
            baudrate=part.baud or framing.baud,
            stopbits=part.stop_bits or framing.stop_bits,
            parity=framing.parity,
            timeout=POLL_S,
            write_timeout=part.timeout_s,
            exclusive=True,
        )
        self._serial.port = part.port  # given to the constructor, it would open at once

    def write(self, request: str) -> None:
        with self._connected():
            self._serial.write((request + self._terminator).encode(ENCODING))
        self._traffic(f"{self.name} > {readable(request)}")

    def lines(self, *, wait: bool) -> Iterator[str]:
        """Yield the whole lines that have come. `wait` allows a moment for one to begin."""
        with self._connected():
            wait = wait and self._terminator not in self._received
            self._received += self._serial.read(self._serial.in_waiting or wait).decode(ENCODING)
        while self._terminator in self._received:
            line, self._received = self._received.split(self._terminator, 1)
            self._traffic(f"{self.name} < {readable(line)}")
            if line := line.strip(" \n"):
                yield line

    def drop_unfinished_line(self) -> None:
        if self._received:
            self._traffic(f"{self.name} < {readable(self._received)} (dropped)")
        self._received = ""

    def close(self) -> None:
        self._closed = True
        self._disconnect()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if not self._serial.is_open:
            self._open()
        try:
            yield
        except OSError as error:
            self._disconnect()
            raise Unavailable(f"{self.name}: the connection was lost; check the cable") from error

    def _open(self) -> None:
        if self._closed:
            raise Unavailable(f"{self.name}: the port has been closed")
        try:
            self._serial.open()
        except Exception as error:  # pyserial lets termios.error and ValueError through
            raise Unavailable(f"{self.name}: cannot open the port: {_cause(error)}") from error

    def _disconnect(self) -> None:
        self._received = ""
        with suppress(OSError):
            self._serial.close()


def readable(text: str) -> str:
    """Escape a line's control characters, for a message or a log."""
    return text.encode("unicode_escape").decode()


def _cause(error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number == errno.EWOULDBLOCK:
        return "another program is using it"
    return os.strerror(number) if number else str(error)

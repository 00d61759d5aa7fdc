"""The lamp, focus and nosepiece of Olympus frames.

The commands are those of the IX2 and the BX-UCB. That an AX70 shares them is inferred.
A request begins with 1 for the frame or 2 for the focus drive, and its reply repeats its name.
"""

import re
from functools import cached_property

import serial

from parfocal.errors import BadInput
from parfocal_gateway.description import FocusPart, NosepiecePart
from parfocal_gateway.drivers.lamp import lamp_fraction
from parfocal_gateway.drivers.line import Dialect, Handshake, Line, Refused
from parfocal_gateway.drivers.motion import PositionWatch
from parfocal_gateway.drivers.port import Framing
from parfocal_gateway.drivers.readings import Reading, Unanswered, confirmed, retried

FOCUS_UNITS_PER_UM = 100
FULL_LAMP = 120  # tenths of a volt


def _name(text: str) -> str:
    return re.split(r"[ ?]", text)[0]


def _refusal(request: str, line: str) -> str | None:
    if line == f"{request[0]}x":
        return "unknown command"
    error = re.fullmatch(rf"{_name(request)} !,?(.*)", line)
    return f"error {error[1]}" if error else None


def _is_unsolicited(request: str, line: str) -> bool:
    # Replies come out of order, and the frame may report its own buttons.
    return bool(re.fullmatch(r"[12][A-Z]+ .+", line)) and _name(line) != _name(request)


def _log_in(unit: int) -> Handshake:
    return Handshake(f"{unit}LOG IN", f"{unit}LOG [+!]", undo=f"{unit}LOG OUT")


DIALECT = Dialect(
    "Olympus frame",
    Framing(baud=19200, stop_bits=2, parity=serial.PARITY_EVEN, terminator="\r\n"),
    handshakes=(Handshake("1UNIT?", "1UNIT "), _log_in(1)),
    refusal=_refusal,
    is_unsolicited=_is_unsolicited,
)


def _done(request: str) -> str:
    return rf"{_name(request)} \+"


def _number(line: Line, name: str) -> Reading:
    return (int(line.ask(f"{name}?", rf"{name} (\d{{1,10}})")[1]),)


class FocusMotor:
    def __init__(self, line: Line, part: FocusPart) -> None:
        line.connect(_log_in(2))
        self.link = line
        self._move_timeout_s = part.move_timeout_s
        tolerance = part.tolerance_um * FOCUS_UNITS_PER_UM
        self._watch = PositionWatch(line.name, self._read_units, tolerance, part.timeout_s)

    def start(self, target: Reading) -> None:
        """Send a relative move, since the absolute one has not been seen on a BX frame."""
        units = round(target[0] * FOCUS_UNITS_PER_UM)
        if units < 0:
            raise BadInput(f"{self.link.name} has no focus position below 0")
        distance = units - confirmed(self.link.name, self._read_units)[0]
        self._watch.expect((units,))
        if distance:
            request = f"2MOV {'N' if distance > 0 else 'F'},{abs(distance):.0f}"
            self.link.ask(request, _done(request), self._move_timeout_s)

    def is_moving(self) -> bool:
        return self._watch.is_moving()

    def stop(self) -> None:
        self._watch.expect(None)
        self.link.interrupt("2STOP")

    def read(self) -> Reading:
        return (self._read_units()[0] / FOCUS_UNITS_PER_UM,)

    def _read_units(self) -> Reading:
        return _number(self.link, "2POS")


class Turret:
    def __init__(self, line: Line, part: NosepiecePart) -> None:
        self.link = line
        self._move_timeout_s = part.move_timeout_s
        self._watch = PositionWatch(line.name, self.read, 0, part.timeout_s)

    def start(self, target: Reading) -> None:
        request = f"1OB {target[0]:.0f}"
        self._watch.expect(target)
        self.link.tell(request)
        with self.link.reserved(halt=None):  # nothing can stop a turn, so see it through
            self.link.reply_to(request, _done(request), self._move_timeout_s)

    def is_moving(self) -> bool:
        return self._watch.is_moving()

    def stop(self) -> None:
        self._watch.expect(None)

    def read(self) -> Reading:
        return _number(self.link, "1OB")


class Lamp:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._last_set = FULL_LAMP  # for a frame that does not tell, until one is set

    def set_level(self, percent: float) -> None:
        level = round(FULL_LAMP * lamp_fraction(percent))
        with self._line.reserved():
            if level:
                self._set(f"1LMP {level}")
                self._last_set = level
            self._set("1LMPSW ON" if level else "1LMPSW OFF")

    def level(self) -> float:
        with self._line.reserved():
            return 100 * confirmed(self._line.name, self._read)[0] / FULL_LAMP

    def _set(self, request: str) -> None:
        retried(lambda: self._line.ask(request, _done(request)))

    def _read(self) -> Reading:
        if self._line.ask("1LMPSW?", "1LMPSW (ON|OFF)")[1] == "OFF":
            return (0,)
        return _number(self._line, "1LMP") if self._tells_level else (self._last_set,)

    @cached_property
    def _tells_level(self) -> bool:
        # Not every frame is known to have this query, nor to answer one that it lacks.
        try:
            retried(lambda: _number(self._line, "1LMP"))
        except Refused, Unanswered:
            self._line.connect()  # or it is the whole frame that is silent
            return False
        return True

"""Märzhäuser TANGO and LStep stages and focus drives: `?` reads, and `!` writes in silence."""

import re
from typing import Literal

from parfocal_gateway.drivers.line import DECIMAL, Dialect, Handshake, Line
from parfocal_gateway.drivers.port import Framing
from parfocal_gateway.drivers.readings import Reading, retried

AXES = "xyz"
MOVING = "M"
AXIS_STATES = r"[@A-Z-]{2,4}(?:\.-?)?"
TANGO_ERRORS = {
    1: "no such axis",
    4: "unknown instruction",
    5: "out of range",
    11: "the joystick is blocking moves",
    12: "a limit switch was hit",
    27: "emergency stop",
    29: "the amplifiers are off",
    32: "the target is beyond the controller's limits",
}


def _refusal(request: str, line: str, meanings: dict[int, str]) -> str | None:
    if not (request.startswith("!") and re.fullmatch(r"\d{1,4}", line)):
        return None
    return meanings.get(int(line), f"error {line}")


TANGO = Dialect(
    "TANGO",
    Framing(baud=57600, stop_bits=2),
    handshakes=(Handshake("?version", "TANGO"),),
    refusal=lambda request, line: _refusal(request, line, TANGO_ERRORS),
)
LSTEP = Dialect(
    "LStep",
    Framing(baud=9600, stop_bits=2),
    handshakes=(Handshake("?ver", "Vers:L[SP]"),),
    refusal=lambda request, line: _refusal(request, line, {}),  # it may number them otherwise
)


class Axes:
    def __init__(self, line: Line, axes: Literal["xy", "z"]) -> None:
        self.link = line
        self._axes = axes
        self._is_tango = line.dialect is TANGO

    def start(self, target: Reading) -> None:
        retried(self._set_up)
        self._write("!moa", *(f"{um:.3f}" for um in target))

    def is_moving(self) -> bool:
        states = dict(zip(AXES, self.link.ask("?statusaxis", AXIS_STATES)[0], strict=False))
        return any(states.get(axis, MOVING) == MOVING for axis in self._axes)

    def stop(self) -> None:
        self.link.interrupt("!a" if self._is_tango else "a")

    def read(self) -> Reading:
        self._set_up()
        if self._axes == "z":
            return (float(self.link.ask("?pos z", DECIMAL)[0]),)
        reply = self.link.ask("?pos", rf"({DECIMAL}) +({DECIMAL})(?: +{DECIMAL}){{0,2}}")
        return float(reply[1]), float(reply[2])

    def _set_up(self) -> None:
        """Set micrometres and no end-of-move lines, each time: a restart undoes both unseen."""
        self.link.tell("!autostatus 0", *(["!err"] if self._is_tango else []))
        self._write("!dim", *("1" for _ in self._axes))

    def _write(self, instruction: str, *values: str) -> None:
        request = " ".join([instruction, *(["z"] if self._axes == "z" else []), *values])
        self.link.tell(request, "?err")
        self.link.reply_to(request, "0")

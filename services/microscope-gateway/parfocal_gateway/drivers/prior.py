"""Prior ProScan stages and focus drives."""

import re
from typing import NamedTuple

from parfocal.errors import Unavailable
from parfocal_gateway.description import MovingPart
from parfocal_gateway.drivers.line import DECIMAL, INTEGER, Dialect, Handshake, Line
from parfocal_gateway.drivers.port import Framing
from parfocal_gateway.drivers.readings import Reading, confirmed, retried

ACCEPTED = "R"
STOP = "I"  # it brakes, and so keeps count of the position, which K does not
ERRORS = {
    1: "no stage is connected",
    2: "it is not idle",
    4: "it could not parse that",
    5: "unknown command",
    7: "no focus drive is connected",
    8: "out of range",
    18: "its queue is full",
}


class Commands(NamedTuple):
    drive: str
    resolution: str
    move: str
    position: str
    position_reply: str
    busy_bits: int


XY = Commands("stage", "RES,S", "G", "P", rf"({INTEGER}), *({INTEGER}), *{INTEGER}", 0b011)
Z = Commands("focus drive", "RES,Z", "GZ", "PZ", rf"({INTEGER})", 0b100)


def _refusal(request: str, line: str) -> str | None:
    error = re.fullmatch(r"E,?(\d{1,4})", line)
    return ERRORS.get(int(error[1]), f"error {error[1]}") if error else None


DIALECT = Dialect(
    "ProScan",
    Framing(baud=9600, stop_bits=1),
    handshakes=(Handshake("?", "END$"),),
    refusal=_refusal,
    is_unsolicited=lambda _, line: (
        line == ACCEPTED
    ),  # from a stop, or from the move that it cut short
)


class Axes:
    def __init__(self, line: Line, commands: Commands, part: MovingPart) -> None:
        self.link = line
        self._commands = commands
        self._move_timeout_s = part.move_timeout_s

    def start(self, target: Reading) -> None:
        retried(self._set_up)
        (um_per_unit,) = confirmed(self.link.name, lambda: (self._um_per_unit(),))
        request = ",".join([self._commands.move, *(str(round(um / um_per_unit)) for um in target)])
        # Some firmware accepts at once and some on arrival, so this proves neither.
        self.link.ask(request, ACCEPTED, self._move_timeout_s)

    def is_moving(self) -> bool:
        return bool(int(self.link.ask("$", r"\d{1,3}")[0]) & self._commands.busy_bits)

    def stop(self) -> None:
        self.link.interrupt(STOP)

    def read(self) -> Reading:
        um_per_unit = self._um_per_unit()
        reply = self.link.ask(self._commands.position, self._commands.position_reply)
        return tuple(int(units) * um_per_unit for units in reply.groups())

    def _set_up(self) -> None:
        """Set numbered errors and standard mode, each time: a restart undoes both unseen."""
        self.link.ask("ERROR,0", "0")
        self.link.ask("COMP,0", "0")

    def _um_per_unit(self) -> float:
        size = float(self.link.ask(self._commands.resolution, DECIMAL)[0])
        if size <= 0:
            raise Unavailable(
                f"{self.link.name} has no {self._commands.drive}; connect it, then switch on"
            )
        return size

"""Lang MCL-2 and MCL-3 stages: registers are loaded, and then a command starts.

What is known comes from an MCL-3 and an early LStep. For the MCL-2 all of it is inferred.
"""

import re

from parfocal_gateway.description import StagePart
from parfocal_gateway.drivers.line import INTEGER, Dialect, Handshake, Line
from parfocal_gateway.drivers.motion import PositionWatch
from parfocal_gateway.drivers.port import Framing
from parfocal_gateway.drivers.readings import Reading, Unanswered, confirmed

SET_X, SET_Y, SET_Z, SET_COMMAND = "U\x00", "U\x01", "U\x02", "U\x07"
READ_X, READ_Y, READ_STATUS, START = "UC", "UD", "UF", "UP"
MOVE_RELATIVE = "v"  # the absolute move has not been seen on an MCL
STOP = "a"

END_OF_MOVE = r"[@AD][@AD.-]*"
STATUS = rf"^(?!{END_OF_MOVE}$).*[A-Za-z]{{2}}.*"  # its words are not known

DIALECT = Dialect(
    "MCL",
    Framing(baud=9600, stop_bits=2),
    handshakes=(Handshake(READ_STATUS, STATUS),),
    refusal=lambda _, line: line if line.startswith("ERR") else None,
    is_unsolicited=lambda _, line: bool(re.fullmatch(END_OF_MOVE, line)),
    advice="check the power, the cable, the baud rate, and that the joystick switch is on Auto",
)


class Axes:
    def __init__(self, line: Line, part: StagePart) -> None:
        self.link = line
        self._um_per_unit = part.um_per_unit
        # An MCL-3 may move Z too, by whatever its register was left holding.
        self._hold_z = [f"{SET_Z}0"] if part.driver == "mcl-3" else []
        tolerance = part.tolerance_um / part.um_per_unit
        self._watch = PositionWatch(line.name, self._read_units, tolerance, part.timeout_s)

    def start(self, target: Reading) -> None:
        x, y = (round(um / self._um_per_unit) for um in target)
        from_x, from_y = confirmed(self.link.name, self._read_units)
        self._watch.expect((x, y))
        self.link.tell(
            SET_COMMAND + MOVE_RELATIVE,
            f"{SET_X}{x - from_x:.0f}",
            f"{SET_Y}{y - from_y:.0f}",
            *self._hold_z,
            START,
        )

    def is_moving(self) -> bool:
        try:
            return self._watch.is_moving()
        except Unanswered:  # it may not answer until it has arrived
            return True

    def stop(self) -> None:
        self._watch.expect(None)
        self.link.interrupt(STOP)

    def read(self) -> Reading:
        return tuple(units * self._um_per_unit for units in self._read_units())

    def _read_units(self) -> Reading:
        x, y = (int(self.link.ask(request, INTEGER)[0]) for request in (READ_X, READ_Y))
        # One stray line would swap X and Y from then on. The status shows that none came.
        self.link.ask(READ_STATUS, STATUS)
        return x, y

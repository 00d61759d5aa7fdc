"""Moving, waiting for rest and halting, for every kind of motor."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Protocol

from parfocal.errors import BadInput, Unavailable
from parfocal_gateway.description import FocusPart, MovingPart, NosepiecePart, StagePart
from parfocal_gateway.drivers.readings import Reading, confirmed
from parfocal_gateway.drivers.waiting import polls, raise_if_halted
from parfocal_gateway.hardware import Halted

STOP_TIMEOUT_S = 5
STILL_S = 0.1  # a position that stays the same for this long is at rest
LAST_STEP_S = 0.005  # a reading is rounded, and so shows the target just before it is reached
JITTER_SHARE = 0.1  # of the tolerance: how far two readings of an encoder at rest may differ


class Link(Protocol):
    """What reaches a motor. Several motors may share one."""

    name: str

    def reserved(self, halt: threading.Event | None = None) -> AbstractContextManager[None]: ...


class Motor(Protocol):
    """One or two axes, in a controller's own words. Positions are in micrometres, or slots."""

    @property
    def link(self) -> Link: ...

    def start(self, target: Reading) -> None:
        """Send the move, once."""

    def is_moving(self) -> bool: ...

    def stop(self) -> None:
        """Send the stop, without waiting for anything first."""

    def read(self) -> Reading: ...


class Drive:
    def __init__(self, motor: Motor, part: MovingPart, jitter: float = 0) -> None:
        self._motor = motor
        self._link = motor.link
        self._move_timeout_s = part.move_timeout_s
        self._jitter = jitter

    def position(self) -> Reading:
        with self._link.reserved():
            return confirmed(self._link.name, self._motor.read, self._jitter)

    def move_to(self, target: Reading, halt: threading.Event) -> None:
        if not all(map(math.isfinite, target)):
            raise BadInput(f"cannot move to {target}")
        with self._link.reserved(halt):
            raise_if_halted(halt)
            try:
                self._motor.start(target)
                self._wait_for_rest(self._move_timeout_s, halt)
            except BaseException as failure:  # Ctrl-C too must leave the motor still
                self._stop_after(failure)
                raise

    def _wait_for_rest(self, timeout_s: float, halt: threading.Event | None) -> None:
        # Rest must be reported twice running: one report may be garbled, or come too early.
        for _ in polls(timeout_s, halt):
            if not self._motor.is_moving() and not self._motor.is_moving():
                return
        raise Unavailable(f"{self._link.name} did not come to rest in {timeout_s:g} s")

    def _stop_after(self, failure: BaseException) -> None:
        try:
            with self._link.reserved(halt=None):
                self._motor.stop()
                self._wait_for_rest(min(STOP_TIMEOUT_S, self._move_timeout_s), halt=None)
        except Unavailable as error:
            # A reply that was already on its way may have passed for the stop's receipt.
            with suppress(Unavailable), self._link.reserved(halt=None):
                self._motor.stop()
            is_cause = isinstance(failure, Unavailable) and not isinstance(failure, Halted)
            cause = failure if is_cause else error
            raise Unavailable(f"{cause}; the motor may still be moving") from failure


class PositionWatch:
    """Tells motion from rest by the position alone, for controllers that cannot be asked."""

    def __init__(
        self, name: str, read: Callable[[], Reading], tolerance: float, patience_s: float
    ) -> None:
        self._name = name
        self._read = read
        self._tolerance = tolerance
        self._patience_s = patience_s
        self.expect(None)

    def expect(self, target: Reading | None) -> None:
        """Begin to watch a move, or with None a stop, which may end anywhere."""
        self._target = target
        self._last: Reading | None = None
        self._since = time.monotonic()

    def is_moving(self) -> bool:
        asked_at, position = time.monotonic(), self._read()
        if position != self._last:
            self._last, self._since = position, time.monotonic()
        still_s = asked_at - self._since
        shortfall = math.dist(position, self._target or position)
        if shortfall <= self._tolerance:
            return still_s < (LAST_STEP_S if position == self._target else STILL_S)
        if still_s > self._patience_s:
            raise Unavailable(f"{self._name} stopped short of its target; is it at a limit?")
        return True


class MotorStage:
    def __init__(self, motor: Motor, part: StagePart) -> None:
        self._drive = Drive(motor, part, JITTER_SHARE * part.tolerance_um)

    def move_to(self, x_um: float, y_um: float, halt: threading.Event) -> None:
        self._drive.move_to((x_um, y_um), halt)

    def position(self) -> tuple[float, float]:
        x_um, y_um = self._drive.position()
        return x_um, y_um


class MotorFocus:
    def __init__(self, motor: Motor, part: FocusPart) -> None:
        self._drive = Drive(motor, part, JITTER_SHARE * part.tolerance_um)
        self._sign = -1 if part.reversed else 1

    def move_to(self, z_um: float, halt: threading.Event) -> None:
        self._drive.move_to((self._sign * z_um,), halt)

    def position(self) -> float:
        return self._sign * self._drive.position()[0]


class MotorNosepiece:
    def __init__(self, motor: Motor, part: NosepiecePart) -> None:
        self._drive = Drive(motor, part)

    def turn_to(self, position: int, halt: threading.Event) -> None:
        self._drive.move_to((position,), halt)

    def position(self) -> int:
        return round(self._drive.position()[0])

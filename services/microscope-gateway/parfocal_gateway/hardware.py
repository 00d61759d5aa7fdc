"""What the gateway needs of a microscope's parts. Lengths are in micrometres.

A call that moves something returns once it is at rest. It watches `halt`, and when that is set it
stops the motor and raises `Halted`. Any other failure raises `Unavailable`, naming the cause.
Limits are the gateway's business, and not a driver's.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from parfocal.errors import Cancelled


class Halted(Cancelled):
    def __init__(self) -> None:
        super().__init__("the microscope was stopped")


class Stage(Protocol):
    def move_to(self, x_um: float, y_um: float, halt: threading.Event) -> None: ...

    def position(self) -> tuple[float, float]: ...


class Focus(Protocol):
    """A greater position brings the objective and the slide closer together."""

    def move_to(self, z_um: float, halt: threading.Event) -> None: ...

    def position(self) -> float: ...


class Lamp(Protocol):
    def set_level(self, percent: float) -> None:
        """Set the brightness; 0 is off."""

    def level(self) -> float: ...


class Nosepiece(Protocol):
    """Positions count from 1."""

    def turn_to(self, position: int, halt: threading.Event) -> None: ...

    def position(self) -> int: ...


class Camera(Protocol):
    def grab(self, halt: threading.Event) -> np.ndarray:
        """Take an RGB uint8 frame whose exposure began after this call did."""

    def latest(self, halt: threading.Event) -> np.ndarray:
        """Give the next frame that no call has returned yet, however old: for a live view."""


@dataclass(frozen=True)
class Hardware:
    """A part that is None is worked by hand."""

    camera: Camera
    stage: Stage | None = None
    focus: Focus | None = None
    lamp: Lamp | None = None
    nosepiece: Nosepiece | None = None
    close: Callable[[], object] = lambda: None

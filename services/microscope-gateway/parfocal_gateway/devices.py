"""What the gateway needs of a microscope's parts."""

from typing import Protocol

import numpy as np

from parfocal.contracts.microscope import StagePosition


class Stage(Protocol):
    limits: tuple[StagePosition, StagePosition]

    def move_to(self, target: StagePosition) -> None:
        """Returns when the stage is at rest."""

    def position(self) -> StagePosition: ...


class Camera(Protocol):
    pixel_size_um: float | None

    def grab(self) -> np.ndarray:
        """An RGB frame that was exposed after this call began."""

"""A stage and a camera that look at a slide file."""

import cmath
import math
from pathlib import Path

import numpy as np

from parfocal.contracts.microscope import NOMINAL_PIXEL_SIZE_UM, StagePosition
from parfocal.errors import Unavailable, file_errors
from parfocal.images.slide import Slide
from parfocal.slides.pose import similarity

FRAME_SIZE = (1024, 768)
CAMERA_ANGLE_DEG = 7
NOISE_GREY_LEVELS = 1.5


class SimulatedStage:
    """Its origin is the slide's top-left corner. Like a real one, it stays where it was left."""

    def __init__(self, slide: Slide, memory: Path) -> None:
        self.um_per_slide_px = slide.pixel_size_um or NOMINAL_PIXEL_SIZE_UM
        width_um, height_um = (side * self.um_per_slide_px for side in (slide.width, slide.height))
        self.limits = StagePosition(x_um=0, y_um=0), StagePosition(x_um=width_um, y_um=height_um)
        self._middle = StagePosition(x_um=width_um / 2, y_um=height_um / 2)
        self._memory = memory

    def move_to(self, target: StagePosition) -> None:
        with file_errors(self._memory, Unavailable):
            draft = self._memory.with_suffix(".new")
            draft.write_text(target.model_dump_json())
            draft.replace(self._memory)

    def position(self) -> StagePosition:
        if not self._memory.exists():
            return self._middle
        return StagePosition.model_validate_json(self._memory.read_text())


class SimulatedCamera:
    """Centred on the stage's position, turned a little, with one pixel for each of the slide's."""

    def __init__(self, slide: Slide, stage: SimulatedStage) -> None:
        self.pixel_size_um = slide.pixel_size_um
        self._slide = slide
        self._stage = stage

    def grab(self) -> np.ndarray:
        at = self._stage.position()
        centre = complex(at.x_um, at.y_um) / self._stage.um_per_slide_px
        turn = cmath.rect(1, math.radians(CAMERA_ANGLE_DEG))
        matrix = similarity(turn, centre - turn * complex(*FRAME_SIZE) / 2)
        image = self._slide.view(matrix, FRAME_SIZE)
        rng = np.random.default_rng(np.array([at.x_um, at.y_um]).view(np.uint64))
        noise = rng.standard_normal(image.shape, np.float32) * NOISE_GREY_LEVELS
        return np.rint(image + noise).clip(0, 255).astype(np.uint8)

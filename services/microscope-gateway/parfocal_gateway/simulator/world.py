"""The truth about a simulated microscope. Only its own parts, and `ByHand`, look at it."""

import cmath
import math
import threading
from pathlib import Path

import numpy as np

from parfocal.contracts.base import Model, Point
from parfocal.contracts.microscope import ByHand, Truth
from parfocal.errors import Unavailable, file_errors
from parfocal.images.slide import open_slide
from parfocal_gateway.description import Description, Objective
from parfocal_gateway.simulator_settings import SimulatorSettings

NOMINAL_PIXEL_SIZE_UM = 0.5  # glass must have some size, even if its file gives none
PARFOCAL_ERROR = 0.4  # of the objectives' sideways offset


class State(Model):
    first_slide: Path
    slide: Path
    shift_um: Point = (0, 0)
    turn_deg: float = 0
    motor_um: Point  # what the controller counts
    carriage_um: Point  # where the slide is, within the backlash
    focus_um: float
    objective: int = 0
    lamp_percent: float = 50
    moves: int = 0


class World:
    """Like a real microscope, it stays as it was left when the program ends."""

    def __init__(self, description: Description, settings: SimulatorSettings, memory: Path) -> None:
        self.settings = settings
        self.objectives = description.objectives
        self._description = description
        self._memory = memory
        self._lock = threading.RLock()
        path = settings.slide.absolute()
        kept = State.model_validate_json(memory.read_text()) if memory.exists() else None
        if kept and (kept.first_slide != path or kept.objective >= len(self.objectives)):
            kept = None
        self._put_on(kept.slide if kept and kept.slide.exists() else path)
        middle = (self._middle_um.real, self._middle_um.imag)
        self.state = kept or State(
            first_slide=path,
            slide=path,
            motor_um=middle,
            carriage_um=middle,
            focus_um=settings.focus_um,
        )
        spread = np.array([1, 1, PARFOCAL_ERROR]) * settings.objective_offset_um / math.sqrt(2)
        rng = np.random.default_rng(settings.seed)
        self._offsets_um = rng.uniform(-1, 1, (len(self.objectives), 3)) * spread

    def change(self, **changes: object) -> None:
        with self._lock, file_errors(self._memory, Unavailable):
            self.state = self.state.model_copy(update=changes)
            draft = self._memory.with_suffix(".new")
            draft.write_text(self.state.model_dump_json())
            draft.replace(self._memory)

    def drive_to(self, motor_um: Point) -> None:
        play = np.array(self.settings.backlash_um) / 2
        carriage = np.clip(self.state.carriage_um, motor_um - play, motor_um + play)
        moves = self.state.moves + 1
        self.change(motor_um=motor_um, carriage_um=tuple(carriage.tolist()), moves=moves)

    def by_hand(self, action: ByHand) -> Truth:
        if action.slide is not None:
            self._put_on(path := Path(action.slide).absolute())
            self.change(slide=path)
        if action.objective is not None:
            self.change(objective=self.objectives.index(self._description.lens(action.objective)))
        if placing := action.model_dump(include={"shift_um", "turn_deg"}, exclude_none=True):
            self.change(**placing)
        if action.stage_um is not None:
            self.drive_to(action.stage_um)
        if action.defocus_um is not None:
            sharp_um = self.state.focus_um - self.defocus_um(self.state)
            self.change(focus_um=sharp_um + action.defocus_um)
        matrix = self.matrix(self.state)
        x, y = matrix @ (*np.divide(self.settings.frame_size, 2), 1)
        return Truth(
            matrix=matrix,
            centre=(x, y),
            um_per_slide_px=self.um_per_px,
            defocus_um=self.defocus_um(self.state),
            moves=self.state.moves,
        )

    def lens(self, state: State) -> Objective:
        return self.objectives[state.objective]

    def frame_pixel_um(self, state: State) -> float:
        return self.settings.sensor_pixel_um / self.lens(state).magnification

    def matrix(self, state: State) -> np.ndarray:
        """Give the matrix from the frame to the slide file."""
        unturn = cmath.rect(1, -math.radians(state.turn_deg))
        centre = (self._from_middle_um(state) * unturn + self._middle_um) / self.um_per_px
        step = self.frame_pixel_um(state) / self.um_per_px
        down = 1j * cmath.rect(step, math.radians(self.settings.camera_angle_deg)) * unturn
        right = down * (1j if self.settings.flipped else -1j)
        width, height = self.settings.frame_size
        columns = np.array([right, down, centre - (right * width + down * height) / 2])
        return np.array([columns.real, columns.imag])

    def defocus_um(self, state: State) -> float:
        place_mm = self._from_middle_um(state) / 1000
        rise_um = np.dot(self.settings.tilt_um_per_mm, (place_mm.real, place_mm.imag))
        sharp_um = self.settings.focus_um + rise_um + self._offsets_um[state.objective, 2]
        return float(state.focus_um - sharp_um)

    def close(self) -> None:
        self.slide.close()

    def _from_middle_um(self, state: State) -> complex:
        seen = complex(*state.carriage_um) + complex(*self._offsets_um[state.objective, :2])
        return seen - complex(*state.shift_um) - self._middle_um

    def _put_on(self, path: Path) -> None:
        self.slide = open_slide(path)
        own_um = self.slide.pixel_size_um or NOMINAL_PIXEL_SIZE_UM
        self.um_per_px = self.settings.pixel_size_um or own_um
        self._middle_um = complex(self.slide.width, self.slide.height) * self.um_per_px / 2

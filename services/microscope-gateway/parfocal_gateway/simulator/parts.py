"""The simulated microscope's motors, lamp and camera."""

import math
import threading
import time
from collections import deque

import cv2
import numpy as np

from parfocal.errors import Unavailable
from parfocal_gateway.hardware import Halted
from parfocal_gateway.simulator.world import State, World

EXPOSED_PERCENT = 50  # the lamp level at which a frame is as bright as the file
BLUR_PER_APERTURE = 0.25  # sigma, in micrometres for each of defocus
SHRINK_FROM_SIGMA = 3
NOISE_MARGIN = 1 << 16


def _share_travelled(distance_um: float, world: World, halt: threading.Event) -> float:
    duration_s, start = distance_um / world.settings.speed_um_per_s, time.monotonic()
    if halt.is_set():
        return 0
    if not halt.wait(duration_s):
        return 1
    return min((time.monotonic() - start) / duration_s, 0.999) if duration_s else 0


class SimulatedStage:
    def __init__(self, world: World) -> None:
        self._world = world

    def move_to(self, x_um: float, y_um: float, halt: threading.Event) -> None:
        x0, y0 = self.position()
        share = _share_travelled(math.hypot(x_um - x0, y_um - y0), self._world, halt)
        self._world.drive_to((x_um + (1 - share) * (x0 - x_um), y_um + (1 - share) * (y0 - y_um)))
        if share < 1:
            raise Halted

    def position(self) -> tuple[float, float]:
        return self._world.state.motor_um


class SimulatedFocus:
    def __init__(self, world: World) -> None:
        self._world = world

    def move_to(self, z_um: float, halt: threading.Event) -> None:
        start = self.position()
        share = _share_travelled(abs(z_um - start), self._world, halt)
        self._world.change(focus_um=z_um + (1 - share) * (start - z_um))
        if share < 1:
            raise Halted

    def position(self) -> float:
        return self._world.state.focus_um


class SimulatedLamp:
    def __init__(self, world: World) -> None:
        self._world = world

    def set_level(self, percent: float) -> None:
        self._world.change(lamp_percent=percent)

    def level(self) -> float:
        return self._world.state.lamp_percent


class SimulatedNosepiece:
    CLEARANCE_UM = 100

    def __init__(self, world: World) -> None:
        self._world = world

    def turn_to(self, position: int, halt: threading.Event) -> None:
        if self._world.defocus_um(self._world.state) > -self.CLEARANCE_UM:
            raise Unavailable("the simulated objective struck the slide")
        positions = [lens.position for lens in self._world.objectives]
        self._world.change(objective=positions.index(position))

    def position(self) -> int:
        return self._world.lens(self._world.state).position or 0


class SimulatedCamera:
    """Like a real one, it holds a queue of frames that were exposed earlier."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._queued = deque([world.state] * world.settings.stale_frames)
        width, height = world.settings.frame_size
        y, x = np.ogrid[-height / 2 : height / 2, -width / 2 : width / 2]
        light = 1 - world.settings.vignette * 4 * (x**2 + y**2) / (width**2 + height**2)
        self._light = np.dstack([np.rint(255 * light).astype(np.uint8)] * 3)
        self._rng = np.random.default_rng(world.settings.seed)
        # Drawing noise takes longer than all the rest, so each frame takes a slice of one draw.
        noise = self._rng.standard_normal(self._light.size + NOISE_MARGIN, np.float32)
        self._noise = np.rint(noise * world.settings.noise).clip(-127, 127).astype(np.int8)

    def grab(self, halt: threading.Event) -> np.ndarray:
        self._queued = deque([self._world.state] * len(self._queued))
        return self.latest(halt)

    def latest(self, halt: threading.Event) -> np.ndarray:
        self._queued.append(self._world.state)
        return self._expose(self._queued.popleft())

    def _expose(self, state: State) -> np.ndarray:
        world = self._world
        blur_um = BLUR_PER_APERTURE * world.lens(state).aperture * abs(world.defocus_um(state))
        image = world.slide.view(world.matrix(state), world.settings.frame_size)
        image = _blurred(image, blur_um / world.frame_pixel_um(state))
        image = cv2.multiply(image, self._light, scale=state.lamp_percent / EXPOSED_PERCENT / 255)
        noise = self._noise[self._rng.integers(NOISE_MARGIN) :][: image.size].reshape(image.shape)
        return cv2.add(image, noise, dtype=cv2.CV_8U)


def _blurred(image: np.ndarray, sigma_px: float) -> np.ndarray:
    if sigma_px < 0.2:
        return image
    if sigma_px < SHRINK_FROM_SIGMA or min(image.shape[:2]) < 16:
        return cv2.GaussianBlur(image, (0, 0), sigma_px)
    small = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    # Halving and enlarging again blur by about a pixel themselves.
    return cv2.resize(_blurred(small, math.sqrt(sigma_px**2 - 1) / 2), image.shape[1::-1])

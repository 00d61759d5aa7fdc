"""Confirm and refine a pose by comparing pixels. Matched points alone let wrong answers through."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.images.slide import Slide
from parfocal.slides.agreement import CELL_SIDE, Agreement, Comparison
from parfocal.slides.field import Field
from parfocal.slides.landmarks import band_pass
from parfocal.slides.pose import compose, similarity, step_of

MAX_WORKING_SIDE = 280  # a field is compared at half of this to all of it
SIGMAS = (0.8, 2.4)  # of the band that is compared, in working pixels
MAX_STEPS = 8
SETTLED_PX = 0.15
UNSETTLED_PX = 0.6
MAX_MOVE_PX = 20
MIN_FLOOR = 0.8
MIN_CELLS = 6
# Between these correlations, the camera's blur and tone curve may be what is in the way.
PROMISING, EXCELLENT = 0.45, 0.93
BLURS = (1.3, 2.2, 3.5)  # working pixels
GAMMAS = ((3.0, 7.0), (0.3,))  # darker and lighter, each tried while it helps
# A neighbouring section has the same glands but other nuclei, which show at this resolution.
NUCLEI_STEP = 4.0  # slide pixels
NUCLEI_SIDE = 100  # of the patch that is compared there


class Match(NamedTuple):
    matrix: np.ndarray
    correlation: float
    confirmed: bool


class Camera(NamedTuple):
    """What is done to the scan to make it look like the field."""

    gamma: float = 1
    blur: float = 0  # working pixels

    def band_of(self, grey: np.ndarray) -> np.ndarray:
        if self.gamma != 1:
            grey = cv2.LUT(grey, 255 * np.linspace(0, 1, 256, dtype=np.float32) ** self.gamma)
        return band_pass(grey, *(math.hypot(sigma, self.blur) for sigma in SIGMAS))


def verify(field: Field, slide: Slide, matrix: np.ndarray) -> Match:
    """Refine a matrix that is right to a few percent of the field, and judge the result."""
    step = step_of(matrix)
    # Powers of two are what slides store, and so what they read fastest.
    finest = max(1, 0.9 * step, step * field.side / MAX_WORKING_SIDE)
    working_step = 2 ** math.ceil(math.log2(finest))
    shrink = working_step / step
    whole = _Alignment(field.shrunk(shrink), slide, compose(matrix, similarity(shrink, 0)))
    matrix, agreement = compose(whole.matrix, similarity(1 / shrink, 0)), whole.agreement

    nuclei_shrink = max(1, NUCLEI_STEP / step)
    if _convincing(agreement) and shrink > 1.5 * nuclei_shrink:
        centre = whole.comparison.clearest() * shrink
        patch, to_field = field.patch(centre, nuclei_shrink, NUCLEI_SIDE)
        nuclei = _Alignment(patch, slide, compose(matrix, to_field)).agreement
        if not _convincing(nuclei):
            agreement = nuclei
    return Match(matrix, agreement.correlation, _convincing(agreement))


def _convincing(agreement: Agreement) -> bool:
    return agreement.floor >= MIN_FLOOR and agreement.cells >= MIN_CELLS


class _Alignment:
    """A grey picture, moved to where it best fits the slide near `matrix`."""

    def __init__(self, grey: np.ndarray, slide: Slide, matrix: np.ndarray) -> None:
        self._grey, self._slide, self.matrix = grey, slide, matrix
        self._seen = Camera().band_of(grey)
        self._settle(Camera())
        if PROMISING < self.agreement.correlation < EXCELLENT:
            camera = self._likeliest_camera()
            if camera != Camera():
                self._settle(camera)

    def _settle(self, camera: Camera) -> None:
        height, width = self._grey.shape
        middle = complex(width, height) / 2
        for _ in range(MAX_STEPS):
            self._view = self._slide.view(self.matrix, (width, height), grey=True)
            self.comparison = Comparison(self._seen, camera.band_of(self._view))
            turn, shift = self.comparison.correction()
            moved = abs((turn - 1) * middle + shift) + abs((turn - 1) * middle)
            if not moved < MAX_MOVE_PX:
                break
            self.matrix = compose(self.matrix, similarity(turn, shift))
            if moved < SETTLED_PX:
                break
        self.agreement = self._judge(self.comparison)
        if moved > UNSETTLED_PX:
            self.agreement = self.agreement._replace(cells=0)

    def _likeliest_camera(self) -> Camera:
        best, correlation = Camera(), self.agreement.correlation
        for setting, values in (("blur", BLURS), *(("gamma", gammas) for gammas in GAMMAS)):
            for value in values:
                camera = best._replace(**{setting: value})
                tried = self._judge(Comparison(self._seen, camera.band_of(self._view))).correlation
                if tried <= correlation:
                    break
                best, correlation = camera, tried
                if correlation >= EXCELLENT:
                    return best
        return best

    def _judge(self, comparison: Comparison) -> Agreement:
        centres = comparison.centres
        x, y = self.matrix[:, :2] @ [centres.real, centres.imag] + self.matrix[:, 2:]
        rim = CELL_SIDE / 2 * step_of(self.matrix)
        inside = np.minimum(
            np.minimum(x, self._slide.width - x), np.minimum(y, self._slide.height - y)
        )
        return comparison.agreement(self._grey, inside > rim / 2)

"""Confirm and refine a pose by comparing pixels. Matched points alone let wrong answers through."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.images.slide import Slide
from parfocal.slides.agreement import CELL_SIDE, Agreement, Comparison, occlusion_mask
from parfocal.slides.field import Field
from parfocal.slides.landmarks import band_pass
from parfocal.slides.pose import compose, similarity, step_of

MAX_WORKING_SIDE = 280  # a field is compared at half of this to all of it
MIN_WORKING_SIDE = 64
SIGMAS = (0.75, 1.9)  # of the band that is compared, in working pixels
MAX_STEPS = 8
SETTLED_PX = 0.2  # a step this small is the last
UNSETTLED_PX = 0.6  # if the last was larger than this, the place is not definite
MIN_FLOOR = 0.83
MIN_BLURRED_FLOOR = 0.91  # blur hides much of what tells two sections apart
MIN_CELLS = 6
# Of a few cells, two thirds may happen to show only what two sections share. Nuclei are what
# differs and what shows most, so there the boldest cells must agree too.
FEW_CELLS = 64
MIN_WEIGHTED_FLOOR = 0.93
MIN_DARKENED_FLOOR = 0.98  # a dark tone curve hides the nuclei, and a small field has nothing else
# Between these correlations, the camera's blur and tone curve may be what is in the way.
PROMISING, EXCELLENT = 0.45, 0.93
BLURS = (1.3, 2.2, 3.5)  # working pixels
BLURRED_BY = 0.15  # the loss of sharpness from which they are tried
GAMMAS = ((3.0, 7.0), (0.3,))  # darker and lighter, each tried while it helps
# A neighbouring section has the same glands but other nuclei, which show at this resolution.
NUCLEI_STEP = 4.0  # slide pixels
NUCLEI_SIDE = 100  # of the patch that is compared there


class Verification(NamedTuple):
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


def verify(field: Field, slide: Slide, matrix: np.ndarray) -> Verification:
    """Refine a matrix that is right to a few percent of the field, and judge the result."""
    shrink = _working_shrink(field.side, step_of(matrix))
    whole = _Alignment(field.shrunk(shrink), slide, compose(matrix, similarity(shrink, 0)))
    matrix = compose(whole.matrix, similarity(1 / shrink, 0))

    _, _, boldest, cells = whole.agreement
    if whole.camera.gamma > 1 and cells < FEW_CELLS and boldest < MIN_DARKENED_FLOOR:
        return Verification(matrix, whole.agreement.correlation, False)

    nuclei_shrink = max(1, NUCLEI_STEP / step_of(matrix))
    if whole.convincing and shrink > 1.5 * nuclei_shrink:
        patch, to_field = field.patch(whole.clearest() * shrink, nuclei_shrink, NUCLEI_SIDE)
        nuclei = _Alignment(patch, slide, compose(matrix, to_field))
        if not nuclei.convincing:
            return Verification(matrix, nuclei.agreement.correlation, False)
    return Verification(matrix, whole.agreement.correlation, whole.convincing)


def _working_shrink(side: float, step: float) -> float:
    """Make a working pixel a power of two of slide pixels, which slides read fastest."""
    finest = 2 if side * step >= 2 * MIN_WORKING_SIDE else 1
    least = max(finest, 0.9 * step, side * step / MAX_WORKING_SIDE)
    return 2 ** math.ceil(math.log2(least)) / step


def _suffices(agreement: Agreement, *, blurred: bool) -> bool:
    return (
        agreement.cells >= MIN_CELLS
        and agreement.floor >= (MIN_BLURRED_FLOOR if blurred else MIN_FLOOR)
        and (agreement.cells >= FEW_CELLS or agreement.weighted_floor >= MIN_WEIGHTED_FLOOR)
    )


class _Alignment:
    """A grey picture, moved to where it best fits the slide near `matrix`."""

    def __init__(self, grey: np.ndarray, slide: Slide, matrix: np.ndarray) -> None:
        self._slide, self.matrix = slide, matrix
        self._seen, self._covered = Camera().band_of(grey), occlusion_mask(grey)
        camera = Camera()
        settled = self._settle(camera)
        if PROMISING < self.agreement.correlation < EXCELLENT:
            camera = self._likeliest_camera()
            settled = settled if camera == Camera() else self._settle(camera)
        self.camera = camera
        self.convincing = settled and _suffices(self.agreement, blurred=camera.blur > 0)

    def clearest(self) -> complex:
        return self._comparison.clearest()

    def _settle(self, camera: Camera) -> bool:
        """Correct the matrix until it stays put, and say whether it did."""
        height, width = self._seen.shape
        middle = complex(width, height) / 2
        for _ in range(MAX_STEPS):
            self._view = self._slide.view(self.matrix, (width, height), grey=True)
            self._comparison = self._compare(camera)
            turn, shift = self._comparison.correction(self._on_slide(self._comparison.centres))
            moved = abs((turn - 1) * middle + shift) + abs((turn - 1) * middle)
            if not moved < abs(middle) / 4 or self._comparison.hopeless():
                moved = math.inf
                break
            self.matrix = compose(self.matrix, similarity(turn, shift))
            if moved < SETTLED_PX:
                break
        self.agreement = self._judge(self._comparison)
        return moved < UNSETTLED_PX

    def _likeliest_camera(self) -> Camera:
        best, comparison = Camera(), self._comparison
        # Blur is read from the field's spectrum. Chosen to fit, it would hide foreign detail.
        cells = comparison.correlations > PROMISING
        target = Comparison(self._seen, self._seen).sharpness(cells)
        for blur in BLURS if comparison.sharpness(cells) > target + BLURRED_BY else ():
            tried = self._compare(Camera(blur=blur))
            if abs(tried.sharpness(cells) - target) >= abs(comparison.sharpness(cells) - target):
                break
            best, comparison = Camera(blur=blur), tried
        correlation = self._judge(comparison).correlation
        for gammas in GAMMAS:
            for gamma in gammas if correlation < EXCELLENT and best.gamma == 1 else ():
                camera = best._replace(gamma=gamma)
                if (fit := self._judge(self._compare(camera)).correlation) <= correlation:
                    break
                best, correlation = camera, fit
        return best

    def _compare(self, camera: Camera) -> Comparison:
        return Comparison(self._seen, camera.band_of(self._view))

    def _judge(self, comparison: Comparison) -> Agreement:
        return comparison.agreement(self._covered, self._on_slide(comparison.centres))

    def _on_slide(self, centres: np.ndarray) -> np.ndarray:
        places = (self.matrix[:, :2] @ [centres.real, centres.imag]).T + self.matrix[:, 2]
        rim = 0.6 * CELL_SIDE * step_of(self.matrix)
        return ((places > rim) & (places + rim < (self._slide.width, self._slide.height))).all(1)

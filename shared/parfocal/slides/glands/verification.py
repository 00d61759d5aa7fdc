"""Confirm and refine a pose by comparing the glands, with the nuclei blurred away.

Sections are deformed against each other, so the slide is bent to fit the field, but only so
smoothly that unrelated tissue gains little by it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from parfocal.images.slide import Slide
from parfocal.slides.glands.field import Field
from parfocal.slides.glands.landmarks import FINEST_SHRINK
from parfocal.slides.glands.segmentation import blur, brightness, local_colours
from parfocal.slides.pose import compose, separation, similarity, step_of

WORKING_SIDE = 128  # at most; the geometric mean of width and height
MIN_SIDE = 16
SETTLED = 0.003  # of the field's diagonal
ALIGNING_SIGMAS = (3.0, 1.5, *[0.5] * 6)  # one a round; blur lets the first ones reach further
HOPELESS = 0.15  # a correlation that is not worth another round
BENDING_SIGMA = 12.0  # working pixels; the slide bends only as a whole gland or more
BENDING_STEPS = 3
DAMPING = 0.1  # of the mean squared gradient; where there is less, the slide hardly bends
WINDOW_SIGMA = 6.0
FULL_CONTRAST = 0.5  # the variance of the relief from which a place has its full say
# Unrelated glands of one biopsy reach about 0.4 and 33; a pose that fits only in part, 0.6.
MIN_CORRELATION = 0.65
MIN_SIGNIFICANCE = 50.0  # correlation times the root of the area, since small areas agree by chance


class GlandVerification(NamedTuple):
    matrix: np.ndarray
    correlation: float
    area: float  # of the tissue that was compared, in working pixels

    @property
    def confirmed(self) -> bool:
        significance = self.correlation * self.area**0.5
        return self.correlation >= MIN_CORRELATION and significance >= MIN_SIGNIFICANCE


def verify(field: Field, slide: Slide, matrix: np.ndarray) -> GlandVerification | None:
    """Find the best pose near `matrix`. None if it does not settle, or shows too little."""
    shrink = max(FINEST_SHRINK / step_of(matrix), field.side / WORKING_SIDE)
    if min(field.size) / shrink < MIN_SIDE:
        return None
    seen = _relief(field.shrunk(shrink))
    tissue = _tissue(seen)
    area = float(tissue.sum())
    size = (seen.shape[1], seen.shape[0])
    matrix = compose(matrix, similarity(shrink, 0))
    for sigma in ALIGNING_SIGMAS:
        scanned = _relief(slide.view(matrix, size))
        flow = _flow(blur(seen, sigma), blur(scanned, sigma))
        correlation = float(np.average(_correlations(seen, _bent(scanned, flow)), weights=tissue))
        # Unevenly lit glass can pass for tissue in the field, and the flow means nothing there.
        in_both = tissue * _tissue(scanned)
        before, matrix = matrix, compose(matrix, _nearest_similarity(flow, in_both))
        finished = correlation < HOPELESS or separation(before, matrix, size) < SETTLED
        if finished and sigma == ALIGNING_SIGMAS[-1]:
            return GlandVerification(compose(matrix, similarity(1 / shrink, 0)), correlation, area)
    return None


def _relief(rgb: np.ndarray) -> np.ndarray:
    return brightness(local_colours(rgb))


def _tissue(relief: np.ndarray) -> np.ndarray:
    """Give weights from nearly 0 on glass to 1."""
    return np.clip(blur(relief**2, WINDOW_SIGMA) / FULL_CONTRAST, 1e-6, 1)


def _flow(seen: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    """Find the way (x, y) from each pixel of `seen` to its place in `scanned`, by Lucas-Kanade."""
    dy, dx = np.gradient(seen)
    xx, xy, yy = (blur(product, BENDING_SIGMA) for product in (dx * dx, dx * dy, dy * dy))
    damping = DAMPING * (xx + yy).mean() + 1e-9
    xx, yy = xx + damping, yy + damping
    flow = np.zeros((*seen.shape, 2), np.float32)
    for _ in range(BENDING_STEPS):
        residual = seen - _bent(scanned, flow)
        along_x, along_y = blur(dx * residual, BENDING_SIGMA), blur(dy * residual, BENDING_SIGMA)
        step = np.dstack([yy * along_x - xy * along_y, xx * along_y - xy * along_x])
        flow += step / (xx * yy - xy * xy)[..., None]
    return flow


def _bent(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    y, x = np.indices(picture.shape, np.float32)
    sources = (x + flow[..., 0], y + flow[..., 1])
    return cv2.remap(picture, *sources, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _nearest_similarity(flow: np.ndarray, weights: np.ndarray) -> np.ndarray:
    y, x = np.indices(weights.shape) + 0.5
    points, ways = x + 1j * y, flow[..., 0] + 1j * flow[..., 1]
    middle, way = (np.average(each, weights=weights) for each in (points, ways))
    offsets = points - middle
    stretch = (weights * ways * offsets.conj()).sum() / (weights * abs(offsets) ** 2).sum()
    return similarity(1 + stretch, way - stretch * middle)


def _correlations(seen: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    """Correlate in a small window round every pixel, so one bold edge cannot carry a match."""
    covariance, ours, theirs = (
        blur(product, WINDOW_SIGMA) for product in (seen * scanned, seen**2, scanned**2)
    )
    return covariance / np.sqrt(ours * theirs + 1e-3)

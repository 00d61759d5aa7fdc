"""Normalised correlation of band-passed pictures, and the exact place of its peak."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from parfocal.slides.stitching.layout import crop

QUIET_VARIANCE = 1e-7  # far below a camera's noise; keeps featureless pictures from correlating


class Peak(NamedTuple):
    place: np.ndarray  # (column, row)
    roundness: float  # the lesser curvature over the greater


def correlate_overlaps(
    first: np.ndarray, second: np.ndarray, dx: np.ndarray, dy: np.ndarray
) -> np.ndarray:
    """Correlate the overlaps: at [row, column], that with `second` at (dx[column], dy[row]).

    Each overlap is normalised by its own energy, as in Padfield's masked registration.
    """
    size = np.array(first.shape[::-1])
    least, most = np.array([dx[0], dy[0]]), np.array([dx[-1], dy[-1]])
    corner, other_corner = np.maximum(least, 0), np.maximum(-most, 0)
    first = crop(first, corner, size + np.minimum(most, 0))
    second = crop(second, other_corner, size - np.maximum(least, 0))
    shift = other_corner - corner
    dx, dy = dx + shift[0], dy + shift[1]

    # Padded just enough that no wanted offset wraps around.
    shape = [
        fft.next_fast_len(side + int(np.abs(offsets).max()), real=True)
        for side, offsets in zip(first.shape, (dy, dx), strict=True)
    ]
    products = fft.irfft2(fft.rfft2(first, shape) * fft.rfft2(second, shape).conj(), shape)
    energy = _overlap_energy(first, dx, dy) * _overlap_energy(second, -dx, -dy)
    return products.take(dy, 0).take(dx, 1) / np.sqrt(energy)


def _overlap_energy(image: np.ndarray, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    sums = cv2.integral(image**2 + QUIET_VARIANCE, sdepth=cv2.CV_64F)
    for axis, offsets in enumerate((dy, dx)):
        ends = image.shape[axis] + np.minimum(offsets, 0)
        sums = sums.take(ends, axis) - sums.take(np.maximum(offsets, 0), axis)
    return sums.astype(np.float32)


def cosine(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """Compute the weighted cosine similarity of two pictures; 0 if either is empty."""
    weighted = weights * first
    norm = np.sqrt(float((weighted * first).sum()) * float((weights * second**2).sum()))
    return float((weighted * second).sum() / norm) if norm > 0 else 0.0


def subpixel_peak(surface: np.ndarray) -> Peak | None:
    """Find the top of a parabola through the highest value; None on the rim, or on a ridge."""
    column, row = cv2.minMaxLoc(surface)[3]
    if not (0 < row < surface.shape[0] - 1 and 0 < column < surface.shape[1] - 1):
        return None
    near = surface[row - 1 : row + 2, column - 1 : column + 2].astype(float)
    slope = np.array([near[1, 2] - near[1, 0], near[2, 1] - near[0, 1]]) / 2
    twist = (near[0, 2] + near[2, 0] - near[0, 0] - near[2, 2]) / 4
    curvature = np.array([[near[1] @ (-1, 2, -1), twist], [twist, near[:, 1] @ (-1, 2, -1)]])
    lesser, greater = np.linalg.eigvalsh(curvature)
    if lesser <= 0:
        return None
    step = np.linalg.solve(curvature, slope)
    return Peak(np.add(step, (column, row)), lesser / greater) if abs(step).max() < 1 else None

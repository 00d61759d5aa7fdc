"""The default landmarks: the centres of dark and bright blobs at one scale."""

from typing import NamedTuple

import cv2
import numpy as np

from parfocal.compiled import kernel

INNER_SIGMA = 1.6
OUTER_SIGMA = 2.7
MAX_ELONGATION = 8.0  # the ratio of curvatures; along an edge a point has no definite place
BORDER = 2
DARK, BRIGHT = 0, 1


class Landmarks(NamedTuple):
    """Points of one picture, from any detector.

    `relief` is an optional smooth picture, in the points' coordinates, whose sign is stable from
    one view to another. It makes their hashes far more selective.
    """

    points: np.ndarray  # complex64, x + iy
    classes: np.ndarray  # uint8; only points of one class can correspond
    relief: np.ndarray = np.zeros((1, 1), np.float32)


def find_blobs(grey: np.ndarray, min_contrast: float) -> Landmarks:
    """Find extrema of a difference of Gaussians that reach `min_contrast` grey levels."""
    relief = band_pass(grey, INNER_SIGMA, OUTER_SIGMA)
    return Landmarks(*_extrema(relief, float(min_contrast)), relief)


def band_pass(grey: np.ndarray, inner_sigma: float, outer_sigma: float) -> np.ndarray:
    """Take a difference of Gaussians, as float32. The sigmas are in pixels."""
    pixels = np.asarray(grey, np.float32)
    inner, outer = (
        cv2.GaussianBlur(pixels, (2 * round(2.6 * sigma) + 1,) * 2, sigma)
        for sigma in (inner_sigma, outer_sigma)
    )
    return cv2.subtract(inner, outer, dst=inner)


@kernel("float32[:, :]", "float64")
def _extrema(relief: np.ndarray, min_contrast: float) -> tuple[np.ndarray, np.ndarray]:
    height, width = relief.shape
    points = np.empty(relief.size // 2, np.complex64)
    classes = np.empty(len(points), np.uint8)
    extreme = np.zeros(width, np.bool_)
    count = 0
    for y in range(BORDER, height - BORDER):
        above, row, below = relief[y - 1], relief[y], relief[y + 1]
        for x in range(width - 2):  # free of branches, so that it is vectorised
            sign = np.float32(1) if row[x + 1] > 0 else np.float32(-1)
            peak = sign * row[x + 1]
            extreme[x + 1] = (
                (peak > np.float32(min_contrast))
                & (peak > sign * above[x])
                & (peak > sign * above[x + 1])
                & (peak > sign * above[x + 2])
                & (peak > sign * row[x])
                & (peak >= sign * row[x + 2])
                & (peak >= sign * below[x])
                & (peak >= sign * below[x + 1])
                & (peak >= sign * below[x + 2])
            )
        for x in range(BORDER, width - BORDER):
            if not extreme[x]:
                continue
            dx, dy = (row[x + 1] - row[x - 1]) / 2, (below[x] - above[x]) / 2
            dxx, dyy = row[x + 1] + row[x - 1] - 2 * row[x], below[x] + above[x] - 2 * row[x]
            dxy = (below[x + 1] - below[x - 1] - above[x + 1] + above[x - 1]) / 4
            determinant = dxx * dyy - dxy * dxy
            if (dxx + dyy) ** 2 * MAX_ELONGATION >= (MAX_ELONGATION + 1) ** 2 * determinant:
                continue
            offset = complex(dxy * dy - dyy * dx, dxy * dx - dxx * dy) / determinant
            points[count] = complex(x + 0.5, y + 0.5) + offset
            classes[count] = BRIGHT if row[x] > 0 else DARK
            count += 1
    return points[:count].copy(), classes[:count].copy()

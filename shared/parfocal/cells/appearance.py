"""How a cell looks, as the statistics of a few dozen local cues over its pixels.

A cue is a colour, a grain, an edge or a place in the cell. Their covariances say which go
together: "the dark grains are red and lie outside the nucleus". None depends on the cell's turn,
and few on its outline, so a faulty outline does little harm. The matrix logarithm puts
covariance matrices where Euclidean distance suits them.

Tuzel, Porikli and Meer, "Region covariance: a fast descriptor for detection and
classification", 2006.
"""

from collections.abc import Iterator
from itertools import chain, pairwise

import cv2
import numpy as np

from parfocal.cells.form import Form
from parfocal.cells.patch import Patch

# Brightness, red against green, and blue against yellow.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
FINEST_SIGMA_PX = 1.0  # anything finer is mostly the camera's noise and JPEG's blocks
QUIET = 0.002  # a contrast that counts as none
LEAST_VARIANCE = 0.02  # keeps the logarithm finite where cues are redundant

# Soft thresholds that part pale from dark, and blue from purple from pink: opponent, middle, width.
STEPS = ((0, 0.28, 0.04), (0, 0.7, 0.08), (1, 0.06, 0.04), (1, 0.2, 0.07), (2, 0.33, 0.08))

# Roughly how much each kind of cue varies within a cell. It is their common unit.
SPREADS = {
    "brightness": 0.15,
    "red": 0.045,
    "blue": 0.1,
    "step": 0.45,
    "colour border": 0.15,
    "edge": 0.22,
    "ridge": 0.07,
    "detail": 0.12,
    "amount of detail": 0.4,
    "polarity of detail": 0.3,
    "depth in the cell": 1.6,
    "nucleus nearby": 0.3,
    "distance from the nucleus": 17.0,
}

Cues = Iterator[tuple[str, np.ndarray]]  # each one's kind, and its value at every other pixel


def measure_appearance(patch: Patch, nucleus: Form, cell: Form) -> tuple[np.ndarray, float]:
    """Measure the learned metric's features of appearance, and the sharpness.

    The sharpness is near 0 where smoothing changes little.
    """
    # Each level is twice as smooth as the one before; all but the first are of half the size.
    finest = _blur(cv2.transform(patch.light, OPPONENTS), FINEST_SIGMA_PX)
    fine = _halve(_blur(finest, np.sqrt(3) * FINEST_SIGMA_PX))
    medium = _blur(fine, np.sqrt(3) * FINEST_SIGMA_PX)
    coarse = _blur(medium, 2 * np.sqrt(3) * FINEST_SIGMA_PX)
    brightness = [cv2.extractChannel(level, 0) for level in (finest, fine, medium, coarse)]
    slopes = [_halve(_slope(brightness[0])), _slope(brightness[1]), _slope(brightness[2])]
    cues = chain(
        _colour_cues(fine, medium, coarse),
        _line_cues(brightness, slopes),
        _grain_cues([_halve(brightness[0]), *brightness[1:]]),
        _place_cues(patch, nucleus, cell),
    )
    inside = np.flatnonzero(_halve(patch.cell))
    if len(inside) == 0:  # a speck between the pixels that are read
        inside = np.arange(slopes[0].size)
    values = np.array([cue.take(inside) / SPREADS[kind] for kind, cue in cues], np.float64)
    steep, gentle = (np.mean(slope.take(inside) ** 2) + QUIET**2 for slope in slopes[:2])
    sharpness = np.log(2 * np.sqrt(steep / gentle))  # the gentle slope is over two pixels
    return _mean_and_log_covariance(values), sharpness


def _colour_cues(fine: np.ndarray, medium: np.ndarray, coarse: np.ndarray) -> Cues:
    here, around = cv2.split(fine), cv2.split(coarse)
    for colour in (here, around):
        yield from zip(("brightness", "red", "blue"), colour, strict=True)
    for opponent, middle, width in STEPS:
        yield "step", np.tanh((here[opponent] - middle) / width)
    for hue in cv2.split(medium)[1:]:
        yield "colour border", np.sqrt(_slope(hue))


def _line_cues(brightness: list[np.ndarray], slopes: list[np.ndarray]) -> Cues:
    for slope in slopes:
        yield "edge", np.sqrt(slope)
    for ridge in (_halve(_ridge(brightness[0])), _ridge(brightness[1]), _ridge(brightness[2])):
        yield "ridge", np.sqrt(ridge)


def _grain_cues(brightness: list[np.ndarray]) -> Cues:
    """Yield cues of granules, chromatin clumps and lobes. Polarity tells dark from light ones."""
    details = [finer - coarser for finer, coarser in pairwise(brightness)]
    for detail in details:
        yield "detail", detail / np.sqrt(np.abs(detail) + QUIET)
    for detail in details[:2]:
        size = np.abs(detail)
        amount, signed, unsigned = (_blur(x, 2.5) for x in (size, size * detail, size * size))
        yield "amount of detail", np.log(amount + QUIET)
        yield "polarity of detail", signed / (unsigned + QUIET**2)


def _place_cues(patch: Patch, nucleus: Form, cell: Form) -> Cues:
    height, width = patch.cell.shape
    x = np.arange(0, width, 2) - nucleus.centre[0]
    y = np.arange(0, height, 2) - nucleus.centre[1]
    yield "depth in the cell", np.sqrt(_halve(cell.depth))
    yield "nucleus nearby", _blur(_halve(patch.nucleus).astype(np.float32), 5)
    yield "distance from the nucleus", _length(x, y[:, None])


def _mean_and_log_covariance(values: np.ndarray) -> np.ndarray:
    """Summarise (cues, pixels). The logarithm is symmetric, so half of it is kept."""
    means = values.mean(axis=1)
    covariance = values @ values.T / values.shape[1] - np.outer(means, means)
    variances, axes = np.linalg.eigh(covariance)
    logarithm = axes * np.log(variances + LEAST_VARIANCE) @ axes.T
    return np.append(means, logarithm[np.tri(len(means), dtype=bool)])


def _slope(image: np.ndarray) -> np.ndarray:
    return _length(cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1))


def _ridge(image: np.ndarray) -> np.ndarray:
    """Measure how much more the image bends one way than across it: lines, not spots."""
    unequal_bends = (cv2.Sobel(image, -1, 2, 0) - cv2.Sobel(image, -1, 0, 2)) / 2
    return _length(unequal_bends, cv2.Sobel(image, -1, 1, 1))


def _length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(x * x + y * y)  # several times faster than np.hypot


def _halve(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image[::2, ::2])


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(3 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)

"""How a cell looks, as the statistics of a few dozen local cues over its pixels.

A cue is a colour, a grain, an edge or a place in the cell. Their correlations say which go
together: "the dark grains are red and lie outside the nucleus". None depends on the cell's turn,
and few on its outline, so a faulty outline does little harm. The matrix logarithm puts
correlation matrices where Euclidean distance suits them.

Tuzel, Porikli and Meer, "Region covariance: a fast descriptor for detection and
classification", 2006.
"""

import cv2
import numpy as np

from parfocal.cells.form import Form
from parfocal.cells.patch import Patch

# Brightness, red against green, and blue against yellow.
OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
FINEST_SIGMA_PX = 1.0  # anything finer is mostly the camera's noise and JPEG's blocks
RED_STEPS = ((0.06, 0.04), (0.2, 0.07))  # middle and width: between blue, purple and pink stain
QUIET = 0.002  # a contrast that counts as none
CORRELATION_FLOOR = 0.01  # keeps the logarithm finite where cues are redundant


def measure_appearance(patch: Patch, nucleus: Form, cell: Form) -> tuple[np.ndarray, float]:
    """Features for the learned metric, and the sharpness: near 0 where smoothing changes little."""
    # Each level is twice as smooth as the last. Cues are read at every other pixel.
    finest = _blur(cv2.transform(patch.light, OPPONENTS), FINEST_SIGMA_PX)
    fine = _halve(_blur(finest, np.sqrt(3) * FINEST_SIGMA_PX))
    medium = _blur(fine, np.sqrt(3) * FINEST_SIGMA_PX)
    coarse = _blur(medium, 2 * np.sqrt(3) * FINEST_SIGMA_PX)
    brightness = [np.ascontiguousarray(level[..., 0]) for level in (finest, fine, medium, coarse)]
    slopes = [_halve(_slope(brightness[0])), _slope(brightness[1]), _slope(brightness[2])]
    ridges = [_halve(_ridge(brightness[0])), _ridge(brightness[1]), _ridge(brightness[2])]
    cues = [
        *_colour_cues(fine, medium, coarse),
        *_grain_cues([_halve(brightness[0]), *brightness[1:]]),
        *np.sqrt(slopes + ridges),
        *_place_cues(patch, nucleus, cell),
    ]
    inside = np.flatnonzero(_halve(cell.depth))
    if len(inside) == 0:  # a speck between the pixels that are read
        inside = np.arange(cues[0].size)
    steep, gentle = (np.mean(slope.take(inside) ** 2) + QUIET**2 for slope in slopes[:2])
    sharpness = np.log(2 * np.sqrt(steep / gentle))  # the gentle slope is over two pixels
    return _statistics(np.array([cue.take(inside) for cue in cues])), sharpness


def _colour_cues(fine: np.ndarray, medium: np.ndarray, coarse: np.ndarray) -> list[np.ndarray]:
    near = cv2.split(fine)
    steps = [np.tanh((near[1] - middle) / width) for middle, width in RED_STEPS]
    borders = [np.sqrt(_slope(colour)) for colour in cv2.split(medium)[1:]]
    return [*near, *cv2.split(coarse), *steps, *borders]


def _grain_cues(brightness: list[np.ndarray]) -> list[np.ndarray]:
    """Granules, chromatin clumps and lobes: detail at three sizes, and of the smaller two, how
    much there is nearby and whether it is dark on light or light on dark.
    """
    details = -np.diff(brightness, axis=0)
    cues = list(details / np.sqrt(np.abs(details) + QUIET))
    for detail in details[:2]:
        size = np.abs(detail)
        amount = _blur(size, 2.5) + QUIET
        cues += [np.log(amount), _blur(detail * size, 2.5) / (_blur(size**2, 2.5) + QUIET**2)]
    return cues


def _place_cues(patch: Patch, nucleus: Form, cell: Form) -> list[np.ndarray]:
    height, width = patch.cell.shape
    x = np.arange(0, width, 2, dtype=np.float32) - np.float32(nucleus.centre[0])
    y = np.arange(0, height, 2, dtype=np.float32) - np.float32(nucleus.centre[1])
    nucleus_nearby = _blur(_halve(patch.nucleus).astype(np.float32), 5)
    return [np.sqrt(_halve(cell.depth)), nucleus_nearby, np.sqrt(x**2 + y[:, None] ** 2)]


def _statistics(cues: np.ndarray) -> np.ndarray:
    """Of (cues, pixels): means, log spreads, and the logarithm of the correlation matrix."""
    means = cues.mean(axis=1, dtype=np.float64)
    centred = cues - means[:, None]
    covariance = centred @ centred.T / centred.shape[1]
    spreads = np.sqrt(np.diag(covariance)) + QUIET
    values, axes = np.linalg.eigh(covariance / np.outer(spreads, spreads))
    logarithm = axes * np.log(values + CORRELATION_FLOOR) @ axes.T
    return np.concatenate([means, np.log(spreads), logarithm[np.tri(len(cues), dtype=bool)]])


def _slope(image: np.ndarray) -> np.ndarray:
    return _length(cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1))


def _ridge(image: np.ndarray) -> np.ndarray:
    """How much more the image bends one way than across it: lines, not spots."""
    unequal_bends = (cv2.Sobel(image, -1, 2, 0) - cv2.Sobel(image, -1, 0, 2)) / 2
    return _length(unequal_bends, cv2.Sobel(image, -1, 1, 1))


def _length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(x * x + y * y)  # several times faster than np.hypot


def _halve(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image[::2, ::2])


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(3 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, borderType=cv2.BORDER_REPLICATE)

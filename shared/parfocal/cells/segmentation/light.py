"""Take the lamp out of an image: its colour, its brightness and its fall-off."""

from dataclasses import dataclass
from math import exp

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.compiled import kernel

GLASS_LEVEL = 240  # of bare glass after balancing; leaves room for what is brighter
SAMPLES = 64  # along each side of the image
BLOCKS = 8
GLASS_TOLERANCE = 0.02  # a block darker than the fit by this share holds no glass
DEEPEST_SHADE = 0.4  # in log brightness; a block darker than the brightest by more holds none
STIFFNESS = 0.3  # keeps the shading flat where little glass is seen
TINT_STIFFNESS = 5.0  # times as stiff for its colour, which drifts across a phone's picture
WHITE = 250  # in every channel: a label or a margin, unless most of the glass is as bright
MAX_WHITE_SHARE = 0.45  # of the blocks

_DENSITY = np.log((GLASS_LEVEL + 4) / (np.arange(256) + 4)).astype(np.float32)
_CENTRES = (np.arange(BLOCKS) + 0.5) * 2 / BLOCKS - 1
_TERMS = np.array([(x, y, x * x + y * y, 1) for y in _CENTRES for x in _CENTRES])
_STIFFNESS = np.diag([STIFFNESS, STIFFNESS, STIFFNESS, 0])


@dataclass(frozen=True)
class Lamp:
    glass: np.ndarray  # RGB of bare glass in the middle of the image
    shading: np.ndarray  # log RGB = (x, y, x² + y²) @ shading, x and y from -1 to 1
    size: tuple[int, int]  # the image's width and height

    def balance(self, pixels: np.ndarray, box: Box) -> np.ndarray:
        """Make glass an even grey in `pixels`, which show a box of the image at any scale."""
        left, top, right, bottom = 2 * np.divide(box, self.size * 2) - 1
        return _balance(pixels, GLASS_LEVEL / self.glass, self.shading, left, top, right, bottom)


def optical_density(balanced: np.ndarray) -> np.ndarray:
    """Turn balanced uint8 pixels into natural-log densities, 0 for bare glass."""
    return cv2.LUT(balanced, _DENSITY)


def find_lamp(image: np.ndarray, size: tuple[int, int]) -> Lamp:
    """Estimate the lamp of an image of `size`, from a copy at any scale.

    Glass is the brightest thing in most parts of a smear. So fit the shading to the bright end of
    each block of a grid, and drop the blocks that fall below the fit.
    """
    colours = _bright_colours(image)
    is_white = colours.min(axis=1) >= WHITE
    if is_white.mean() < MAX_WHITE_SHARE:
        colours[is_white] = 1
    brightness = np.log(colours[:, 1])
    is_glass = brightness > np.sort(brightness)[-4] - DEEPEST_SHADE
    for _ in range(3):
        known = _TERMS[is_glass]
        fit = np.linalg.solve(known.T @ known + _STIFFNESS, known.T @ brightness[is_glass])
        if fit[2] > 0:  # lamps do not darken the middle; a large cell does
            fit[2:] = 0, fit[2] + fit[3]
        excess = brightness - _TERMS @ fit
        is_glass = excess >= min(-GLASS_TOLERANCE, np.sort(excess)[-BLOCKS])
    known, tints = _TERMS[is_glass], np.log(colours / colours[:, 1:2])[is_glass]
    tint = np.linalg.solve(known.T @ known + TINT_STIFFNESS * _STIFFNESS, known.T @ tints)
    shading = fit[:3, None] + tint[:3]
    evened = colours[is_glass] / np.exp(known[:, :3] @ shading)
    return Lamp(np.sort(evened, axis=0)[len(evened) // 2], shading, size)


def _bright_colours(image: np.ndarray) -> np.ndarray:
    """Take each block's fourth brightest sample, which a glint or a hot pixel does not move."""
    samples = cv2.resize(image, (SAMPLES, SAMPLES))
    side = SAMPLES // BLOCKS
    blocks = samples.reshape(BLOCKS, side, BLOCKS, side, 3).swapaxes(1, 2).reshape(BLOCKS**2, -1, 3)
    bright = np.argsort(blocks[..., 1], axis=1, kind="stable")[:, -4]
    return np.maximum(blocks[np.arange(BLOCKS**2), bright], 1).astype(float)


@kernel("uint8[:, :, :]", "float64[:]", "float64[:, :]", "float64", "float64", "float64", "float64")
def _balance(
    pixels: np.ndarray,
    gains: np.ndarray,
    shading: np.ndarray,
    left: float,
    top: float,
    right: float,
    bottom: float,
) -> np.ndarray:
    height, width, _ = pixels.shape
    across = np.empty((width, 3), np.float32)
    for column in range(width):
        x = left + (column + 0.5) * (right - left) / width
        for channel in range(3):
            shade = x * (shading[0, channel] + shading[2, channel] * x)
            across[column, channel] = gains[channel] * exp(-shade)
    balanced = np.empty_like(pixels)
    down = np.empty(3, np.float32)
    for row in range(height):
        y = top + (row + 0.5) * (bottom - top) / height
        for channel in range(3):
            down[channel] = exp(-y * (shading[1, channel] + shading[2, channel] * y))
        for column in range(width):
            for channel in range(3):
                level = pixels[row, column, channel] * across[column, channel] * down[channel]
                balanced[row, column, channel] = min(level + 0.5, 255.0)
    return balanced

"""The smooth pattern of light across a camera's field, as a sum of terms, in logarithms."""

import cv2
import numpy as np

from parfocal.slides.stitching.layout import Size

BUMPS = 11  # along each side, for what a lens's vignette does not explain
GRID = 65
# How large each term is likely to be: two tilts, two saddles, three radial powers, the bumps.
LIKELY_SIZES = np.array([0.03] * 4 + [0.3] * 3 + [0.01] * BUMPS**2)


def terms(points: np.ndarray, size: Size) -> np.ndarray:
    """Evaluate each term (columns) at each point (rows) of a tile."""
    x, y = ((2 * points - size) / np.hypot(*size)).T
    radial = x**2 + y**2
    spacings = (points / size * (BUMPS - 1))[..., None] - np.arange(BUMPS)
    across, down = np.exp(-(spacings**2) / 2).transpose(1, 0, 2)
    bumps = (across[:, :, None] * down[:, None, :]).reshape(len(points), BUMPS**2)
    return np.column_stack([x, y, x * y, x**2 - y**2, radial, radial**2, radial**3, bumps])


def flat_field(shading: np.ndarray, size: Size) -> np.ndarray:
    """Give the RGB factors that bring each pixel up to the light in the field's brightest part.

    `shading` holds the terms' RGB coefficients.
    """
    factors = np.exp(brightest(shading, size) - _light(shading, size)).reshape(GRID, GRID, 3)
    return cv2.resize(factors.astype(np.float32), size, interpolation=cv2.INTER_LINEAR)


def brightest(shading: np.ndarray, size: Size) -> np.ndarray:
    """Give the logarithm of the RGB light where the field is brightest."""
    light = _light(shading, size)
    return light[light.sum(axis=1).argmax()]


def _light(shading: np.ndarray, size: Size) -> np.ndarray:
    steps = (np.arange(GRID) + 0.5) / GRID
    points = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * size
    return terms(points, size) @ shading

"""A camera field in colour, at the small sizes in which only glands are left."""

import math

import cv2
import numpy as np

KEPT_SIDE = 384  # at least; over twice the largest size that is ever asked for
UNLIT_SHARE = 0.3  # of the brightest pixels' level
UNLIT_RANGE = 8  # grey levels
UNLIT_WIDTH = 31  # pixels; anything narrower may be tissue
UNLIT_RIM = 6  # its blurred edge
LIGHT_SAMPLES = 16  # along each side


class Field:
    def __init__(self, rgb: np.ndarray) -> None:
        self.size = (rgb.shape[1], rgb.shape[0])
        self.side = math.sqrt(math.prod(self.size))  # of a square with its area
        self._shrink = max(int(self.side / KEPT_SIDE), 1)
        self._pixels = _evenly_lit(_unlit_filled(_resized(rgb, self._shrink)))

    def shrunk(self, shrink: float) -> np.ndarray:
        """Give the picture whose point z shows the field's `shrink * z`."""
        return _resized(self._pixels, shrink / self._shrink)


def _resized(rgb: np.ndarray, shrink: float) -> np.ndarray:
    interpolation = cv2.INTER_AREA if shrink > 1 else cv2.INTER_LINEAR
    return cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=interpolation)


def _evenly_lit(rgb: np.ndarray) -> np.ndarray:
    """Divide by a fitted vignette, whose slope at the edges would pass for faint tissue."""

    def terms(height: int, width: int) -> np.ndarray:
        y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
        return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])

    shape = (LIGHT_SAMPLES, LIGHT_SAMPLES)
    samples = cv2.resize(rgb.mean(axis=2), shape, interpolation=cv2.INTER_AREA)
    weights = np.linalg.lstsq(terms(*shape).reshape(samples.size, -1), np.log1p(samples).ravel())[0]
    light = np.exp(terms(*rgb.shape[:2])[..., 1:] @ weights[1:])
    return (rgb / light[..., None]).astype(np.float32)


def _unlit_filled(rgb: np.ndarray) -> np.ndarray:
    """Paint over ink and an eyepiece's black corners, whose edges would drown the glands."""
    grey = cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (3, 3))
    square = np.ones((UNLIT_WIDTH, UNLIT_WIDTH), np.uint8)
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square) < UNLIT_RANGE
    dark = grey < UNLIT_SHARE * np.percentile(grey, 99)
    with_rim = np.ones((UNLIT_WIDTH + 2 * UNLIT_RIM,) * 2, np.uint8)
    unlit = cv2.dilate((flat & dark).astype(np.uint8), with_rim) > 0
    if unlit.all() or not unlit.any():
        return rgb
    return np.where(unlit[..., None], rgb[~unlit].mean(axis=0), rgb)

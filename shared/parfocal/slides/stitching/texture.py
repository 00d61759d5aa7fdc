"""What registration looks at: a tile's detail, free of lighting and of the camera's own dirt."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.slides.stitching.layout import crop

COARSE_SIDE = 400  # at most
COARSE_BAND = (0.7, 3.0)  # sigmas, in coarse pixels
FINE_BAND = (1.0, 4.0)  # in pixels, for a tile of about a megapixel or less
BLUR_REACH = 2.5  # sigmas
PATTERN_TILES = 16  # enough to tell what is on the camera from what is on the slide
PATTERN_SIGNIFICANCE = 4.0
DIRT_CONTRAST = 0.01
# A logarithm makes lighting additive. The offset keeps it from amplifying the noise in shadows.
_LOG = np.log(np.arange(256, dtype=np.float32) + 32)


@dataclass(frozen=True)
class Texture:
    grey: np.ndarray
    coarse: np.ndarray  # band-passed, and smaller by `shrink`
    clean: np.ndarray  # at the coarse scale: 0 under dirt, else 1
    shrink: int

    @classmethod
    def of(cls, tile: np.ndarray, pattern: np.ndarray) -> Texture:
        """Prepare an RGB tile. `pattern` is the `fixed_pattern` of its camera."""
        grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
        dirt = cv2.dilate((pattern < -DIRT_CONTRAST).astype(np.uint8), np.ones((5, 5), np.uint8))
        return cls(grey, _coarse(grey) - pattern, 1 - dirt, _shrink(grey))

    @property
    def scale(self) -> float:
        """Give the size of details: a camera with many pixels mostly shows the same ones larger."""
        return max(1, self.shrink / 3)

    def fine(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Give the detail between two corners, at full size."""
        detail = _band(crop(self.grey, low, high), *np.multiply(FINE_BAND, self.scale))
        columns, rows = (np.arange(*ends) // self.shrink for ends in zip(low, high, strict=True))
        return detail * self.clean.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def pattern_sample(count: int) -> list[int]:
    """Choose which of so many tiles to take the `fixed_pattern` from."""
    return np.linspace(0, count - 1, min(count, PATTERN_TILES)).round().astype(int).tolist()


def fixed_pattern(tiles: Iterable[np.ndarray]) -> np.ndarray:
    """Find the coarse detail that the tiles share beyond chance: dust, stripes, shadows."""
    stack = np.stack([_coarse(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)) for tile in tiles], axis=-1)
    count = stack.shape[-1]
    if count < 3:
        return np.zeros_like(stack[..., 0])
    stack.sort(axis=-1)
    low, median, high = (stack[..., rank] for rank in (count // 4, count // 2, -1 - count // 4))
    # A spread measured on a few values is often small by luck, so take its neighbours' too.
    error = cv2.blur(high - low, (5, 5)) / math.sqrt(count)
    return np.where(np.abs(median) > PATTERN_SIGNIFICANCE * error, median, 0)


def _shrink(grey: np.ndarray) -> int:
    return math.ceil(math.sqrt(grey.size) / COARSE_SIDE)


def _coarse(grey: np.ndarray) -> np.ndarray:
    shrink = _shrink(grey)
    height, width = (side // shrink for side in grey.shape)
    whole = grey[: height * shrink, : width * shrink]
    return _band(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), *COARSE_BAND)


def _band(grey: np.ndarray, narrow: float, wide: float) -> np.ndarray:
    log = cv2.LUT(grey, _LOG)
    return _blur(log, narrow) - _blur(log, wide)


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * math.ceil(BLUR_REACH * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)

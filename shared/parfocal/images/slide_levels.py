"""What a slide reader provides: levels of tiles, and a few facts about the scan."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from parfocal.contracts.stitching import MAX_SLIDE_SIDE
from parfocal.errors import BadInput

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)
TILE_SIDE = 512


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of a slide.

    `read_tile(column, row, grey)` gives RGB or grey; at the edge a tile may be padded or short.
    """

    shrink: tuple[float, float]  # level-0 pixels per pixel, in x and y
    size: tuple[int, int]
    tile_size: tuple[int, int]
    read_tile: Callable[[int, int, bool], np.ndarray]


@dataclass(frozen=True)
class Scan:
    """An open file. Its levels go from fine to coarse."""

    levels: list[Level]
    pixel_size_um: float | None = None
    bounds_origin: tuple[int, int] = (0, 0)
    glass: Colour = WHITE
    close: Callable[[], None] = lambda: None


def picture_level(rgb: np.ndarray) -> Level:
    """Make a level of a picture that lies in memory."""

    def read_tile(column: int, row: int, grey: bool) -> np.ndarray:
        tile = rgb[row * TILE_SIDE :, column * TILE_SIDE :][:TILE_SIDE, :TILE_SIDE]
        return opaque(tile, grey)

    return Level((1, 1), (rgb.shape[1], rgb.shape[0]), (TILE_SIDE, TILE_SIDE), read_tile)


def shrink_of(full_size: tuple[int, int], size: tuple[int, int]) -> tuple[float, float]:
    """Compute a level's downsampling in x and y.

    Level sizes are rounded, so their ratio is only used where no whole number explains them.
    """
    whole = round(max(full_size) / max(size))
    if all(abs(full / whole - side) < 1 for full, side in zip(full_size, size, strict=True)):
        return whole, whole
    return full_size[0] / size[0], full_size[1] / size[1]


def opaque(pixels: np.ndarray, grey: bool, glass: Colour = WHITE) -> np.ndarray:
    """Convert (height, width, 1, 3 or 4) to RGB or grey, with glass behind what is transparent."""
    if pixels.shape[2] == 1:
        return pixels[..., 0] if grey else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    if pixels.shape[2] == 4:
        alpha = pixels[..., 3]
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
        if alpha.min() < 255:
            cover = alpha.astype(np.float32) / 255
            pixels = cv2.blendLinear(pixels, np.full_like(pixels, glass), cover, 1 - cover)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if grey else pixels


def check_size(path: Path, size: tuple[int, int]) -> None:
    """Raise BadInput if a slide is wider or higher than the limit."""
    if max(size) > MAX_SLIDE_SIDE:
        raise BadInput(f"{path}: past the limit of {MAX_SLIDE_SIDE:,} pixels a side")

"""What segmentation finds in an image."""

from dataclasses import dataclass

import numpy as np

CYTOPLASM = 128
NUCLEUS = 255

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Outline:
    """One stained object: a nucleated cell or a platelet."""

    box: Box  # (x0, y0, x1, y1) in image pixels, ends excluded
    mask: np.ndarray  # uint8, box-sized: 0, CYTOPLASM or NUCLEUS (a platelet's dark core)
    nucleated: bool
    cut_off: bool  # by the edge of the image


@dataclass(frozen=True)
class Segmentation:
    objects: list[Outline]  # nearest to the centre of the image, or of the region, first
    background: tuple[float, float, float]  # RGB of bare glass
    red_cell_diameter_px: float | None = None  # None without a trustworthy estimate

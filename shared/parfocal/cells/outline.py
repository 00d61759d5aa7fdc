"""What segmentation finds in an image."""

from dataclasses import dataclass

import numpy as np

CYTOPLASM = 128
NUCLEUS = 255
OBJECT_BYTES = 512  # what Python spends on one, beside its pixels

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Outline:
    """One stained object: a nucleated cell or a platelet."""

    box: Box  # (x0, y0, x1, y1) in image pixels, ends excluded
    mask: np.ndarray  # uint8, box-sized: 0, CYTOPLASM or NUCLEUS (a platelet's dark core)
    nucleated: bool
    cut_off: bool  # by the edge of the image
    clump: bool = False  # several cells that could not be told apart


@dataclass(frozen=True)
class Segmentation:
    objects: list[Outline]  # nearest to the centre of the image, or of the region, first
    background: tuple[float, float, float]  # RGB of bare glass
    red_cell_diameter_px: float | None = None  # None without a trustworthy estimate

    @property
    def nbytes(self) -> int:
        return OBJECT_BYTES + sum(OBJECT_BYTES + outline.mask.nbytes for outline in self.objects)

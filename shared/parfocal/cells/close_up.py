"""A cell cut out at one pixel size, whatever the microscope."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.layout import log_levels
from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Outline

PIXEL_UM = 0.1
LEAST_SIDE_PX = 224  # all but the largest cells fit
MOST_SIDE_PX = 600  # what is larger is no cell, and is reduced
MARGIN_PX = 6


@dataclass(frozen=True)
class CloseUp:
    """A square, with the cell in the middle."""

    rgb: np.ndarray  # uint8
    nucleus: np.ndarray  # bool, never empty
    cell: np.ndarray  # bool, nucleus included
    glass: np.ndarray  # float32 RGB
    scale: float  # its pixels to one of the image's

    def density(self) -> np.ndarray:
        """Give each pixel's optical density against bare glass, in each colour."""
        levels = np.arange(256, dtype=np.float32)[:, None, None]
        return cv2.LUT(self.rgb, log_levels(self.glass) - log_levels(levels))

    def nuclear_density(self) -> np.ndarray:
        """Give the nucleus's mean optical density in each colour."""
        return np.array(cv2.mean(self.density(), self.nucleus.view(np.uint8))[:3], np.float32)


def close_up(
    image: np.ndarray, outline: Outline, glass: tuple[float, float, float], pixel_size_um: float
) -> CloseUp:
    """Cut an object out of its image. What lies beyond the image's edge is shown as glass."""
    x0, y0, x1, y1 = outline.box
    extent = max(x1 - x0, y1 - y0)
    scale = min(pixel_size_um / PIXEL_UM, (MOST_SIDE_PX - 2 * MARGIN_PX) / extent)
    reach = math.ceil(max(LEAST_SIDE_PX / scale, extent + 2 * (MARGIN_PX / scale + 1)))
    left, top = (x0 + x1 - reach) // 2, (y0 + y1 - reach) // 2
    size = (round(reach * scale),) * 2
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC

    def cut(pixels: np.ndarray, x: int, y: int, beyond: tuple[float, ...]) -> np.ndarray:
        part = pixels[max(y, 0) : y + reach, max(x, 0) : x + reach]
        above, before = max(-y, 0), max(-x, 0)
        borders = above, reach - above - part.shape[0], before, reach - before - part.shape[1]
        square = cv2.copyMakeBorder(part, *borders, cv2.BORDER_CONSTANT, value=beyond)
        return cv2.resize(square, size, interpolation=method)

    cell, nucleus = (
        cut(255 * (outline.mask >= level).view(np.uint8), left - x0, top - y0, (0,)) > 127
        for level in (CYTOPLASM, NUCLEUS)
    )
    cell[size[0] // 2, size[0] // 2] |= not cell.any()
    nucleus &= cell
    return CloseUp(
        rgb=cut(image, left, top, glass),
        nucleus=nucleus if nucleus.any() else cell,
        cell=cell,
        glass=np.array(glass, np.float32),
        scale=size[0] / reach,
    )

"""Whether a field's cells lie in one layer. Where they pile up, white cells shrink and mislead."""

import cv2
import numpy as np

from parfocal.cells.segmentation.light import find_lamp, optical_density
from parfocal.contracts.screening import Layer

SIDE_PX = 512  # at most; red cells and the gaps between them still show
COVERED_DENSITY = 0.12  # in green; anything paler is glass
REDDEST_GLASS = 0.75  # green over red; where no glass shows, the brightest spots are red cells
GLASS_PERCENTILE = 90

# Shares of a field that cells cover.
LEAST_COVER = 0.0001  # a lone lymphocyte covers more
SPARSE_COVER = 0.15  # the feathered edge, or dust
MOST_COVER = 0.75


def layer_of(image: np.ndarray) -> Layer:
    """Judge a field empty, one layer or thick, by how much of it cells cover."""
    if (cover := _cover(image)) > MOST_COVER:
        return "thick"
    return "one" if cover >= LEAST_COVER else "empty"


def turn_of(sample: np.ndarray) -> int:
    """Rank a sample's area for screening: a full single layer first, and bare glass last."""
    cover = _cover(sample)
    if cover > MOST_COVER:
        return 2
    return 0 if cover >= SPARSE_COVER else 1 if cover >= LEAST_COVER else 3


def without_glare(image: np.ndarray, to_slide: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Dim what lies beyond the edge of a slide of `size` to the slide's own glass.

    The bare lamp would pass for the glass, and the smear's tinted glass for one large cell.
    """
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    x, y = (across * columns + down * rows + shift for across, down, shift in to_slide)
    on_slide = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    if on_slide.all() or not on_slide.any():
        return image
    glass = np.percentile(image[on_slide], GLASS_PERCENTILE, axis=0).astype(np.uint8)
    return np.where(on_slide[..., None], image, np.minimum(image, glass))


def _cover(image: np.ndarray) -> float:
    shrink = max(max(image.shape[:2]) / SIDE_PX, 1)
    width, height = (max(round(side / shrink), 1) for side in image.shape[1::-1])
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    lamp = find_lamp(small, (width, height))
    red, green, _ = lamp.glass
    if green < REDDEST_GLASS * red:
        return 1
    density = optical_density(lamp.balance(small, (0, 0, width, height)))[..., 1]
    return float(np.mean(density > COVERED_DENSITY))

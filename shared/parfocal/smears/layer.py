"""Whether a field's cells lie in one layer. Where they pile up, white cells shrink and mislead."""

import cv2
import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.survey import survey_image
from parfocal.contracts.screening import Layer

SIDE_PX = 512  # at most; red cells and the gaps between them still show
COVERED_DENSITY = 0.12  # in green; anything paler is glass
HALO = 0.25  # of the red cells' density; between deeply stained ones, blur darkens the glass
REDDEST_GLASS = 0.75  # green over red; where no glass shows, the brightest spots are red cells
GLASS_PERCENTILE = 90
CYTOPLASM = 0.5  # how far it is taken to reach, in the nuclei's thickness

# Shares of a field that cells cover.
LEAST_COVER = 0.0001  # a lone lymphocyte covers more
SPARSE_COVER = 0.15  # the feathered edge, or dust
MOST_COVER = 0.75
MOST_PILED_WHITE = 0.15  # white cells that cover no more are part of a pile


def layer_of(image: np.ndarray) -> Layer:
    """Judge a field empty, one layer or thick, by how much of it cells cover."""
    cover, is_thick = _cover(image)
    if is_thick:
        return "thick"
    return "one" if cover >= LEAST_COVER else "empty"


def turn_of(sample: np.ndarray) -> int:
    """Rank a sample's area for screening: a full single layer first, and bare glass last."""
    cover, is_thick = _cover(sample)
    if is_thick:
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


def _cover(image: np.ndarray) -> tuple[float, bool]:
    """Give the share of the lit field that cells cover, and whether its red cells pile up.

    White cells may cover all of a field and still lie in one layer, as in leukaemia.
    """
    shrink = max(max(image.shape[:2]) / SIDE_PX, 1)
    width, height = (max(round(side / shrink), 1) for side in image.shape[1::-1])
    survey = survey_image(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))
    red, green, _ = survey.lamp.glass
    if survey.red_cells.trusted:
        covered = survey.density > max(HALO * survey.red_cell_density, COVERED_DENSITY)
    elif green < REDDEST_GLASS * red:
        return 1, True
    else:
        covered = survey.density > COVERED_DENSITY
    thickness = masks.quantile(masks.depth(survey.stained)[survey.stained], 0.9)
    white_cells = masks.grown(survey.stained, CYTOPLASM * thickness)
    field = max(np.count_nonzero(~survey.surround), 1)
    cover, white = (np.count_nonzero(each) / field for each in (covered, covered & white_cells))
    return float(cover), bool(cover - max(white - MOST_PILED_WHITE, 0) > MOST_COVER)

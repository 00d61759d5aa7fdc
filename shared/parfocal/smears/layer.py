"""Whether a field's cells lie in one layer. Where they pile up, white cells shrink and mislead."""

import math

import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.survey import Survey, densities_of, survey_image
from parfocal.contracts.screening import Layer

SIDE_PX = 512  # the shorter, at most; red cells and the gaps between them still show
COVERED_DENSITY = 0.12  # in green; anything paler is glass
HALO = 0.25  # of the red cells' density; between deeply stained ones, blur darkens the glass
REDDEST_GLASS = 0.75  # green over red; where no glass shows, the brightest spots are red cells
MOST_LAYERS = 0.87  # mean density over a red cell's
GLASS_PERCENTILE = 90
CYTOPLASM = 0.5  # how far it is taken to reach, in the nuclei's thickness

# Shares of a field that cells cover.
LEAST_COVER = 0.0001  # a lone lymphocyte covers more
SPARSE_COVER = 0.15  # the feathered edge, or dust
MOST_COVER = 0.75
MOST_CROWDED_COVER = 0.88
LEAST_ROUND_COVER = 0.1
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
    """Give the share of the lit field that cells cover, and whether they pile up."""
    lamp, surround, density = densities_of(image, math.ceil(min(image.shape[:2]) / SIDE_PX))
    cover = _share(density[..., 1] > COVERED_DENSITY, surround)
    red, green, _ = lamp.glass
    is_red = green < REDDEST_GLASS * red
    if cover <= MOST_COVER and not is_red:
        return cover, False
    survey = survey_image(image)
    if not survey.red_cells.trusted and is_red:
        return 1, True
    return cover, _piled_cover(survey) > MOST_COVER and not _lie_side_by_side(survey, cover)


def _piled_cover(survey: Survey) -> float:
    """Leave white cells out of the cover: in leukaemia they fill a field, and lie in one layer."""
    halo = HALO * survey.red_cell_density if survey.red_cells.trusted else 0
    covered = survey.density > max(halo, COVERED_DENSITY)
    thickness = masks.quantile(masks.depth(survey.stained)[survey.stained], 0.9)
    white = _share(covered & masks.grown(survey.stained, CYTOPLASM * thickness), survey.surround)
    return _share(covered, survey.surround) - max(white - MOST_PILED_WHITE, 0)


def _lie_side_by_side(survey: Survey, cover: float) -> bool:
    """Tell whether crowded red cells still show round edges, and add up to less than one layer."""
    density = survey.density[~(survey.surround | survey.stained)]
    return (
        survey.red_cells.trusted
        and cover < MOST_CROWDED_COVER
        and _share(survey.red_cells.mask, survey.surround) > LEAST_ROUND_COVER
        and density.sum() < MOST_LAYERS * survey.red_cell_density * density.size
    )


def _share(mask: np.ndarray, surround: np.ndarray) -> float:
    return int(np.count_nonzero(mask)) / max(int(np.count_nonzero(~surround)), 1)

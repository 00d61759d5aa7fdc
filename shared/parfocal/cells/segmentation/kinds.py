"""Tell what a spot of stain is: a nucleus, a platelet, or too faint to be either."""

import cv2
import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.nuclei import Nuclei
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey

# Radii of stain, as shares of a red cell's.
SMALLEST_NUCLEUS = 0.5
SMALLEST_BARE_NUCLEUS = 0.62
SMALLEST_CUT_OFF = 0.6
SMALLEST_IN_SHEET = 0.65
LARGEST_PLATELET = 0.92
LARGEST_GIANT_PLATELET = 1.25
LARGEST_RED_CELL = 1.3

MAX_RED_CELL_DENSITY = 1.7  # of the others'
MAX_RED_CELL_STAIN = 0.45  # of the image's chromatin
MAX_HAZE_STAIN = 0.18  # likewise
MIN_STAIN_SHARE = 0.62  # likewise

# A platelet is speckled. Evenness is the median of the density over its 90th percentile, and the
# larger the spot, the less of it is asked for.
SIZES, MIN_EVENNESS = (0.75, LARGEST_PLATELET), (0.78, 0.66)
MAX_GRANULAR_EVENNESS = 0.77
GRAIN = 0.025, 0.15  # the finest and coarsest, in red cells' radii
MIN_GRAIN = 0.08  # contrast; a blurred image shows less
MAX_GRAIN_SKEW = 0.1
EDGE = 0.2  # of a spot's radius; left out of the grain

MIN_ROUNDNESS = 0.55
RING = 0.12, 0.3  # around a spot, in red cells' radii
BARE_RING, PALE_RING = 0.05, 0.2  # its density over the spot's


def is_too_faint(spot: Spot, chromatin: float, survey: Survey, ruler: float) -> bool:
    """Tell whether a spot is a haze of stain, or a red cell that is bluer than the others."""
    size, stain = spot.radius / ruler, spot.median(survey.stain) / chromatin
    is_pale = spot.median(survey.density) < MAX_RED_CELL_DENSITY * survey.red_cell_density
    most = MAX_RED_CELL_STAIN if size < LARGEST_RED_CELL and is_pale else MAX_HAZE_STAIN
    return size > SMALLEST_NUCLEUS and stain < most


def is_nucleus(spot: Spot, chromatin: float, survey: Survey, nuclei: Nuclei) -> bool:
    """Tell a nucleus from a platelet: by size, where size tells.

    An erythroblast's nucleus, or one cut off by the image's edge, may be no larger than a giant
    platelet. But it is as deeply stained as other nuclei, and the first is not speckled.
    """
    ruler = nuclei.ruler
    size = spot.radius / ruler
    # In a sheet, the ruler may be blasts, and then a small nucleus is no larger than a platelet.
    if not survey.red_cells.trusted and ruler == nuclei.longest_ruler and size > SMALLEST_IN_SHEET:
        return True
    if not SMALLEST_NUCLEUS < size < LARGEST_GIANT_PLATELET:
        return size > SMALLEST_NUCLEUS
    if size < LARGEST_PLATELET and spot.median(survey.stain) < MIN_STAIN_SHARE * chromatin:
        return False
    if spot.is_cut_off(survey.stained.shape):
        return size > SMALLEST_CUT_OFF
    evenness = spot.median(survey.density) / quantile(spot.values(survey.density), 0.9)
    if size < LARGEST_PLATELET and evenness <= np.interp(size, SIZES, MIN_EVENNESS):
        return False
    if not survey.red_cells.trusted or not _is_round(spot):
        return True
    if size < SMALLEST_BARE_NUCLEUS and _ring(spot, survey, ruler) < BARE_RING:
        return False
    return not (
        evenness < MAX_GRANULAR_EVENNESS
        and _ring(spot, survey, ruler) < PALE_RING
        and _is_granular(spot, survey, ruler)
    )


def _is_round(spot: Spot) -> bool:
    return masks.roundness(masks.solid(spot.mask)) > MIN_ROUNDNESS


def _ring(spot: Spot, survey: Survey, ruler: float) -> float:
    """Measure the cytoplasm around a spot, as a share of the spot's density."""
    solid, density = _with_margin(spot, survey, ruler)
    distance = masks.depth(~solid) / ruler
    ring = (distance > RING[0]) & (distance < RING[1])
    return quantile(density[ring], 0.5) / spot.median(survey.density) if ring.any() else 1


def _is_granular(spot: Spot, survey: Survey, ruler: float) -> bool:
    """Tell dark granules on a paler ground from chromatin, which has pale gaps in a dark one."""
    solid, density = _with_margin(spot, survey, ruler)
    inner, tones = masks.depth(solid) > EDGE * spot.radius, np.exp(-density / 2)
    fine, coarse = (cv2.GaussianBlur(tones, (0, 0), width * ruler)[inner] for width in GRAIN)
    grain = fine - coarse - (fine - coarse).mean()
    contrast = grain.std()
    return bool(
        contrast > MIN_GRAIN * fine.mean() and (grain**3).mean() < MAX_GRAIN_SKEW * contrast**3
    )


def _with_margin(spot: Spot, survey: Survey, ruler: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the spot without its holes, and the density, over a box that holds its ring."""
    reach = max(spot.mask.shape) / 2 + 2 * RING[1] * ruler
    box = masks.box_around(spot.centre, reach, survey.density.shape)
    return masks.solid(spot.within(box)), survey.density[window(box)]

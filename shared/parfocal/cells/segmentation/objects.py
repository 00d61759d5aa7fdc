"""Go through the spots of stain, largest first, and make each a cell, a platelet or nothing."""

from bisect import insort
from collections.abc import Iterator

import numpy as np

from parfocal.cells.outline import Outline
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.body import Smear, outline_body
from parfocal.cells.segmentation.cytoplasm import Resolution
from parfocal.cells.segmentation.masks import window
from parfocal.cells.segmentation.nucleus import find_nucleus
from parfocal.cells.segmentation.platelets import outline_platelet
from parfocal.cells.segmentation.red_cells import RedCells
from parfocal.cells.segmentation.spots import Spot, spots_in, with_lobes
from parfocal.cells.segmentation.survey import Survey, quantile

MIN_SPOT_RADIUS_PX = 1.8  # in the survey
MIN_LEFTOVER_RADIUS = 0.3  # of a spot's radius, once a cell has taken the rest
MAX_DETAIL_PX = 128  # a larger cell is reduced to look for its nucleus

# Radii of stain, as shares of a red cell's.
SMALLEST_PLATELET = 0.15
SMALLEST_LOBE = 0.3
SMALLEST_NUCLEUS = 0.5
LARGEST_PLATELET = 0.92
LARGEST_NUCLEUS = 1.6  # for a guess at a red cell's size where none is seen
THINNEST_NUCLEUS = 0.83  # likewise

MIN_STAIN_SHARE = 0.7  # of the largest spot's
# A platelet is speckled. Evenness is the median of the density over its 90th percentile, and the
# larger the spot, the less of it is asked for.
SIZES, MIN_EVENNESS = (0.75, LARGEST_PLATELET), (0.78, 0.66)


def outline_objects(
    survey: Survey, red_cells: RedCells, resolution: Resolution
) -> Iterator[Outline]:
    """Outline each cell and platelet of a survey, the largest spot of stain first."""
    smear = Smear(survey, red_cells, np.zeros_like(survey.stained), resolution)
    smallest = SMALLEST_PLATELET / resolution.spatial**0.5
    least = max(MIN_SPOT_RADIUS_PX, smallest * red_cells.radius)
    spots = sorted(spots_in(survey.stained, 0, 0, least), key=_radius)
    if not spots:
        return
    largest = spots[-1]
    ruler = _ruler(red_cells, largest)
    while spots and spots[-1].radius >= smallest * ruler:
        spot = spots.pop()
        if not spot.values(smear.claimed).any():
            lobed = spot.radius > SMALLEST_LOBE * ruler
            nucleus = with_lobes(spot, survey, smear.claimed) if lobed else spot
            if _is_nucleus(nucleus, largest, survey, ruler):
                yield from _cell(nucleus, smear)
            else:
                yield from _platelet(spot, smear)
        unclaimed = spot.mask & ~smear.claimed[window(spot.box)]
        least = max(MIN_SPOT_RADIUS_PX, MIN_LEFTOVER_RADIUS * min(spot.radius, ruler))
        for leftover in spots_in(unclaimed, spot.box[0], spot.box[1], least):
            insort(spots, leftover, key=_radius)


def _radius(spot: Spot) -> float:
    return spot.radius


def _ruler(red_cells: RedCells, largest: Spot) -> float:
    """Give a red cell's radius, guessed from the largest spot where red cells do not tell.

    That spot may be a clump of many nuclei, so its thickness bounds the guess.
    """
    if red_cells.trusted:
        return red_cells.radius
    thickness = float(masks.depth(np.pad(largest.mask, 1)).max())
    return max(
        red_cells.radius, min(largest.radius / LARGEST_NUCLEUS, thickness / THINNEST_NUCLEUS)
    )


def _is_nucleus(spot: Spot, largest: Spot, survey: Survey, ruler: float) -> bool:
    """Tell a nucleus from a platelet: by size, where size tells.

    An erythroblast's nucleus, or one cut off by the image's edge, may be no larger than a giant
    platelet. But it is as deeply stained as other nuclei, and the first is not speckled.
    """
    size = spot.radius / ruler
    if not SMALLEST_NUCLEUS < size < LARGEST_PLATELET:
        return size >= LARGEST_PLATELET
    if spot.median(survey.stain) < MIN_STAIN_SHARE * largest.median(survey.stain):
        return False
    darkest = quantile(spot.values(survey.density), 0.9)
    is_even = spot.median(survey.density) > float(np.interp(size, SIZES, MIN_EVENNESS)) * darkest
    return is_even or masks.is_cut_off(spot.box, spot.mask, survey.stained.shape)


def _cell(spot: Spot, smear: Smear) -> Iterator[Outline]:
    survey = smear.survey
    polygon, spot = outline_body(spot, smear)
    smear.claimed[window(spot.box)] |= spot.mask
    box, body = masks.rasterise(polygon * survey.step, survey.image.shape)
    if body.any():
        zoom = min(MAX_DETAIL_PX / max(body.shape), 1)
        shape = max(round(body.shape[0] * zoom), 1), max(round(body.shape[1] * zoom), 1)
        nucleus = find_nucleus(survey.balanced(box, shape), masks.resized(body, shape))
        nucleus = masks.resized(nucleus, body.shape) & body
        if nucleus.any():
            yield masks.as_outline(box, body, nucleus, survey.image.shape, nucleated=True)
    box, body = masks.rasterise(polygon, smear.claimed.shape)
    smear.claimed[window(box)] |= body


def _platelet(spot: Spot, smear: Smear) -> Iterator[Outline]:
    found = outline_platelet(spot, smear.survey, smear.claimed)
    smear.claimed[window(spot.box)] |= spot.mask
    if found:
        box, body, core = found
        smear.claimed[window(box)] |= masks.resized(body, masks.shape_of(box))
        box = masks.scaled(box, smear.survey.step)
        yield masks.as_outline(box, body, core, smear.survey.image.shape, nucleated=False)

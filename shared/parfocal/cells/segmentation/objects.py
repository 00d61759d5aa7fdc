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
MAX_DETAIL_PX = 256  # a larger cell is reduced to look for its nucleus

# Radii of stain, as shares of a red cell's.
SMALLEST_PLATELET = 0.15
SMALLEST_LOBE = 0.3
SMALLEST_NUCLEUS = 0.5
LARGEST_PLATELET = 0.92
LARGEST_NUCLEUS = 1.6  # for a guess at a red cell's size where none is seen

MIN_EVENNESS = 0.78  # median over 90th percentile of the density; a platelet is speckled


def outline_objects(
    survey: Survey, red_cells: RedCells, resolution: Resolution
) -> Iterator[Outline]:
    smear = Smear(survey, red_cells, np.zeros_like(survey.stained), resolution)
    spots = sorted(spots_in(survey.stained, 0, 0, MIN_SPOT_RADIUS_PX), key=_radius)
    if not spots:
        return
    ruler = _ruler(red_cells, spots[-1])
    smallest = SMALLEST_PLATELET * ruler / resolution.spatial**0.5
    while spots and spots[-1].radius >= smallest:
        spot = spots.pop()
        if not spot.values(smear.claimed).any():
            lobed = spot.radius > SMALLEST_LOBE * ruler
            nucleus = with_lobes(spot, survey, smear.claimed) if lobed else spot
            if _is_nucleus(nucleus, survey, ruler):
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
    """A red cell's radius, guessed from the largest spot where red cells do not tell.

    That spot may be a clump of many nuclei, so its thickness bounds the guess.
    """
    if red_cells.trusted:
        return red_cells.radius
    thickness = float(masks.depth(np.pad(largest.mask, 1)).max())
    return max(red_cells.radius, min(largest.radius / LARGEST_NUCLEUS, 1.2 * thickness))


def _is_nucleus(spot: Spot, survey: Survey, ruler: float) -> bool:
    """By size. An erythroblast's nucleus is no larger than a giant platelet, but it is solid."""
    if not SMALLEST_NUCLEUS < spot.radius / ruler < LARGEST_PLATELET:
        return spot.radius / ruler >= LARGEST_PLATELET
    if masks.is_cut_off(spot.box, spot.mask, survey.stained.shape):
        return True
    density = spot.values(survey.density)
    return quantile(density, 0.5) > MIN_EVENNESS * quantile(density, 0.9)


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
        yield masks.as_outline(*found, smear.survey.image.shape, nucleated=False)

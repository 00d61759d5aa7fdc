"""Go through the spots of stain, largest first, and make each a cell, a platelet or nothing."""

from bisect import insort
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from parfocal.cells.outline import Outline
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.body import Smear, outline_body, outline_whole
from parfocal.cells.segmentation.clumps import is_clump, outline_clump
from parfocal.cells.segmentation.cytoplasm import Resolution
from parfocal.cells.segmentation.halves import Cell, parts_of_cells
from parfocal.cells.segmentation.lobes import join_lobes
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.nuclei import find_nuclei
from parfocal.cells.segmentation.nucleus import find_nucleus
from parfocal.cells.segmentation.platelets import outline_platelet
from parfocal.cells.segmentation.spots import MIN_SPOT_RADIUS_PX, Spot, joined, spots_in
from parfocal.cells.segmentation.stain import SATURATED
from parfocal.cells.segmentation.survey import Survey

MIN_LEFTOVER_RADIUS = 0.3  # of a spot's radius, once a cell has taken the rest
MAX_DETAIL_PX = 192  # a larger cell is reduced to look for its nucleus

# Radii of stain, as shares of a red cell's.
SMALLEST_PLATELET = 0.15
SMALLEST_NUCLEUS = 0.5
SMALLEST_CUT_OFF = 0.6
LARGEST_PLATELET = 0.92
LARGEST_RED_CELL = 1.3

MAX_RED_CELL_DENSITY = 1.7  # of the others'
MAX_RED_CELL_STAIN = 0.45  # of the image's chromatin
MAX_HAZE_STAIN = 0.18  # likewise
MIN_STAIN_SHARE = 0.62  # likewise
# A platelet is speckled. Evenness is the median of the density over its 90th percentile, and the
# larger the spot, the less of it is asked for.
SIZES, MIN_EVENNESS = (0.75, LARGEST_PLATELET), (0.78, 0.66)


def outline_objects(survey: Survey, resolution: Resolution) -> Iterator[Outline]:
    """Outline each cell and platelet of a survey, the largest spot of stain first."""
    nuclei = find_nuclei(survey)
    smear = Smear(survey, nuclei, np.zeros_like(survey.stained), resolution)
    smallest, ruler = SMALLEST_PLATELET / resolution.spatial**0.5, nuclei.ruler
    spots = sorted(nuclei.spots, key=_radius)
    chromatin = min(quantile(survey.stain[survey.stained], 0.75), SATURATED)
    cells: list[Cell] = []
    while spots and spots[-1].radius >= smallest * ruler:
        spot = spots.pop()
        if spot.values(nuclei.certain).all() or not spot.values(smear.claimed).any():
            if spot in nuclei.fused or is_clump(spot, survey, nuclei.longest_ruler):
                smear.claimed[window(spot.box)] |= spot.mask
                yield outline_clump(spot, survey)
            elif _is_too_faint(spot, chromatin, survey, ruler):
                continue
            elif _is_nucleus(spot, chromatin, survey, ruler):
                cells += _claim_cell(spot, smear)
            else:
                yield from _platelet(spot, smear)
        unclaimed = spot.mask & ~smear.claimed[window(spot.box)]
        least = max(MIN_SPOT_RADIUS_PX, MIN_LEFTOVER_RADIUS * min(spot.radius, ruler))
        leftovers = spots_in(unclaimed, spot.box[0], spot.box[1], least)
        for leftover in join_lobes(leftovers, survey, nuclei.longest_ruler):
            insort(spots, leftover, key=_radius)
    spare = survey.covered & ~(smear.claimed | survey.red_cells.mask)
    for parts in parts_of_cells(
        cells, spare, nuclei.longest_ruler, is_guess=not survey.red_cells.trusted
    ):
        yield from _cell(_around(parts, smear), survey)


def _radius(spot: Spot) -> float:
    return spot.radius


def _is_too_faint(spot: Spot, chromatin: float, survey: Survey, ruler: float) -> bool:
    """Tell whether a spot is a haze of stain, or a red cell that is bluer than the others."""
    size, stain = spot.radius / ruler, spot.median(survey.stain) / chromatin
    is_pale = spot.median(survey.density) < MAX_RED_CELL_DENSITY * survey.red_cell_density
    most = MAX_RED_CELL_STAIN if size < LARGEST_RED_CELL and is_pale else MAX_HAZE_STAIN
    return size > SMALLEST_NUCLEUS and stain < most


def _is_nucleus(spot: Spot, chromatin: float, survey: Survey, ruler: float) -> bool:
    """Tell a nucleus from a platelet: by size, where size tells.

    An erythroblast's nucleus, or one cut off by the image's edge, may be no larger than a giant
    platelet. But it is as deeply stained as other nuclei, and the first is not speckled.
    """
    size = spot.radius / ruler
    if not SMALLEST_NUCLEUS < size < LARGEST_PLATELET:
        return size >= LARGEST_PLATELET
    if spot.median(survey.stain) < MIN_STAIN_SHARE * chromatin:
        return False
    darkest = quantile(spot.values(survey.density), 0.9)
    is_even = spot.median(survey.density) > float(np.interp(size, SIZES, MIN_EVENNESS)) * darkest
    return size > SMALLEST_CUT_OFF if spot.is_cut_off(survey.stained.shape) else is_even


def _claim_cell(spot: Spot, smear: Smear) -> Iterator[Cell]:
    """Outline the cell around a nucleus, and keep other objects out of it."""
    polygon, spot = outline_body(spot, smear)
    body = Spot(*masks.rasterise(polygon, smear.claimed.shape))
    for each in (spot, body):
        smear.claimed[window(each.box)] |= each.mask
    if body.mask.any():
        yield Cell(spot, body, polygon)


def _around(parts: list[Cell], smear: Smear) -> np.ndarray:
    """Give the polygon around a cell, outlining it again if it was split."""
    if len(parts) == 1:
        return parts[0].polygon
    for part in parts:
        smear.claimed[window(part.body.box)] &= ~part.body.mask
    return outline_whole(joined([part.nucleus for part in parts]), smear)


def _cell(polygon: np.ndarray, survey: Survey) -> Iterator[Outline]:
    box, body = masks.rasterise(polygon * survey.step, survey.image.shape)
    if body.any():
        zoom = min(MAX_DETAIL_PX / max(body.shape), 1)
        shape = max(round(body.shape[0] * zoom), 1), max(round(body.shape[1] * zoom), 1)
        nucleus = find_nucleus(survey.balanced(box, shape), masks.resized(body, shape))
        nucleus = masks.resized(nucleus, body.shape) & body
        if nucleus.any():
            outline = masks.as_outline(box, body, nucleus, survey.image.shape, nucleated=True)
            yield replace(outline, cut_off=outline.cut_off or _meets_surround(polygon, survey))


def _meets_surround(polygon: np.ndarray, survey: Survey) -> bool:
    box, body = masks.rasterise(polygon, survey.surround.shape)
    edge = survey.surround[window(box)]
    return bool(
        edge.any() and np.count_nonzero(masks.grown(edge, 1.5) & body) > masks.radius_of(body)
    )


def _platelet(spot: Spot, smear: Smear) -> Iterator[Outline]:
    found = outline_platelet(spot, smear.survey, smear.claimed)
    smear.claimed[window(spot.box)] |= spot.mask
    if found:
        box, body, core = found
        smear.claimed[window(box)] |= masks.resized(body, masks.shape_of(box))
        box = masks.scaled(box, smear.survey.step)
        yield masks.as_outline(box, body, core, smear.survey.image.shape, nucleated=False)

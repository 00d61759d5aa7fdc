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
from parfocal.cells.segmentation.kinds import is_nucleus, is_too_faint
from parfocal.cells.segmentation.lobes import join_lobes
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.nuclei import find_nuclei
from parfocal.cells.segmentation.nucleus import find_nucleus
from parfocal.cells.segmentation.overlap import is_overlap
from parfocal.cells.segmentation.platelets import outline_platelet
from parfocal.cells.segmentation.spots import MIN_SPOT_RADIUS_PX, Spot, joined, spots_in
from parfocal.cells.segmentation.stain import SATURATED
from parfocal.cells.segmentation.survey import Survey

MIN_LEFTOVER_RADIUS = 0.3  # of a spot's radius, once a cell has taken the rest
MAX_DETAIL_PX = 192  # a larger cell is reduced to look for its nucleus
SMALLEST_PLATELET = 0.15  # of a red cell's radius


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
            elif is_too_faint(spot, chromatin, survey, ruler):
                continue
            elif is_nucleus(spot, chromatin, survey, nuclei):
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
        yield from _cell(_around(parts, smear), survey, nuclei.longest_ruler)


def _radius(spot: Spot) -> float:
    return spot.radius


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


def _cell(polygon: np.ndarray, survey: Survey, ruler: float) -> Iterator[Outline]:
    box, body = masks.rasterise(polygon * survey.step, survey.image.shape)
    if body.any():
        zoom = min(MAX_DETAIL_PX / max(body.shape), 1)
        shape = max(round(body.shape[0] * zoom), 1), max(round(body.shape[1] * zoom), 1)
        nucleus = find_nucleus(survey.balanced(box, shape), masks.resized(body, shape))
        nucleus = masks.resized(nucleus, body.shape) & body
        if nucleus.any():
            outline = masks.as_outline(box, body, nucleus, survey.image.shape, nucleated=True)
            coarse = Spot(*masks.rasterise(polygon, survey.stained.shape))
            cut_off = outline.cut_off or _meets_surround(coarse, survey)
            clump = not cut_off and is_overlap(coarse, survey, ruler)
            yield replace(outline, cut_off=cut_off, clump=clump)


def _meets_surround(body: Spot, survey: Survey) -> bool:
    edge = survey.surround[window(body.box)]
    return bool(edge.any() and np.count_nonzero(masks.grown(edge, 1.5) & body.mask) > body.radius)


def _platelet(spot: Spot, smear: Smear) -> Iterator[Outline]:
    found = outline_platelet(spot, smear.survey, smear.claimed)
    smear.claimed[window(spot.box)] |= spot.mask
    if found:
        box, body, core = found
        smear.claimed[window(box)] |= masks.resized(body, masks.shape_of(box))
        box = masks.scaled(box, smear.survey.step)
        yield masks.as_outline(box, body, core, smear.survey.image.shape, nucleated=False)

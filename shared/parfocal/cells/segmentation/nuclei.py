"""Sort the stain into nuclei: part those of touching cells, and join the lobes of each."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.bulges import ROUND, Bulge, bulges_of
from parfocal.cells.segmentation.lobes import join_lobes
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.pairs import near_pairs
from parfocal.cells.segmentation.ruler import ruler_bounds
from parfocal.cells.segmentation.spots import MIN_SPOT_RADIUS_PX, Spot, spots_in
from parfocal.cells.segmentation.survey import Survey

# In red cells' radii: thicknesses,
THICKEST_LOBE = 1.0
THINNEST_IN_SHEET, THICK_IN_SHEET = 0.6, 0.75
# radii by area,
SMALLEST_LOBE = 0.25
SMALLEST_NEIGHBOUR = 0.7
SMALLEST_CUT_OFF_NEIGHBOUR = 0.4
# and distances.
SHEET_REACH = 3.8

FEWEST_IN_HEAP, NECK_IN_HEAP = 4, 0.92  # where so many nuclei join, a slighter neck parts two
FUSED = 1.45  # times the usual radius
SHEET_NEIGHBOURS = 2


@dataclass(frozen=True)
class Nuclei:
    spots: list[Spot]  # all stain, platelets' too
    certain: np.ndarray  # bool, survey-sized: the spots that no other cell may take in
    fused: set[Spot]  # the spots that are several nuclei of a heap
    ruler: float  # a red cell's radius; where red cells do not tell, the least that it may be
    longest_ruler: float  # and the most


def find_nuclei(survey: Survey) -> Nuclei:
    """List the stain of a survey, with each nucleus as one spot."""
    spots = spots_in(survey.stained, 0, 0, MIN_SPOT_RADIUS_PX)
    least = THINNEST_IN_SHEET * survey.red_cells.radius
    bulges = {spot: bulges_of(spot, survey) if spot.radius > least else [] for spot in spots}
    ruler, longest = ruler_bounds(survey, bulges)
    fused: set[Spot] = set()
    for spot, own in bulges.items():
        if sum(bulge.thickness > THICK_IN_SHEET * longest for bulge in own) >= FEWEST_IN_HEAP:
            bulges[spot] = bulges_of(spot, survey, NECK_IN_HEAP)
            fused.update(_fused(bulges[spot], longest))
    is_whole = _whole(list(chain(*bulges.values())), longest)
    whole, rest = [], []
    for spot, own in bulges.items():
        nuclei, others = _parted(spot, own, is_whole, survey, longest)
        whole += nuclei
        rest += others
    specks = [spot for spot in rest if spot.radius <= SMALLEST_LOBE * ruler]
    lobes = [spot for spot in rest if spot.radius > SMALLEST_LOBE * ruler]
    lobed = join_lobes(lobes, survey, longest)
    certain = np.zeros_like(survey.stained)
    for spot in whole + [spot for spot in lobed if _is_certain(spot, survey, longest)]:
        certain[window(spot.box)] |= spot.mask
    return Nuclei(whole + lobed + specks, certain, fused, ruler, longest)


def _fused(heap: list[Bulge], ruler: float) -> list[Spot]:
    """List the bulges that are too large and too long to be one nucleus like the heap's others."""
    nuclei = [bulge for bulge in heap if bulge.thickness > THINNEST_IN_SHEET * ruler]
    usual = quantile(np.array([bulge.spot.radius for bulge in nuclei]), 0.4)
    return [
        bulge.spot
        for bulge in nuclei
        if bulge.spot.radius
        > max(FUSED * usual, FUSED * THICKEST_LOBE * ruler, bulge.thickness / ROUND)
    ]


def _whole(bulges: list[Bulge], ruler: float) -> set[Bulge]:
    """Choose the bulges that are all of a nucleus: too thick for lobes, or bare and in a sheet."""
    thick = {bulge for bulge in bulges if bulge.thickness > THICKEST_LOBE * ruler}
    likely = [
        bulge
        for bulge in bulges
        if bulge in thick or (bulge.bare and bulge.thickness > THINNEST_IN_SHEET * ruler)
    ]
    pairs = list(near_pairs([bulge.spot.centre for bulge in likely], SHEET_REACH * ruler))
    neighbours = Counter(chain(*pairs))
    # Three round lobes are no sheet, so one of the nuclei must be thicker than most lobes.
    return thick | {
        likely[index]
        for pair in pairs
        if max(likely[index].thickness for index in pair) > THICK_IN_SHEET * ruler
        for index in pair
        if neighbours[index] >= SHEET_NEIGHBOURS
    }


def _parted(
    spot: Spot, bulges: list[Bulge], whole: set[Bulge], survey: Survey, ruler: float
) -> tuple[list[Spot], list[Spot]]:
    """Part a spot into its whole nuclei and the rest.

    A lone nucleus keeps the rest, which is its lobes or granules, unless it looks like a neighbour.
    """
    nuclei = [bulge.spot for bulge in bulges if bulge in whole]
    if not nuclei:
        return [], [spot]
    if len(nuclei) == 1 and not any(
        (bulge.bare or bulge.spot.is_cut_off(survey.stained.shape))
        and _is_certain(bulge.spot, survey, ruler)
        for bulge in bulges
        if bulge not in whole
    ):
        return [spot], []
    rest = spot.mask.copy()
    for nucleus in nuclei:
        rest[window(masks.shifted(nucleus.box, -spot.box[0], -spot.box[1]))] &= ~nucleus.mask
    return nuclei, spots_in(rest, *spot.box[:2], MIN_SPOT_RADIUS_PX)


def _is_certain(spot: Spot, survey: Survey, ruler: float) -> bool:
    cut_off = spot.is_cut_off(survey.stained.shape)
    return spot.radius > ruler * (SMALLEST_CUT_OFF_NEIGHBOUR if cut_off else SMALLEST_NEIGHBOUR)

"""Sort the stain into nuclei: part those of touching cells, and join the lobes of each."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.bulges import Bulge, bulges_of
from parfocal.cells.segmentation.lobes import join_lobes
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.pairs import near_pairs
from parfocal.cells.segmentation.spots import MIN_SPOT_RADIUS_PX, Spot, spots_in
from parfocal.cells.segmentation.survey import Survey

# In red cells' radii: thicknesses,
THICKEST_LOBE = 1.0
THINNEST_IN_SHEET, THICK_IN_SHEET = 0.6, 0.75
THINNEST_NUCLEUS = 0.83  # of a mononuclear cell, for a guess at a red cell where none is seen
THINNEST_LOBED = 0.5  # likewise, of any cell
# radii by area,
SMALLEST_LOBE = 0.25
SMALLEST_NEIGHBOUR = 0.7
SMALLEST_CUT_OFF_NEIGHBOUR = 0.4
LARGEST_NUCLEUS = 1.6  # for the same guess
# and distances.
SHEET_REACH = 3.8
NARROWEST_IMAGE = 5.6  # that shows a whole cell

SHEET_NEIGHBOURS = 2
FEWEST_FOR_RULER = 6  # bare nuclei
MIN_BARE_SHARE = 0.35  # of all stain


@dataclass(frozen=True)
class Nuclei:
    spots: list[Spot]  # all stain, platelets' too
    certain: np.ndarray  # bool, survey-sized: the spots that no other cell may take in
    ruler: float  # a red cell's radius; where red cells do not tell, the least that it may be
    longest_ruler: float  # and the most


def find_nuclei(survey: Survey) -> Nuclei:
    """List the stain of a survey, with each nucleus as one spot."""
    spots = spots_in(survey.stained, 0, 0, MIN_SPOT_RADIUS_PX)
    least = THINNEST_IN_SHEET * survey.red_cells.radius
    bulges = [bulges_of(spot, survey) if spot.radius > least else [] for spot in spots]
    ruler, longest = _rulers(survey, list(chain(*bulges)))
    is_whole = _whole(list(chain(*bulges)), longest)
    whole, rest = [], []
    for spot, own in zip(spots, bulges, strict=True):
        nuclei, others = _parted(spot, own, is_whole, survey, longest)
        whole += nuclei
        rest += others
    specks = [spot for spot in rest if spot.radius <= SMALLEST_LOBE * ruler]
    lobes = [spot for spot in rest if spot.radius > SMALLEST_LOBE * ruler]
    lobed = join_lobes(lobes, survey, longest)
    certain = np.zeros_like(survey.stained)
    for spot in whole + [spot for spot in lobed if _is_certain(spot, survey, longest)]:
        certain[window(spot.box)] |= spot.mask
    return Nuclei(whole + lobed + specks, certain, ruler, longest)


def _rulers(survey: Survey, bulges: list[Bulge]) -> tuple[float, float]:
    """Give the least and the most that a red cell's radius may be."""
    radius = survey.red_cells.radius
    if survey.red_cells.trusted or not bulges:
        return radius, radius
    thickest = max(bulge.thickness for bulge in bulges)
    bare = [bulge for bulge in bulges if bulge.bare and bulge.thickness > thickest / 4]
    bare_area = sum(np.count_nonzero(bulge.spot.mask) for bulge in bare)
    if len(bare) >= FEWEST_FOR_RULER and bare_area > MIN_BARE_SHARE * survey.stained.sum():
        # A lymphocyte's nucleus is about as large as a red cell.
        return (quantile(np.array([bulge.thickness for bulge in bare]), 0.5),) * 2
    largest = max(bulge.spot.radius for bulge in bulges)
    most = min(min(survey.stained.shape) / NARROWEST_IMAGE, thickest / THINNEST_LOBED)
    least = max(radius, min(largest / LARGEST_NUCLEUS, thickest / THINNEST_NUCLEUS))
    return least, max(most, radius)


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

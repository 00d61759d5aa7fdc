"""Guess a red cell's size from the nuclei, in an image whose red cells do not tell it."""

from itertools import chain

import numpy as np

from parfocal.cells.segmentation.bulges import ROUND, Bulge
from parfocal.cells.segmentation.masks import quantile
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey

# In red cells' radii.
THINNEST_NUCLEUS = 0.83  # of a mononuclear cell
THINNEST_LOBED = 0.5
LARGEST_NUCLEUS = 1.6  # by area
LOBED_NUCLEUS = 1.1  # likewise, with all its lobes
NARROWEST_IMAGE = 5.6  # that shows a whole cell

# A sheet has so many bare nuclei, with this share of all stain. A few may be one nucleus's grain.
BARE_COUNTS, BARE_SHARES = (6, 10), (0.5, 0.25)
FEWEST_ROUND, MIN_ROUND_SHARE = 10, 0.7  # likewise, if they are not bare
MOST_LOBES = 5


def ruler_bounds(survey: Survey, bulges: dict[Spot, list[Bulge]]) -> tuple[float, float]:
    """Give the least and the most that a red cell's radius may be."""
    radius, every = survey.red_cells.radius, list(chain(*bulges.values()))
    if survey.red_cells.trusted or not every:
        return radius, radius
    thickest = max(bulge.thickness for bulge in every)
    bare = [bulge for bulge in every if bulge.bare and bulge.thickness > thickest / 4]
    bare_area = _area([bulge.spot for bulge in bare])
    if len(bare) < BARE_COUNTS[1] and (usual := _usual_round_nucleus(bulges, thickest, survey)):
        return usual, usual
    least_area = np.interp(len(bare), BARE_COUNTS, BARE_SHARES) * np.count_nonzero(survey.stained)
    if len(bare) >= BARE_COUNTS[0] and bare_area > least_area:
        # A lymphocyte's nucleus is about as large as a red cell. But lobes can look bare too.
        ruler = quantile(np.array([bulge.thickness for bulge in bare]), 0.5)
        lobed = [spot for spot in bulges if _is_lobed(bulges[spot]) and spot.radius > thickest / 2]
        if _area(lobed) > bare_area / 2:
            ruler = max(
                ruler, quantile(np.array([spot.radius for spot in lobed]), 0.6) / LOBED_NUCLEUS
            )
        return ruler, ruler
    largest = max(bulge.spot.radius for bulge in every)
    least = min(largest / LARGEST_NUCLEUS, thickest / THINNEST_NUCLEUS)
    most = min(min(survey.stained.shape) / NARROWEST_IMAGE, thickest / THINNEST_LOBED)
    return max(least, radius), max(most, radius)


def _usual_round_nucleus(
    bulges: dict[Spot, list[Bulge]], thickest: float, survey: Survey
) -> float | None:
    """Give the thickness of many separate, round nuclei, whose cytoplasm is too deep for bare."""
    spots = {
        spot: own[0].thickness
        for spot, own in bulges.items()
        if len(own) == 1 and own[0].thickness > max(ROUND * spot.radius, thickest / 2)
    }
    if len(spots) < FEWEST_ROUND or _area(list(spots)) < MIN_ROUND_SHARE * np.count_nonzero(
        survey.stained
    ):
        return None
    return quantile(np.array(list(spots.values())), 0.5)


def _is_lobed(bulges: list[Bulge]) -> bool:
    return len(bulges) <= MOST_LOBES and not all(bulge.bare for bulge in bulges)


def _area(spots: list[Spot]) -> int:
    return sum(int(np.count_nonzero(spot.mask)) for spot in spots)

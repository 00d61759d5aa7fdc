"""Recognise the stain of several nuclei that no neck parts."""

from dataclasses import replace

from parfocal.cells.outline import Outline
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.bulges import bulges_of
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey

SLIGHT_NECK = 0.95
FEWEST_BULGES = 3

# In red cells' radii.
SMALLEST_CLUMP = 2.2  # by area
LARGEST_SMUDGE = 4.0  # likewise
THINNEST_BULGE = 0.8


def is_clump(spot: Spot, survey: Survey, ruler: float) -> bool:
    """Tell whether a spot is too large for one cell, or large and with the bulges of several."""
    if not SMALLEST_CLUMP < spot.radius / ruler < LARGEST_SMUDGE:
        return spot.radius / ruler >= LARGEST_SMUDGE
    bulges = bulges_of(Spot(spot.box, masks.solid(spot.mask)), survey, SLIGHT_NECK)
    return sum(bulge.thickness > THINNEST_BULGE * ruler for bulge in bulges) >= FEWEST_BULGES


def outline_clump(spot: Spot, survey: Survey) -> Outline:
    """Outline the stain as it lies, since a clump need not be round."""
    box = masks.scaled(spot.box, survey.step)
    nuclei = masks.resized(spot.mask, masks.shape_of(box))
    outline = masks.as_outline(box, masks.solid(nuclei), nuclei, survey.image.shape, nucleated=True)
    return replace(outline, clump=True)

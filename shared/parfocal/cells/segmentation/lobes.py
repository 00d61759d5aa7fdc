"""Join the spots of stain that are lobes of one nucleus."""

import cv2
import numpy as np

from parfocal.cells.segmentation.pairs import Groups, near_pairs
from parfocal.cells.segmentation.spots import Spot, joined
from parfocal.cells.segmentation.survey import Survey

MIN_LOBE_RADIUS = 0.3  # of the larger lobe's
MIN_LOBE_STAIN = 0.5  # likewise
GLASS_DENSITY = 0.05  # at most; even the palest cytoplasm has more

# In red cells' radii.
MAX_GAP = 1.6
MAX_CUT_OFF_GAP = 0.4  # stain at the image's edge is more often a neighbour's
SURE_LOBES = 0.42, 0.8  # by area
# A nucleus may reach this far from its middle, by the radius of the smaller part that joins it.
# A small part is no cell by itself, and two large ones are two nuclei.
PART_RADII, MAX_REACHES = (0.8, 1.0), (2.45, 1.8)


def join_lobes(spots: list[Spot], survey: Survey, ruler: float) -> list[Spot]:
    """Join like spots that no glass parts, the closest first, while they fit in one cell.

    They may yet be the nuclei of touching cells; the outline's waist will tell.
    """
    links = [
        (gap, one, other)
        for one, other in near_pairs([spot.centre for spot in spots], 2 * MAX_REACHES[1] * ruler)
        if (gap := _gap(spots[one], spots[other], survey, ruler)) is not None
    ]
    groups = Groups(len(spots))

    def nucleus_of(index: int) -> Spot:
        return joined([spots[member] for member in groups[index]])

    for _, one, other in sorted(links):
        if other not in groups[one] and _fit_one_cell(nucleus_of(one), nucleus_of(other), ruler):
            groups.join(one, other)
    return [nucleus_of(group[0]) for group in groups]


def _gap(one: Spot, other: Spot, survey: Survey, ruler: float) -> float | None:
    """Measure the gap between two spots, or give None if they cannot be lobes of one nucleus."""
    small, large = sorted((one, other), key=lambda spot: spot.radius)
    if small.radius < MIN_LOBE_RADIUS * large.radius:
        return None
    gap = one.gap_to(other)
    cut_off = [spot.is_cut_off(survey.stained.shape) for spot in (one, other)]
    if gap > ruler * (MAX_GAP if cut_off[0] == cut_off[1] else MAX_CUT_OFF_GAP):
        return None
    if small.median(survey.stain) < MIN_LOBE_STAIN * large.median(survey.stain):
        return None
    # Too large for platelets and too small for cells: lobes, even if no cytoplasm shows.
    least, most = (share * ruler for share in SURE_LOBES)
    if survey.red_cells.trusted and gap < ruler and least < small.radius <= large.radius < most:
        return gap
    xs, ys = np.linspace(one.centre, other.centre, 32).astype(int).T
    return gap if survey.density[ys, xs].min() > GLASS_DENSITY else None


def _fit_one_cell(one: Spot, other: Spot, ruler: float) -> bool:
    if (smaller := min(one.radius, other.radius) / ruler) > PART_RADII[1]:
        return False
    rim = np.concatenate([one.rim, other.rim]).astype(np.complex64)
    reach = cv2.minEnclosingCircle(rim.view(np.float32).reshape(-1, 2))[1]
    return reach < ruler * float(np.interp(smaller, PART_RADII, MAX_REACHES))

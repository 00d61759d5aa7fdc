"""Join the spots of stain that are lobes of one nucleus."""

import cv2
import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.spots import Spot, near_pairs
from parfocal.cells.segmentation.survey import Survey

MIN_LOBE_RADIUS = 0.3  # of the larger lobe's
MIN_LOBE_STAIN = 0.5  # likewise
GLASS_DENSITY = 0.05  # at most; even the palest cytoplasm has more

# In red cells' radii.
MAX_GAP = 1.3
MAX_CUT_OFF_GAP = 0.4  # stain at the image's edge is more often a neighbour's
MAX_REACH = 1.95  # of a lobed nucleus, from its middle
LARGEST_LOBE = 1.0  # by area; two such spots are two nuclei


def join_lobes(spots: list[Spot], survey: Survey, ruler: float) -> list[Spot]:
    """Join like spots that no glass parts, the closest first, while they fit in one cell.

    They may yet be the nuclei of touching cells; the outline's waist will tell.
    """
    links = [
        (gap, one, other)
        for one, other in near_pairs(spots, 2 * MAX_REACH * ruler)
        if (gap := _gap(spots[one], spots[other], survey, ruler)) is not None
    ]
    nuclei = dict(enumerate(spots))
    members = {index: [index] for index in nuclei}
    owner = list(nuclei)
    for _, one, other in sorted(links):
        one, other = owner[one], owner[other]
        if one != other and _fit_one_cell(nuclei[one], nuclei[other], ruler):
            nuclei[one] = nuclei[one].joined(nuclei.pop(other))
            members[one] += members.pop(other)
            for index in members[one]:
                owner[index] = one
    return list(nuclei.values())


def _gap(one: Spot, other: Spot, survey: Survey, ruler: float) -> float | None:
    """Measure the gap between two spots, or give None if they cannot be lobes of one nucleus."""
    small, large = sorted((one, other), key=lambda spot: spot.radius)
    if small.radius < MIN_LOBE_RADIUS * large.radius:
        return None
    gap = float(abs(one.rim[:, None] - other.rim).min())
    cut_off = [masks.is_cut_off(spot.box, spot.mask, survey.stained.shape) for spot in (one, other)]
    if gap > ruler * (MAX_GAP if cut_off[0] == cut_off[1] else MAX_CUT_OFF_GAP):
        return None
    xs, ys = np.linspace(one.centre, other.centre, 32).astype(int).T
    alike = small.median(survey.stain) > MIN_LOBE_STAIN * large.median(survey.stain)
    return gap if alike and survey.density[ys, xs].min() > GLASS_DENSITY else None


def _fit_one_cell(one: Spot, other: Spot, ruler: float) -> bool:
    if min(one.radius, other.radius) > LARGEST_LOBE * ruler:
        return False
    rim = np.concatenate([one.rim, other.rim]).astype(np.complex64)
    return cv2.minEnclosingCircle(rim.view(np.float32).reshape(-1, 2))[1] < MAX_REACH * ruler

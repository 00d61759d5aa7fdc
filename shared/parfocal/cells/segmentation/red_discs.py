"""Choose the round objects that look like red cells, whatever their colour."""

import numpy as np

from parfocal.cells.segmentation.discs import (
    CENTRE,
    EDGE,
    MANY_DISCS,
    OUTSIDE,
    PURPLE,
    RIM,
    Discs,
)
from parfocal.cells.segmentation.masks import quantile

SPECK = 0.03  # of the weight of the larger discs
FEWEST_DISCS = 3  # to tell a colour by; fewer may be the arcs of a white cell
FEWEST_RIMMED = 6  # fewer may owe a blue edge to the lens
FILM = 50  # discs
MIN_COVER = 0.06  # of all that is not glass; a few discs that explain less are platelets

# Density in blue over that in green. Chromatin has less, though more where the green saturates.
DENSITIES, PURPLES = (1.3, 1.8), (PURPLE, 0.42)
DEEP, DEEP_PURPLES = (0.8, 1.5), (0.2, 0.28)  # with less, only a clear pallor shows a red cell
LEAST_HAEMOGLOBIN = 0.14  # with less, nothing does
MOST_CHROMATIN = 0.4

DENSEST_FLAT = 1.45  # a denser disc with no pallor is a nucleus
DENSER = 2.5  # than plain red cells; such purple discs are no red cells
FEW_EVEN = 0.45  # of the discs' weight

# Densities as shares of the body's.
MAX_CENTRE = 1.25
MAX_OUTSIDE = 0.3  # a red cell lies on glass, and a granule in cytoplasm
SMOOTH, FAIRLY_SMOOTH, MOTTLED, MAX_ROUGHNESS = 0.06, 0.09, 0.11, 0.25
PALE_CENTRE, HOLLOW_CENTRE = 0.82, 0.72
MIN_RIM, FAIR_RIM, FULL_RIM = 0.55, 0.75, 0.82
PLAIN_EDGE, BLUE_EDGE = 0.025, 0.04


def red_discs(discs: Discs, density: np.ndarray, step: int) -> Discs:
    """Keep the discs that look like red cells, in densities at one in `step` image pixels."""
    green, blue = density[..., 1], density[..., 2]
    body = discs.body(green).mean(axis=1)
    samples = green[discs.rows, discs.columns] / body[:, None, None]
    profile = samples.mean(axis=2)
    roughness = discs.body(green).std(axis=1) / body
    even = (profile[:, CENTRE] < MAX_CENTRE) & (roughness < MAX_ROUGHNESS)
    even &= (profile[:, RIM] > MIN_RIM) & (samples[:, OUTSIDE].min(axis=1) < MAX_OUTSIDE)
    even &= discs.weights > SPECK * quantile(discs.weights[even], 0.9)
    hue = discs.body(blue).mean(axis=1) / body
    like_chromatin = even & (hue < MOST_CHROMATIN)
    if _show_cytoplasm(discs[like_chromatin], profile[like_chromatin, CENTRE], density, step):
        even &= ~like_chromatin
    if _are_odd_white_cells(discs, even, hue, roughness, step):
        return discs[:0]
    is_purple = even & (hue < np.interp(body, DENSITIES, PURPLES))
    is_plain = even & ~is_purple
    plain, purple = discs[is_plain], discs[is_purple]
    if len(purple) < FEWEST_DISCS:
        return plain
    if purple.are_tiny(step):
        return discs[even]
    depth, purple_hue = purple.typical(body[is_purple]), purple.typical(hue[is_purple])
    is_denser = len(plain) >= FEWEST_DISCS and depth > DENSER * plain.typical(body[is_plain])
    if is_denser or purple_hue < LEAST_HAEMOGLOBIN:
        return plain
    mottle, rim = purple.typical(roughness[is_purple]), purple.typical(profile[is_purple, RIM])
    # A whole film of purple red cells need have no pallor, but it shows no cytoplasm either.
    is_film = len(purple) >= FILM and mottle < FAIRLY_SMOOTH and rim > FAIR_RIM
    if is_film and _blue_edge(purple, density) < PLAIN_EDGE:
        return discs[even]
    if purple_hue < np.interp(depth, DEEP, DEEP_PURPLES, left=0):
        return discs[even] if purple.typical(profile[is_purple, CENTRE]) < HOLLOW_CENTRE else plain
    # Lymphocytes are no paler in the middle, and are mottled or have a pale rim.
    hollow = purple.typical(profile[is_purple, CENTRE], 0.35) < PALE_CENTRE
    flat = mottle < SMOOTH and depth < DENSEST_FLAT and rim > FULL_RIM
    return discs[even] if hollow or flat else plain


def _show_cytoplasm(discs: Discs, centres: np.ndarray, density: np.ndarray, step: int) -> bool:
    """Tell whether discs have no pallor, and a bluer edge. A red cell is one colour throughout."""
    if (
        len(discs) < FEWEST_RIMMED
        or discs.are_tiny(step)
        or discs.typical(centres, 0.15) < PALE_CENTRE
    ):
        return False
    return _blue_edge(discs, density) > BLUE_EDGE


def _blue_edge(discs: Discs, density: np.ndarray) -> float:
    """Measure the density in red at the discs' edge, beyond what the body's colour explains."""
    red, green, _ = discs.body(density).mean(axis=1).T
    edge = density[discs.rows[:, EDGE], discs.columns[:, EDGE]].mean(axis=1)
    return discs.typical((edge[:, 0] - edge[:, 1] * red / green) / green)


def _are_odd_white_cells(
    discs: Discs, even: np.ndarray, hue: np.ndarray, roughness: np.ndarray, step: int
) -> bool:
    """Tell whether the even discs are just the few least mottled of many purple ones."""
    few = discs[even]
    return (
        len(discs) >= MANY_DISCS
        and discs.weights[even].sum() < FEW_EVEN * discs.weights.sum()
        and len(few) >= FEWEST_DISCS
        and not few.are_tiny(step)
        and few.typical(hue[even]) < MOST_CHROMATIN
        and few.typical(roughness[even]) > MOTTLED
    )


def are_enough(discs: Discs, covered: np.ndarray) -> bool:
    """Tell whether discs can speak for the red cells' colour."""
    explain = discs.area > MIN_COVER * np.count_nonzero(covered)
    return len(discs) >= (FEWEST_DISCS if explain else MANY_DISCS)

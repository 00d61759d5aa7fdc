"""Find the round objects that look like red cells, whatever their colour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parfocal.cells.segmentation.arcs import find_arcs
from parfocal.cells.segmentation.masks import quantile

COVERED_DENSITY = 0.07  # in green; anything paler is glass
DENSEST_RED_CELL = 2.0
EDGE_SHARE = 0.5  # of the red cells' density
DARK = 0.8
FEW_ROUND = 0.15  # of the cover
MIN_RADIUS_PX = 3.0
MAX_RADIUS = 0.23  # of the image's side; larger is a white cell in a crop, or the field stop
SPECK, MAX_WEIGHT = 0.03, 4  # of the weight of the larger discs
FEWEST_DISCS = 3  # to tell a colour by; fewer may be the arcs of a white cell
MANY_DISCS = 12
MIN_COVER = 0.06  # of all that is not glass; a few discs that explain less are platelets

# Density in blue over that in green. Chromatin has less, though more where the green saturates.
PURPLE = 0.29
DENSITIES, PURPLES = (1.3, 1.8), (PURPLE, 0.42)
DEEP, DEEP_PURPLE = 0.8, 0.2  # no red cell that can be told from a nucleus has less
DENSEST_FLAT = 1.45  # a denser disc with no pallor is a nucleus
DENSER = 2.5  # than plain red cells; such purple discs are no red cells
SMALLEST_NUCLEUS_PX = 8  # radius in the image; a film of smaller discs is one of red cells

# An arc's sector is sampled at these radii.
RINGS = np.array([0.15, 0.4, 0.6, 0.82, 1.25])
CENTRE, BODY, RIM, OUTSIDE = 0, 2, 3, 4
SPOKES = np.linspace(-0.4, 0.4, 8)  # in shares of the arc

# Densities as shares of the body's.
MAX_CENTRE = 1.25
MAX_OUTSIDE = 0.3  # a red cell lies on glass, and a granule in cytoplasm
MAX_ROUGHNESS = 0.25
PALE_CENTRE = 0.82
SMOOTH = 0.06
MIN_RIM, FULL_RIM = 0.55, 0.82


@dataclass(frozen=True)
class Discs:
    """Round objects, each known by an arc of its edge."""

    arcs: np.ndarray  # see `find_arcs`
    rows: np.ndarray  # of the samples, by disc, ring and spoke
    columns: np.ndarray

    def __len__(self) -> int:
        return len(self.arcs)

    def __getitem__(self, chosen: np.ndarray) -> "Discs":
        return Discs(self.arcs[chosen], self.rows[chosen], self.columns[chosen])

    @property
    def radii(self) -> np.ndarray:
        return self.arcs[:, 2]

    @property
    def turns(self) -> np.ndarray:
        return self.arcs[:, 3]

    @cached_property
    def weights(self) -> np.ndarray:
        """Count large discs for more than specks, and whole ones for more than short arcs."""
        squares = (self.radii * self.turns) ** 2
        return np.minimum(squares, MAX_WEIGHT * quantile(squares, 0.9))

    @property
    def area(self) -> float:
        """Add up the sectors of the arcs."""
        return float(np.pi * self.radii**2 @ self.turns)

    def body(self, survey_map: np.ndarray) -> np.ndarray:
        """Sample a map where red cells are thickest, by disc and spoke."""
        return survey_map[self.rows[:, BODY], self.columns[:, BODY]]

    def typical(self, values: np.ndarray, share: float = 0.5) -> float:
        """Take a weighted quantile of a value for each disc."""
        order = np.argsort(values, kind="stable")
        totals = np.cumsum(self.weights[order])
        return float(values[order[np.searchsorted(totals, share * totals[-1])]])


def _cover(density: np.ndarray) -> np.ndarray:
    """Mark everything but glass, given the optical densities of red, green and blue."""
    green, blue = density[::3, ::3, 1], density[::3, ::3, 2]
    green, blue = green[green > COVERED_DENSITY], blue[green > COVERED_DENSITY]
    plain = green[(green < DENSEST_RED_CELL) & (blue > PURPLE * green)]
    # Where red cells are as purple as nuclei, only their blurred edges are plain.
    red_cell = max(quantile(plain, 0.55), quantile(green, 0.3))
    return density[..., 1] > max(EDGE_SHARE * red_cell, COVERED_DENSITY)


def _find_discs(covered: np.ndarray) -> Discs:
    """Find the round objects of a mask, and where to sample them."""
    arcs = find_arcs(covered)
    arcs = arcs[(arcs[:, 2] >= MIN_RADIUS_PX) & (arcs[:, 2] < MAX_RADIUS * max(covered.shape))]
    x, y, radius, turn, bearing = arcs.T[..., None, None]
    offsets = radius * RINGS[:, None] * np.exp(1j * (bearing + 2 * np.pi * turn * SPOKES))
    rows = (y + offsets.imag + 0.5).astype(int).clip(0, covered.shape[0] - 1)
    columns = (x + offsets.real + 0.5).astype(int).clip(0, covered.shape[1] - 1)
    discs = Discs(arcs, rows, columns)
    return discs[np.flatnonzero(discs.body(covered).all(axis=1))]


def find_cover(density: np.ndarray, step: int) -> tuple[np.ndarray, Discs]:
    """Mark everything but glass and find its round objects, at one in `step` image pixels."""
    discs = _find_discs(covered := _cover(density))
    cover = np.count_nonzero(covered)
    if (
        discs.area < FEW_ROUND * cover
        and np.count_nonzero(dark := density[..., 1] > DARK) > cover / 2
    ):
        # The blur of tiny, dark red cells fills the gaps between them.
        tiny = _find_discs(dark)
        if len(tiny) > MANY_DISCS and tiny.area > discs.area and _are_tiny(tiny, step):
            return dark, tiny
    return covered, discs


def _are_tiny(discs: Discs, step: int) -> bool:
    return discs.typical(discs.radii) * step < SMALLEST_NUCLEUS_PX


def without_nuclei(discs: Discs, density: np.ndarray, step: int) -> Discs:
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
    is_purple = even & (hue < np.interp(body, DENSITIES, PURPLES))
    is_plain = even & ~is_purple
    plain, purple = discs[is_plain], discs[is_purple]
    if len(purple) < FEWEST_DISCS:
        return plain
    if _are_tiny(purple, step):
        return discs[even]
    depth = purple.typical(body[is_purple])
    if len(plain) >= FEWEST_DISCS and depth > DENSER * plain.typical(body[is_plain]):
        return plain
    if depth > DEEP and purple.typical(hue[is_purple]) < DEEP_PURPLE:
        return plain
    # Lymphocytes are no paler in the middle, and are mottled or have a pale rim.
    hollow = purple.typical(profile[is_purple, CENTRE], 0.35) < PALE_CENTRE
    smooth = purple.typical(roughness[is_purple]) < SMOOTH and depth < DENSEST_FLAT
    flat = smooth and purple.typical(profile[is_purple, RIM]) > FULL_RIM
    return discs[even] if hollow or flat else plain


def are_enough(discs: Discs, covered: np.ndarray) -> bool:
    """Tell whether discs can speak for the red cells' colour."""
    explain = discs.area > MIN_COVER * np.count_nonzero(covered)
    return len(discs) >= (FEWEST_DISCS if explain else MANY_DISCS)

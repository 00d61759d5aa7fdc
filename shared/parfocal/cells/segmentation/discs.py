"""Mark everything but glass, and find its round objects."""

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
MAX_WEIGHT = 4  # of the weight of the larger discs
MANY_DISCS = 12
PURPLE = 0.29  # density in blue over that in green; chromatin has less
SMALLEST_NUCLEUS_PX = 8  # radius in the image; a film of smaller discs is one of red cells

# An arc's sector is sampled at these radii.
RINGS = np.array([0.15, 0.4, 0.6, 0.82, 1, 1.25])
CENTRE, BODY, RIM, EDGE, OUTSIDE = 0, 2, 3, 4, 5
SPOKES = np.linspace(-0.4, 0.4, 8)  # in shares of the arc


@dataclass(frozen=True)
class Discs:
    """Round objects, each known by an arc of its edge."""

    arcs: np.ndarray  # see `find_arcs`
    rows: np.ndarray  # of the samples, by disc, ring and spoke
    columns: np.ndarray

    def __len__(self) -> int:
        return len(self.arcs)

    def __getitem__(self, chosen: np.ndarray | slice) -> Discs:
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

    def are_tiny(self, step: int) -> bool:
        """Tell whether most are too small for nuclei, at one in `step` image pixels."""
        return self.typical(self.radii) * step < SMALLEST_NUCLEUS_PX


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
        if len(tiny) > MANY_DISCS and tiny.area > discs.area and tiny.are_tiny(step):
            return dark, tiny
    return covered, discs

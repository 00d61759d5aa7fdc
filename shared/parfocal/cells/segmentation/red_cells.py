"""Find red cells. They are the ruler of a smear, and a sample of what a white cell is not."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.segmentation.arcs import find_arcs
from parfocal.cells.segmentation.masks import depth, quantile

COVERED_DENSITY = 0.07  # in green; anything paler is glass
DENSEST_RED_CELL = 2.0
EDGE_SHARE = 0.5  # of the red cells' density
PURPLE = 0.31  # density in blue over that in green; chromatin has less
DENSE, DENSE_PURPLE = 1.1, 0.42
MIN_RADIUS_PX = 3.0

# An arc's sector is sampled at these radii: the pallor, the body and the rim of a red cell.
RINGS = np.array([0.15, 0.4, 0.6, 0.75])
PALLOR, BODY, RIM = 0, 2, 3
SPOKES = np.linspace(-0.4, 0.4, 8)  # in shares of the arc

# Densities as shares of the body's.
MAX_CENTRE = 1.25
MAX_ROUGHNESS = 0.25
PALE_CENTRE = 0.85
SMOOTH = 0.06
FULL_RIM = 0.9
FEWEST_DISCS = 3
DENSER = 2.5
SMALLEST_NUCLEUS_PX = 8  # radius in the image; a film of smaller discs is one of red cells

SIZE_TOLERANCE = 0.2
MIN_TURNS = 0.85  # in all
FEW_TURNS = 8
THICKEST_NUCLEUS = 2.2  # in the discs' radii
MIN_OVER_STAIN = 0.35  # their area over the stain's
MIN_AGREEING_SHARE = 0.5  # of the arcs' weight
MIN_COVER = 0.04  # of all that is neither glass nor stained; discs that explain less are debris


@dataclass(frozen=True)
class Discs:
    """Round objects that look like red cells, each known by an arc of its edge."""

    arcs: np.ndarray  # see `find_arcs`
    samples: tuple[np.ndarray, np.ndarray]  # rows and columns, by disc, ring and spoke
    covered: np.ndarray  # bool: everything but glass

    @property
    def weights(self) -> np.ndarray:
        """Count large discs for more than specks, and whole ones for more than short arcs."""
        return (self.arcs[:, 2] * self.arcs[:, 3]) ** 2

    def only(self, chosen: np.ndarray) -> "Discs":
        rows, columns = self.samples
        return Discs(self.arcs[chosen], (rows[chosen], columns[chosen]), self.covered)

    def body(self, survey_map: np.ndarray) -> np.ndarray:
        """Sample a map where red cells are thickest, by disc and spoke."""
        return survey_map[self.samples[0][:, BODY], self.samples[1][:, BODY]]

    def typical(self, values: np.ndarray) -> float:
        """Take the weighted median of a value for each disc."""
        order = np.argsort(values, kind="stable")
        totals = np.cumsum(self.weights[order])
        return float(values[order[np.searchsorted(totals, totals[-1] / 2)]])

    def agreeing(self) -> "Discs":
        """Keep the discs of the typical size."""
        radii = self.arcs[:, 2]
        return self.only(abs(radii / self.typical(radii) - 1) < SIZE_TOLERANCE) if len(radii) else self


@dataclass(frozen=True)
class RedCells:
    mask: np.ndarray  # bool, survey-sized: discs inside the red cells found
    radius: float  # typical, in survey pixels; unless trusted, only a lower bound
    trusted: bool  # enough of them agree in size


def cover_of(density: np.ndarray) -> np.ndarray:
    """Mark everything but glass, given the optical densities of red, green and blue."""
    _, green, blue = density[::3, ::3].reshape(-1, 3).T
    plain = green[(green > COVERED_DENSITY) & (green < DENSEST_RED_CELL) & (blue > PURPLE * green)]
    return density[..., 1] > max(EDGE_SHARE * quantile(plain, 0.55), COVERED_DENSITY)


def find_discs(density: np.ndarray, step: int) -> Discs:
    """Find the round objects that have no nucleus, in densities at one in `step` image pixels."""
    covered = cover_of(density)
    arcs = find_arcs(covered)
    arcs = arcs[arcs[:, 2] >= MIN_RADIUS_PX]
    x, y, radius, turn, bearing = arcs.T[..., None, None]
    offsets = radius * RINGS[:, None] * np.exp(1j * (bearing + 2 * np.pi * turn * SPOKES))
    rows = (y + offsets.imag + 0.5).astype(int).clip(0, density.shape[0] - 1)
    columns = (x + offsets.real + 0.5).astype(int).clip(0, density.shape[1] - 1)
    discs, colours = Discs(arcs, (rows, columns), covered), density[rows, columns]
    green, blue = colours[:, BODY, :, 1], colours[:, BODY, :, 2]
    body = np.maximum(green.mean(axis=1), 1e-3)
    profile = colours[..., 1].mean(axis=2) / body[:, None]
    roughness = green.std(axis=1) / body
    even = (profile[:, PALLOR] < MAX_CENTRE) & (roughness < MAX_ROUGHNESS)
    even &= discs.body(covered).all(axis=1)
    purple = even & (blue.mean(axis=1) < body * np.where(body > DENSE, DENSE_PURPLE, PURPLE))
    plain, doubtful = discs.only(even & ~purple), discs.only(purple)
    if len(doubtful.agreeing().arcs) < FEWEST_DISCS:
        return plain
    # Purple red cells are not lymphocytes, which are mottled and no paler in the middle.
    typical = doubtful.typical(body[purple])
    if len(plain.agreeing().arcs) >= FEWEST_DISCS and typical > DENSER * plain.typical(body[even & ~purple]):
        return plain
    pallor, _, _, rim = (doubtful.typical(ring) for ring in profile[purple].T)
    smooth = doubtful.typical(roughness[purple]) < SMOOTH and typical < DENSEST_RED_CELL
    tiny = doubtful.typical(doubtful.arcs[:, 2]) * step < SMALLEST_NUCLEUS_PX
    return discs.only(even) if tiny or pallor < PALE_CENTRE or (smooth and rim > FULL_RIM) else plain


def measure_red_cells(discs: Discs, stained: np.ndarray) -> RedCells:
    """Take the size of the discs that hold no stain, and judge whether it can be trusted."""
    clean = discs.only(~stained[discs.samples].any(axis=(1, 2)))
    agreeing = clean.agreeing()
    radii, turns = agreeing.arcs[:, 2:4].T
    mask = np.zeros(stained.shape, bool)
    unstained = np.count_nonzero(discs.covered & ~stained)
    if (np.pi * radii**2 * turns).sum() <= MIN_COVER * unstained:
        return RedCells(mask, MIN_RADIUS_PX, trusted=False)
    for x, y, radius in agreeing.arcs[:, :3]:
        cv2.circle(mask.view(np.uint8), (round(x), round(y)), int(0.9 * radius), 1, cv2.FILLED)
    radius = float(np.average(radii, weights=turns**2))
    trusted = bool(
        turns.sum() >= MIN_TURNS
        and (turns.sum() > FEW_TURNS or not _are_specks(radii, stained))
        and agreeing.weights.sum() >= MIN_AGREEING_SHARE * clean.weights.sum()
    )
    return RedCells(mask, radius if trusted else (1 - SIZE_TOLERANCE) * radius, trusted)


def _are_specks(radii: np.ndarray, stained: np.ndarray) -> bool:
    """Tell whether a few discs are too small, beside the nuclei, to be red cells."""
    return bool(
        np.pi * (radii**2).sum() < MIN_OVER_STAIN * np.count_nonzero(stained)
        or depth(stained).max() > THICKEST_NUCLEUS * radii.mean()
    )

"""One position for each tile, from pairwise matches of which a few may be wrong."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve
from scipy.special import betainc

from parfocal.slides.stitching.layout import Size

LEAST_MISFIT = 0.05  # so that no match outweighs the others by a correlation near 1
SOUND_WEIGHT = 200  # a slighter match may be chance: one red cell is like another
MIN_SOUND_MATCHES = 4
STAGE_SCATTERS = 3.0  # how far a slight match may stray from the stage, in median errors
USUAL_STAGE_ERROR = 0.03  # of a tile's side, assumed until sound matches show better
TOLERANCE = 0.003  # of a tile's side, since lenses distort
MIN_TOLERANCE_PX = 2.0
LENIENCIES = (64, 32, 16, 8, 4, 2, 1, 0.5, 0.5)  # in tolerances
STAGE_MODEL_CHANCE = 1e-4


@dataclass(frozen=True)
class Placement:
    positions: np.ndarray  # the least x and the least y are 0
    groups: np.ndarray  # tiles share a number if matches join them

    @property
    def matched(self) -> np.ndarray:
        return np.bincount(self.groups)[self.groups] > 1


def place_tiles(stage: np.ndarray, size: Size, pairs: np.ndarray, matches: np.ndarray) -> Placement:
    """Find the position of each tile that best fits the pairs' offsets and the stage.

    `matches` has a `PairOffset` in each row, for the same row of `pairs`. Matches fix the tiles
    within a group. The stage places the groups, and the lone tiles.
    """
    stage = stage - stage.min(axis=0)
    offsets, correlation, support = matches[:, :2], matches[:, 2], matches[:, 3]
    weights = support / (1 - correlation + LEAST_MISFIT)
    kept = _plausible(offsets - _steps(stage, pairs), weights, size)
    tolerance = max(MIN_TOLERANCE_PX, TOLERANCE * max(size))
    kept[kept] = _consistent(len(stage), pairs[kept], offsets[kept], weights[kept], tolerance)
    groups = _groups(len(stage), pairs[kept])
    within = _centred(_solve(groups, pairs[kept], offsets[kept], weights[kept]), groups)
    guide = stage @ _stage_model(_centred(stage, groups), within, len(groups) - groups.max() - 1)
    positions = within + guide - _centred(guide, groups)
    return Placement((positions - positions.min(axis=0)).round(3), groups)


def _plausible(stage_errors: np.ndarray, weights: np.ndarray, size: Size) -> np.ndarray:
    # A slight match counts only if the stage is no more wrong about it than about the others.
    errors, sound = np.hypot(*stage_errors.T), weights >= SOUND_WEIGHT
    known = sound.sum() >= MIN_SOUND_MATCHES
    usual = np.median(errors[sound]) if known else USUAL_STAGE_ERROR * max(size)
    return sound | (errors <= STAGE_SCATTERS * usual + MIN_TOLERANCE_PX)


def _consistent(
    count: int, pairs: np.ndarray, offsets: np.ndarray, weights: np.ndarray, tolerance: float
) -> np.ndarray:
    """Tell which matches agree around the loops that they form, by ever stricter reweighting."""
    groups, misses = _groups(count, pairs), np.zeros(len(pairs))
    for leniency in LENIENCIES:
        trust = 1 / (1 + (misses / (leniency * tolerance)) ** 2)
        positions = _solve(groups, pairs, offsets, weights * trust)
        misses = np.hypot(*(_steps(positions, pairs) - offsets).T)
    return misses <= tolerance


def _solve(
    groups: np.ndarray, pairs: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Solve by weighted least squares, with the first tile of each group at the origin."""
    identity = sparse.eye_array(len(groups), format="csr")
    steps = identity[pairs[:, 1]] - identity[pairs[:, 0]]
    anchors = identity[np.unique(groups, return_index=True)[1]]
    weighted = steps.T @ sparse.diags_array(weights)
    normal = weighted @ steps + anchors.T @ anchors
    return spsolve(normal.tocsc(), weighted @ offsets).reshape(-1, 2)


def _stage_model(stage: np.ndarray, found: np.ndarray, free_tiles: int) -> np.ndarray:
    """Fit the 2x2 matrix that corrects the stage's scale and angle, if an F-test shows them off.

    A correction fitted to chance would throw distant islands far out.
    """
    errors = found - stage
    # A single row of tiles says nothing about the direction across it.
    correction, _, rank, _ = np.linalg.lstsq(stage, errors, rcond=0.1)
    if free_tiles <= rank or not correction.any():
        return np.eye(2)
    unexplained = ((errors - stage @ correction) ** 2).sum() / (errors**2).sum()
    chance = betainc(free_tiles - rank, rank, unexplained)
    return np.eye(2) + (chance < STAGE_MODEL_CHANCE) * correction


def _steps(positions: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return positions[pairs[:, 1]] - positions[pairs[:, 0]]


def _groups(count: int, pairs: np.ndarray) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _centred(positions: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(groups, coordinate) for coordinate in positions.T])
    return positions - (sums / np.bincount(groups)[:, None])[groups]

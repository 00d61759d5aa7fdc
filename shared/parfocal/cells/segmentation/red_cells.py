"""Measure red cells. They are the ruler of a smear, and a sample of what a white cell is not."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.segmentation.discs import EDGE, MIN_RADIUS_PX, Discs
from parfocal.cells.segmentation.masks import depth, quantile

SIZE_TOLERANCE = 0.2
MIN_AGREEING_SHARE = 0.5  # of the discs' weight
MIN_COVER = 0.04  # of all that is neither glass nor stained; discs that explain less are debris
MIN_TURNS = 0.7  # of all arcs together
DEEPEST_STAIN = 1.6  # in their radii; beside thicker nuclei, small discs are granules
GRANULES_REACH = 1.0  # from a nucleus, in its half-thickness
MIN_FAR_SHARE = 0.4  # of the discs, if they are red cells

# A few discs may be platelets, or the bumps of a crenated cell, so more is asked of them.
FEW_TURNS = 8
MIN_LONGEST_TURN = 0.42
MIN_OVER_STAIN = 0.3  # their area over the stain's
LARGEST_CELL = 3.3  # in their radii


@dataclass(frozen=True)
class RedCells:
    mask: np.ndarray  # bool, survey-sized: discs inside the red cells found
    radius: float  # typical, in survey pixels; unless trusted, only a lower bound
    trusted: bool  # enough of them agree in size


def measure_red_cells(discs: Discs, covered: np.ndarray, stained: np.ndarray) -> RedCells:
    """Take the size of the discs that hold no stain, and judge whether it can be trusted."""
    mask = np.zeros(stained.shape, bool)
    clean = agreeing = discs[~stained[discs.rows, discs.columns][:, :EDGE].any(axis=(1, 2))]
    if clean:
        agreeing = clean[abs(clean.radii / clean.typical(clean.radii) - 1) < SIZE_TOLERANCE]
    radii, turns = agreeing.radii, agreeing.turns
    if agreeing.area <= MIN_COVER * np.count_nonzero(covered & ~stained):
        return RedCells(mask, MIN_RADIUS_PX, trusted=False)
    for x, y, inner in (agreeing.arcs[:, :3] * (1, 1, 0.9)).round().astype(int).tolist():
        cv2.circle(mask.view(np.uint8), (x, y), inner, 1, cv2.FILLED)
    radius = float(np.average(radii, weights=turns**2))
    trusted = bool(
        turns.sum() >= MIN_TURNS
        and agreeing.weights.sum() >= MIN_AGREEING_SHARE * clean.weights.sum()
        and not _may_be_granules(agreeing, stained)
        and (turns.sum() > FEW_TURNS or not _may_be_specks(agreeing, covered, stained))
    )
    return RedCells(mask, radius if trusted else (1 - SIZE_TOLERANCE) * radius, trusted)


def _may_be_granules(discs: Discs, stained: np.ndarray) -> bool:
    if discs.area > np.count_nonzero(stained):
        return False
    depths = depth(stained)
    if quantile(depths[stained], 0.9) <= (deepest := DEEPEST_STAIN * discs.radii.mean()):
        return False
    # Granules lie close by their nuclei, whereas red cells also lie far from one mass of them.
    apart = depth(depths <= deepest)[discs.rows, discs.columns].mean(axis=(1, 2))
    return bool(np.mean(apart > deepest + GRANULES_REACH * depths.max()) < MIN_FAR_SHARE)


def _may_be_specks(discs: Discs, covered: np.ndarray, stained: np.ndarray) -> bool:
    return bool(
        discs.turns.max() < MIN_LONGEST_TURN
        or np.pi * (discs.radii**2).sum() < MIN_OVER_STAIN * np.count_nonzero(stained)
        or depth(covered)[stained].max(initial=0) > LARGEST_CELL * discs.radii.mean()
    )

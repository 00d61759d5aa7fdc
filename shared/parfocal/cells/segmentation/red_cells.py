"""Find red cells. They are the ruler of a smear, and a sample of what a white cell is not."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.segmentation.masks import depth, fill, holes
from parfocal.cells.segmentation.survey import COVERED_DENSITY, Survey, quantile
from parfocal.compiled import kernel, subroutine

EDGE_SHARE = 0.55  # of the red cells' density
PALLOR_SOLIDITY = 0.85  # a central pallor is convex; a gap between cells is not
MIN_RADIUS_PX = 3.5  # in the survey
RIM = 1.3  # radii; where glass is looked for around a disc
MIN_FREE_RIM = 0.4
SHOULDER = 0.7  # radii; the depth there is near the peak's along a band, but not in a disc
MAX_SHOULDER_DEPTH = 0.8
MIN_COVER = 0.05  # of all that is not glass; discs that explain less are debris
SIZE_TOLERANCE = 0.2
MIN_AGREEING = 3
MIN_AGREEING_SHARE = 0.6  # of the discs' area
MIN_OVER_STAIN = 0.35  # of the stained area; a few specks beside a nucleus are no ruler
MEAN_OVER_INSCRIBED = 1.08  # red cells are slightly oval
ROUGH_RADIUS = 1.3  # over the median depth; errs low, since clumps are deep


@dataclass(frozen=True)
class RedCells:
    mask: np.ndarray  # bool, survey-sized: discs inside the red cells found
    radius: float  # typical, in survey pixels; unless trusted, only a lower bound
    trusted: bool  # enough of them agree in size


def find_red_cells(survey: Survey) -> RedCells:
    """Take the largest discs that fit in unstained objects, where glass surrounds much of them."""
    covered = _covered(survey)
    depths = np.minimum(depth(covered), max(covered.shape))
    discs = _free_discs(depths, survey.stained)
    mask = np.zeros(covered.shape, bool)
    areas = np.pi * discs[:, 2] ** 2
    if areas.sum() <= MIN_COVER * np.count_nonzero(covered):
        rough = ROUGH_RADIUS * quantile(depths[covered & ~survey.stained], 0.5)
        return RedCells(mask, max(rough, MIN_RADIUS_PX), trusted=False)
    agree = np.abs(discs[:, 2] / _weighted_median(discs[:, 2], areas) - 1) < SIZE_TOLERANCE
    for x, y, radius in discs[agree]:
        cv2.circle(mask.view(np.uint8), (int(x), int(y)), int(radius), 1, cv2.FILLED)
    radius = float(discs[agree, 2].mean())
    enough = max(
        MIN_AGREEING_SHARE * areas.sum(), MIN_OVER_STAIN * np.count_nonzero(survey.stained)
    )
    if agree.sum() < MIN_AGREEING or areas[agree].sum() < enough:
        return RedCells(mask, (1 - SIZE_TOLERANCE) * radius, trusted=False)
    return RedCells(mask, MEAN_OVER_INSCRIBED * radius, trusted=True)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values, kind="stable")
    return float(values[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]])


def _covered(survey: Survey) -> np.ndarray:
    """Mark everything but glass, with the red cells' pale centres filled."""
    density = cv2.blur(survey.density, (3, 3))
    sample = density[::3, ::3][~survey.stained[::3, ::3]]
    level = EDGE_SHARE * quantile(sample[sample > COVERED_DENSITY], 0.5)
    covered = density > max(level, COVERED_DENSITY)
    fill(covered, [hole for hole in holes(covered) if _is_convex(hole)])
    return covered


def _is_convex(contour: np.ndarray) -> bool:
    return cv2.contourArea(contour) >= PALLOR_SOLIDITY * cv2.contourArea(cv2.convexHull(contour))


@kernel("float32[:, :]", "bool_[:, :]")
def _free_discs(depths: np.ndarray, stained: np.ndarray) -> np.ndarray:
    """List (x, y, radius) for the peaks of a distance map that look like single red cells."""
    height, width = depths.shape
    taken = np.zeros((height, width), np.bool_)
    discs = np.empty((height * width // 9 + 1, 3))
    found = 0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            radius = depths[y, x]
            if radius < MIN_RADIUS_PX or taken[y, x] or not _is_peak(depths, x, y):
                continue
            whole = 0.8 * radius < min(x, y, width - 1 - x, height - 1 - y)
            if whole and _free_rim(depths, stained, x, y) >= MIN_FREE_RIM:
                reach = int(0.8 * radius)
                taken[y : y + reach + 1, x - reach : x + reach + 1] = True
                discs[found, 0], discs[found, 1], discs[found, 2] = x, y, radius
                found += 1
    return discs[:found]


@subroutine
def _is_peak(depths: np.ndarray, x: int, y: int) -> bool:
    for row in range(y - 1, y + 2):
        for column in range(x - 1, x + 2):
            if depths[row, column] > depths[y, x]:
                return False
    return True


@subroutine
def _free_rim(depths: np.ndarray, stained: np.ndarray, x: int, y: int) -> float:
    """Give the share of glass in a ring around the disc; 0 if it is stained or part of a band."""
    height, width = depths.shape
    rays, free = 24, 0
    for ray in range(rays):
        across = depths[y, x] * np.cos(2 * np.pi * ray / rays)
        down = depths[y, x] * np.sin(2 * np.pi * ray / rays)
        for part in (0.0, 0.35, 0.7):
            if stained[int(y + part * down), int(x + part * across)]:
                return 0.0
        if (
            depths[round(y + SHOULDER * down), round(x + SHOULDER * across)]
            > MAX_SHOULDER_DEPTH * depths[y, x]
        ):
            return 0.0
        row, column = round(y + RIM * down), round(x + RIM * across)
        free += 0 <= row < height and 0 <= column < width and depths[row, column] == 0
    return free / rays

"""Recognise cells that lie so far over each other that they were outlined as one."""

import math

import cv2
import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.masks import window
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey

SMALLEST_NUCLEI = 1.1  # together, in red cells' radii by area
SMALLEST_HEAP, HEAP_NOTCHES = 2.5, 3  # in so large an outline, notches need make no waist
MAX_ROUNDNESS = 0.82
ROUND_NUCLEUS = 0.78  # thickness over the radius by area
GLASS_DENSITY = 0.1
MIN_GLASS = 0.5  # of the notches; a red cell that dents a white one fills its notch
MIN_SIDE_STAIN = 0.15  # of all, on either side of the notches
MAX_CORNERS = 0.02  # of the area, outside the discs that fit in the outline

# In the outline's radii.
MIN_NOTCH = 0.075
NARROWEST, WIDEST_OF_TWO, WIDEST_OF_MORE = 1.0, 1.45, 1.55  # from notch to notch
DISC = 0.45


def is_overlap(body: Spot, survey: Survey, ruler: float) -> bool:
    """Tell whether an outline is round parts that meet in two notches, each part with a nucleus.

    One cell may be as large, but it is convex, or else has corners where it is dented.
    """
    stained = body.mask & survey.stained[window(body.box)]
    if masks.radius_of(stained) < SMALLEST_NUCLEI * ruler:
        return False
    glass = survey.density[window(body.box)] < GLASS_DENSITY
    silhouette = body.mask & ~glass
    if not silhouette.any():
        return False
    edge = max(masks.outer_contours(silhouette), key=len)
    notches = _notches(edge, MIN_NOTCH * body.radius)
    is_heap = len(notches) >= HEAP_NOTCHES and body.radius > SMALLEST_HEAP * ruler
    if not is_heap and not _part_in_two(notches, stained, body.radius):
        return False
    silhouette, hull = masks.solid(silhouette), body.mask.copy()
    masks.fill(hull, [cv2.convexHull(edge)])
    return bool(
        (is_heap or masks.roundness(body.mask) < MAX_ROUNDNESS)
        and masks.depth(np.pad(stained, 1)).max() < ROUND_NUCLEUS * masks.radius_of(stained)
        and glass[hull & ~silhouette].mean() > MIN_GLASS
        and _corners(np.pad(silhouette, 1), DISC * body.radius) < MAX_CORNERS
    )


def _part_in_two(notches: np.ndarray, stained: np.ndarray, radius: float) -> bool:
    """Tell whether the two deepest notches make a waist, with stain on either side."""
    widest = WIDEST_OF_TWO if len(notches) == 2 else WIDEST_OF_MORE
    if len(notches) < 2 or not NARROWEST < math.dist(*notches[:2]) / radius < widest:
        return False
    (x, y), (right, down) = notches[0], notches[1] - notches[0]
    rows, columns = np.nonzero(stained)
    one_side = np.mean((columns - x) * down > (rows - y) * right)
    return bool(MIN_SIDE_STAIN < one_side < 1 - MIN_SIDE_STAIN)


def _notches(edge: np.ndarray, least_depth: float) -> np.ndarray:
    """List the bottoms (x, y) of a contour's notches, the deepest first."""
    # OpenCV refuses a hull whose points are out of order, as where a contour touches itself.
    hull = np.sort(cv2.convexHull(edge, returnPoints=False), axis=0)
    defects = cv2.convexityDefects(edge, hull) if len(edge) > 3 else None
    if defects is None:
        return np.empty((0, 2))
    bottoms, depths = defects.reshape(-1, 4)[:, 2:].T
    deep = np.count_nonzero(depths / 256 > least_depth)
    return edge[bottoms[np.argsort(-depths)[:deep]], 0]


def _corners(mask: np.ndarray, radius: float) -> float:
    """Give the share of a mask that no disc of this radius reaches."""
    return float(np.mean(~masks.grown(masks.depth(mask) > radius, radius + 1)[mask]))

"""The pruned medial axes of a mask and of its background, and their junctions.

A medial axis is the set of centres of the circles that touch the outline twice and do not cross
it. For an outline made of points those are the circumcircles of its Delaunay triangles, and each
side of a triangle is a chord that a branch of the axis crosses. Unlike thinning on the pixel
grid, this turns with the picture and gives junctions to a fraction of a pixel.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import Delaunay

FLOW_STEPS = 6
OUTLINE_STRIDE = 2  # every other point of a smooth outline is enough
MIN_OUTLINE_POINTS = 8
MIN_BRANCH_AREA = 3.0  # square pixels
MAX_RADIUS = 16.0  # a wider space is described at a coarser scale


class Junctions(NamedTuple):
    inside: np.ndarray  # of the mask's axis; complex, x + iy
    outside: np.ndarray  # of the background's


class Outlines(NamedTuple):
    """Closed curves, one after another."""

    points: np.ndarray  # complex
    curves: np.ndarray  # for each point, the number of its curve

    def following(self) -> np.ndarray:
        """Give the index of each point's successor on its curve."""
        starts = np.flatnonzero(np.diff(self.curves, prepend=-1))
        following = np.arange(1, len(self.points) + 1)
        following[np.append(starts[1:], len(following)) - 1] = starts
        return following


def find_junctions(mask: np.ndarray) -> Junctions:
    """Find where three branches meet that each stand for at least MIN_BRANCH_AREA."""
    traced = _trace(mask)
    if not len(traced.points):
        return Junctions(np.zeros(0, complex), np.zeros(0, complex))
    outlines = Outlines(*(column[::OUTLINE_STRIDE] for column in _curvature_flow(traced)))
    triangles = Delaunay(np.column_stack([outlines.points.real, outlines.points.imag])).simplices
    significance = _areas_cut_off(outlines, triangles, np.roll(triangles, 1, axis=1)).min(axis=1)
    forks = significance >= MIN_BRANCH_AREA
    centres, radii = _circumcircles(outlines.points[triangles[forks]])
    height, width = mask.shape
    x, y = centres.real, centres.imag
    # A circle that reaches the picture's edge describes the edge, and not the tissue.
    kept = (radii <= MAX_RADIUS) & (radii + 1 < np.min([x, y, width - x, height - y], axis=0))
    inside = mask[y[kept].astype(int), x[kept].astype(int)] > 0
    return Junctions(centres[kept][inside], centres[kept][~inside])


def _trace(mask: np.ndarray) -> Outlines:
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    curves = [contour.reshape(-1, 2) for contour in contours if len(contour) >= MIN_OUTLINE_POINTS]
    x, y = np.concatenate([np.zeros((0, 2)), *curves]).T + 0.5
    return Outlines(x + 1j * y, np.repeat(np.arange(len(curves)), [len(c) for c in curves]))


def _curvature_flow(outlines: Outlines) -> Outlines:
    """Move each point towards the middle of its neighbours, that is, by its curvature."""
    points, following = outlines.points, outlines.following()
    preceding = np.argsort(following)
    for _ in range(FLOW_STEPS):
        points = points / 2 + (points[preceding] + points[following]) / 4
    return Outlines(points, outlines.curves)


def _areas_cut_off(outlines: Outlines, ends: np.ndarray, other_ends: np.ndarray) -> np.ndarray:
    """Measure what would be lost with the branch behind each chord; infinite between curves."""
    points, curves = outlines
    steps = _cross(points, points[outlines.following()]) / 2
    swept = np.cumsum(steps) - steps  # the shoelace formula, as a running sum
    first, last = np.minimum(ends, other_ends), np.maximum(ends, other_ends)
    one_side = swept[last] - swept[first] + _cross(points[last], points[first]) / 2
    other_side = np.bincount(curves, steps)[curves[first]] - one_side
    smaller = np.minimum(abs(one_side), abs(other_side))
    return np.where(curves[first] == curves[last], smaller, np.inf)


def _circumcircles(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = (corners[:, 1:] - corners[:, :1]).T
    with np.errstate(divide="ignore", invalid="ignore"):  # three points in line have none
        offsets = (abs(first) ** 2 * second - abs(second) ** 2 * first) / (
            2j * _cross(first, second)
        )
    return corners[:, 0] + offsets, abs(offsets)


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.conj() * second).imag

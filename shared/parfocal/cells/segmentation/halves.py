"""Join outlines that are parts of one cell, whose large lobes passed for whole nuclei."""

from collections import defaultdict

import cv2
import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.spots import Spot, near_pairs

TOUCHING_PX = 3.0
MAX_PARTS = 4
LARGEST_CELL = 3.1  # in red cells' radii
MIN_SOLIDITY = 0.92  # share of the convex hull; cells that touch leave notches
MIN_ROUNDNESS = 0.66  # share of the enclosing circle; two discs fill half


def parts_of_cells(bodies: list[Spot], ruler: float) -> list[list[int]]:
    """Group the indices of outlines that together make a round cell."""
    touching = defaultdict(set)
    for one, other in near_pairs(bodies, LARGEST_CELL * ruler):
        reach = TOUCHING_PX + bodies[one].radius / 4
        if abs(bodies[one].rim[:, None] - bodies[other].rim).min() < reach:
            touching[one].add(other)
            touching[other].add(one)
    free, cells = set(range(len(bodies))), []
    for index in range(len(bodies)):
        if index in free:
            others = sorted(touching[index] & free)
            trials = [others] if 1 < len(others) < MAX_PARTS else []
            trials += [[other] for other in others]
            fitting = (each for each in trials if _is_one([bodies[i] for i in (index, *each)], ruler))
            cells.append([index, *next(fitting, [])])
            free.difference_update(cells[-1])
    return cells


def _is_one(parts: list[Spot], ruler: float) -> bool:
    whole = parts[0].joined(*parts[1:])
    hull = cv2.convexHull(cv2.findNonZero(whole.mask.view(np.uint8)))
    area = np.count_nonzero(whole.mask) - cv2.arcLength(hull, closed=True) / 2
    return (
        masks.radius_of(whole.mask) < LARGEST_CELL * ruler
        and area > MIN_SOLIDITY * cv2.contourArea(hull)
        and area > MIN_ROUNDNESS * np.pi * cv2.minEnclosingCircle(hull)[1] ** 2
    )

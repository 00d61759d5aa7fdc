"""Join outlines that are parts of one cell, whose large lobes passed for whole nuclei."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.segmentation.masks import fill, roundness, window
from parfocal.cells.segmentation.pairs import near_pairs
from parfocal.cells.segmentation.spots import Spot, joined

TOUCHING_PX = 3.0
MAX_PARTS = 4
MAX_NEIGHBOURS = 2  # in a heap, overlapping cells look like parts of one
LARGEST_CELL = 3.1  # in red cells' radii
NESTED = 0.65  # between centres, in the sum of the radii; cells that touch are 1 apart
MIN_SOLIDITY = 0.94  # share of the convex hull; cells that touch leave notches
MIN_ROUNDNESS = 0.62  # share of the enclosing circle; two discs fill half


@dataclass(frozen=True)
class Cell:
    nucleus: Spot
    body: Spot
    polygon: np.ndarray  # the body's edge


def parts_of_cells(
    cells: list[Cell], spare: np.ndarray, ruler: float, *, is_guess: bool
) -> Iterator[list[Cell]]:
    """Group the outlines that together make one round cell.

    `spare` marks what is neither glass nor any other cell, and so may lie between the parts.
    Where the ruler `is_guess`, the image's edge could make any two cells look like one round one.
    """
    touching: dict[int, set[int]] = defaultdict(set)
    for one, other in near_pairs([cell.body.centre for cell in cells], LARGEST_CELL * ruler):
        is_cut_off = any(cells[each].nucleus.is_cut_off(spare.shape) for each in (one, other))
        if not (is_guess and is_cut_off) and _touch(cells[one], cells[other]):
            touching[one].add(other)
            touching[other].add(one)
    free = set(range(len(cells)))
    for index in range(len(cells)):
        if index in free:
            others = sorted(touching[index] & free)
            trials = [[index, *others]] if 1 < len(others) < MAX_PARTS else []
            trials += [[index, other] for other in others]
            alone = (
                each
                for each in trials
                if len(set().union(*(touching[i] for i in each))) <= len(each) + MAX_NEIGHBOURS
            )
            fits = (each for each in alone if _is_one([cells[i].body for i in each], spare, ruler))
            parts = next(fits, [index])
            free.difference_update(parts)
            yield [cells[part] for part in parts]


def _touch(one: Cell, other: Cell) -> bool:
    return one.body.gap_to(other.body) < TOUCHING_PX + one.body.radius / 4


def _is_one(parts: list[Spot], spare: np.ndarray, ruler: float) -> bool:
    whole, (first, *others) = joined(parts), parts
    if whole.radius > LARGEST_CELL * ruler:
        return False
    if all(
        math.dist(first.centre, other.centre) < NESTED * (first.radius + other.radius)
        for other in others
    ):
        return True
    hull, convex = cv2.convexHull(cv2.findNonZero(whole.mask.view(np.uint8))), whole.mask.copy()
    fill(convex, [hull])
    filled = np.count_nonzero(convex & (whole.mask | spare[window(whole.box)]))
    is_round = roundness(whole.mask) > MIN_ROUNDNESS
    return bool(is_round and filled > MIN_SOLIDITY * np.count_nonzero(convex))

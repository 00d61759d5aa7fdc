"""Find which of many objects lie close together, and gather them in groups."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np


def near_pairs(
    points: Sequence[tuple[float, float] | np.ndarray], reach: float
) -> Iterator[tuple[int, int]]:
    """Yield the indices of each two points that are within reach, in linear time."""
    squares: dict[tuple[int, int], list[int]] = defaultdict(list)
    for index, point in enumerate(points):
        column, row = int(point[0] // reach), int(point[1] // reach)
        for square in product((column - 1, column, column + 1), (row - 1, row, row + 1)):
            for other in squares.get(square, ()):
                if math.dist(point, points[other]) < reach:
                    yield other, index
        squares[column, row].append(index)


class Groups:
    """Indices from 0, each alone at first."""

    def __init__(self, count: int) -> None:
        self._group_of = [[index] for index in range(count)]

    def __getitem__(self, index: int) -> list[int]:
        return self._group_of[index]

    def __iter__(self) -> Iterator[list[int]]:
        return (group for index, group in enumerate(self._group_of) if group[0] == index)

    def join(self, one: int, other: int) -> None:
        smaller, larger = sorted((self[one], self[other]), key=len)
        if smaller is not larger:
            larger += smaller
            for index in smaller:
                self._group_of[index] = larger

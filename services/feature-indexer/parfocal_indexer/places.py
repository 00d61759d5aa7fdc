"""Finding one cell of a slide again, in the same screen or in another."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from parfocal.contracts.learning import LabelledCell
from parfocal.contracts.libraries import Origin
from parfocal.smears.tally import are_one
from parfocal.store.libraries import Edit

SQUARE_PX = 512  # of the grid in which neighbours are looked up; wider than any cell


class Places[Record: (Edit, LabelledCell)]:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._squares: dict[tuple[int, int], list[Record]] = defaultdict(list)
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self._squares[_square(record.origin)].append(record)

    def find(self, origin: Origin) -> Record | None:
        """Give the record of the same cell, or the nearest if several may be."""
        column, row = _square(origin)
        around = product(range(column - 1, column + 2), range(row - 1, row + 2))
        near = (record for square in around for record in self._squares.get(square, ()))
        same = [record for record in near if _is_same(record.origin, origin)]
        return min(same, key=lambda one: math.dist(one.origin.centre, origin.centre), default=None)


def _square(origin: Origin) -> tuple[int, int]:
    return int(origin.centre[0] // SQUARE_PX), int(origin.centre[1] // SQUARE_PX)


def _is_same(first: Origin, second: Origin) -> bool:
    return first.cell == second.cell if first.screen == second.screen else are_one(first, second)

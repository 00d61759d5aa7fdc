"""Finding one cell of a slide again, in the same screen or in another."""

import math
from collections.abc import Iterable

from parfocal.contracts.learning import LabelledCell
from parfocal.contracts.libraries import Origin
from parfocal.smears.grid import Grid
from parfocal.smears.tally import are_one
from parfocal.store.libraries import Edit


class Places[Record: (Edit, LabelledCell)]:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._grid: Grid[Record] = Grid()
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self._grid.add(record.origin.centre, record)

    def find(self, origin: Origin) -> Record | None:
        """Give the record of the same cell, or the nearest if several may be."""
        same = [
            record for record in self._grid.near(origin.centre) if _is_same(record.origin, origin)
        ]
        return min(same, key=lambda one: math.dist(one.origin.centre, origin.centre), default=None)


def _is_same(first: Origin, second: Origin) -> bool:
    return first.cell == second.cell if first.screen == second.screen else are_one(first, second)

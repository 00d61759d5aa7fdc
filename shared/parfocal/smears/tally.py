"""Adding up fields: each cell once, until there are enough."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from parfocal.contracts.base import Point
from parfocal.contracts.screening import Findings, Plan, Sighting
from parfocal.contracts.screens import Fields
from parfocal.smears.counting import is_white
from parfocal.smears.grid import Grid

HALVES_APART = 0.72  # the two halves of a disc, in the sum of their radii; cells that touch are 1
SAME_SIZE = 0.15
FATES = {"one": "counted", "thick": "too_thick", "empty": "empty", "out of reach": "out_of_reach"}


class Disc(Protocol):
    @property
    def centre(self) -> Point: ...

    @property
    def radius_px(self) -> float: ...


def are_one(first: Disc, second: Disc) -> bool:
    """Tell whether two outlines lie too close to be two cells in one layer."""
    reach = HALVES_APART * (first.radius_px + second.radius_px)
    return math.dist(first.centre, second.centre) < reach


class Tally:
    """A field is taken whole or not at all, so no cell that was counted hides its neighbour."""

    def __init__(self, plan: Plan, fields: Iterable[Findings] = ()) -> None:
        self.cells: list[Sighting] = []
        self.white_cells = 0
        self._plan = plan
        self._fields: Counter[str] = Counter()
        self._grid = Grid[Sighting]()
        for field in fields:
            if self.full:
                break
            self.add(field)

    @property
    def full(self) -> bool:
        return self._plan.count is not None and self.white_cells >= self._plan.count

    @property
    def fields(self) -> Fields:
        return Fields(**self._fields)

    def add(self, field: Findings) -> None:
        self._fields[FATES[field.layer]] += 1
        self._fields["placed_by_stage"] += field.placed_by_stage and field.layer == "one"
        # A field has already told its own cells apart.
        for cell in [cell for cell in field.cells if not self._was_seen(cell)]:
            self.cells.append(cell)
            self._grid.add(cell.centre, cell)
            self.white_cells += is_white(cell.suggestion, self._plan.counting)

    def _was_seen(self, cell: Sighting) -> bool:
        return any(
            are_one(cell, other) and _are_alike(cell, other)
            for other in self._grid.near(cell.centre)
        )


def _are_alike(first: Sighting, second: Sighting) -> bool:
    """Keep a clump from hiding a cell, unless two fields only judged one outline differently."""
    return first.suggestion.is_clump == second.suggestion.is_clump or math.isclose(
        first.radius_px, second.radius_px, rel_tol=SAME_SIZE
    )

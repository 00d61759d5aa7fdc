"""Looking up what lies near a place on a slide."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from parfocal.contracts.base import Point

SQUARE_PX = 512  # wider than any cell


class Grid[Item]:
    def __init__(self) -> None:
        self._squares: dict[tuple[int, int], list[Item]] = defaultdict(list)

    def add(self, place: Point, item: Item) -> None:
        self._squares[_square(place)].append(item)

    def near(self, place: Point) -> Iterator[Item]:
        """Give all that lies within a cell's width of a place, and some that lies further."""
        column, row = _square(place)
        for right, down in product((-1, 0, 1), repeat=2):
            yield from self._squares.get((column + right, row + down), ())


def _square(place: Point) -> tuple[int, int]:
    return int(place[0] // SQUARE_PX), int(place[1] // SQUARE_PX)

"""A run of a library's chunks, embedded and indexed. A change remakes only the runs it touches."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from parfocal.cells.neighbours import Index

BLOCK_CHUNKS = 512


class Rows(NamedTuple):
    """All that is kept of cells. Labels are read with the few that match."""

    ids: np.ndarray
    cases: np.ndarray
    chunks: np.ndarray  # the number of each one's chunk in its block
    points: np.ndarray


class Block:
    """Rows are in the order of the cells' ids, so that ties do not follow order of arrival."""

    def __init__(self, keys: Sequence[str], parts: Iterable[Rows]) -> None:
        rows = Rows(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(rows.ids, kind="stable")
        self.keys = keys
        self.ids, self._cases, self._chunks, points = (column[order] for column in rows)
        self.index = Index(points)
        self.case_sizes = Counter(self._cases.tolist())
        self.nbytes = sum(a.nbytes for a in (self.ids, self._cases, self._chunks, self.index))

    def changed(self, keys: Sequence[str], embed: Callable[[list[int]], Iterable[Rows]]) -> Block:
        """Give the block for these keys. `embed` takes the numbers of the keys that are new."""
        if keys == self.keys:
            return self
        new = [n for n, key in enumerate(keys) if self.keys[n : n + 1] != [key]]
        kept = (self._chunks < len(keys)) & ~np.isin(self._chunks, new)
        columns = (self.ids, self._cases, self._chunks, self.index.points())
        return Block(keys, [Rows(*(column[kept] for column in columns)), *embed(new)])

    def nearest(
        self, point: np.ndarray, k: int, without_case: bytes | None, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        excluded = self._cases == without_case if without_case in self.case_sizes else None
        rows, distances = self.index.nearest(point, k, excluded, reach)
        return self.ids[rows], distances

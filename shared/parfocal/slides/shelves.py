"""The tables of many slides, merged so that one look-up serves them all, within a memory cap."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from parfocal.images.slide_cache import ByteCache
from parfocal.slides.hashing import Probes
from parfocal.slides.indexing import entries_of
from parfocal.slides.table import Hits, Table, joined

SHELVES_IN_CAP = 8  # merging one takes about three times its size
MAX_SLIDES_A_SHELF = 1 << 16


class Shelves:
    def __init__(self, load_map: Callable[[str], Mapping[str, np.ndarray]], cap_bytes: int) -> None:
        self._load_map = load_map
        self._shelf_bytes = cap_bytes // SHELVES_IN_CAP
        self._tables: ByteCache[Table] = ByteCache(cap_bytes - 3 * self._shelf_bytes)
        self._sizes: dict[tuple[str, str], int] = {}

    def look_up(self, probes: Probes, tier: str, slide_ids: Sequence[str]) -> Hits:
        """The hits in one tier of these slides, which they number by their place in the list."""
        found, first = [], 0
        for shelf in self._shelves(tier, slide_ids):
            hits = self._table(tier, shelf).look_up(probes)
            found.append(hits._replace(slides=hits.slides + first))
            first += len(shelf)
        return joined(found)

    def _shelves(self, tier: str, slide_ids: Sequence[str]) -> Iterator[tuple[str, ...]]:
        shelf: list[str] = []
        nbytes = 0
        for slide_id in slide_ids:
            if (tier, slide_id) not in self._sizes:
                self._sizes[tier, slide_id] = self._table(tier, (slide_id,)).nbytes
            size = self._sizes[tier, slide_id]
            if shelf and (nbytes + size > self._shelf_bytes or len(shelf) == MAX_SLIDES_A_SHELF):
                yield tuple(shelf)
                shelf, nbytes = [], 0
            shelf.append(slide_id)
            nbytes += size
        yield tuple(shelf)

    def _table(self, tier: str, shelf: tuple[str, ...]) -> Table:
        def make() -> Table:
            if len(shelf) == 1:
                return Table([entries_of(self._load_map(shelf[0]), tier)])
            return Table([self._table(tier, (slide_id,)).entries for slide_id in shelf])

        return self._tables.get((tier, shelf), make)

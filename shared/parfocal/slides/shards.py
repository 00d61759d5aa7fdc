"""The tables of many slides, merged so that one look-up serves them all, within a memory cap.

A tier that outgrows the cap is looked up slide by slide, where its maps lie.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from parfocal.images.slide_cache import ByteCache
from parfocal.slides.hashing import Probes
from parfocal.slides.indexing import COARSE, entries_of
from parfocal.slides.table import Hits, Table, joined, sure_bits_for

SHARDS_IN_CAP = 8
MERGING_ROOM = 2  # in shards
BYTES_AN_ENTRY = 26
MAX_SLIDES_A_SHARD = 1 << 16
MAX_MAPPED = 512  # tables, since each holds a file open


class ShardedTable:
    def __init__(self, load_map: Callable[[str], Mapping[str, np.ndarray]], cap_bytes: int) -> None:
        self._load_map = load_map
        shard_bytes = cap_bytes // SHARDS_IN_CAP
        self._shard_entries = shard_bytes // BYTES_AN_ENTRY
        self._tables: ByteCache[Table] = ByteCache(cap_bytes - MERGING_ROOM * shard_bytes)
        self._sizes: dict[tuple[str, str], int] = {}

    def look_up(self, probes: Probes, tier: str, slide_ids: Sequence[str]) -> Hits:
        """Find the hits in one tier of these slides, numbering each by its place in the list."""
        sizes = [self._size(tier, slide_id) for slide_id in slide_ids]
        sure_bits = sure_bits_for(sum(sizes))
        beside = 0 if tier == COARSE else sum(self._size(COARSE, one) for one in slide_ids)
        fits = (sum(sizes) + beside) * BYTES_AN_ENTRY <= self._tables.cap_bytes
        found = []
        for first, end in _runs(sizes, self._shard_entries if fits else 0):
            hits = self._table(tier, tuple(slide_ids[first:end])).look_up(probes, sure_bits)
            found.append(hits._replace(slides=hits.slides + first))
        return joined(found)

    def _size(self, tier: str, slide_id: str) -> int:
        if (tier, slide_id) not in self._sizes:
            self._sizes[tier, slide_id] = len(self._load_map(slide_id)[f"{tier}_codes"])
        return self._sizes[tier, slide_id]

    def _table(self, tier: str, shard: tuple[str, ...]) -> Table:
        def make() -> Table:
            table = Table([entries_of(self._load_map(slide_id), tier) for slide_id in shard])
            if not table.entries.origins.flags.writeable:  # mapped from a file, and so not held
                held = table.nbytes - sum(column.nbytes for column in table.entries)
                table.nbytes = max(held, self._tables.cap_bytes // MAX_MAPPED)
            return table

        return self._tables.get((tier, shard), make)


def _runs(sizes: list[int], limit: int) -> Iterator[tuple[int, int]]:
    """Cut a list into (first, end) runs that stay within the limit, or have one member."""
    first = total = 0
    for index, size in enumerate(sizes):
        if index > first and (total + size > limit or index - first == MAX_SLIDES_A_SHARD):
            yield first, index
            first, total = index, 0
        total += size
    yield first, len(sizes)

"""What is kept of a library in memory: its model, and a short point for each cell."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from parfocal.cells.description import VERSION
from parfocal.cells.fitting import FIT_CELLS_PER_CLASS, fit
from parfocal.cells.model import Model
from parfocal.cells.neighbours import smallest
from parfocal.contracts.libraries import Library
from parfocal.store.arrays import Replaced, unpack
from parfocal.store.libraries import (
    LIBRARIES,
    Chunk,
    arrays_of,
    case_key,
    read_chunks,
    sample,
)
from parfocal.store.port import Store
from parfocal.store.tables import Replica
from parfocal_retrieval.block import BLOCK_CHUNKS, Block, Rows

EMBED_CHUNKS = 32  # at a time
WAITED_FOR_CELLS = 100_000  # searches wait while up to so many are embedded for a new model


@dataclass(frozen=True)
class Searchable:
    library: Library
    model: Model
    blocks: tuple[Block, ...]
    _without: dict[bytes, Model | None] = field(default_factory=dict)  # the case last left out

    def nearest(
        self, vector: np.ndarray, k: int, without_case: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the ids and distances of up to k cells, nearest first, ties by id."""
        point, case = self.model.embed(vector[None])[0], case_key(without_case) or None
        ids, distances = np.array([], bytes), np.array([])
        for block in self.blocks:
            reach = distances[-1] if len(ids) == k else np.inf
            more_ids, more = block.nearest(point, k, case, reach)
            if len(more):
                ids, distances = smallest(np.append(distances, more), k, np.append(ids, more_ids))
        return ids, distances

    def model_without(self, store: Store, case: str | None) -> Model | None:
        """Give the model as it would be without a case, or None if no other cell is left."""
        if not (case and self.size_of_case(case)):
            return self.model
        if (key := case_key(case)) not in self._without:
            chunks = read_chunks(store, self.library, self.library.chunks)
            cells = sample((one[one.cases != key] for one in chunks), FIT_CELLS_PER_CLASS)
            self._without.clear()
            self._without[key] = (
                fit(cells.vectors, cells.labels, cells.cases.astype(str)) if cells else None
            )
        return self._without[key]

    def size_of_case(self, case: str) -> int:
        key = case_key(case)
        return sum(block.case_sizes[key] for block in self.blocks)


class _Follower:
    """A library under one model. What is done is kept, even if a change interrupts the rest."""

    def __init__(self, store: Store, library: Library) -> None:
        (packed,) = store.get(arrays_of(library), [str(library.model)])
        self.model_key, self.described_by = library.model, library.described_by
        self.model = Model.from_arrays(unpack(packed))
        self._store = store
        self._blocks: dict[int, Block] = {}  # by the number of their first chunk
        self._latest: Searchable | None = None

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self._blocks.values())

    def follow(self, library: Library) -> Searchable:
        if self._latest is None or self._latest.library is not library:
            starts = range(0, len(library.chunks), BLOCK_CHUNKS)
            # From the end, whose chunk the next addition will replace.
            for start in reversed(starts):
                keys = library.chunks[start : start + BLOCK_CHUNKS]
                embed = partial(self._embed, library, keys)
                if old := self._blocks.get(start):
                    self._blocks[start] = old.changed(keys, embed)
                else:
                    self._blocks[start] = Block(keys, embed(list(range(len(keys)))))
            self._latest = Searchable(
                library, self.model, tuple(map(self._blocks.__getitem__, starts))
            )
        return self._latest

    def _embed(self, library: Library, keys: list[str], numbers: list[int]) -> Iterator[Rows]:
        for start in reversed(range(0, len(numbers), EMBED_CHUNKS)):
            some = numbers[start : start + EMBED_CHUNKS]
            chunks = list(read_chunks(self._store, library, [keys[number] for number in some]))
            cells = Chunk.join(chunks)
            homes = np.repeat(np.array(some, np.uint16), list(map(len, chunks)))
            yield Rows(cells.ids, cells.cases, homes, self.model.embed(cells.vectors))


class Replicas:
    """The libraries used last, as far as they fit under the cap; always the very last."""

    def __init__(
        self,
        store: Store,
        cap_bytes: int,
        check: Callable[[Library, int], None],
        *,
        hurried: bool = False,
    ) -> None:
        """Follow a store's libraries. `check` raises for one of another version's vectors.

        `hurried` searches a large library under its last model while it loads the next.
        """
        self._check = check
        self._hurried = hurried
        self._successors: dict[str, Future[_Follower]] = {}
        self._store = store
        self._libraries = Replica[Library](store, LIBRARIES)
        self._cap_bytes = cap_bytes
        self._followers: dict[str, _Follower] = {}

    def get(self, name: str) -> tuple[Library, Searchable | None]:
        """Give a library as it is now; it is not searchable while it has no cell to match."""
        library = self._libraries.named(name)
        self._check(library, VERSION)
        follower = self._followers.pop(library.id, None)
        if library.model is None:
            return library, None
        if follower is None or follower.model_key != library.model:
            follower = self._successor(library, follower)
        self._followers[library.id] = follower
        searchable = follower.follow(library)
        while len(self._followers) > 1 and self._nbytes() > self._cap_bytes:
            del self._followers[next(iter(self._followers))]
        return library, searchable

    def preload(self) -> Library | None:
        """Load the largest library now, since that may take longer than a query waits."""
        libraries = self._libraries.current().values()
        largest = max(libraries, key=lambda library: library.size, default=None)
        return largest and self.get(largest.name)[0]

    def _successor(self, library: Library, old: _Follower | None) -> _Follower:
        coming = self._successors.pop(library.id, None)
        if not (
            self._hurried
            and old
            and old.described_by == library.described_by
            and library.size > WAITED_FOR_CELLS
            and set(old.model.classes) == set(library.classes)
        ):
            return _Follower(self._store, library)
        if coming and coming.done() and not coming.exception():
            old, coming = coming.result(), None
            if old.model_key == library.model:
                return old
        if coming is None or coming.done():
            coming = Future()
            threading.Thread(target=self._load, args=(library, coming), daemon=True).start()
        self._successors[library.id] = coming
        return old

    def _load(self, library: Library, outcome: Future[_Follower]) -> None:
        try:
            follower = _Follower(self._store, library)
            while not outcome.done():
                with suppress(Replaced):
                    follower.follow(self._libraries.current()[library.id])
                    outcome.set_result(follower)
        except Exception as error:  # the next search begins it again
            outcome.set_exception(error)

    def _nbytes(self) -> int:
        return sum(follower.nbytes for follower in self._followers.values())

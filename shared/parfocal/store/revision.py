"""One change to a library: its cells, chunks, counts and model, in one transaction."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from parfocal.cells.description import VERSION
from parfocal.cells.fitting import FIT_CELLS_PER_CLASS, fit
from parfocal.contracts.base import folded
from parfocal.contracts.libraries import Describer, Library, LibraryCell
from parfocal.errors import Unavailable
from parfocal.store.arrays import pack, unpack
from parfocal.store.libraries import (
    CHUNK_CELLS,
    LIBRARIES,
    Chunk,
    arrays_of,
    cells_of,
    read_chunks,
    sample,
    update_index,
)
from parfocal.store.transaction import Transaction

SAMPLE = "sample"  # of a large library: the cells that its model was fitted on


def spellings(library: Library, labels: Collection[str]) -> dict[str, str]:
    """Spell labels that differ in case alike: as the library does, else as the first in order."""
    known = {folded(label): label for label in [*sorted(labels, reverse=True), *library.classes]}
    return {label: known[folded(label)] for label in labels}


class Revision:
    """The library's record was read in the transaction, and guards all that it names."""

    def __init__(
        self, transaction: Transaction, library: Library, described_by: Describer | None = None
    ) -> None:
        """Begin a change. Naming another describer than the library's begins a rebuild."""
        if library.version > VERSION:
            raise Unavailable(f"a later Parfocal made the library {library.name!r}; install that")
        made = {"version": VERSION, "described_by": described_by or library.described_by}
        self._emptied = made != library.model_dump(include=set(made))
        if self._emptied:  # its vectors are of no use, and a rebuild remakes them
            transaction.drop(arrays_of(library))
            bare: dict[str, object] = {
                "chunks": [],
                "model": None,
                "rebuilt_to": "" if library.size else None,
            }
            library = library.model_copy(update=made | bare)
        self._transaction = transaction
        self._library = library
        self._count = len(library.chunks)
        self._changed: dict[int, Chunk] = {}
        self._classes = Counter(library.classes)
        self._arrived: list[Chunk] = []
        self._left: list[bytes] = []  # ids

    def add(self, cells: Sequence[LibraryCell], vectors: Mapping[str, np.ndarray]) -> None:
        """Add cells, with their `vectors` by id.

        An image in which no cell was found has no vector, and no chunk.
        """
        update_index(self._transaction, self._library, cells, present=True)
        for cell in cells:
            if cell.id not in vectors:
                self._put(cell)
        cells = [cell for cell in cells if cell.id in vectors]
        rows = Chunk.of(cells, np.array([vectors[cell.id] for cell in cells]))
        self._arrived += [rows] if cells else []
        start = 0
        while start < len(cells):
            if not self._count or len(self._chunk(self._count - 1)) >= CHUNK_CELLS:
                self._changed[self._count] = rows[:0]
                self._count += 1
            last = self._chunk(number := self._count - 1)
            stop = start + CHUNK_CELLS - len(last)
            self._changed[number] = Chunk.join([last, rows[start:stop]])
            for cell in cells[start:stop]:
                self._put(cell.model_copy(update={"chunk": number}))
            start = stop

    def rebuild(
        self, cells: Sequence[LibraryCell], vectors: Mapping[str, np.ndarray], up_to: str | None
    ) -> None:
        """Give vectors to cells that have lost theirs. `up_to` is None once all have them."""
        self._classes -= Counter(cell.label for cell in cells)
        self.add([cell.model_copy(update={"chunk": None}) for cell in cells], vectors)
        self._library = self._library.model_copy(update={"rebuilt_to": up_to})

    def remove(self, cells: Sequence[LibraryCell]) -> None:
        update_index(self._transaction, self._library, cells, present=False)
        for number, chunk, rows in self._holding(cells):
            self._changed[number] = chunk[~rows]
            self._left += chunk.ids[rows].tolist()
        for cell in cells:
            self._classes[cell.label] -= 1
            cells_of(self._library).put(self._transaction, cell.id, None)

    def relabel(self, cells: Sequence[LibraryCell], label: str, truth: str | None) -> None:
        for number, chunk, rows in self._holding(cells):
            self._changed[number] = replace(chunk, labels=np.where(rows, label, chunk.labels))
            self._left += chunk.ids[rows].tolist()
            self._arrived.append(self._changed[number][rows])
        for cell in cells:
            self._classes[cell.label] -= 1
            # How the old label was established says nothing of a new one.
            kept = cell.truth if label == cell.label else None
            self._put(cell.model_copy(update={"label": label, "truth": truth or kept}))

    def save(self) -> Library:
        old, table = self._library, arrays_of(self._library)
        chunks = dict(enumerate(old.chunks))
        chunks |= {number: chunk.key() for number, chunk in self._changed.items()}
        model = self._refit()
        for key in {*old.chunks, old.model} - {*chunks.values(), model}:
            self._transaction.put(table, str(key), None)
        for number, chunk in self._changed.items():
            self._transaction.put(table, chunks[number], chunk.packed())
        library = old.model_copy(
            update={
                "chunks": [chunks[number] for number in range(self._count)],
                "model": model,
                "classes": dict(sorted((+self._classes).items())),
                "size": self._classes.total(),
            }
        )
        LIBRARIES.put(self._transaction, library.id, library)
        return library

    def _refit(self) -> str | None:
        """Refit, and give the model's key. Most changes to a large library miss its sample."""
        table = arrays_of(self._library)
        kept = None if self._emptied else self._transaction.store.get(table, [SAMPLE])[0]
        cells = sample(self._candidates(kept), FIT_CELLS_PER_CLASS)
        large = cells and self._classes.total() > 2 * len(cells)
        if (packed := cells.packed() if cells and large else None) != kept:
            self._transaction.put(table, SAMPLE, packed)
        if cells is None:
            return None
        if (key := f"model {cells.key()}") != self._library.model:
            model = fit(cells.vectors, cells.labels, cells.cases.astype(str))
            self._transaction.put(table, key, pack(model.to_arrays()))
        return key

    def _candidates(self, kept: bytes | None) -> Iterable[Chunk]:
        """Give all cells, unless the last sample was kept and has lost none of its own."""
        if (
            kept
            and not np.isin((last := Chunk(**unpack(kept))).ids, np.array(self._left, "S16")).any()
        ):
            return [last, *self._arrived]
        keys = [key for n, key in enumerate(self._library.chunks) if n not in self._changed]
        unchanged = read_chunks(self._transaction.store, self._library, keys)
        return chain(self._changed.values(), unchanged)

    def _chunk(self, number: int) -> Chunk:
        if number in self._changed:
            return self._changed[number]
        keys = [self._library.chunks[number]]
        return next(read_chunks(self._transaction.store, self._library, keys))

    def _holding(self, cells: Sequence[LibraryCell]) -> Iterator[tuple[int, Chunk, np.ndarray]]:
        ids = [cell.id.encode() for cell in cells]
        for number in {cell.chunk for cell in cells if cell.chunk is not None}:
            if number >= self._count:  # not rebuilt yet
                continue
            chunk = self._chunk(number)
            yield number, chunk, np.isin(chunk.ids, ids)

    def _put(self, cell: LibraryCell) -> None:
        self._classes[cell.label] += 1
        cells_of(self._library).put(self._transaction, cell.id, cell)

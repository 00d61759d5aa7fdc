"""What is kept of a library in memory: its model, and a short point for each cell."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from parfocal.cells.description import VERSION
from parfocal.cells.model import Model
from parfocal.cells.neighbours import Index
from parfocal.contracts.libraries import Library
from parfocal.errors import ParfocalError
from parfocal.store.arrays import unpack
from parfocal.store.libraries import (
    LIBRARIES,
    Chunk,
    arrays_of,
    check_version,
    read_chunks,
)
from parfocal.store.port import Store
from parfocal.store.tables import Replica


@dataclass(frozen=True)
class Searchable:
    """Rows are in the order of the cells' ids, so that ties do not follow order of arrival."""

    library: Library
    model: Model
    embedded: dict[str, Chunk]  # by chunk key; kept, so that a change embeds only what changed
    ids: np.ndarray
    cases: np.ndarray
    index: Index
    nbytes: int


class Replicas:
    """The libraries used last, as far as they fit under the cap; always the very last."""

    def __init__(self, store: Store, cap_bytes: int) -> None:
        self._store = store
        self._libraries = Replica(store, LIBRARIES)
        self._cap_bytes = cap_bytes
        self._loaded: dict[str, Searchable] = {}

    def get(self, name: str) -> tuple[Library, Searchable | None]:
        """The library as it is now; it is not searchable while it has no cell to match."""
        library = self._libraries.named(name)
        check_version(library, VERSION)
        old = self._loaded.pop(library.id, None)
        if library.model is None:
            return library, None
        current = old if old and old.library is library else self._load(library, old)
        self._loaded[library.id] = current
        while self._nbytes() > self._cap_bytes and len(self._loaded) > 1:
            del self._loaded[next(iter(self._loaded))]
        return library, current

    def preload(self) -> None:
        """The largest library takes longest, and may take longer than a query waits."""
        if libraries := self._libraries.current().values():
            with suppress(ParfocalError):  # its searches will say what is wrong
                self.get(max(libraries, key=lambda library: library.size).name)

    def _nbytes(self) -> int:
        return sum(searchable.nbytes for searchable in self._loaded.values())

    def _load(self, library: Library, old: Searchable | None) -> Searchable:
        if old and old.library.model == library.model:
            model, known = old.model, old.embedded
        else:
            (packed,) = self._store.get(arrays_of(library), [str(library.model)])
            model, known = Model.from_arrays(unpack(packed)), {}
        embedded = {key: known[key] for key in library.chunks if key in known}
        missing = [key for key in library.chunks if key not in known]
        for key, chunk in zip(missing, read_chunks(self._store, library, missing), strict=True):
            embedded[key] = _embed(model, chunk)
        rows = Chunk.join(list(embedded.values()))
        rows = rows[np.argsort(rows.ids)]
        nbytes = 2 * sum(column.nbytes for column in vars(rows).values())
        index = Index(rows.vectors)
        return Searchable(library, model, embedded, rows.ids, rows.cases, index, nbytes)


def _embed(model: Model, chunk: Chunk) -> Chunk:
    """Labels are left out: they are read with the few cells that match."""
    return replace(chunk, vectors=model.embed(chunk.vectors), labels=np.zeros(len(chunk), "S1"))

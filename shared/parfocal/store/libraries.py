"""Libraries: a record for each cell, and their vectors in chunks that are named by content."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from typing import Self

import numpy as np

from parfocal.cells.sampling import in_turns
from parfocal.contracts.base import Model, content_id
from parfocal.contracts.cases import case_id
from parfocal.contracts.libraries import Library, LibraryCell, Origin
from parfocal.errors import Unknown
from parfocal.store.arrays import Replaced, pack, unpack
from parfocal.store.port import Reader
from parfocal.store.tables import Catalogue, Table
from parfocal.store.transaction import Transaction

LIBRARIES = Catalogue("library", Library)
KEPT_MODELS = "kept models"  # its keys are the files that screens have copied models to
CHUNK_CELLS = 64  # small, since a search reads the chunk of each match
CHUNKS_A_READ = 128


@dataclass(frozen=True)
class Chunk:
    """Rows of cells."""

    ids: np.ndarray  # bytes
    labels: np.ndarray
    cases: np.ndarray  # ids, as bytes; empty for none
    vectors: np.ndarray  # float16

    @classmethod
    def of(cls, cells: Sequence[LibraryCell], vectors: np.ndarray) -> Self:
        return cls(
            ids=np.array([cell.id for cell in cells], "S16"),
            labels=np.array([cell.label for cell in cells], str),
            cases=np.array([case_key(cell.case) for cell in cells], "S16"),
            vectors=vectors,
        )

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        columns = zip(*(vars(chunk).values() for chunk in chunks), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.ids)

    def key(self) -> str:
        rows = (self.ids, self.cases, self.vectors)
        return content_id(*(column.tobytes() for column in rows), *self.labels.tolist())[:16]

    def packed(self) -> bytes:
        return pack(vars(self))


class Edit(Model):
    """What a person did to a learned cell in the library. Learning it again does not undo that."""

    origin: Origin
    label: str | None  # None if they removed it
    truth: str | None = None


class Edits(Model):
    edits: list[Edit]


def case_key(accession: str | None) -> bytes:
    """Give the 16 bytes that stand for a case in a chunk; empty for no case."""
    return case_id(accession)[:16].encode() if accession else b""


def cells_of(library: Library) -> Table[LibraryCell]:
    """Give the table of a library's cells."""
    return Table(f"cells/{library.id}", LibraryCell)


def arrays_of(library: Library) -> str:
    """Name the table of a library's chunks and model."""
    return f"vectors/{library.id}"


def edits_of(library: Library) -> Table[Edits]:
    """Give the table of the edits to a library's learned cells, by their slide's id."""
    return Table(f"edits/{library.id}", Edits)


def get_cells(reader: Reader, library: Library, ids: Sequence[str]) -> list[LibraryCell]:
    """Read a library's cells by id, or raise `Unknown` if one is missing."""
    cells = cells_of(library).many(reader, ids)
    if missing := [key for key in ids if key not in cells]:
        raise Unknown(f"library {library.name!r} has no cell {missing[0]!r}")
    return list(cells.values())


def index_of(library: Library) -> str:
    """Name the table that gives the ids of its cells by file, pixels, case and slide."""
    return f"index/{library.id}"


def files_of_cell(cell: LibraryCell) -> list[str]:
    """List a cell's image and clips."""
    return [part.file for part in (cell.image, *cell.videos)]


def cells_under(reader: Reader, library: Library, key: str) -> list[LibraryCell]:
    """Read a library's cells by the id of their file, their pixels, their case or their slide."""
    ids = (reader.get(index_of(library), [key])[0] or b"").decode().split()
    return list(cells_of(library).many(reader, ids).values())


def update_index(
    transaction: Transaction, library: Library, cells: Iterable[LibraryCell], *, present: bool
) -> None:
    """Enter cells in the library's index, or take them out."""
    ids_by_key = defaultdict(set)
    for cell in cells:
        case = case_id(cell.case) if cell.case else None
        slide = cell.origin.slide_id if cell.origin else None
        for key in filter(None, (*files_of_cell(cell), cell.pixels, case, slide)):
            ids_by_key[key].add(cell.id.encode())
    table = index_of(library)
    for (key, ids), old in zip(
        ids_by_key.items(), transaction.get(table, list(ids_by_key)), strict=True
    ):
        before = set((old or b"").split())
        transaction.put(
            table, key, b" ".join(sorted(before | ids if present else before - ids)) or None
        )


def read_chunks(reader: Reader, library: Library, keys: Sequence[str]) -> Iterator[Chunk]:
    """Read a library's chunks by key, a few at a time."""
    for start in range(0, len(keys), CHUNKS_A_READ):
        for packed in reader.get(arrays_of(library), keys[start : start + CHUNKS_A_READ]):
            yield Chunk(**unpack(packed))


def vectors_of(reader: Reader, library: Library, cells: Sequence[LibraryCell]) -> np.ndarray:
    """Read these cells' vectors, or raise `Replaced` if the library has changed under them."""
    numbers = [cell.chunk for cell in cells if cell.chunk is not None]
    if len(numbers) < len(cells) or max(numbers) >= len(library.chunks):
        raise Replaced
    chunks = read_chunks(reader, library, [library.chunks[number] for number in numbers])
    rows = [c.vectors[c.ids == cell.id.encode()] for c, cell in zip(chunks, cells, strict=True)]
    if not all(map(len, rows)):
        raise Replaced
    return np.concatenate(rows)


def in_batches(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join many small chunks into fewer large ones."""
    remaining = iter(chunks)
    while batch := list(islice(remaining, CHUNKS_A_READ)):
        yield Chunk.join(batch)


def sample(chunks: Iterable[Chunk], per_class: int) -> Chunk | None:
    """Take the lowest ids of each class and source, in order: the same however they arrived."""
    kept = None
    for batch in in_batches(chunks):
        rows = batch if kept is None else Chunk.join([kept, batch])
        if rows := rows[np.argsort(rows.ids)]:
            classes = np.unique(rows.labels, return_inverse=True)[1]
            kept = rows[in_turns(classes, rows.vectors) < per_class]
    return kept

"""Relabelling and removing."""

from collections import defaultdict

from parfocal.contracts.libraries import (
    Library,
    LibraryCell,
    RelabelCells,
    RemoveCells,
    RemoveLibrary,
)
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context
from parfocal.store.libraries import (
    LIBRARIES,
    Edit,
    Edits,
    arrays_of,
    cells_of,
    edits_of,
    get_cells,
    index_of,
)
from parfocal.store.revision import Revision, spellings
from parfocal.store.transaction import Transaction
from parfocal_indexer.places import Places


def relabel(_: Context, command: RelabelCells) -> Finish:
    """Give cells another label, spelt as the library already spells it."""

    def write(transaction: Transaction) -> Library:
        library = LIBRARIES.named(transaction, command.library)
        label = spellings(library, [command.label])[command.label]
        revision = Revision(transaction, library)
        revision.relabel(get_cells(transaction, library, command.cells), label, command.truth)
        _note_edits(transaction, library, get_cells(transaction, library, command.cells))
        return revision.save()

    return Finish(write)


def remove_cells(_: Context, command: RemoveCells) -> Finish:
    """Take cells out of a library, in one revision."""

    def write(transaction: Transaction) -> Library:
        library = LIBRARIES.named(transaction, command.library)
        revision = Revision(transaction, library)
        revision.remove(cells := get_cells(transaction, library, command.cells))
        _note_edits(transaction, library, cells, removed=True)
        return revision.save()

    return Finish(write)


def remove_library(_: Context, command: RemoveLibrary) -> Finish:
    """Delete a library with its cells, arrays and index, and free its name."""

    def write(transaction: Transaction) -> Library:
        library = LIBRARIES.named(transaction, command.library)
        LIBRARIES.release(transaction, library.name)
        LIBRARIES.put(transaction, library.id, None)
        transaction.drop(cells_of(library).name)
        transaction.drop(arrays_of(library))
        transaction.drop(index_of(library))
        transaction.drop(edits_of(library).name)
        return library

    return Finish(write)


def _note_edits(
    transaction: Transaction, library: Library, cells: list[LibraryCell], *, removed: bool = False
) -> None:
    """Keep what was done to learned cells, in place of what was done to them before."""
    by_slide = defaultdict(list)
    for cell in cells:
        if cell.origin:
            edit = Edit(origin=cell.origin, label=None if removed else cell.label, truth=cell.truth)
            by_slide[cell.origin.slide_id].append(edit)
    for slide_id, new in by_slide.items():
        stored, places = edits_of(library).get(transaction, slide_id), Places(new)
        kept = [edit for edit in stored.edits if not places.find(edit.origin)] if stored else []
        edits_of(library).put(transaction, slide_id, Edits(edits=kept + new))

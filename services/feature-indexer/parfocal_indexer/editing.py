"""Relabelling and removing."""

from parfocal.contracts.libraries import Library, RelabelCells, RemoveCells, RemoveLibrary
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context
from parfocal.store.libraries import LIBRARIES, arrays_of, cells_of, get_cells, index_of
from parfocal.store.revision import Revision, spellings
from parfocal.store.transaction import Transaction


def relabel(_: Context, command: RelabelCells) -> Finish:
    """Give cells another label, spelt as the library already spells it."""

    def write(transaction: Transaction) -> Library:
        library = LIBRARIES.named(transaction, command.library)
        label = spellings(library, [command.label])[command.label]
        revision = Revision(transaction, library)
        revision.relabel(get_cells(transaction, library, command.cells), label, command.truth)
        return revision.save()

    return Finish(write)


def remove_cells(_: Context, command: RemoveCells) -> Finish:
    """Take cells out of a library, in one revision."""

    def write(transaction: Transaction) -> Library:
        library = LIBRARIES.named(transaction, command.library)
        revision = Revision(transaction, library)
        revision.remove(get_cells(transaction, library, command.cells))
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
        return library

    return Finish(write)

"""Describing a library's cells again from their originals, under the same ids, a job at a time."""

from bisect import bisect

from parfocal.cells.description import VERSION
from parfocal.contracts.base import new_id
from parfocal.contracts.libraries import (
    MAX_CELLS_A_JOB,
    Library,
    RebuildLibrary,
    StoreRebuilt,
)
from parfocal.errors import Conflict
from parfocal.jobs.outcomes import Finish, Split
from parfocal.pretrained import DISAGREEMENT
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.port import Reader
from parfocal.store.revision import Revision
from parfocal.store.transaction import Transaction
from parfocal_indexer.importing import as_described, describing, descriptions
from parfocal_indexer.scaling import Scales


def plan(context: Context, command: RebuildLibrary) -> Split | Finish:
    """Share the next cells out to be described."""
    if (library := _awaiting(context.store, command)) is None:
        return Finish(lambda _: None)
    if command.described_by != context.describer():
        raise Conflict(DISAGREEMENT)
    ids = context.store.keys(cells_of(library).name)
    rest = ids[bisect(ids, command.after) :]
    due = rest[:MAX_CELLS_A_JOB]
    cells = list(cells_of(library).many(context.store, due).values())
    looks = list(map(Scales(context.volume, cells, library.pixel_size_um).to_describe, cells))
    last = StoreRebuilt(rebuilding=command, cells=due, last=len(due) == len(rest))
    return Split(describing(looks, library.pixel_size_um, command.described_by), last)


def store_rebuilt(context: Context, step: StoreRebuilt) -> Finish:
    """Store the new vectors of the cells that are still there, and start on the next."""
    described = descriptions(context, step.job_id)

    def write(transaction: Transaction) -> None:
        if (library := _awaiting(transaction, step.rebuilding)) is None:
            return
        stored = cells_of(library).many(transaction, step.cells).values()
        cells = [cell.model_copy(update=as_described(described, cell)) for cell in stored]
        vectors = {cell.id: described[f"vector {cell.cell_id()}"] for cell in cells if cell.box}
        revision = Revision(transaction, library, step.rebuilding.described_by)
        revision.rebuild(cells, vectors, up_to=None if step.last else step.cells[-1])
        revision.save()
        if not step.last:
            following = dict(step.rebuilding) | {
                "id": new_id(),
                "job": None,
                "after": step.cells[-1],
            }
            jobs.submit(transaction, RebuildLibrary(**following))

    return Finish(write)


def _awaiting(reader: Reader, command: RebuildLibrary) -> Library | None:
    """Give the library, unless it has gone or another job has done this part."""
    library = LIBRARIES.get(reader, command.library_id)
    if library is None:
        return None
    is_begun = (library.version, library.described_by) == (VERSION, command.described_by)
    return library if (library.rebuilt_to if is_begun else "") == command.after else None

"""Erasing a case: its records in one transaction, and then its vectors, maps and files."""

from parfocal.contracts.cases import (
    EraseCase,
    Erased,
    EraseRecords,
    Erasure,
    FinishErasure,
    ListUnfinishedErasures,
)
from parfocal.jobs.outcomes import Finish
from parfocal.operations.backup import Installation, note_erasures_everywhere
from parfocal.operations.erasure import clear_store
from parfocal.runtime.service import Context
from parfocal.store.libraries import KEPT_MODELS
from parfocal_indexer.sweeping import unused_files


def erase(context: Context, command: EraseCase) -> Finish:
    """Erase a case, or finish doing so."""
    with context.volume.spared():
        context.volume.refuse_other_stores()
        unused_files(context)([])  # refuses now, if deleting is not safe
        erased = _finish(
            context, context.commit(command, EraseRecords(accession=command.accession))
        )
    return Finish(lambda _: erased)


def finish_erasures(context: Context) -> None:
    """Finish the erasures whose job failed after the records had gone."""
    if context.ask(ListUnfinishedErasures()):
        with context.volume.spared():
            for erasure in context.ask(ListUnfinishedErasures()):
                _finish(context, erasure)


def _finish(context: Context, erasure: Erasure) -> Erased:
    note_erasures_everywhere(Installation(context.store, context.volume, context.ask))
    clear_store(context.store, erasure)
    context.volume.delete(doomed := unused_files(context)(erasure.files))
    if erasure.erased.cells:  # a model holds numbers of each cell that it was fitted on
        context.volume.delete(unused_files(context)(context.store.keys(KEPT_MODELS)))
    context.store.scrub()
    context.ask(FinishErasure(case_id=erasure.case_id))
    return erasure.erased.model_copy(update={"files": len(doomed)})

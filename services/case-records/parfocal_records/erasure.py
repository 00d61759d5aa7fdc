"""Erasing a case's records. What lies outside the database is noted, for the indexer to delete."""

from datetime import datetime

from sqlalchemy import ColumnElement, Table, select

from parfocal.contracts import cases as messages
from parfocal.contracts.base import now
from parfocal.contracts.cases import Erased, Erasure
from parfocal.errors import Conflict, Unknown
from parfocal.operations.erasure import cells_of, jobs_at_work
from parfocal.store.libraries import files_of_cell
from parfocal.store.port import Store
from parfocal_records import schema
from parfocal_records.agreement import add_counts, standing_counts
from parfocal_records.catalogue import count_marks, remove_slides
from parfocal_records.database import Transaction
from parfocal_records.learning import note_unlearned
from parfocal_records.results import forget_matches
from parfocal_records.schema import (
    cases,
    erasures,
    files,
    marks,
    reports,
    results,
    screens,
    slides,
    trail,
)
from parfocal_records.slides import SLIDES, read_slides


def erase_case(store: Store, transaction: Transaction, command: messages.EraseRecords) -> Erasure:
    """Erase a case, or give what is left to do of an erasure that was cut short."""
    key = messages.case_id(command.accession)
    earlier = transaction.row(select(erasures).where(erasures.c.case_id == key))
    if earlier and earlier.request == command.id:
        return Erasure(**earlier.remains)
    erasure = erase(transaction, store, key)
    if earlier and earlier.unfinished:
        erasure = _joined(Erasure(**earlier.remains), erasure)
    elif not (transaction.has_written or erasure.erased.cells):
        raise Unknown(f"there is no case {command.accession!r}")
    erasure = erasure.model_copy(update={"ids": [command.accession, *erasure.ids]})
    for job in jobs_at_work(store, erasure):
        raise Conflict(f"job {job} is still at work on this case; wait, or cancel it")
    remember(transaction, erasure, now(), command.id, unfinished=True)
    return erasure


def erase(transaction: Transaction, store: Store, case_id: str) -> Erasure:
    """Delete all rows of a case, and give what they named outside the database."""
    accessions = transaction.values(select(cases.c.accession).where(cases.c.id == case_id))
    gone = read_slides(transaction, SLIDES.where(slides.c.id.in_(_slides_of(transaction, case_id))))
    slide_ids = [slide.id for slide in gone]
    unfiled = select(screens.c.id, screens.c.case_id).where(screens.c.slide_id.in_(slide_ids))
    screen_ids = transaction.values(select(screens.c.id).where(screens.c.case_id == case_id))
    screen_ids += [row.id for row in transaction.rows(unfiled) if row.case_id is None]
    cells = [cell for _, own in cells_of(store, case_id) for cell in own]
    named = [file for cell in cells for file in files_of_cell(cell)]
    doomed: dict[Table, ColumnElement[bool]] = {
        slides: slides.c.id.in_(slide_ids),
        marks: marks.c.slide_id.in_(slide_ids),
        screens: screens.c.id.in_(screen_ids),
        results: results.c.case_id == case_id,
    }
    for table, where in doomed.items():
        own = select(files.c.digest).where(files.c.owner.in_(select(table.c.id).where(where)))
        named += map(bytes.hex, transaction.values(own))
    # A report keeps the case that it was signed under, even if its screen has gone to another.
    moved = transaction.values(select(reports.c.owner).where(reports.c.case_id == case_id))
    concerned = screens.c.id.in_({*screen_ids, *moved})
    lost = concerned & (doomed[screens] | (reports.c.case_id == case_id))
    add_counts(transaction, standing_counts(transaction, lost), -1)
    # A slide that stays may have another case's screens, which give the same cells.
    signed = transaction.values(select(screens.c.slide_id).where(concerned, screens.c.reports > 0))
    note_unlearned(transaction, signed)
    erased = Erased(
        slides=len(gone),
        marks=count_marks(transaction, slide_ids, removed_too=True),
        screens=transaction.remove(screens, doomed[screens]),
        saved_results=transaction.remove(results, doomed[results]),
        cells=len(cells),
    )
    transaction.delete(reports, reports.c.case_id == case_id)
    transaction.delete(schema.grants, schema.grants.c.target == case_id)
    transaction.count("screens", -erased.screens)
    transaction.count("cases", -transaction.remove(cases, cases.c.id == case_id))
    _forget_names(transaction, case_id, slide_ids)
    return Erasure(
        case_id=case_id,
        erased=erased,
        files=sorted({*named, *forget_matches(transaction, case_id)}),
        maps=remove_slides(transaction, gone),
        ids=[*accessions, *slide_ids, *screen_ids],
        names=[name for slide in gone for name in slide.names],
    )


def remember(
    transaction: Transaction, erasure: Erasure, at: datetime, request: str, *, unfinished: bool
) -> None:
    """Note an erasure for ever, so that no restore undoes it."""
    remains = erasure if unfinished else Erasure(case_id=erasure.case_id, erased=erasure.erased)
    row = {"case_id": erasure.case_id, "at": at, "request": request, "unfinished": unfinished}
    transaction.delete(erasures, erasures.c.case_id == erasure.case_id)
    transaction.add([(erasures, row | {"remains": remains})])
    transaction.count("erasures", 1)


def list_erasures(transaction: Transaction) -> dict[str, datetime]:
    """Give when each erased case was erased, by its id."""
    return {
        row.case_id: row.at for row in transaction.rows(select(erasures.c.case_id, erasures.c.at))
    }


def _slides_of(transaction: Transaction, case_id: str) -> list[str]:
    # A slide of no case goes too, if it was screened for this one and for no other.
    screened = select(screens.c.slide_id).where(screens.c.case_id == case_id)
    ids = set(transaction.values(screened))
    uses = transaction.rows(
        select(screens.c.slide_id, screens.c.case_id).where(screens.c.slide_id.in_(ids))
    )
    ids -= {row.slide_id for row in uses if row.case_id not in (None, case_id)}
    filed = transaction.rows(select(slides.c.id, slides.c.case_id).where(slides.c.id.in_(ids)))
    own = transaction.values(select(slides.c.id).where(slides.c.case_id == case_id))
    return own + [row.id for row in filed if row.case_id is None]


def _forget_names(transaction: Transaction, case_id: str, slide_ids: list[str]) -> None:
    """Clear the names in a case's trail, also those of its slides that were removed earlier."""
    ever = select(trail.c.slide_id).where(trail.c.case_id == case_id, trail.c.slide_id.is_not(None))
    ids = {*slide_ids, *transaction.values(ever.distinct())}
    for where in (trail.c.case_id == case_id, trail.c.slide_id.in_(ids)):
        transaction.update(trail, where & trail.c.detail.is_not(None), detail=None)
    transaction.delete(schema.receipts, schema.receipts.c.slide_id.in_(ids))


def _joined(earlier: Erasure, later: Erasure) -> Erasure:
    lists = {
        name: getattr(earlier, name) + getattr(later, name)
        for name in ("files", "maps", "ids", "names")
    }
    return earlier.model_copy(update=lists)


def _finish(transaction: Transaction, command: messages.FinishErasure) -> None:
    for row in transaction.rows(select(erasures).where(erasures.c.case_id == command.case_id)):
        remember(transaction, Erasure(**row.remains), row.at, row.request, unfinished=False)


HANDLERS = {
    messages.FinishErasure: _finish,
    messages.ListErasures: lambda transaction, _: list_erasures(transaction),
    messages.CountErasures: lambda transaction, _: transaction.counter("erasures"),
    messages.ListUnfinishedErasures: lambda transaction, _: transaction.values(
        select(erasures.c.remains).where(erasures.c.unfinished)
    ),
}

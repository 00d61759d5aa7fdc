"""From store format 1, which held the clinical records too, to the database.

They are copied in one transaction, and only then deleted from the store. So an upgrade that is
cut short at any moment loses nothing, and the next start finishes it.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from filelock import FileLock
from sqlalchemy import func, select

from parfocal.contracts.access import Credentials
from parfocal.contracts.base import Model
from parfocal.contracts.cases import Case, case_id
from parfocal.contracts.marks import Mark
from parfocal.contracts.results import SavedResult
from parfocal.contracts.screens import Report, Screen
from parfocal.contracts.slides import Slide
from parfocal.errors import Conflict, Unavailable
from parfocal.settings import Settings
from parfocal.store import FORMAT, FORMAT_1, UPGRADING, format_of, heartbeats, identity
from parfocal.store.libraries import LIBRARIES, cells_of, update_index
from parfocal.store.port import Batch, Store
from parfocal.store.sqlite import SqliteStore
from parfocal.store.transaction import transact
from parfocal_records import accounts, cases, marks, results, review, schema, screens, slides
from parfocal_records.agreement import Counts, add_counts, standing_counts
from parfocal_records.database import Database, Rows, Transaction, paged
from parfocal_records.indexes import term_rows
from parfocal_records.upgrade_trail import convert_trail

log = logging.getLogger("parfocal.upgrade")
SILENCE_S = heartbeats.SILENT_AFTER.total_seconds() + 1
COPIED_TO = ("meta", "copied to")  # the database that has the records, once it has them
OF_EACH_SLIDE = ("marks", "past marks", "mark fingerprints", "coverage")
TABLES_AND_LOGS = [
    *("case", "slide", "names/slide", "slide of mark", "marks stamp", "screen", "screen summary"),
    *("report", "saved result", "account", "token", "audit", "erasure"),
    *("changes/case", "changes/slide", "changes/screen summary"),
]


def upgrade(settings: Settings, store: Store) -> None:
    """Move a store's clinical records into the database, or finish doing so."""
    with FileLock(settings.home / "upgrade.lock"), closing(Database.of(settings)) as database:
        if format_of(store) == FORMAT:  # another process was quicker
            return
        _refuse_running_services(store)
        log.warning("upgrading the records for this release; this happens once")
        with database.reading() as transaction:
            copied = transaction.setting("upgraded") == identity(store)
        if not copied:
            _copy(store, database)
        store.commit(Batch(writes={COPIED_TO: b"the database"}))
        for page in store.pages("slide"):
            store.commit(Batch(drops=[f"{kind}/{key}" for key in page for kind in OF_EACH_SLIDE]))
        store.commit(
            Batch(drops=TABLES_AND_LOGS, writes={("meta", "format"): FORMAT, COPIED_TO: None})
        )
    store.scrub()


def convert(store: Store, transaction: Transaction) -> None:
    """Copy a format 1 store's clinical records into an empty database, and index its libraries."""
    for page in _records(store, "case", Case):
        transaction.add(row for case in page for row in cases.rows_of(case))
    for found in _records(store, "slide", Slide):
        transaction.add(row for slide in found for row in _slide_rows(store, slide))
        slides.note_changes(transaction, [slide.id for slide in found])
    agreed = Counts()
    for keys in paged((key for page in store.pages("screen summary") for key in page), 20):
        transaction.add(_screen_rows(store, keys))
        agreed.update(standing_counts(transaction, schema.screens.c.id.in_(keys)))
    add_counts(transaction, agreed)
    for saved in _records(store, "saved result", SavedResult):
        transaction.add(row for one in saved for row in results.rows_of(one))
    for users in _records(store, "account", Credentials):
        transaction.add(row for one in users for row in accounts.rows_of(one))
    transaction.analyse()
    convert_trail(store, transaction)
    for table in (schema.cases, schema.slides, schema.screens):
        transaction.count(table.name, transaction.value(select(func.count()).select_from(table)))
    for library in LIBRARIES.scan(store):
        for cells in _records(store, cells_of(library).name, cells_of(library).record):
            transact(store, partial(update_index, library=library, cells=cells, present=True))
    transaction.analyse()


def _refuse_running_services(store: Store) -> None:
    # They would go on writing where nobody reads any more. A killed one falls silent soon.
    deadline = time.monotonic() + SILENCE_S
    while running := [
        one for one in heartbeats.alive(store) if not one.microscope or one.services[1:]
    ]:
        if time.monotonic() > deadline:
            raise Unavailable(
                f"the earlier release is still running on {running[0].host} "
                f"({', '.join(running[0].services)}); stop it, so that its records can be upgraded"
            )
        time.sleep(0.5)


def _copy(store: Store, database: Database) -> None:
    if store.get(COPIED_TO[0], [COPIED_TO[1]])[0]:
        raise Conflict("the upgrade was begun with another database; give that one again")
    with database.writing() as transaction:
        if transaction.value(select(schema.trail.c.id).limit(1)):
            raise Conflict("the database holds records already; an upgrade needs an empty one")
        # From now on the earlier release refuses the store, and so cannot change it.
        if isinstance(store, SqliteStore):  # nor can a program that still has the home open
            store.confine(TABLES_AND_LOGS, to_format=FORMAT_1)
        store.commit(Batch(writes={("meta", "format"): UPGRADING}))
        try:
            convert(store, transaction)
        except Exception:
            store.commit(Batch(writes={("meta", "format"): FORMAT_1}))
            raise
        transaction.set_setting("upgraded", identity(store))
        transaction.set_setting("identity", identity(store))  # so that its backups stay its own


def _records[Record: Model](store: Store, table: str, kind: type[Record]) -> Iterator[list[Record]]:
    for page in store.pages(table):
        yield [kind.model_validate_json(value) for value in page.values()]


def _slide_rows(store: Store, slide: Slide) -> Rows:
    yield from slides.rows_of(slide)
    for table, is_current in (("marks", True), ("past marks", False)):
        for page in _records(store, f"{table}/{slide.id}", Mark):
            yield from (row for mark in page for row in marks.rows_of(mark, is_current=is_current))
    for seen_by in store.pages(f"coverage/{slide.id}"):
        for user, seen in seen_by.items():
            yield schema.coverage, {"slide_id": slide.id, "account": user, "seen": seen}


def _screen_rows(store: Store, keys: list[str]) -> Rows:
    for stored in filter(None, store.get("screen", keys)):
        screen, last = Screen.model_validate_json(stored), None
        versions = [f"{screen.id}/{version}" for version in range(1, screen.reports + 1)]
        for document in filter(None, store.get("report", versions)):
            last = Report.model_validate_json(document)
            yield schema.reports, screens.report_row(last, document)
        if not store.get("slide", [screen.slide_id])[0]:
            yield from term_rows(screen.id, "removed slide", screen.slide)
        case = screen.case and store.get("case", [case_id(screen.case)])[0]
        if screen.case and not case:  # its case was erased while it was being screened
            screen = screen.model_copy(update={"case": None})
        yield from screens.rows_of(
            _as_of_now(screen, last, json.loads(case)["patient"] if case else None)
        )


def _as_of_now(screen: Screen, last: Report | None, patient: str | None) -> Screen:
    """Add what format 1 lacked: what each viewing saw, and whether the report still holds."""
    decisions = [cell.decision for cell in screen.cells if cell.decision]
    viewed = [
        one.model_copy(
            update={"revision": max((d.revision for d in decisions if d.at <= one.at), default=1)}
        )
        for one in screen.viewed
    ]
    wrong = bool(
        last and not (screens.is_same(last.patient, patient) and last.screen.case == screen.case)
    )
    changes = {
        "viewed": viewed,
        "needs_amendment": wrong,
        "conclusion": last.conclusion if last else "",
    }
    return review.summed_up(screen.model_copy(update=changes))

"""What signed reports give to libraries, and which slides' changes these have yet to follow.

A slide is noted in the transaction that signs, amends or erases one of its screens. The note goes
only once the libraries have followed, so a crash in between loses nothing.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import timedelta

from sqlalchemy import func, select

from parfocal.contracts import learning as messages
from parfocal.contracts.base import content_id, new_id
from parfocal.contracts.jobs import GetJob, Job
from parfocal.contracts.learning import Labelled, LabelledCell, LearnFromSlide
from parfocal.contracts.libraries import Origin
from parfocal.contracts.operations import Transfer
from parfocal.contracts.screens import Report
from parfocal.images.volume import Volume
from parfocal.runtime.service import FAILURE_STANDS_S, ITSELF, Context
from parfocal.smears.counting import role_of
from parfocal.store.libraries import LIBRARIES
from parfocal_records.agreement import NOT_ONE_CELL
from parfocal_records.database import PAGE, Database, Transaction, paged
from parfocal_records.schema import reports, screens, unlearned
from parfocal_records.screens import read_reports

JOBS_AT_ONCE = 8
BEFORE_A_BACKUP = timedelta(days=1)  # ample for clocks that differ, and for work then under way


def note_unlearned(transaction: Transaction, slide_ids: Iterable[str]) -> None:
    """Note that what these slides give to libraries may have changed."""
    for page in paged(set(slide_ids)):
        transaction.delete(unlearned, unlearned.c.slide_id.in_(page))
        transaction.add((unlearned, {"slide_id": key, "stamp": new_id()}) for key in page)


def start_learning(context: Context, database: Database, slide_id: str | None = None) -> list[Job]:
    """Start or join the jobs for some of the noted slides, or for one."""
    query = select(unlearned).order_by(func.random()).limit(PAGE)  # so that none holds up the rest
    with database.reading() as transaction:
        due = transaction.rows(query.where(unlearned.c.slide_id == slide_id) if slide_id else query)
    if not due:
        return []
    if any(library.learning_since for library in LIBRARIES.scan(context.store)):
        return [_job_for(context, row.slide_id, row.stamp) for row in due[:JOBS_AT_ONCE]]
    with database.writing() as transaction:
        transaction.delete(unlearned, unlearned.c.stamp.in_([row.stamp for row in due]))
    return []


def is_learning(context: Context, database: Database, slide_id: str | None) -> bool:
    """Start learning, and tell whether waiting for it is of any use."""
    jobs = start_learning(context, database, slide_id)
    latest = (context.ask(GetJob(job=job.id, look_for_workers=True)) for job in jobs)
    return any(job.state != "failed" and not job.waiting_for for job in latest)


def _job_for(context: Context, slide_id: str, stamp: str) -> Job:
    """Give a job that is under way, or one that failed so lately that another would too."""
    key = content_id(stamp, str(time.time() // FAILURE_STANDS_S))
    while True:
        job = context.submit(LearnFromSlide(id=key, actor=ITSELF, slide_id=slide_id))
        if job.state not in ("done", "cancelled"):
            return job
        key = content_id(key)


def import_unlearned(
    volume: Volume, transaction: Transaction, command: messages.ImportUnlearned
) -> None:
    """Note the slides that a backup had noted, and those with reports of its time or later."""
    with (
        closing(Database(volume.transit / command.folder / Transfer.DATABASE)) as copy,
        copy.reading() as source,
    ):
        noted = source.values(select(unlearned.c.slide_id))
    recent = select(screens.c.slide_id).where(
        screens.c.reports > 0, screens.c.changed > command.backup.made - BEFORE_A_BACKUP
    )
    note_unlearned(transaction, noted + transaction.values(recent))


def _get_labelled(transaction: Transaction, query: messages.GetLabelled) -> Labelled:
    own = screens.c.slide_id == query.slide_id
    signed = read_reports(
        transaction, own, screens.c.state == "signed", reports.c.version == screens.c.reports
    )
    signed.sort(key=lambda report: (report.signed, report.screen.id), reverse=True)
    return Labelled(
        stamp=transaction.value(
            select(unlearned.c.stamp).where(unlearned.c.slide_id == query.slide_id)
        ),
        has_screens=bool(transaction.value(select(screens.c.id).where(own).limit(1))),
        cells=[cell for report in signed for cell in _labelled_in(report)],
    )


def _labelled_in(report: Report) -> Iterator[LabelledCell]:
    screen = report.screen
    for cell in screen.cells:
        decision, suggestion = cell.decision, cell.suggestion
        if decision and decision.label and not (suggestion and suggestion.reason in NOT_ONE_CELL):
            # The picture of a cell that was added to a live screen is not from its camera.
            is_to_scale = suggestion or not screen.provenance.objective
            yield LabelledCell(
                origin=Origin(
                    slide_id=screen.slide_id,
                    screen=screen.id,
                    report=report.version,
                    cell=cell.id,
                    centre=cell.centre,
                    radius_px=cell.radius_px,
                ),
                picture=cell.picture,
                pixel_size_um=screen.provenance.pixel_size_um if is_to_scale else None,
                estimated_pixel_size_um=screen.provenance.estimated_pixel_size_um,
                label=decision.label,
                role=role_of(decision.label, screen.counting),
                labelled_by=decision.by,
                case=screen.case,
                signed=report.signed,
            )


def _note_learned(transaction: Transaction, command: messages.NoteLearned) -> None:
    own = unlearned.c.slide_id == command.slide_id
    transaction.delete(unlearned, own, unlearned.c.stamp == command.stamp)


HANDLERS = {messages.GetLabelled: _get_labelled, messages.NoteLearned: _note_learned}

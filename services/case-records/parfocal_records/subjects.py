"""From the names in a message to the records that it is about."""

from dataclasses import dataclass, field

from sqlalchemy import select

from parfocal.contracts.base import folded
from parfocal.contracts.cases import case_id
from parfocal.contracts.message import Subject
from parfocal.store import jobs
from parfocal.store.libraries import LIBRARIES, index_of
from parfocal.store.port import Store
from parfocal_records.database import Transaction
from parfocal_records.schema import files, marks, reports, results, screens, slides
from parfocal_records.slides import id_of


@dataclass
class Target:
    """The ids of what exists of a subject."""

    case_id: str | None = None
    slide_id: str | None = None
    slide_name: str | None = None
    screen_id: str | None = None
    report: int | None = None  # the version asked for, or that the screen is at or working towards
    library_id: str | None = None
    library_of_file: str | None = None  # its name
    account: str | None = None
    owner: str | None = None
    signed_for: set[str] = field(default_factory=set)  # cases whose signed reports show it


def resolve(transaction: Transaction, store: Store, subject: Subject) -> Target:
    """Look up what a message names. Nothing is raised for what is not there."""
    target = Target(
        case_id=subject.case and case_id(subject.case),
        slide_id=subject.slide_id,
        screen_id=subject.screen,
        account=subject.account and folded(subject.account),
        owner=subject.owner and folded(subject.owner),
    )
    if subject.library:
        target.library_id = LIBRARIES.key_of(store, subject.library)
    if subject.job and (job := jobs.JOBS.get(store, subject.job)):
        target.owner = folded(job.actor)
    if subject.slide:
        target.slide_id = transaction.value(id_of(subject.slide))
    if subject.mark:
        own = select(marks.c.slide_id).where(marks.c.id == subject.mark).limit(1)
        target.slide_id = transaction.value(own)
    shown_by = [subject.screen] if subject.screen else []
    if subject.file and not subject.library:
        shown_by = _follow_file(transaction, store, subject, target)
    if target.screen_id:
        _follow_screen(transaction, subject, target, shown_by)
    elif target.slide_id:
        own = select(slides.c.name, slides.c.case_id).where(slides.c.id == target.slide_id)
        if slide := transaction.row(own):
            target.slide_name, target.case_id = slide.name, slide.case_id or target.case_id
    return target


def _follow_file(
    transaction: Transaction, store: Store, subject: Subject, target: Target
) -> list[str]:
    """Note in the target whose file it is, and give the screens that show it."""
    digest = str(subject.file).partition("/")[0]
    owners = select(files.c.owner).where(files.c.digest == bytes.fromhex(digest))
    if subject.screen:
        return transaction.values(owners.where(files.c.owner == subject.screen))
    if shown_by := transaction.values(select(screens.c.id).where(screens.c.id.in_(owners))):
        target.screen_id = shown_by[0]
        return shown_by
    target.slide_id = transaction.value(
        select(slides.c.id).where(slides.c.id.in_(owners))
    ) or transaction.value(select(marks.c.slide_id).where(marks.c.id.in_(owners)))
    if not (target.slide_id or target.case_id):
        holders = (one for one in LIBRARIES.scan(store) if store.get(index_of(one), [digest])[0])
        target.library_of_file = next((library.name for library in holders), None)
        if not target.library_of_file:
            target.case_id = transaction.value(
                select(results.c.case_id).where(results.c.id.in_(owners))
            )
    return []


def _follow_screen(
    transaction: Transaction, subject: Subject, target: Target, shown_by: list[str]
) -> None:
    columns = (screens.c.slide_id, screens.c.case_id, screens.c.reports, screens.c.state)
    if (
        screen := transaction.row(select(*columns).where(screens.c.id == target.screen_id))
    ) is None:
        target.screen_id = None
        return
    version = subject.version if isinstance(subject.version, int) else screens.c.reports
    signed = select(reports.c.case_id).join_from(reports, screens, screens.c.id == reports.c.owner)
    target.signed_for = set(
        transaction.values(signed.where(screens.c.id.in_(shown_by), reports.c.version == version))
    )
    target.slide_id, target.case_id = screen.slide_id, screen.case_id
    target.report = screen.reports + (screen.state != "signed")
    if subject.version is not None:
        target.report = screen.reports if subject.version == "last" else subject.version
        target.case_id = next(iter(target.signed_for), screen.case_id)

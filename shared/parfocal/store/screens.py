"""Screens and their reports. Both outlive their slide."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from pydantic import TypeAdapter

from parfocal.contracts.base import now
from parfocal.contracts.screening import Findings, ScreenSlide
from parfocal.contracts.screens import Report, Screen, ScreenSummary
from parfocal.contracts.slides import Slide
from parfocal.errors import Conflict, Unknown
from parfocal.smears.review import revised
from parfocal.store import jobs
from parfocal.store.arrays import Arrays
from parfocal.store.cases import get_case
from parfocal.store.port import Reader, Store
from parfocal.store.tables import Followed, Table
from parfocal.store.transaction import Transaction

SCREENS = Table("screen", Screen)
SUMMARIES = Followed("screen summary", ScreenSummary)  # so that a list reads no cells
_REPORTS = Table("report", Report)
_FINDINGS = TypeAdapter(list[Findings])


def get_screen(reader: Reader, screen_id: str) -> Screen:
    if (screen := SCREENS.get(reader, screen_id)) is None:
        raise Unknown(f"there is no screen {screen_id!r}")
    return screen


def put_screen(transaction: Transaction, screen: Screen) -> ScreenSummary:
    summary = ScreenSummary(**{name: getattr(screen, name) for name in ScreenSummary.model_fields})
    SCREENS.put(transaction, screen.id, screen)
    old = SUMMARIES.get(transaction, screen.id)
    # Each decision on a cell comes through here, and changes nothing that is searched by.
    followed = old is None or (old.case, old.state) != (screen.case, screen.state)
    (SUMMARIES if followed else Table(SUMMARIES.name, ScreenSummary)).put(
        transaction, screen.id, summary
    )
    return summary


def erase_screen(transaction: Transaction, screen: Screen) -> None:
    SCREENS.put(transaction, screen.id, None)
    SUMMARIES.put(transaction, screen.id, None)
    for version in range(1, screen.reports + 1):
        _REPORTS.put(transaction, f"{screen.id}/{version}", None)


def erase_reports(transaction: Transaction, of_case: Callable[[str | None], bool]) -> None:
    """A report keeps the case that it was signed under, even if its screen has gone to another."""
    for report in _REPORTS.scan(transaction.store):
        if of_case(report.screen.case):
            _REPORTS.put(transaction, f"{report.screen.id}/{report.version}", None)


def case_for(reader: Reader, slide: Slide | None, accession: str | None) -> str | None:
    """The case of a screen: the one named, or else the slide's. They must not differ."""
    own = slide.case if slide else None
    named = get_case(reader, accession).accession if accession else own
    if own not in (None, named):
        raise Conflict(f"the slide belongs to case {own!r}, not to {named!r}")
    return named


def refile_screens(transaction: Transaction, slide_id: str, case: str, actor: str) -> None:
    """A slide's screens go with it to another case, but never from under a signature."""
    for summary in SUMMARIES.scan(transaction.store):
        if (
            summary.slide_id == slide_id
            and (screen := get_screen(transaction, summary.id)).case != case
        ):
            if screen.state == "signed":
                raise Conflict(f"the slide's screen {screen.id} is signed; amend it first")
            put_screen(transaction, revised(screen.model_copy(update={"case": case}), actor, now()))


def get_report(reader: Reader, screen_id: str, version: int | None) -> Report:
    last = (SUMMARIES.get(reader, screen_id) or get_screen(reader, screen_id)).reports
    if not last:
        raise Unknown(f"screen {screen_id} has no report yet; sign it first")
    version = last if version is None else version
    if (report := _REPORTS.get(reader, f"{screen_id}/{version}")) is None:
        raise Unknown(f"screen {screen_id} has no report version {version}; the last is {last}")
    return report.model_copy(update={"superseded": version < last})


def put_report(transaction: Transaction, report: Report) -> None:
    _REPORTS.put(transaction, f"{report.screen.id}/{report.version}", report)


def as_part(fields: Sequence[Findings]) -> Arrays:
    return {"findings": np.frombuffer(_FINDINGS.dump_json(list(fields)), np.uint8)}


def findings_of(store: Store, job_id: str) -> Iterator[Findings]:
    """What all of a job's steps found, in the order of its route."""
    return _findings_in(jobs.parts(store, job_id))


def findings_so_far(store: Store, job_id: str, before: int | None = None) -> Iterator[Findings]:
    """The same while the job runs: of the steps that have finished, up to one's number."""
    return _findings_in(jobs.parts_so_far(store, job_id, before))


def pictures_in_use(store: Store) -> Iterator[str]:
    """No cell ever leaves its screen, so these include the pictures of every report."""
    for job in jobs.unfinished(store):
        if job.title == ScreenSlide.title:
            for field in findings_so_far(store, job.id):
                yield from (cell.picture for cell in field.cells)
    for key in store.keys(SCREENS.name):
        yield from (cell.picture for cell in get_screen(store, key).cells)


def _findings_in(parts: Iterable[Arrays]) -> Iterator[Findings]:
    for part in parts:
        yield from _FINDINGS.validate_json(part["findings"].tobytes())

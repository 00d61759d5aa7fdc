"""Screens and their reports, as they are stored. Both outlive their slide."""

import json
import zlib

from sqlalchemy import ColumnElement, Row, Select, func, select

from parfocal.contracts.base import folded, now
from parfocal.contracts.cases import Case, case_id
from parfocal.contracts.screens import Report, Screen, ScreenSummary
from parfocal.errors import Conflict, Unknown
from parfocal.reports.wording import NEEDS_AMENDMENT
from parfocal_records import review
from parfocal_records.database import Rows, Transaction
from parfocal_records.indexes import file_rows
from parfocal_records.schema import cases, reports, screens, slides

_STORED = [name for name in ScreenSummary.model_fields if name in screens.c]
_REVIEW = Screen.model_fields.keys() - ScreenSummary.model_fields.keys()
SUMMARIES = select(
    *(screens.c[name] for name in _STORED if name != "slide"),
    func.coalesce(slides.c.name, screens.c.slide).label("slide"),
    cases.c.accession.label("case"),
    cases.c.patient,
).select_from(
    screens.outerjoin(slides, slides.c.id == screens.c.slide_id).outerjoin(
        cases, cases.c.id == screens.c.case_id
    )
)


def summaries(transaction: Transaction, query: Select) -> list[ScreenSummary]:
    """Read what a query that is built on SUMMARIES selects."""
    return [ScreenSummary(**row._mapping) for row in transaction.rows(query)]


def summary_of(screen: Screen) -> ScreenSummary:
    """Leave out a screen's cells and all that was said of them."""
    return ScreenSummary(**{name: getattr(screen, name) for name in ScreenSummary.model_fields})


def read_screens(transaction: Transaction, where: ColumnElement[bool]) -> list[Screen]:
    """Read whole screens, with their slide's name and their patient as these are now."""
    found = []
    for row in transaction.rows(SUMMARIES.add_columns(screens.c.review).where(where)):
        fields = dict(row._mapping)
        rest = json.loads(zlib.decompress(fields.pop("review")))
        found.append(Screen(**fields, **rest))
    return found


def get_screen(transaction: Transaction, screen_id: str) -> Screen:
    """Read a screen, or raise `Unknown`."""
    for screen in read_screens(transaction, screens.c.id == screen_id):
        return screen
    raise Unknown(f"there is no screen {screen_id!r}")


def rows_of(screen: Screen) -> Rows:
    """Give the rows that hold a screen. No cell ever leaves it, so they cover its reports too."""
    yield screens, _row_of(screen)
    yield from file_rows(screen.id, (cell.picture for cell in screen.cells))


def report_row(report: Report, document: bytes) -> dict:
    """Give the row that keeps a report as the bytes that were signed."""
    return {
        "owner": report.screen.id,
        "version": report.version,
        "case_id": case_id(report.screen.case or ""),
        "patient": report.patient,
        "document": zlib.compress(document, 1),
    }


def save(transaction: Transaction, screen: Screen) -> None:
    """Write a screen that is already there."""
    transaction.update(screens, screens.c.id == screen.id, **_row_of(screen))


def get_report(transaction: Transaction, screen_id: str, version: int | None) -> Report:
    """Read a report, by default the last, or raise `Unknown`."""
    if (
        screen := transaction.row(select(screens.c.reports).where(screens.c.id == screen_id))
    ) is None:
        raise Unknown(f"there is no screen {screen_id!r}")
    if not (last := screen.reports):
        raise Unknown(f"screen {screen_id} has no report yet; sign it first")
    version = last if version is None else version
    for report in read_reports(
        transaction, reports.c.owner == screen_id, reports.c.version == version
    ):
        return report
    raise Unknown(f"screen {screen_id} has no report version {version}; the last is {last}")


def read_reports(transaction: Transaction, *where: ColumnElement[bool]) -> list[Report]:
    """Read reports as they were signed, each with what has become of it since."""
    query = select(reports.c.document, screens.c.reports, screens.c.needs_amendment).join_from(
        reports, screens, screens.c.id == reports.c.owner
    )
    return [_report_of(row) for row in transaction.rows(query.where(*where))]


def as_signed(report: Report) -> Screen:
    """Give a report's screen, for someone who may see nothing that is unsigned."""
    facts = report.model_dump(include={"patient", "conclusion", "needs_amendment"})
    warnings = [NEEDS_AMENDMENT] * report.needs_amendment + report.screen.warnings
    return report.screen.model_copy(update=facts | {"warnings": warnings})


def follow_patient(transaction: Transaction, case: Case, actor: str) -> None:
    """Have a case's screens seen again, or amended, now that its patient has changed."""
    for screen in read_screens(transaction, screens.c.case_id == case.id):
        save(
            transaction, review.revised(identified(transaction, screen, case, actor), actor, now())
        )


def follow_slide(transaction: Transaction, slide_id: str, case: Case, actor: str) -> None:
    """Move a slide's screens with it to another case, but never from under a signature."""
    for screen in read_screens(transaction, screens.c.slide_id == slide_id):
        if screen.case != case.accession:
            if screen.state == "signed":
                raise Conflict(f"the slide's screen {screen.id} is signed; amend it first")
            screen = identified(transaction, screen, case, actor)
            save(transaction, review.revised(screen, actor, now()))


def identified(transaction: Transaction, screen: Screen, case: Case, actor: str) -> Screen:
    """Give a screen as it is once this case and its patient are its own."""
    last = transaction.row(
        select(reports.c.case_id, reports.c.patient).where(
            reports.c.owner == screen.id, reports.c.version == screen.reports
        )
    )
    wrong = bool(last and (last.case_id != case.id or not is_same(last.patient, case.patient)))
    return review.identify(screen, case, actor, needs_amendment=wrong)


def is_same(patient: str | None, other: str | None) -> bool:
    """Compare two patients' identifiers."""
    return folded(patient or "") == folded(other or "")


def _row_of(screen: Screen) -> dict:
    return {name: getattr(screen, name) for name in _STORED} | {
        "case_id": screen.case and case_id(screen.case),
        "is_due": screen.state != "signed" or screen.needs_amendment,
        "review": zlib.compress(screen.model_dump_json(include=_REVIEW).encode(), 1),
    }


def _report_of(row: Row) -> Report:
    report = Report.model_validate_json(zlib.decompress(row.document))
    superseded = report.version < row.reports
    since = {"superseded": superseded, "needs_amendment": row.needs_amendment and not superseded}
    return report.model_copy(update=since)

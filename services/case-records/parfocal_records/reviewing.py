"""Reading screens, and storing every change that reviewers make to them."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any

from parfocal.contracts import screens as messages
from parfocal.contracts.base import now
from parfocal.contracts.cases import Case
from parfocal.contracts.screening import CheckScreenCase
from parfocal.contracts.screens import Report, Screen, ScreenSummary
from parfocal.errors import Conflict
from parfocal_records import review, schema, screens
from parfocal_records.agreement import add_counts, standing_counts
from parfocal_records.cases import get_case
from parfocal_records.database import Transaction
from parfocal_records.indexes import file_rows
from parfocal_records.learning import note_unlearned
from parfocal_records.slides import find_slide, slide_named

Change = Callable[[Screen, Any, datetime], Screen]


def _list(transaction: Transaction, query: messages.ListScreens) -> list[ScreenSummary]:
    columns, chosen = schema.screens.c, screens.SUMMARIES
    if query.slide:
        chosen = chosen.where(columns.slide_id == slide_named(transaction, query.slide).id)
    if query.case:
        chosen = chosen.where(columns.case_id == get_case(transaction, query.case).id)
    return screens.summaries(transaction, chosen.order_by(columns.screened.desc()))


def _get(transaction: Transaction, query: messages.GetScreen) -> Screen:
    if transaction.viewer:
        return screens.as_signed(screens.get_report(transaction, query.screen, None))
    return screens.get_screen(transaction, query.screen)


def _change(change: Change, transaction: Transaction, command: messages.ChangeScreen) -> Screen:
    old, time = screens.get_screen(transaction, command.screen), now()
    review.check_state(old, command)
    if (new := change(old, command, time)) == old:
        return old
    screens.save(transaction, new := review.revised(new, command.actor, time))
    transaction.add(file_rows(new.id, command.files()))
    return new


def _sign(transaction: Transaction, command: messages.Sign) -> Screen:
    own = schema.reports.c.owner == command.screen
    add_counts(transaction, standing_counts(transaction, own), -1)
    screen = _change(review.sign, transaction, command)
    _case_for(transaction, screen.slide_id, screen.case)
    report = Report(
        version=screen.reports,
        screen=screen,
        patient=screen.patient,
        conclusion=screen.conclusion,
        signed_by=command.actor,
        signed=screen.changed,
        software=version("parfocal"),
    )
    transaction.add(
        [(schema.reports, screens.report_row(report, report.model_dump_json().encode()))]
    )
    add_counts(transaction, standing_counts(transaction, own))
    note_unlearned(transaction, [screen.slide_id])
    return screen


def _amend(transaction: Transaction, command: messages.Amend) -> Screen:
    screen = _change(review.amend, transaction, command)
    note_unlearned(transaction, [screen.slide_id])
    return screen


def _set_case(transaction: Transaction, command: messages.SetScreenCase) -> Screen:
    def move(screen: Screen, *_: object) -> Screen:
        case = _case_for(transaction, screen.slide_id, command.accession)
        if case is None or case.accession == screen.case:
            return screen
        if screen.case is not None:
            review.refuse_unseen(screen, command)
        return screens.identified(transaction, screen, case, command.actor)

    return _change(move, transaction, command)


def _case_for(transaction: Transaction, slide_id: str, accession: str | None) -> Case | None:
    """Read the case named, or else the slide's. Raise `Conflict` if they differ."""
    own = slide.case if (slide := find_slide(transaction, slide_id)) else None
    case = get_case(transaction, named) if (named := accession or own) else None
    if case and own not in (None, case.accession):
        raise Conflict(f"the slide belongs to case {own!r}, not to {case.accession!r}")
    return case


def _check_case(transaction: Transaction, query: CheckScreenCase) -> None:
    _case_for(transaction, query.slide_id, query.case)


HANDLERS = {
    messages.ListScreens: _list,
    messages.GetScreen: _get,
    messages.GetReport: lambda t, query: screens.get_report(t, query.screen, query.version),
    messages.DecideCells: partial(_change, review.decide),
    messages.AddMissedCell: partial(_change, review.add_missed),
    messages.AddComment: partial(_change, review.comment),
    messages.NoteViewed: partial(_change, review.note_viewed),
    messages.Amend: _amend,
    messages.Sign: _sign,
    messages.SetScreenCase: _set_case,
    CheckScreenCase: _check_case,
}

"""Reading screens, and storing every change that reviewers make to them."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from parfocal.contracts import screens as messages
from parfocal.contracts.base import Query, now
from parfocal.contracts.screens import Report, Screen, ScreenSummary
from parfocal.smears import review
from parfocal.store.cases import get_case
from parfocal.store.port import Reader, Store
from parfocal.store.screens import (
    SUMMARIES,
    case_for,
    get_report,
    get_screen,
    put_report,
    put_screen,
)
from parfocal.store.slides import SLIDES
from parfocal.store.transaction import Transaction, transact

Summary = TypeVar("Summary", bound=ScreenSummary)
Change = Callable[[Transaction, Screen, Any, datetime], Screen]


def queries(store: Store) -> dict[type[Query], Callable[[Any], object]]:
    changes: dict[type[Query], Change] = {
        messages.DecideCells: lambda _, *given: review.decide(*given),
        messages.AddMissedCell: lambda _, *given: review.add_missed(*given),
        messages.AddComment: lambda _, *given: review.comment(*given),
        messages.NoteViewed: lambda _, *given: review.note_viewed(*given),
        messages.Amend: lambda _, *given: review.amend(*given),
        messages.Sign: lambda _, screen, query, __: review.sign(screen, query),
        messages.SetScreenCase: _set_case,
    }
    return {
        messages.ListScreens: partial(_newest_first, store),
        messages.GetScreen: lambda query: _current(store, query.screen),
        messages.GetReport: lambda query: get_report(store, query.screen, query.version),
        **{kind: partial(_change, store, change) for kind, change in changes.items()},
    }


def _newest_first(store: Store, query: messages.ListScreens) -> list[ScreenSummary]:
    slide_id = query.slide and SLIDES.named(store, query.slide).id
    case = query.case and get_case(store, query.case).accession
    chosen = [
        screen
        for screen in SUMMARIES.scan(store)
        if slide_id in (None, screen.slide_id) and case in (None, screen.case)
    ]
    return sorted(with_slide_names(store, chosen), key=lambda screen: screen.screened, reverse=True)


def _current(reader: Reader, screen_id: str) -> Screen:
    return with_slide_names(reader, [get_screen(reader, screen_id)])[0]


def with_slide_names(reader: Reader, screens: Sequence[Summary]) -> list[Summary]:
    """As their slides are called now."""
    slides = SLIDES.many(reader, [screen.slide_id for screen in screens])
    return [
        one.model_copy(update={"slide": slides[one.slide_id].name})
        if one.slide_id in slides
        else one
        for one in screens
    ]


def _change(store: Store, change: Change, query: messages.ChangeScreen) -> Screen:
    def write(transaction: Transaction) -> Screen:
        old, time = _current(transaction, query.screen), now()
        review.check_state(old, query)
        if (new := change(transaction, old, query, time)) == old:
            return old
        new = review.revised(new, query.actor, time)
        put_screen(transaction, new)
        if isinstance(query, messages.Sign):
            put_report(transaction, _report(transaction, new, query))
        return new

    return transact(store, write)


def _set_case(reader: Reader, screen: Screen, query: messages.SetScreenCase, _: datetime) -> Screen:
    case = case_for(reader, SLIDES.get(reader, screen.slide_id), query.accession)
    if screen.case not in (None, case):
        review.refuse_unseen(screen, query)
    return screen.model_copy(update={"case": case})


def _report(reader: Reader, screen: Screen, query: messages.Sign) -> Report:
    case_for(reader, SLIDES.get(reader, screen.slide_id), screen.case)
    return Report(
        version=screen.reports,
        screen=screen,
        patient=get_case(reader, screen.case or "").patient,
        conclusion=query.conclusion.strip(),
        signed_by=query.actor,
        signed=screen.changed,
        software=version("parfocal"),
    )

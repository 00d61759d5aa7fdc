"""Searching cases, slides and screens by any part of a name."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, Select, Table, func, select, union

from parfocal.contracts.base import folded
from parfocal.contracts.cases import case_id
from parfocal.contracts.screens import ScreenSummary
from parfocal.contracts.worklist import (
    CaseWork,
    Find,
    FindCases,
    FindScreens,
    FindSlides,
    FoundCases,
    FoundScreens,
    FoundSlides,
)
from parfocal_records.cases import case_of
from parfocal_records.database import Transaction
from parfocal_records.indexes import owners_with
from parfocal_records.schema import cases, reports, screens, slides
from parfocal_records.screens import SUMMARIES, as_signed, read_reports, summaries, summary_of
from parfocal_records.slides import SLIDES, read_slides

Conditions = list[ColumnElement[bool]]
DUE_FIRST = (screens.c.is_due.desc(), screens.c.screened.desc())


def _cases(transaction: Transaction, query: FindCases) -> FoundCases:
    where: Conditions = []
    order = [cases.c.opened.desc()]
    if search := folded(query.search):
        by_slide = select(slides.c.case_id).where(slides.c.id.in_(owners_with(search, "slide")))
        where.append(cases.c.id.in_(union(owners_with(search, "accession", "patient"), by_slide)))
        order.insert(0, (cases.c.id == case_id(search)).desc())
    if viewer := transaction.viewer:
        where.append(cases.c.id.in_(map(case_id, viewer.shared_cases)))
    rows = transaction.rows(select(cases).where(*where).order_by(*order).limit(query.limit))
    ids, slides_of, screens_of = [row.id for row in rows], defaultdict(list), defaultdict(list)
    for slide in read_slides(
        transaction, SLIDES.where(slides.c.case_id.in_(ids)).order_by(slides.c.folded_name)
    ):
        slides_of[slide.case].append(slide)
    for screen in (
        _signed(transaction, ids)
        if viewer
        else summaries(
            transaction, SUMMARIES.where(screens.c.case_id.in_(ids)).order_by(*DUE_FIRST)
        )
    ):
        screens_of[screen.case].append(screen)
    work = [
        CaseWork(
            case=case_of(transaction, row),
            slides=slides_of[row.accession],
            screens=screens_of[row.accession],
        )
        for row in rows
    ]
    return FoundCases(rows=work, total=_total(transaction, cases, where, len(work), query))


def _slides(transaction: Transaction, query: FindSlides) -> FoundSlides:
    where: Conditions = []
    order: list[ColumnElement] = [slides.c.folded_name]
    if search := folded(query.search):
        where.append(
            slides.c.id.in_(union(owners_with(search, "slide"), _of_cases(slides, search)))
        )
        order.insert(0, (slides.c.folded_name == search).desc())
    if viewer := transaction.viewer:
        where.append(
            slides.c.id.in_(viewer.shared_slides)
            | slides.c.case_id.in_(map(case_id, viewer.shared_cases))
        )
    found = read_slides(transaction, SLIDES.where(*where).order_by(*order).limit(query.limit))
    return FoundSlides(slides=found, total=_total(transaction, slides, where, len(found), query))


def _screens(transaction: Transaction, query: FindScreens) -> FoundScreens:
    where: Conditions = []
    search = folded(query.search)
    if viewer := transaction.viewer:
        signed = _signed(transaction, map(case_id, viewer.shared_cases))
        found = [one for one in signed if search in folded(f"{one.slide} {one.case}")]
        return FoundScreens(screens=found[: query.limit], total=len(found))
    if search:
        by_slide = select(screens.c.id).where(screens.c.slide_id.in_(owners_with(search, "slide")))
        named = (by_slide, owners_with(search, "removed slide"), _of_cases(screens, search))
        where.append(screens.c.id.in_(union(*(one.correlate(None) for one in named))))
    found = summaries(transaction, SUMMARIES.where(*where).order_by(*DUE_FIRST).limit(query.limit))
    return FoundScreens(screens=found, total=_total(transaction, screens, where, len(found), query))


def _of_cases(table: Table, search: str) -> Select:
    chosen = select(table.c.id).where(table.c.case_id.in_(owners_with(search, "accession")))
    return chosen.correlate(None)


def _signed(transaction: Transaction, case_ids: Iterable[str]) -> list[ScreenSummary]:
    """List these cases' screens as they were last signed, the newest first."""
    last = read_reports(
        transaction, reports.c.case_id.in_(case_ids), reports.c.version == screens.c.reports
    )
    found = (summary_of(as_signed(report)) for report in last)
    return sorted(found, key=lambda screen: screen.screened, reverse=True)


def _total(
    transaction: Transaction, table: Table, where: Conditions, shown: int, query: Find
) -> int:
    if shown < query.limit:
        return shown
    if not where:
        return transaction.counter(table.name)
    return transaction.value(select(func.count()).select_from(table).where(*where))


HANDLERS = {FindCases: _cases, FindSlides: _slides, FindScreens: _screens}

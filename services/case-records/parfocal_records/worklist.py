"""Searching cases, slides and screens by any part of a name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Select, Table, false, or_, select, true, union_all

from parfocal.contracts.base import folded
from parfocal.contracts.cases import Case, case_id
from parfocal.contracts.screens import ScreenSummary
from parfocal.contracts.slides import Slide
from parfocal.contracts.worklist import (
    CaseWork,
    Count,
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
from parfocal_records.indexes import Term, owners_with
from parfocal_records.schema import cases, reports, screens, slides, terms
from parfocal_records.screens import SUMMARIES, as_signed, read_reports, summaries, summary_of
from parfocal_records.slides import SLIDES, read_slides

Conditions = list[ColumnElement[bool]]
MOST_HITS = 5000  # of a search that are counted, since that takes as long as they are many
NEWEST_FIRST = (cases.c.opened.desc(),)
BY_NAME = (slides.c.folded_name,)
DUE_FIRST = (screens.c.is_due.desc(), screens.c.screened.desc())


def _cases(transaction: Transaction, query: FindCases) -> FoundCases:
    search, viewer = folded(query.search), transaction.viewer
    ways = [
        owners_with(search, "accession", "patient"),
        _via(slides, "case_id", "id", search, "slide"),
    ]
    where: Conditions = [cases.c.id.in_(map(case_id, viewer.shared_cases))] if viewer else []
    ids, count = _find(
        transaction, query, cases, ways, where, NEWEST_FIRST, cases.c.id == case_id(search)
    )
    slides_of, screens_of = defaultdict(list), defaultdict(list)
    for slide in read_slides(
        transaction, SLIDES.where(slides.c.case_id.in_(ids)).order_by(*BY_NAME)
    ):
        slides_of[slide.case].append(slide)
    own = SUMMARIES.where(screens.c.case_id.in_(ids)).order_by(*DUE_FIRST)
    for screen in _signed(transaction, ids) if viewer else summaries(transaction, own):
        screens_of[screen.case].append(screen)
    rows = transaction.rows(select(cases).where(cases.c.id.in_(ids)))
    work = [
        CaseWork(case=case, slides=slides_of[case.accession], screens=screens_of[case.accession])
        for case in _in_order(ids, (case_of(transaction, row) for row in rows))
    ]
    return FoundCases(rows=work, **dict(count))


def _slides(transaction: Transaction, query: FindSlides) -> FoundSlides:
    search = folded(query.search)
    ways = [owners_with(search, "slide"), _via(slides, "id", "case_id", search, "accession")]
    where: Conditions = []
    if viewer := transaction.viewer:
        shared_cases = map(case_id, viewer.shared_cases)
        where.append(slides.c.id.in_(viewer.shared_slides) | slides.c.case_id.in_(shared_cases))
    ids, count = _find(
        transaction, query, slides, ways, where, BY_NAME, slides.c.folded_name == search
    )
    found = read_slides(transaction, SLIDES.where(slides.c.id.in_(ids)))
    return FoundSlides(slides=_in_order(ids, found), **dict(count))


def _screens(transaction: Transaction, query: FindScreens) -> FoundScreens:
    search = folded(query.search)
    if viewer := transaction.viewer:
        signed = _signed(transaction, map(case_id, viewer.shared_cases))
        found = [one for one in signed if search in folded(f"{one.slide} {one.case}")]
        return FoundScreens(screens=found[: query.limit], total=len(found))
    ways = [
        owners_with(search, "removed slide"),
        _via(screens, "id", "slide_id", search, "slide"),
        _via(screens, "id", "case_id", search, "accession"),
    ]
    ids, count = _find(transaction, query, screens, ways, [], DUE_FIRST, false())
    found = summaries(transaction, SUMMARIES.where(screens.c.id.in_(ids)))
    return FoundScreens(screens=_in_order(ids, found), **dict(count))


def _via(table: Table, wanted: str, named: str, search: str, kind: Term) -> Select:
    """Select one column of the rows whose other column leads to a name with this text in it."""
    rows = table.alias()
    matching = owners_with(search, kind).where(terms.c.owner == rows.c[named])
    return matching.with_only_columns(rows.c[wanted])


def _find(
    transaction: Transaction,
    query: Find,
    table: Table,
    ways: list[Select],
    where: Conditions,
    order: Sequence[ColumnElement],
    exact: ColumnElement[bool],
) -> tuple[list[str], Count]:
    """Give the ids of the first rows that any of the `ways` selects, the `exact` one first."""
    ordered, limit = select(table.c.id).where(*where).order_by(*order), query.limit
    searching = bool(folded(query.search))
    if where:  # a viewer's few
        ids = transaction.values(ordered.where(_tested(table, ways) if searching else true()))
        count = Count(total=len(ids))
    elif not searching:
        ids = transaction.values(ordered.limit(limit))
        count = Count(total=transaction.counter(table.name))
    else:
        hits, ids = transaction.values(union_all(*ways).limit(MOST_HITS + 1)), []
        count = Count(total=len({*hits} - {None}), total_is_exact=len(hits) <= MOST_HITS)
        if not count.total_is_exact:  # so many that the first rows may hold enough
            first = table.c.id.in_(ordered.limit(3 * limit).correlate(None))
            ids = transaction.values(ordered.where(first, _tested(table, ways)).limit(limit))
        if len(ids) < limit:
            ids = transaction.values(ordered.where(table.c.id.in_(union_all(*ways))).limit(limit))
    return list(dict.fromkeys([*transaction.values(ordered.where(exact)), *ids]))[:limit], count


def _tested(table: Table, ways: list[Select]) -> ColumnElement[bool]:
    """Test each row by itself. Given EXISTS, PostgreSQL would fetch every match first."""
    own = (way.where(way.selected_columns[0] == table.c.id).limit(1) for way in ways)
    return or_(*(one.scalar_subquery().is_not(None) for one in own))


def _in_order[Record: (Case, Slide, ScreenSummary)](
    ids: list[str], records: Iterable[Record]
) -> list[Record]:
    by_id = {record.id: record for record in records}
    return [by_id[key] for key in ids]


def _signed(transaction: Transaction, case_ids: Iterable[str]) -> list[ScreenSummary]:
    """List these cases' screens as they were last signed, the newest first."""
    last = read_reports(
        transaction, reports.c.case_id.in_(case_ids), reports.c.version == screens.c.reports
    )
    found = (summary_of(as_signed(report)) for report in last)
    return sorted(found, key=lambda screen: screen.screened, reverse=True)


HANDLERS = {FindCases: _cases, FindSlides: _slides, FindScreens: _screens}

"""case-records: cases, virtual marks, screens, reports, and what each user has looked at."""

from functools import partial

from parfocal.bus.service import Context, Service
from parfocal.contracts.cases import AddCase, GetCase, ListCases
from parfocal.contracts.marks import (
    AddCoverage,
    AddMarks,
    ClearCoverage,
    EditMark,
    GetCoverage,
    GetMarksStamp,
    ListMarks,
    MarkHistory,
    StoreCarried,
)
from parfocal.contracts.screening import StoreLiveScreen, StoreScreen
from parfocal.store.cases import get_case
from parfocal.store.marks import history, marks_stamp
from parfocal.store.slides import SLIDES
from parfocal_records import cases, coverage, marks, screening, screens


def start(context: Context) -> Service:
    store = context.store
    return Service(
        queries={
            AddCase: partial(cases.add, store),
            GetCase: lambda query: get_case(store, query.accession),
            ListCases: lambda _: cases.newest_first(store),
            AddMarks: partial(marks.add, store),
            EditMark: partial(marks.edit, store),
            ListMarks: partial(marks.oldest_first, store),
            MarkHistory: lambda query: history(store, query.mark),
            GetMarksStamp: lambda query: marks_stamp(store, SLIDES.named(store, query.slide).id),
            GetCoverage: partial(coverage.get, store),
            AddCoverage: partial(coverage.add, store),
            ClearCoverage: partial(coverage.clear, store),
            StoreLiveScreen: partial(screening.store_live, store),
            **screens.queries(store),
        },
        steps={
            StoreCarried: partial(marks.store_carried, store),
            StoreScreen: partial(screening.store_from_map, store),
        },
    )

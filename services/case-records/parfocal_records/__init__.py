"""case-records: cases and virtual marks."""

from functools import partial

from parfocal.bus.service import Context, Service
from parfocal.contracts.cases import AddCase, GetCase, ListCases
from parfocal.contracts.marks import AddMarks, EditMark, ListMarks, MarkHistory, StoreCarried
from parfocal.store.cases import get_case
from parfocal.store.marks import history
from parfocal_records import cases, marks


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
        },
        steps={StoreCarried: partial(marks.store_carried, store)},
    )

"""case-records: cases, virtual marks, screens, reports, and what each user has looked at."""

from functools import partial

from parfocal.contracts import access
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
from parfocal.contracts.results import ListResults, RemoveResult, SaveResult
from parfocal.contracts.screening import StoreLiveScreen, StoreScreen
from parfocal.contracts.worklist import FindCases, FindScreens, FindSlides
from parfocal.runtime.service import Context, Service
from parfocal.store.accounts import audit, credentials
from parfocal.store.cases import get_case
from parfocal.store.marks import history, marks_stamp
from parfocal.store.slides import SLIDES
from parfocal_records import accounts, cases, coverage, marks, results, screening, screens
from parfocal_records.worklist import Worklist


def start(context: Context) -> Service:
    store = context.store
    worklist = Worklist(store)
    return Service(
        queries={
            AddCase: partial(cases.add, store),
            GetCase: lambda query: get_case(store, query.accession),
            ListCases: lambda _: cases.newest_first(store),
            FindCases: worklist.cases,
            FindSlides: worklist.slides,
            FindScreens: worklist.screens,
            AddMarks: partial(marks.add, store),
            EditMark: partial(marks.edit, store),
            ListMarks: partial(marks.oldest_first, store),
            MarkHistory: lambda query: history(store, query.mark),
            GetMarksStamp: lambda query: marks_stamp(store, SLIDES.named(store, query.slide).id),
            GetCoverage: partial(coverage.get, store),
            AddCoverage: partial(coverage.add, store),
            ClearCoverage: partial(coverage.clear, store),
            SaveResult: partial(results.save, store),
            ListResults: partial(results.listed, store),
            RemoveResult: partial(results.remove, store),
            access.AddAccount: partial(accounts.add, store),
            access.ChangeAccount: partial(accounts.change, store),
            access.Share: partial(accounts.share, store),
            access.GetCredentials: lambda query: credentials(store, query.name),
            access.SetToken: partial(accounts.set_token, store),
            access.FindToken: partial(accounts.find_token, store),
            access.BindSubject: partial(accounts.bind_subject, store),
            access.ListAccounts: lambda _: accounts.listed(store),
            access.Audit: lambda query: audit(store, query.actor, query.action, query.what),
            access.ReadAudit: partial(accounts.read_audit, store),
            StoreLiveScreen: partial(screening.store_live, store),
            **screens.queries(store),
        },
        steps={
            StoreCarried: partial(marks.store_carried, store),
            StoreScreen: partial(screening.store_from_map, store),
        },
        warm_up=worklist.load,
        administers_jobs=True,
    )

"""The messages that may come from outside the services, who may send each, and its result.

HTTPS and the queues both take only these, and the AsyncAPI description is made from them.
"""

from typing import Any, NamedTuple

from parfocal.contracts import (
    access,
    cases,
    cells,
    jobs,
    libraries,
    marks,
    microscope,
    operations,
    results,
    screening,
    screens,
    slides,
    stitching,
    worklist,
)
from parfocal.contracts.access import STAFF, Role
from parfocal.contracts.base import Message

Results = dict[type[Message], Any]
ADMINISTRATOR: tuple[Role, ...] = ("administrator",)
EITHER = STAFF + ADMINISTRATOR
SHARED: tuple[Role, ...] = (*STAFF, "viewer")  # a viewer, of the slide or library that it names


class Offer(NamedTuple):
    result: Any
    roles: tuple[Role, ...]
    action: access.Action | None  # in the audit trail


def _offers(
    roles: tuple[Role, ...], action: access.Action | None, replies: Results
) -> dict[type[Message], Offer]:
    return {kind: Offer(result, roles, action) for kind, result in replies.items()}


_SEEING: Results = {
    cases.GetCase: cases.Case,
    cases.ListCases: list[cases.Case],
    worklist.FindCases: worklist.FoundCases,
    worklist.FindSlides: worklist.FoundSlides,
    worklist.FindScreens: worklist.FoundScreens,
    libraries.ListLibraries: list[libraries.Library],
    libraries.ListCellIds: list[str],
    libraries.GetCells: list[libraries.LibraryCell],
    libraries.EvaluateLibrary: libraries.Evaluation,
    results.ListResults: list[results.SavedResult],
    slides.ListSlides: list[slides.Slide],
    slides.GetSlideById: slides.Slide,
    slides.ConfirmPlace: slides.Survey,
    marks.GetMarksStamp: str,
    marks.MarkHistory: list[marks.Mark],
    marks.GetCoverage: marks.Coverage,
    marks.AddCoverage: None,
    screens.ListScreens: list[screens.ScreenSummary],
    screens.GetScreen: screens.Screen,
    screens.GetReport: screens.Report,
    screening.PlanLiveScreen: screening.Route,
    screening.ScreenFrame: screening.Findings,
    microscope.Look: microscope.Task,
}
_SEEING_IF_SHARED: Results = {
    cells.Segment: cells.Found,
    cells.Measure: cells.MeasuredCell | None,
    cells.Search: cells.SearchResult,
    libraries.GetLibrary: libraries.Library,
    slides.GetSlide: slides.Slide,
    slides.Locate: slides.Survey,
    slides.ViewSlide: slides.View,
    marks.ListMarks: list[marks.Mark],
}
_CHANGING: Results = {
    jobs.KeepFile: str,
    cases.AddCase: cases.Case,
    libraries.AddCells: libraries.AddedCells,
    libraries.RelabelCells: libraries.Library,
    libraries.RemoveCells: libraries.Library,
    libraries.RemoveLibrary: libraries.Library,
    results.SaveResult: results.SavedResult,
    results.RemoveResult: None,
    slides.AddSlide: slides.Slide,
    slides.ReindexSlide: slides.Slide,
    slides.RenameSlide: slides.Slide,
    slides.RemoveSlide: slides.Slide,
    stitching.StitchTiles: stitching.Aligned,
    stitching.DrawScan: slides.AddSlide,
    marks.AddMarks: marks.AddedMarks,
    marks.EditMark: marks.Mark,
    marks.CarryMarks: marks.AddedMarks,
    marks.ClearCoverage: None,
    screening.ScreenSlide: screens.ScreenSummary,
    screening.StoreLiveScreen: screens.ScreenSummary,
    screens.DecideCells: screens.Screen,
    screens.AddMissedCell: screens.Screen,
    screens.AddComment: screens.Screen,
    screens.NoteViewed: screens.Screen,
    screens.SetScreenCase: screens.Screen,
    microscope.ForgetScan: None,
    access.Share: access.Account,
}
_MOVING: Results = dict.fromkeys(
    (
        microscope.MoveStage,
        microscope.MoveFocus,
        microscope.SetLamp,
        microscope.SetObjective,
        microscope.Autofocus,
        microscope.Calibrate,
        microscope.ScanSlide,
        microscope.Confirm,
    ),
    microscope.Task,
)
_ATTENDING: Results = {
    microscope.Stop: microscope.Lease,
    microscope.GetStatus: microscope.Status,
    microscope.GetTask: microscope.Task,
    microscope.ChangeLease: microscope.Lease,
}
_WATCHING: Results = {
    jobs.GetJob: jobs.Job,
    jobs.ListJobs: list[jobs.Job],
    jobs.ListDeadLetters: list[jobs.DeadLetter],
    operations.GetOverview: operations.Overview,
}
_ADMINISTERING: Results = {
    jobs.RetryDeadLetter: jobs.Job,
    jobs.DropDeadLetter: jobs.DeadLetter,
    jobs.Sweep: jobs.Swept,
    access.AddAccount: access.Account,
    access.ChangeAccount: access.Account,
    access.SetToken: access.Account,
}

PUBLIC: dict[type[Message], Offer] = {
    **_offers(STAFF, "saw", _SEEING),
    **_offers(SHARED, "saw", _SEEING_IF_SHARED),
    **_offers(STAFF, "changed", _CHANGING),
    **_offers(STAFF, "moved", _MOVING),
    **_offers(STAFF, None, _ATTENDING),
    **_offers(EITHER, None, _WATCHING),
    **_offers(ADMINISTRATOR, "changed", _ADMINISTERING),
    screens.Sign: Offer(screens.Screen, ("pathologist",), "signed"),
    screens.Amend: Offer(screens.Screen, ("pathologist",), "changed"),
    jobs.CancelJob: Offer(jobs.Job, EITHER, "changed"),
    cases.EraseCase: Offer(cases.Erased, ADMINISTRATOR, "changed"),
    access.ListAccounts: Offer(list[access.Account], ADMINISTRATOR, "saw"),
    access.ReadAudit: Offer(access.AuditPage, ADMINISTRATOR, "saw"),
    operations.Beat: Offer(None, ("microscope",), None),
}

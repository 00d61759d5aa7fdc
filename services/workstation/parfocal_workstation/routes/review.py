"""Screened smears: reviewing and signing them."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from parfocal.client import Lab
from parfocal.contracts.access import OpenPicture
from parfocal.contracts.base import Id, Name, Point, Text
from parfocal.contracts.screening import ScreenSlide
from parfocal.contracts.screens import (
    AddComment,
    AddMissedCell,
    Amend,
    CountedAs,
    DecideCells,
    NoteViewed,
    ReportFormat,
    Screen,
    SetScreenCase,
    Sign,
)
from parfocal.contracts.worklist import FoundScreens
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form
from parfocal_workstation.images import FileId, JpegResponse
from parfocal_workstation.routes.microscope import drive

router = APIRouter(prefix="/api/screens")
SHOWN = 200
EXPORTS = {
    "html": ("text/html; charset=utf-8", "inline", "html"),
    "csv": ("text/csv; charset=utf-8", "attachment", "csv"),
    "fhir": ("application/fhir+json", "attachment", "json"),
}


class Screening(Form):
    slide_id: Id
    library: Name | None = None  # with none, the cells are only found and grouped
    count: int | None = 100
    mark_classes: list[Name] = Field(default_factory=list)
    live: bool = False  # through the microscope, and not from the map


class Deciding(Form):
    revision: int
    cells: list[Id] = Field(min_length=1)
    label: Name | None  # None rejects them as artefacts
    role: CountedAs | None = None


class Missed(Form):
    point: Point
    label: Name


class Words(Form):
    text: Text


class Seen(Words):
    revision: int | None = None  # the one that was on show


class Signature(Form):
    revision: int
    conclusion: Text | None = None  # by default, that of the report that it amends


@router.get("")
def list_screens(caller: Anyone, search: str = "") -> FoundScreens:
    """Find screens by part of a slide's name or an accession number, those to sign first."""
    return caller.lab.find_screens(search, limit=SHOWN)


@router.post("")
def screen(caller: Annotated[Caller, may(ScreenSlide)], request: Screening) -> Activity:
    """Start counting a smear's white cells, on its map or through the microscope."""
    slide = caller.lab.slide_with_id(request.slide_id)

    def work(lab: Lab) -> str:
        run = lab.screen_live if request.live else lab.screen
        order = request.model_dump(include={"library", "count", "mark_classes"})
        return run(slide.name, **order).id

    if request.live:
        return drive(caller, f"Screen {slide.name}", work)
    return caller.start(f"Screen {slide.name}", work)


@router.get("/{screen_id}")
def get_screen(caller: Anyone, screen_id: str) -> Screen:
    """Get a screen with its cells. A viewer gets it as it was last signed."""
    return caller.lab.get_screen(screen_id)


@router.get("/{screen_id}/pictures/{file}", response_class=JpegResponse)
def cell_picture(caller: Anyone, screen_id: str, file: FileId) -> JpegResponse:
    """Get the picture of one of a screen's cells, as JPEG."""
    caller.ask(OpenPicture(screen=screen_id, file=file))
    return JpegResponse(caller.station.images.pixels(file))


@router.post("/{screen_id}/decisions")
def decide(
    caller: Annotated[Caller, may(DecideCells)], screen_id: str, decision: Deciding
) -> Screen:
    """Give cells a class, or with no label reject them as artefacts."""
    ids, label, revision = decision.cells, decision.label, decision.revision
    if label is None:
        return caller.lab.reject_cells(screen_id, ids, revision=revision)
    return caller.lab.reclassify(screen_id, ids, label, role=decision.role, revision=revision)


@router.post("/{screen_id}/cells")
def add_missed_cell(
    caller: Annotated[Caller, may(AddMissedCell)], screen_id: str, missed: Missed
) -> Screen:
    """Add a cell that screening missed, at a point of the slide."""
    return caller.lab.add_missed_cell(screen_id, missed.point, missed.label)


@router.post("/{screen_id}/comments")
def comment(caller: Annotated[Caller, may(AddComment)], screen_id: str, words: Words) -> Screen:
    """Add your comment to a screen."""
    return caller.lab.comment(screen_id, words.text)


@router.post("/{screen_id}/viewed")
def note_viewed(caller: Annotated[Caller, may(NoteViewed)], screen_id: str, label: Seen) -> Screen:
    """Note that you have seen every cell of a class, as it was at the given revision."""
    return caller.lab.note_viewed(screen_id, label.text, revision=label.revision)


@router.post("/{screen_id}/case")
def set_case(
    caller: Annotated[Caller, may(SetScreenCase)], screen_id: str, accession: Seen
) -> Screen:
    """File a screen under a case, which must be its slide's if that has one."""
    return caller.lab.set_screen_case(screen_id, accession.text, revision=accession.revision)


@router.post("/{screen_id}/sign")
def sign(caller: Annotated[Caller, may(Sign)], screen_id: str, signature: Signature) -> Screen:
    """Sign a screen as its next report. You must have viewed every class as it is now."""
    return caller.lab.sign(screen_id, **dict(signature))


@router.post("/{screen_id}/amend")
def amend(caller: Annotated[Caller, may(Amend)], screen_id: str, reason: Words) -> Screen:
    """Reopen a signed screen for changes, giving the reason."""
    return caller.lab.amend(screen_id, reason.text)


@router.get("/{screen_id}/reports/{version}.{kind}", response_class=Response)
def report(caller: Anyone, screen_id: str, version: int, kind: ReportFormat) -> Response:
    """Get one version of a signed report, as HTML, CSV or FHIR."""
    media_type, disposition, suffix = EXPORTS[kind]
    headers = {"Content-Disposition": f'{disposition}; filename="report-{version}.{suffix}"'}
    return Response(caller.lab.export_report(screen_id, kind, version), 200, headers, media_type)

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
    library: Name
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
    return caller.lab.find_screens(search, limit=SHOWN)


@router.post("")
def screen(caller: Annotated[Caller, may(ScreenSlide)], request: Screening) -> Activity:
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
    """A viewer gets it as it was last signed."""
    return caller.lab.get_screen(screen_id)


@router.get("/{screen_id}/pictures/{file}", response_class=JpegResponse)
def cell_picture(caller: Anyone, screen_id: str, file: FileId) -> JpegResponse:
    caller.ask(OpenPicture(screen=screen_id, file=file))
    return JpegResponse(caller.station.images.pixels(file))


@router.post("/{screen_id}/decisions")
def decide(
    caller: Annotated[Caller, may(DecideCells)], screen_id: str, decision: Deciding
) -> Screen:
    ids, label, revision = decision.cells, decision.label, decision.revision
    if label is None:
        return caller.lab.reject_cells(screen_id, ids, revision=revision)
    return caller.lab.reclassify(screen_id, ids, label, role=decision.role, revision=revision)


@router.post("/{screen_id}/cells")
def add_missed_cell(
    caller: Annotated[Caller, may(AddMissedCell)], screen_id: str, missed: Missed
) -> Screen:
    return caller.lab.add_missed_cell(screen_id, missed.point, missed.label)


@router.post("/{screen_id}/comments")
def comment(caller: Annotated[Caller, may(AddComment)], screen_id: str, words: Words) -> Screen:
    return caller.lab.comment(screen_id, words.text)


@router.post("/{screen_id}/viewed")
def note_viewed(caller: Annotated[Caller, may(NoteViewed)], screen_id: str, label: Seen) -> Screen:
    return caller.lab.note_viewed(screen_id, label.text, revision=label.revision)


@router.post("/{screen_id}/case")
def set_case(
    caller: Annotated[Caller, may(SetScreenCase)], screen_id: str, accession: Seen
) -> Screen:
    return caller.lab.set_screen_case(screen_id, accession.text, revision=accession.revision)


@router.post("/{screen_id}/sign")
def sign(caller: Annotated[Caller, may(Sign)], screen_id: str, signature: Signature) -> Screen:
    return caller.lab.sign(screen_id, **dict(signature))


@router.post("/{screen_id}/amend")
def amend(caller: Annotated[Caller, may(Amend)], screen_id: str, reason: Words) -> Screen:
    return caller.lab.amend(screen_id, reason.text)


@router.get("/{screen_id}/reports/{version}.{kind}", response_class=Response)
def report(caller: Anyone, screen_id: str, version: int, kind: ReportFormat) -> Response:
    media_type, disposition, suffix = EXPORTS[kind]
    headers = {"Content-Disposition": f'{disposition}; filename="report-{version}.{suffix}"'}
    return Response(caller.lab.export_report(screen_id, kind, version), 200, headers, media_type)

"""Screened smears: reviewing and signing them."""

from fastapi import APIRouter, Response
from pydantic import Field

from parfocal.client import Lab
from parfocal.contracts.base import Id, Name, Point, Text
from parfocal.contracts.screens import CountedAs, ReportFormat, Screen
from parfocal.contracts.worklist import FoundScreens
from parfocal.errors import Unknown
from parfocal_workstation.access import Anyone, Caller, Pathologist, Staff, named, of_case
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


class Signature(Form):
    revision: int
    conclusion: Text = ""


@router.get("")
def list_screens(caller: Anyone, search: str = "") -> FoundScreens:
    caller.saw("the list of screened smears")
    return caller.lab.find_screens(search, limit=SHOWN, within=caller.within)


@router.post("")
def screen(caller: Staff, request: Screening) -> Activity:
    slide = caller.slide(request.slide_id)

    def work(lab: Lab) -> str:
        run = lab.screen_live if request.live else lab.screen
        order = request.model_dump(include={"library", "count", "mark_classes"})
        return run(slide.name, **order).id

    if request.live:
        return drive(caller, f"Screen {slide.name}", work, of_case(slide.case))
    caller.record("changed", f"screened {named(slide)}")
    return caller.start(f"Screen {slide.name}", work)


@router.get("/{screen_id}")
def get_screen(caller: Anyone, screen_id: str) -> Screen:
    screen = _visible(caller, screen_id)
    caller.saw(_named(screen))
    return screen


@router.get("/{screen_id}/pictures/{file}", response_class=JpegResponse)
def cell_picture(caller: Anyone, screen_id: str, file: FileId) -> JpegResponse:
    if not caller.is_staff and file not in (c.picture for c in _visible(caller, screen_id).cells):
        raise Unknown("the screen has no such picture")
    caller.saw(f"the cells of screen {screen_id}")
    return JpegResponse(caller.station.images.pixels(file))


@router.post("/{screen_id}/decisions")
def decide(caller: Staff, screen_id: str, decision: Deciding) -> Screen:
    ids, label, revision = decision.cells, decision.label, decision.revision
    _record(caller, screen_id, f"{f'classed as {label}' if label else 'rejected'} {', '.join(ids)}")
    if label is None:
        return caller.lab.reject_cells(screen_id, ids, revision=revision)
    return caller.lab.reclassify(screen_id, ids, label, role=decision.role, revision=revision)


@router.post("/{screen_id}/cells")
def add_missed_cell(caller: Staff, screen_id: str, missed: Missed) -> Screen:
    _record(caller, screen_id, f"added a missed {missed.label}")
    return caller.lab.add_missed_cell(screen_id, missed.point, missed.label)


@router.post("/{screen_id}/comments")
def comment(caller: Staff, screen_id: str, words: Words) -> Screen:
    _record(caller, screen_id, "commented")
    return caller.lab.comment(screen_id, words.text)


@router.post("/{screen_id}/viewed")
def note_viewed(caller: Staff, screen_id: str, label: Words) -> Screen:
    return caller.lab.note_viewed(screen_id, label.text)


@router.post("/{screen_id}/case")
def set_case(caller: Staff, screen_id: str, accession: Words) -> Screen:
    _record(caller, screen_id, f"set the case to {accession.text}")
    return caller.lab.set_screen_case(screen_id, accession.text)


@router.post("/{screen_id}/sign")
def sign(caller: Pathologist, screen_id: str, signature: Signature) -> Screen:
    caller.record("signed", _named(caller.lab.get_screen(screen_id)))
    return caller.lab.sign(screen_id, **dict(signature))


@router.post("/{screen_id}/amend")
def amend(caller: Pathologist, screen_id: str, reason: Words) -> Screen:
    _record(caller, screen_id, "began an amendment")
    return caller.lab.amend(screen_id, reason.text)


@router.get("/{screen_id}/reports/{version}.{kind}", response_class=Response)
def report(caller: Anyone, screen_id: str, version: int, kind: ReportFormat) -> Response:
    signed = caller.lab.report(screen_id, version).screen
    caller.require(caller.may_see(signed.case), "This report is not shared with you.")
    caller.record("saw", f"report {version} of {_named(signed)}, as {kind}")
    media_type, disposition, suffix = EXPORTS[kind]
    headers = {"Content-Disposition": f'{disposition}; filename="report-{version}.{suffix}"'}
    return Response(caller.lab.export_report(screen_id, kind, version), 200, headers, media_type)


def _visible(caller: Caller, screen_id: str) -> Screen:
    screen = caller.lab.get_screen(screen_id)
    caller.require(caller.may_see(screen.case), "This smear is not shared with you.")
    return screen


def _record(caller: Caller, screen_id: str, deed: str) -> None:
    caller.record("changed", f"{_named(caller.lab.get_screen(screen_id))}: {deed}")


def _named(screen: Screen) -> str:
    return f"screen {screen.id} of slide {screen.slide}{of_case(screen.case)}"

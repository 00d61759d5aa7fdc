"""Examining one image: its cells, their matches, and saved results."""

import mimetypes
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from fastapi import APIRouter, Body, Query
from fastapi.responses import FileResponse
from pydantic import Field

from parfocal.contracts.access import OpenOriginal, OpenPicture
from parfocal.contracts.base import Box, Name, PixelSize, Point
from parfocal.contracts.cells import (
    Attachment,
    Attribute,
    Cell,
    Contour,
    MeasuredCell,
    Pick,
    SearchResult,
    TextureDistance,
)
from parfocal.contracts.jobs import KeepFile
from parfocal.contracts.results import (
    Examination,
    ListResults,
    RemoveResult,
    SavedResult,
    SaveResult,
)
from parfocal.errors import BadInput, NotFound
from parfocal.images.picture import read_picture
from parfocal.images.pixel_size import pixel_size_of
from parfocal.images.volume import disk_errors
from parfocal_workstation.access import Caller, may
from parfocal_workstation.forms import Form
from parfocal_workstation.images import FileId, JpegResponse, around

router = APIRouter(prefix="/api")
Edge = Annotated[int, Field(ge=0, le=1 << 20)]
Upload = Annotated[bytes, Body(media_type="application/octet-stream")]


class WorkingImage(Form):
    image: Attachment
    width: int
    height: int
    pixel_size_um: float | None = None
    case: str | None = None


class Outlined(Form):
    box: Box
    cut_off: bool
    cell: list[list[Point]]  # closed rings, in the image's pixels
    nucleus: list[list[Point]]


class Question(Form):
    image: Attachment
    case: Name | None = None
    pick: Pick = Field(default_factory=Pick)
    pixel_size_um: PixelSize | None = None
    library: Name | None = None  # without one, the cell is only measured
    attributes: list[Attribute] | None = None
    texture: TextureDistance = "mahalanobis"
    exclude_own_case: bool = False
    further: int = 0  # matches to page through, beyond those that vote


class Answer(Form):
    outline: Outlined | None
    cell: MeasuredCell | None
    result: SearchResult | None


class Saving(Question):
    number: int | None = None


@router.post("/images")
def upload_image(
    caller: Annotated[Caller, may(KeepFile)], content: Upload, name: Name = "image"
) -> WorkingImage:
    """Upload an image to examine, as the request's body, and get its id and size."""
    caller.lab.node.volume.check_room(len(content))
    with disk_errors(caller.lab.node.volume.transit), caller.lab.scratch() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        try:
            height, width, _ = read_picture(path).shape
        except BadInput as error:
            raise BadInput(str(error).replace(str(path), name)) from None
        pixel_size_um = pixel_size_of(path)
    image = Attachment(name=name, file=caller.lab.keep(content))
    return WorkingImage(image=image, width=width, height=height, pixel_size_um=pixel_size_um)


@router.get("/images/{file}", response_class=JpegResponse)
def get_image(
    caller: Annotated[Caller, may(OpenOriginal)],
    file: FileId,
    box: Annotated[tuple[Edge, Edge, Edge, Edge] | None, Query()] = None,
    side: Annotated[int | None, Query(ge=1, le=4096)] = None,
) -> JpegResponse:
    """Get a stored image as JPEG: all of it, or a square around a box."""
    caller.ask(OpenPicture(file=file))
    image = caller.station.images.pixels(file)
    return JpegResponse(around(image, box, side) if box else image)


@router.get("/videos/{file}", response_class=FileResponse)
def get_video(
    caller: Annotated[Caller, may(OpenOriginal)], file: FileId, library: Name, cell: str
) -> FileResponse:
    """Get one of a library cell's video clips."""
    for clip in caller.lab.cell(cell, library).videos:
        if clip.file == file:
            kind = mimetypes.guess_type(clip.name)[0] or ""
            caller.ask(OpenOriginal(file=file))
            safe = kind if kind.startswith("video/") else "application/octet-stream"
            return FileResponse(caller.lab.file(file), media_type=safe)
    raise NotFound("the cell has no such clip")


@router.post("/cells/segment")
def segment(caller: Annotated[Caller, may(OpenOriginal)], question: Question) -> list[Outlined]:
    """Outline every nucleated cell in an image."""
    options = question.pick.model_dump(exclude={"at", "contour"})
    return [
        _outlined(cell) for cell in caller.lab.segment(_pixels(caller, question), **options).cells
    ]


@router.post("/cells/examine")
def examine(caller: Annotated[Caller, may(OpenOriginal)], question: Question) -> Answer:
    """Outline and measure the picked cell; with a library, find matches and suggest a class."""
    result = _search(caller, question) if question.library else None
    cell = result.cell if result else _measure(caller, question)
    return Answer(outline=_outlined(cell) if cell else None, cell=cell, result=result)


@router.post("/cells/handles")
def handles(caller: Annotated[Caller, may(OpenOriginal)], question: Question) -> Contour:
    """Get handles along the picked cell's outline, to move when correcting it."""
    if (cell := _measure(caller, question)) is None:
        raise NotFound("there is no cell here to correct")
    return cell.contour()


@router.get("/results")
def own_results(caller: Annotated[Caller, may(ListResults)]) -> list[SavedResult]:
    """List the results that you have saved."""
    return caller.lab.saved_results()


@router.post("/results")
def save_result(caller: Annotated[Caller, may(SaveResult)], saving: Saving) -> SavedResult:
    """Save an examination. Its search is run here, so the suggestion is the machine's own."""
    result = _search(caller, saving) if saving.library else None
    kept = {name: getattr(saving, name) for name in ("image", "pick", "pixel_size_um", "case")}
    return caller.lab.save_result(Examination(**kept, result=result), saving.number)


@router.delete("/results/{number}")
def remove_result(caller: Annotated[Caller, may(RemoveResult)], number: int) -> None:
    """Remove the result that you saved under this number."""
    caller.lab.remove_result(number)


def _pixels(caller: Caller, question: Question) -> np.ndarray:
    caller.ask(OpenPicture(file=question.image.file, case=question.case))
    return caller.station.images.pixels(question.image.file)


def _measure(caller: Caller, question: Question) -> MeasuredCell | None:
    image = _pixels(caller, question)
    return caller.lab.measure(image, pixel_size_um=question.pixel_size_um, **dict(question.pick))


def _search(caller: Caller, question: Question) -> SearchResult:
    return caller.lab.search(
        _pixels(caller, question),
        question.library or "",
        attributes=question.attributes or None,
        texture=question.texture,
        pixel_size_um=question.pixel_size_um,
        exclude_case=question.case if question.exclude_own_case else None,
        further=question.further,
        **dict(question.pick),
    )


def _outlined(cell: Cell) -> Outlined:
    def rings(least: int) -> list[list[Point]]:
        part = (cell.mask >= least).astype(np.uint8)
        found = cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)[0]
        return [(ring[:, 0] + cell.box[:2] + 0.5).tolist() for ring in found]

    return Outlined(box=cell.box, cut_off=cell.cut_off, cell=rings(128), nucleus=rings(255))

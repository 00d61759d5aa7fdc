"""Slides: adding them, their tiles, and finding a photo on them."""

import math
from pathlib import Path, PurePath
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi import Path as InPath
from starlette.concurrency import run_in_threadpool

from parfocal.client import Lab
from parfocal.contracts.access import OpenOriginal, OpenPicture
from parfocal.contracts.base import Name, PixelSize
from parfocal.contracts.cells import Attachment
from parfocal.contracts.marks import ClearCoverage
from parfocal.contracts.slides import AddSlide, RemoveSlide, RenameSlide, Slide, Survey
from parfocal.contracts.worklist import FoundSlides
from parfocal.errors import BadInput, Unknown
from parfocal.images.picture import encode_png
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form
from parfocal_workstation.images import JpegResponse
from parfocal_workstation.uploads import receive

router = APIRouter(prefix="/api/slides")
TILE_SIDE = 512
SHOWN = 120
TileNumber = Annotated[int, InPath(ge=0)]


class SlideChange(Form):
    name: Name | None = None
    case: Name | None = None


class Photo(Form):
    image: Attachment
    section_of: str | None = None  # a slide's id: look for the corresponding place on it


@router.get("")
def list_slides(caller: Anyone, search: str = "") -> FoundSlides:
    """Find slides by part of a name or an accession number."""
    return caller.lab.find_slides(search, limit=SHOWN)


@router.get("/{slide_id}")
def get_slide(caller: Anyone, slide_id: str) -> Slide:
    """Get a slide's names, size, pixel size and case."""
    return caller.lab.slide_with_id(slide_id)


@router.post("")
async def upload_slide(
    caller: Annotated[Caller, may(AddSlide)],
    request: Request,
    name: Name,
    file_name: Name,
    case: Name | None = None,
    pixel_size_um: Annotated[PixelSize | None, Query()] = None,
) -> Activity:
    """Upload a slide and start mapping it. The body is the file itself."""
    folder = caller.lab.scratch()
    suffix = PurePath(file_name).suffix
    path = Path(folder.name, "slide" + (suffix if suffix[1:].isalnum() else ""))

    def add(lab: Lab) -> Slide:
        with folder:
            try:
                return lab.add_slide(path, name, case=case, pixel_size_um=pixel_size_um)
            except BadInput as error:
                raise BadInput(str(error).replace(str(path), file_name)) from None

    try:
        await receive(request, caller.lab.node.volume, path)
        return await run_in_threadpool(caller.start, f"Map {name}", add)
    except BaseException:
        folder.cleanup()
        raise


@router.patch("/{slide_id}")
def change_slide(
    caller: Annotated[Caller, may(AddSlide, RenameSlide)], slide_id: str, change: SlideChange
) -> Slide:
    """Rename a slide, or else move it to another case."""
    slide = caller.lab.slide_with_id(slide_id)
    if change.name and not change.case:
        return caller.lab.rename_slide(slide.name, change.name)
    if change.case and not change.name:
        return caller.lab.set_slide_case(slide.name, change.case, replace=True)
    raise BadInput("change either the name or the case")


@router.delete("/{slide_id}")
def remove_slide(caller: Annotated[Caller, may(RemoveSlide)], slide_id: str) -> None:
    """Remove a slide under all its names. This is refused while it has marks."""
    slide = caller.lab.slide_with_id(slide_id)
    for name in (*slide.other_names, slide.name):
        caller.lab.remove_slide(name)


@router.get("/{slide_id}/tiles/{halvings}/{column}/{row}", response_class=JpegResponse)
def tile(
    caller: Anyone,
    slide_id: str,
    halvings: Annotated[int, InPath(ge=0, le=24)],
    column: TileNumber,
    row: TileNumber,
) -> JpegResponse:
    """Get a JPEG tile of the tissue. A slide's label and macro images are never read."""
    slide, step = caller.lab.slide_with_id(slide_id), 2**halvings
    x, y = column * TILE_SIDE * step, row * TILE_SIDE * step
    if x >= slide.width or y >= slide.height:
        raise Unknown("there is no such tile")
    width, height = (
        min(math.ceil(rest / step), TILE_SIDE) for rest in (slide.width - x, slide.height - y)
    )
    return JpegResponse(
        caller.lab.view(slide.name, np.array([[step, 0, x], [0, step, y]]), (width, height))
    )


@router.post("/locate")
def locate(caller: Annotated[Caller, may(OpenOriginal)], photo: Photo) -> Survey:
    """Find where a photo lies on any slide, or the corresponding place on a given section."""
    caller.ask(OpenPicture(file=photo.image.file))
    image = caller.station.images.pixels(photo.image.file)
    if photo.section_of:
        return Survey(
            fix=caller.lab.locate_on_section(image, caller.lab.slide_with_id(photo.section_of).name)
        )
    return caller.lab.survey(image)


@router.get("/{slide_id}/coverage", response_class=Response)
def coverage(caller: Anyone, slide_id: str, user: Name | None = None) -> Response:
    """Get a PNG over the whole slide, tinted where the user has looked."""
    slide = caller.lab.slide_with_id(slide_id)
    found = caller.lab.coverage(slide.name, user=user)
    tint = found.seen[..., None] * np.array([20, 170, 120, 110], np.uint8)
    return Response(encode_png(tint), media_type="image/png")


@router.delete("/{slide_id}/coverage")
def clear_coverage(caller: Annotated[Caller, may(ClearCoverage)], slide_id: str) -> None:
    """Forget where you have looked on a slide, to go over it afresh."""
    slide = caller.lab.slide_with_id(slide_id)
    caller.lab.clear_coverage(slide.name)

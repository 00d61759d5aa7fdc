"""Slides: adding them, their tiles, and finding a photo on them."""

import math
from pathlib import Path, PurePath
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi import Path as InPath
from starlette.concurrency import run_in_threadpool

from parfocal.client import Lab
from parfocal.contracts.base import Name, PixelSize
from parfocal.contracts.cells import Attachment
from parfocal.contracts.slides import Slide, Survey
from parfocal.contracts.worklist import FoundSlides
from parfocal.errors import BadInput, Unavailable, Unknown, file_errors
from parfocal.images.picture import encode_png
from parfocal_workstation.access import Anyone, Staff, named, of_case
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form
from parfocal_workstation.images import JpegResponse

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
def list_slides(visit: Anyone, search: str = "") -> FoundSlides:
    visit.saw("the list of slides")
    return visit.lab.find_slides(search, limit=SHOWN, within=visit.within)


@router.get("/{slide_id}")
def get_slide(visit: Anyone, slide_id: str) -> Slide:
    slide = visit.slide(slide_id)
    visit.saw(named(slide))
    return slide


@router.post("")
async def upload_slide(
    visit: Staff,
    request: Request,
    name: Name,
    file_name: Name,
    case: Name | None = None,
    pixel_size_um: Annotated[PixelSize | None, Query()] = None,
) -> Activity:
    """The body is the file itself."""
    await run_in_threadpool(visit.record, "changed", f"added the slide {name}{of_case(case)}")
    folder = visit.lab.scratch()
    suffix = PurePath(file_name).suffix
    path = Path(folder.name, "slide" + (suffix if suffix[1:].isalnum() else ""))

    def add(lab: Lab) -> Slide:
        with folder:
            try:
                return lab.add_slide(path, name, case=case, pixel_size_um=pixel_size_um)
            except BadInput as error:
                raise BadInput(str(error).replace(str(path), file_name)) from None

    try:
        with file_errors(path.parent, Unavailable), path.open("wb") as file:
            async for chunk in request.stream():
                await run_in_threadpool(file.write, chunk)
        return await run_in_threadpool(visit.start, f"Map {name}", add)
    except BaseException:
        folder.cleanup()
        raise


@router.patch("/{slide_id}")
def change_slide(visit: Staff, slide_id: str, change: SlideChange) -> Slide:
    slide = visit.slide(slide_id)
    visit.record("changed", f"{named(slide)}: {change.model_dump(exclude_none=True)}")
    if change.name and not change.case:
        return visit.lab.rename_slide(slide.name, change.name)
    if change.case and not change.name:
        return visit.lab.set_slide_case(slide.name, change.case, replace=True)
    raise BadInput("change either the name or the case")


@router.delete("/{slide_id}")
def remove_slide(visit: Staff, slide_id: str) -> None:
    """Refused while it has marks."""
    slide = visit.slide(slide_id)
    visit.record("changed", f"removed {named(slide)}")
    for name in (*slide.other_names, slide.name):
        visit.lab.remove_slide(name)


@router.get("/{slide_id}/tiles/{halvings}/{column}/{row}", response_class=JpegResponse)
def tile(
    visit: Anyone,
    slide_id: str,
    halvings: Annotated[int, InPath(ge=0, le=24)],
    column: TileNumber,
    row: TileNumber,
) -> JpegResponse:
    """Of the tissue only. A slide's label and macro images are never read."""
    slide, step = visit.slide(slide_id), 2**halvings
    x, y = column * TILE_SIDE * step, row * TILE_SIDE * step
    if x >= slide.width or y >= slide.height:
        raise Unknown("there is no such tile")
    visit.saw(named(slide))
    width, height = (
        min(math.ceil(rest / step), TILE_SIDE) for rest in (slide.width - x, slide.height - y)
    )
    return JpegResponse(
        visit.lab.view(slide.name, np.array([[step, 0, x], [0, step, y]]), (width, height))
    )


@router.post("/locate")
def locate(visit: Staff, photo: Photo) -> Survey:
    image = visit.station.images.pixels(photo.image.file)
    visit.saw(f"where the photo {photo.image.name} lies")
    if photo.section_of:
        return Survey(fix=visit.lab.locate_on_section(image, visit.slide(photo.section_of).name))
    return visit.lab.survey(image)


@router.get("/{slide_id}/coverage", response_class=Response)
def coverage(visit: Anyone, slide_id: str, user: Name | None = None) -> Response:
    """A PNG over the whole slide, tinted where the user has looked."""
    slide = visit.slide(slide_id)
    found = visit.lab.coverage(slide.name, user=user)
    tint = found.seen[..., None] * np.array([20, 170, 120, 110], np.uint8)
    return Response(encode_png(tint), media_type="image/png")


@router.delete("/{slide_id}/coverage")
def clear_coverage(visit: Staff, slide_id: str) -> None:
    slide = visit.slide(slide_id)
    visit.record("changed", f"cleared their coverage of {named(slide)}")
    visit.lab.clear_coverage(slide.name)

"""Virtual marks."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Response

from parfocal.contracts.base import Name, Point, Text
from parfocal.contracts.marks import AddMarks, EditMark, ListMarks, Mark
from parfocal.errors import BadInput
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.forms import Form

router = APIRouter(prefix="/api")


class Drawn(Form):
    point: Point | None = None
    box: tuple[float, float, float, float] | None = None
    polygon: list[Point] | None = None
    label: Name | None = None
    description: Text = ""


class MarkEdit(Form):
    revision: int  # the one that you saw
    label: str | None = None
    description: Text | None = None
    removed: bool | None = None


@router.get("/slides/{slide_id}/marks")
def list_marks(caller: Anyone, slide_id: str) -> list[Mark]:
    """List a slide's marks that are not removed, the oldest first."""
    slide = caller.lab.slide_with_id(slide_id)
    return caller.lab.marks(slide.name)


@router.post("/slides/{slide_id}/marks")
def add_mark(caller: Annotated[Caller, may(AddMarks)], slide_id: str, drawn: Drawn) -> Mark:
    """Mark a point, a box or a polygon on a slide, in its level-0 pixels."""
    slide = caller.lab.slide_with_id(slide_id)
    return caller.lab.add_mark(slide.name, **dict(drawn))


@router.get("/slides/{slide_id}/marks.{kind}", response_class=Response)
def export_marks(
    caller: Annotated[Caller, may(ListMarks)], slide_id: str, kind: Literal["geojson", "csv"]
) -> Response:
    """Download a slide's marks as GeoJSON or CSV."""
    slide = caller.lab.slide_with_id(slide_id)
    with caller.lab.scratch() as folder:
        caller.lab.export_marks(slide.name, path := Path(folder, f"marks.{kind}"))
        disposition = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(
            path.read_bytes(), media_type="application/octet-stream", headers=disposition
        )


@router.get("/marks/{mark_id}/history")
def mark_history(caller: Anyone, mark_id: str) -> list[Mark]:
    """List every revision of a mark, the oldest first."""
    return caller.lab.mark_history(mark_id)


@router.patch("/marks/{mark_id}")
def edit_mark(caller: Annotated[Caller, may(EditMark)], mark_id: str, edit: MarkEdit) -> Mark:
    """Change a mark's label or description, or else remove or restore it."""
    if edit.removed is not None and (edit.label, edit.description) != (None, None):
        raise BadInput("edit a mark, or remove or restore it, but not both at once")
    if edit.removed is None:
        return caller.lab.edit_mark(mark_id, **edit.model_dump(exclude={"removed"}))
    change = caller.lab.remove_mark if edit.removed else caller.lab.restore_mark
    return change(mark_id, revision=edit.revision)

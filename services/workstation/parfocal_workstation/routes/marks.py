"""Virtual marks."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response

from parfocal.contracts.base import Name, Point, Text
from parfocal.contracts.marks import Mark
from parfocal.errors import BadInput
from parfocal_workstation.access import Anyone, Caller, Staff, named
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
    slide = caller.slide(slide_id)
    caller.saw(named(slide))
    return caller.lab.marks(slide.name)


@router.post("/slides/{slide_id}/marks")
def add_mark(caller: Staff, slide_id: str, drawn: Drawn) -> Mark:
    slide = caller.slide(slide_id)
    caller.record("changed", f"marked {named(slide)}")
    return caller.lab.add_mark(slide.name, **dict(drawn))


@router.get("/slides/{slide_id}/marks.{kind}", response_class=Response)
def export_marks(caller: Staff, slide_id: str, kind: Literal["geojson", "csv"]) -> Response:
    slide = caller.slide(slide_id)
    caller.record("saw", f"exported the marks of {named(slide)}")
    with caller.lab.scratch() as folder:
        caller.lab.export_marks(slide.name, path := Path(folder, f"marks.{kind}"))
        disposition = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(
            path.read_bytes(), media_type="application/octet-stream", headers=disposition
        )


@router.get("/marks/{mark_id}/history")
def mark_history(caller: Anyone, mark_id: str) -> list[Mark]:
    history = caller.lab.mark_history(mark_id)
    caller.saw(named(caller.slide(history[-1].slide_id)))
    return history


@router.patch("/marks/{mark_id}")
def edit_mark(caller: Staff, mark_id: str, edit: MarkEdit) -> Mark:
    if edit.removed is not None and (edit.label, edit.description) != (None, None):
        raise BadInput("edit a mark, or remove or restore it, but not both at once")
    deed = {None: "edited", True: "removed", False: "restored"}[edit.removed]
    caller.record("changed", f"{deed} {described(caller, mark_id)}")
    if edit.removed is None:
        return caller.lab.edit_mark(mark_id, **edit.model_dump(exclude={"removed"}))
    change = caller.lab.remove_mark if edit.removed else caller.lab.restore_mark
    return change(mark_id, revision=edit.revision)


def described(caller: Caller, mark_id: str) -> str:
    return f"mark {mark_id} on {named(caller.slide(caller.lab.mark_history(mark_id)[-1].slide_id))}"

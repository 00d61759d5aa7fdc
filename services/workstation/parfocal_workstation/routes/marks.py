"""Virtual marks."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response

from parfocal.contracts.base import Name, Point, Text
from parfocal.contracts.marks import Mark
from parfocal.errors import BadInput
from parfocal_workstation.access import Anyone, Staff, Visit, named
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
def list_marks(visit: Anyone, slide_id: str) -> list[Mark]:
    slide = visit.slide(slide_id)
    visit.saw(named(slide))
    return visit.lab.marks(slide.name)


@router.post("/slides/{slide_id}/marks")
def add_mark(visit: Staff, slide_id: str, drawn: Drawn) -> Mark:
    slide = visit.slide(slide_id)
    visit.record("changed", f"marked {named(slide)}")
    return visit.lab.add_mark(slide.name, **dict(drawn))


@router.get("/slides/{slide_id}/marks.{kind}", response_class=Response)
def export_marks(visit: Staff, slide_id: str, kind: Literal["geojson", "csv"]) -> Response:
    slide = visit.slide(slide_id)
    visit.record("saw", f"exported the marks of {named(slide)}")
    with visit.lab.scratch() as folder:
        visit.lab.export_marks(slide.name, path := Path(folder, f"marks.{kind}"))
        disposition = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(
            path.read_bytes(), media_type="application/octet-stream", headers=disposition
        )


@router.get("/marks/{mark_id}/history")
def mark_history(visit: Anyone, mark_id: str) -> list[Mark]:
    history = visit.lab.mark_history(mark_id)
    visit.saw(named(visit.slide(history[-1].slide_id)))
    return history


@router.patch("/marks/{mark_id}")
def edit_mark(visit: Staff, mark_id: str, edit: MarkEdit) -> Mark:
    if edit.removed is not None and (edit.label, edit.description) != (None, None):
        raise BadInput("edit a mark, or remove or restore it, but not both at once")
    deed = {None: "edited", True: "removed", False: "restored"}[edit.removed]
    visit.record("changed", f"{deed} {described(visit, mark_id)}")
    if edit.removed is None:
        return visit.lab.edit_mark(mark_id, **edit.model_dump(exclude={"removed"}))
    change = visit.lab.remove_mark if edit.removed else visit.lab.restore_mark
    return change(mark_id, revision=edit.revision)


def described(visit: Visit, mark_id: str) -> str:
    return f"mark {mark_id} on {named(visit.slide(visit.lab.mark_history(mark_id)[-1].slide_id))}"

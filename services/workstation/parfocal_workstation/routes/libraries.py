"""Browsing and keeping libraries."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from parfocal.contracts.base import Id, Name
from parfocal.contracts.learning import Agreement, GetAgreement, SetLearning
from parfocal.contracts.libraries import (
    AddCells,
    EvaluateLibrary,
    Evaluation,
    GetCells,
    Library,
    LibraryCell,
    ListLibraries,
    RelabelCells,
    RemoveCells,
)
from parfocal_workstation.access import Caller, may
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form
from parfocal_workstation.routes.cells import Question

router = APIRouter(prefix="/api/libraries")
PAGE = 96


class ConfirmedCell(Question):
    library: Name
    label: Name
    truth: Name | None = None


class CellsChange(Form):
    library: Name
    cells: list[Id] = Field(min_length=1)
    label: Name | None = None  # None removes them
    truth: Name | None = None


class Learning(Form):
    library: Name
    on: bool


class Evaluated(Activity):
    result: Evaluation | None = None  # type: ignore[assignment]


@router.get("")
def list_libraries(caller: Annotated[Caller, may(ListLibraries)]) -> list[Library]:
    """List the libraries, with their sizes and classes."""
    return [library.model_copy(update={"chunks": []}) for library in caller.lab.libraries()]


@router.get("/cells")
def list_cells(
    caller: Annotated[Caller, may(GetCells)],
    library: Name,
    label: str | None = None,
    page: Annotated[int, Query(ge=0, le=1 << 20)] = 0,
) -> list[LibraryCell]:
    """List a page of a library's cells, of all classes or of one."""
    return list(islice(caller.lab.cells(library, label=label, skip=page * PAGE), PAGE))


@router.post("/cells")
def add_cell(caller: Annotated[Caller, may(AddCells)], new: ConfirmedCell) -> Activity:
    """Start adding a confirmed cell of an uploaded image to a library."""
    facts = new.model_dump(include={"library", "label", "truth", "case", "pixel_size_um"})
    path = caller.lab.file(new.image.file)
    return caller.start(
        "Add the cell",
        lambda lab: lab.add_cell(path, name=new.image.name, **facts, **dict(new.pick)),
    )


@router.patch("/cells")
def change_cells(
    caller: Annotated[Caller, may(RelabelCells, RemoveCells)], change: CellsChange
) -> Activity:
    """Start relabelling a library's cells, or removing them if no label is given."""
    ids, library, label = change.cells, change.library, change.label
    if label is None:
        return caller.start("Remove cells", lambda lab: lab.remove_cells(ids, library).size)
    return caller.start(
        "Relabel cells",
        lambda lab: lab.relabel_cells(ids, library, label=label, truth=change.truth).size,
    )


@router.post("/evaluate", response_model=Evaluated)
def evaluate(caller: Annotated[Caller, may(EvaluateLibrary)], library: Name) -> dict[str, object]:
    """Start cross-validating a library, for its accuracy and its likely mislabelled cells."""
    return caller.start(f"Evaluate {library}", lambda lab: lab.evaluate(library)).model_dump()


@router.put("/learning")
def set_learning(caller: Annotated[Caller, may(SetLearning)], switch: Learning) -> Activity:
    """Start switching a library's learning from signed reports on or off. It may be a new one."""
    return caller.start("Switch learning", lambda lab: lab.set_learning(**dict(switch)).size)


@router.get("/agreement")
def get_agreement(caller: Annotated[Caller, may(GetAgreement)], library: Name) -> Agreement:
    """Count how often signed reports kept a library's suggestions, by class and by month."""
    return caller.lab.agreement(library)

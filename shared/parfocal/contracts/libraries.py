"""Libraries of diagnosed cells: their records, and the jobs that change and evaluate them."""

from datetime import datetime
from typing import ClassVar

from pydantic import Field

from parfocal.contracts.base import (
    Box,
    Command,
    Id,
    Model,
    Name,
    PixelSize,
    Query,
    Step,
    content_id,
    now,
)
from parfocal.contracts.cells import Attachment, CellFacts, Pick

MAX_CELLS_A_JOB = 5000
INDEXER = "feature-indexer"


class NewCell(CellFacts):
    image: Attachment
    videos: list[Attachment] = Field([], max_length=20)
    pick: Pick = Field(default_factory=Pick)
    pixel_size_um: PixelSize | None = None

    def cell_id(self) -> str:
        return content_id(self.image.file, self.pick.model_dump_json(exclude_defaults=True))[:16]


class LibraryCell(NewCell):
    id: str
    box: Box | None  # None if no cell was found in the image; it is then never a match
    chunk: int | None = None
    added_by: str
    added: datetime = Field(default_factory=now)


class Library(Model):
    id: str
    name: str
    version: int  # of the code that made its vectors
    pixel_size_um: float | None
    size: int = 0
    classes: dict[str, int] = Field(default_factory=dict)
    chunks: list[str] = Field([], repr=False)
    model: str | None = Field(None, repr=False)


class Problem(Model):
    source: str  # a file, a row or a mark
    reason: str


class AddedCells(Model):
    library: str
    added: int = 0
    already_there: int = 0
    problems: list[Problem] = Field(default_factory=list)  # not added
    without_cell: list[str] = Field(default_factory=list)  # added, but never a match


class Scores(Model):
    confusion: list[list[int]]  # a row for each true class; the last column is no decision
    accuracy: float  # no decision counts as wrong
    j: float  # the sum over the classes of the share named correctly


class Suspect(Model):
    id: str
    image: Attachment
    label: str
    looks_like: str


class Evaluation(Model):
    library: str
    classes: list[str]
    folds: int
    cells: int
    default: Scores
    paper: Scores
    suspects: list[Suspect]  # the most likely mislabelled first

    def titled_scores(self) -> list[tuple[str, Scores]]:
        return [("Learned metric", self.default), ("Shape, texture and area", self.paper)]


class LibraryCommand(Command):
    service: ClassVar = INDEXER

    library: Name


class AddCells(LibraryCommand):
    title: ClassVar = "add cells"
    bulky: ClassVar = True

    cells: list[NewCell] = Field(min_length=1, max_length=MAX_CELLS_A_JOB)

    def files(self) -> list[str]:
        return [part.file for cell in self.cells for part in (cell.image, *cell.videos)]


class DescribeCells(Step):
    service: ClassVar = "segmentation-worker"
    bulky: ClassVar = True

    number: int
    cells: list[NewCell]
    library_pixel_size_um: float | None


class StoreCells(Step):
    service: ClassVar = INDEXER

    library: Name
    library_pixel_size_um: float | None
    cells: list[NewCell]
    report: AddedCells  # what planning already knows


class RelabelCells(LibraryCommand):
    title: ClassVar = "relabel cells"

    cells: list[Id] = Field(min_length=1, max_length=MAX_CELLS_A_JOB)
    label: Name
    truth: Name | None = None


class RemoveCells(LibraryCommand):
    title: ClassVar = "remove cells"

    cells: list[Id] = Field(min_length=1, max_length=MAX_CELLS_A_JOB)


class RemoveLibrary(LibraryCommand):
    title: ClassVar = "remove a library"


class EvaluateLibrary(LibraryCommand):
    title: ClassVar = "evaluate a library"

    folds: int = Field(10, ge=2, le=50)


class EvaluationStep(Step):
    service: ClassVar = INDEXER

    library: Name
    sample: str  # the key of the cells that the evaluation began with


class JudgeFold(EvaluationStep):
    number: int
    held: list[int]


class SummariseFolds(EvaluationStep):
    pass


class LibraryQuery(Query):
    service: ClassVar = INDEXER


class ListLibraries(LibraryQuery):
    pass


class GetLibrary(LibraryQuery):
    library: Name


class ListCellIds(LibraryQuery):
    library: Name


class GetCells(LibraryQuery):
    library: Name
    cells: list[Id] = Field(max_length=MAX_CELLS_A_JOB)

"""Libraries of diagnosed cells: their records, and the jobs that change and evaluate them."""

from datetime import datetime
from typing import ClassVar, Final, Literal

from pydantic import Field

from parfocal.contracts.base import Box, Id, Model, Name, PixelSize, Point, content_id, now
from parfocal.contracts.cells import Attachment, CellFacts, CountedAs, Pick
from parfocal.contracts.message import (
    SHARED,
    STAFF,
    JobCommand,
    Query,
    Step,
    Subject,
    public,
)

MAX_CELLS_A_JOB = 5000
INDEXER = "feature-indexer"

Describer = Literal["built-in", "dinov2-small"]
BUILT_IN: Final = "built-in"
PRETRAINED: Final = "dinov2-small"  # beside the built-in features


class NewCell(CellFacts):
    image: Attachment
    videos: list[Attachment] = Field([], max_length=20)
    pick: Pick = Field(default_factory=Pick)
    pixel_size_um: PixelSize | None = None
    estimated_pixel_size_um: float | None = Field(None, gt=0, le=100)  # if none is stated

    def cell_id(self) -> str:
        return content_id(self.image.file, self.pick.model_dump_json(exclude_defaults=True))[:16]


class Origin(Model):
    """The cell of a signed report that a library has learned."""

    slide_id: str
    screen: str
    report: int  # its version
    cell: str  # its id in the screen
    centre: Point  # in level-0 pixels of the slide
    radius_px: float


class LibraryCell(NewCell):
    id: str
    box: Box | None  # None if no cell was found in the image; it is then never a match
    chunk: int | None = None
    pixels: str | None = Field(None, repr=False)  # an id that its image's lossless forms share
    origin: Origin | None = None  # if it was learned
    added_by: str
    added: datetime = Field(default_factory=now)


class Library(Model):
    id: str
    name: str
    version: int  # of the code that made its vectors
    described_by: Describer = BUILT_IN
    pixel_size_um: float | None  # the commonest that its first cells stated
    size: int = 0
    classes: dict[str, int] = Field(default_factory=dict)
    learning: bool = False  # from each report that is signed
    learning_since: datetime | None = None  # when that was last switched on
    roles: dict[str, CountedAs] = Field(default_factory=dict)  # learned, if names do not tell
    chunks: list[str] = Field([], repr=False)
    model: str | None = Field(None, repr=False)
    rebuilt_to: str | None = Field(None, repr=False)  # the last id, while its vectors are remade


class Problem(Model):
    source: str  # a file, a row or a mark
    reason: str


class AddedCells(Model):
    library: str
    added: int = 0
    already_there: int = 0
    corrected: int = 0  # of those already there, which now have the contour or size that was given
    problems: list[Problem] = Field(default_factory=list)  # not added
    pixel_size_assumed: int = 0  # of those added, which state none and show no red cells
    described_by: Describer = BUILT_IN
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


class LibraryCommand(JobCommand):
    service: ClassVar = INDEXER

    library: Name


@public(AddedCells, STAFF, "changed", "added cells to the library {library}")
class AddCells(LibraryCommand):
    title: ClassVar = "add cells"
    bulky: ClassVar = True

    cells: list[NewCell] = Field(min_length=1, max_length=MAX_CELLS_A_JOB)

    def files(self) -> list[str]:
        return [part.file for cell in self.cells for part in (cell.image, *cell.videos)]

    def subject(self) -> Subject:
        cases = {cell.case for cell in self.cells}
        return Subject(library=self.library, case=cases.pop() if len(cases) == 1 else None)


class DescribeCells(Step):
    service: ClassVar = "segmentation-worker"
    bulky: ClassVar = True

    number: int
    cells: list[NewCell]
    library_pixel_size_um: float | None
    described_by: Describer


class StoreCells(Step):
    service: ClassVar = INDEXER

    library: Name
    described_by: Describer
    cells: list[NewCell]
    pixel_sizes_um: dict[str, float]  # by id, where the file gave it
    estimates_um: dict[str, float]  # by id, where nothing did
    report: AddedCells  # what planning already knows


class RebuildLibrary(LibraryCommand):
    """Describe the next cells again from their originals, by newer code or another model."""

    title: ClassVar = "rebuild a library"
    bulky: ClassVar = True

    library_id: str
    described_by: Describer = BUILT_IN
    after: str  # a cell's id


class StoreRebuilt(Step):
    service: ClassVar = INDEXER

    rebuilding: RebuildLibrary
    cells: list[Id]
    last: bool


@public(Library, STAFF, "changed", "relabelled cells of the library {library} as {label}")
class RelabelCells(LibraryCommand):
    title: ClassVar = "relabel cells"

    cells: list[Id] = Field(min_length=1, max_length=MAX_CELLS_A_JOB)
    label: Name
    truth: Name | None = None


@public(Library, STAFF, "changed", "removed cells from the library {library}")
class RemoveCells(LibraryCommand):
    title: ClassVar = "remove cells"

    cells: list[Id] = Field(min_length=1, max_length=MAX_CELLS_A_JOB)


@public(Library, STAFF, "changed", "removed the library {library}")
class RemoveLibrary(LibraryCommand):
    title: ClassVar = "remove a library"


@public(Evaluation, STAFF, "saw", "an evaluation of the library {library}")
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


@public(list[Library], STAFF)
class ListLibraries(LibraryQuery):
    pass


@public(Library, SHARED)
class GetLibrary(LibraryQuery):
    library: Name


@public(list[str], STAFF)
class ListCellIds(LibraryQuery):
    library: Name


@public(list[LibraryCell], STAFF, "saw", "the cells of the library {library}")
class GetCells(LibraryQuery):
    library: Name
    cells: list[Id] = Field(max_length=MAX_CELLS_A_JOB)

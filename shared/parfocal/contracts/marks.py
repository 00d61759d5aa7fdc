"""Virtual marks: figures on a slide, with what a person said of them."""

import math
from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from parfocal.contracts.base import FileId, Id, Mask, Matrix, Model, Name, Point, Text
from parfocal.contracts.cases import Commit, RecordsCommand, RecordsQuery
from parfocal.contracts.libraries import Problem
from parfocal.contracts.message import (
    SHARED,
    STAFF,
    JobCommand,
    Step,
    Subject,
    internal,
    public,
)
from parfocal.contracts.microscope import Frame
from parfocal.contracts.slides import Fix, Slide

MAX_MARKS_AT_ONCE = 100_000
COVERAGE_SQUARES = 2048  # along a slide's longer side, at most
FOUND_BY_SCREENING = "Found by screening. The label is the machine's; the screen holds the review."
Kind = Literal["point", "box", "line", "polygon"]
Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
Vertices = Annotated[list[tuple[Coordinate, Coordinate]], Field(max_length=100_000)]


class Figure(Model):
    """A box has four corners, since one drawn on a turned camera field is turned on the slide."""

    kind: Kind
    points: Vertices
    holes: list[Vertices] = Field([], max_length=10_000)

    @model_validator(mode="after")
    def _has_its_points(self) -> Self:
        distinct = len(set(self.points))
        sound, needs = {
            "point": (len(self.points) == 1, "exactly one point"),
            "box": (len(self.points) == distinct == 4, "a width and a height"),
            "line": (distinct >= 2, "at least two different points"),
            "polygon": (distinct >= 3, "at least three different points"),
        }[self.kind]
        if not sound:
            raise ValueError(f"a {self.kind} needs {needs}")
        if any(self.kind != "polygon" or len(set(hole)) < 3 for hole in self.holes):
            raise ValueError("only a polygon has holes, each of at least three points")
        return self

    @classmethod
    def box(cls, x0: float, y0: float, x1: float, y1: float) -> Self:
        return cls(kind="box", points=[(x0, y0), (x1, y0), (x1, y1), (x0, y1)])

    @property
    def centre(self) -> Point:
        xs, ys = zip(*self.points, strict=True)
        return (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2


class Snapshot(Model):
    """The camera field on which a mark was made."""

    file: FileId
    matrix: Matrix  # field (x, y, 1) -> slide (x, y)
    objective: Name | None = None
    focus_um: float | None = None


class NewMark(Model):
    figure: Figure  # in level-0 pixels of the slide
    label: Name | None = None
    description: Text = ""
    author: Name | None = None  # by default, whoever adds it
    snapshot: Snapshot | None = None


class Mark(NewMark):
    id: str
    slide_id: str
    created: datetime
    revision: int = 1
    changed_by: str
    changed: datetime
    removed: bool = False
    origin: str | None = None  # the mark on another scan that this was first carried from

    @property
    def is_the_machines(self) -> bool:
        """Tell whether screening made it and nobody has described it since. No viewer sees it."""
        return self.description == FOUND_BY_SCREENING


class AddedMarks(Model):
    marks: list[Mark]  # new, or as they were already there
    added: int
    problems: list[Problem] = Field(default_factory=list)


class MarkInField(Model):
    mark: Mark
    figure: Figure  # in the field's pixels


class MarkElsewhere(Model):
    mark: Mark
    direction_deg: float  # on the field, from its centre: 0 is right, 90 is down
    distance_px: float  # in the field's pixels
    distance_um: float | None


class MarksAround(Model):
    slide: str
    inside: list[MarkInField]  # nearest to the centre first
    elsewhere: list[MarkElsewhere]


@public(AddedMarks, STAFF, "changed", "added marks")
class AddMarks(RecordsCommand):
    slide: Name
    marks: list[NewMark] = Field(max_length=MAX_MARKS_AT_ONCE)

    def files(self) -> list[str]:
        return [mark.snapshot.file for mark in self.marks if mark.snapshot]


@public(list[Mark], SHARED, "saw")
class ListMarks(RecordsQuery):
    slide: Name
    removed: bool = False


@public(str, SHARED)
class GetMarksStamp(RecordsQuery):
    """Answered with a word that changes whenever any mark of the slide does."""

    slide: Name


@public(list[Mark], SHARED, "saw")
class MarkHistory(RecordsQuery):
    mark: Id


class MarkChanges(Model):
    """What is None stays as it is. An empty label clears it."""

    figure: Figure | None = None
    label: Name | Literal[""] | None = None
    description: Text | None = None
    removed: bool | None = None


@public(Mark, STAFF, "changed")
class EditMark(RecordsCommand):
    mark: Id
    revision: int | None = None  # the one that the editor saw
    changes: MarkChanges

    def words(self) -> str:
        deed = {None: "edited", True: "removed", False: "restored"}[self.changes.removed]
        return f"{deed} mark {self.mark}"


@public(AddedMarks, STAFF, "changed", "carried marks")
class CarryMarks(JobCommand):
    service: ClassVar = "slide-localizer"
    title: ClassVar = "carry marks"

    source: Name
    target: Name

    def subject(self) -> Subject:
        return Subject(slide=self.target)


class CarrySome(Step):
    service: ClassVar = "slide-localizer"

    number: int
    source_id: Id
    target_id: Id
    marks: list[Id]


class StoreCarried(Step):
    service: ClassVar = "case-records"

    target_id: Id


class Carried(Model):
    """Marks in the target's coordinates."""

    marks: list[Mark]
    problems: list[Problem]


@internal(AddedMarks, "changed", CarryMarks.policy.words)
class CommitCarried(Commit):
    slide_id: Id
    carried: Carried


@internal(list[Mark])
class GetMarks(RecordsQuery):
    marks: list[Id]


class Arrival(Model):
    mark: Mark | None = None
    error_um: float  # of the last look, between the mark and the middle of the field
    moves: int  # after the first fix
    searched: int  # fields that were looked at before it
    frame: Frame
    fix: Fix


class LiveView(Model):
    """One frame while following. With no fix there is no position and no mark."""

    frame: Frame = Field(repr=False)
    fix: Fix | None = None
    inside: list[MarkInField] = Field(default_factory=list)
    next_mark: MarkElsewhere | None = None  # the nearest that this user has not looked at
    counted: bool = False  # towards the coverage
    why_not_counted: (
        Literal["not located", "too weak an objective", "blurred", "not counting"] | None
    ) = None


class Coverage(Model):
    """What one user has looked at on one slide."""

    square_px: int
    seen: Mask = Field(repr=False)  # 1 or 0 for each square, from the slide's top-left corner

    @classmethod
    def empty(cls, slide: Slide) -> Self:
        square_px = max(math.ceil(max(slide.width, slide.height) / COVERAGE_SQUARES), 16)
        shape = [math.ceil(side / square_px) for side in (slide.height, slide.width)]
        return cls(square_px=square_px, seen=np.zeros(shape, np.uint8))


@public(Coverage, SHARED, "saw")
class GetCoverage(RecordsQuery):
    slide: Name
    user: Name | None = None

    def subject(self) -> Subject:
        return Subject(slide=self.slide, owner=self.user)


@public(None, STAFF, "saw")
class AddCoverage(RecordsCommand):
    slide: Name
    squares: list[Annotated[int, Field(ge=0)]] = Field(max_length=COVERAGE_SQUARES**2)  # row by row


@public(None, STAFF, "changed", "cleared their coverage")
class ClearCoverage(RecordsCommand):
    slide: Name

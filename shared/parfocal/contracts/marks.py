"""Virtual marks: figures on a slide, with what a person said of them."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from parfocal.contracts.base import (
    Command,
    FileId,
    Id,
    Matrix,
    Model,
    Name,
    Point,
    Step,
    Text,
)
from parfocal.contracts.cases import RecordsQuery
from parfocal.contracts.libraries import Problem

MAX_MARKS_AT_ONCE = 100_000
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


class AddMarks(RecordsQuery):
    slide: Name
    marks: list[NewMark] = Field(max_length=MAX_MARKS_AT_ONCE)


class ListMarks(RecordsQuery):
    slide: Name
    removed: bool = False


class MarkHistory(RecordsQuery):
    mark: Id


class MarkChanges(Model):
    """What is None stays as it is. An empty label clears it."""

    figure: Figure | None = None
    label: Name | Literal[""] | None = None
    description: Text | None = None
    removed: bool | None = None


class EditMark(RecordsQuery):
    mark: Id
    revision: int | None = None  # the one that the editor saw
    changes: MarkChanges


class CarryMarks(Command):
    service: ClassVar = "slide-localizer"
    title: ClassVar = "carry marks"

    source: Name
    target: Name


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
    """One step's marks, in the target's coordinates."""

    marks: list[Mark]
    problems: list[Problem]

"""The work of screening a smear, from its map or at the microscope."""

from typing import ClassVar, Literal

from pydantic import Field

from parfocal.contracts.base import Box, FileId, Id, Matrix, Model, Name, PixelSize, Point, Rgb
from parfocal.contracts.cases import RecordsCommand, RecordsQuery
from parfocal.contracts.libraries import BUILT_IN, Describer
from parfocal.contracts.message import (
    STAFF,
    JobCommand,
    Query,
    Step,
    Subject,
    internal,
    public,
)
from parfocal.contracts.screens import Counting, Labels, Provenance, ScreenSummary, Suggestion

RETRIEVAL = "retrieval"
Layer = Literal["one", "thick", "empty", "out of reach"]


class Order(Model):
    """What the user asked for."""

    slide: Name
    library: Name | None = None  # with none, the cells are only found and grouped
    count: int | None = Field(100, ge=1, le=1_000_000)  # white cells; None for all
    mark_classes: Labels = Field(default_factory=list)
    counting: Counting = Field(default_factory=Counting)
    case: Name | None = None  # by default, the slide's


class KeptModel(Model):
    """A copy of a library's model, as it was when a screen began."""

    file: FileId
    version: int  # of the code that made the library's vectors


class Plan(Model):
    """An order that was checked, with its classes spelt as in the library."""

    slide_id: Id
    count: int | None
    mark_classes: Labels
    counting: Counting
    case: Name | None  # for a slide that has none when the screen is stored
    provenance: Provenance
    library_pixel_size_um: PixelSize | None
    model: KeptModel | None = None
    described_by: Describer = BUILT_IN
    seal: str = Field("", pattern="^[0-9a-f]{0,64}$")  # shows that a client has not changed `model`

    @property
    def pixel_size_um(self) -> float | None:
        made = self.provenance
        return made.pixel_size_um or made.estimated_pixel_size_um or self.library_pixel_size_um


class Route(Model):
    plan: Plan
    zones: list[Box]  # all of the slide, the most promising first


class Sighting(Model):
    centre: Point  # in level-0 pixels of the slide
    radius_px: float
    picture: FileId
    suggestion: Suggestion
    # An undecided cell has traits until the count is full, and then a group.
    traits: str | None = Field(None, repr=False)  # little-endian float16, in base 64
    group: int | None = Field(None, ge=1)


class Findings(Model):
    """Of one field."""

    layer: Layer
    cells: list[Sighting] = Field(default_factory=list)
    placed_by_stage: bool = False


@public(ScreenSummary, STAFF, "changed", "screened")
class ScreenSlide(JobCommand):
    service: ClassVar = RETRIEVAL
    title: ClassVar = "screen a smear"

    order: Order

    def subject(self) -> Subject:
        return Subject(slide=self.order.slide, case=self.order.case)


@internal(None)
class CheckScreenCase(RecordsQuery):
    """Refuse a case that does not exist, or is not the slide's."""

    slide_id: Id
    case: Name | None


class ScreenFields(Step):
    service: ClassVar = RETRIEVAL

    number: int
    plan: Plan
    cores: list[Box]


class StoreScreen(Step):
    service: ClassVar = "case-records"

    plan: Plan


@public(Route, STAFF, "saw")
class PlanLiveScreen(Query):
    service: ClassVar = RETRIEVAL

    order: Order
    objective: Name
    pixel_size_um: PixelSize

    def subject(self) -> Subject:
        return Subject(slide=self.order.slide, case=self.order.case)


@public(Findings, STAFF, "saw")
class ScreenFrame(Query):
    service: ClassVar = RETRIEVAL

    plan: Plan
    image: Rgb
    matrix: Matrix  # frame (x, y, 1) -> slide (x, y)

    def subject(self) -> Subject:
        return Subject(slide_id=self.plan.slide_id, case=self.plan.case)


@public(ScreenSummary, STAFF, "changed", ScreenSlide.policy.words)
class StoreLiveScreen(RecordsCommand):
    plan: Plan
    fields: list[Findings]

    def files(self) -> list[str]:
        return [cell.picture for field in self.fields for cell in field.cells]

    def subject(self) -> Subject:
        return Subject(slide_id=self.plan.slide_id, case=self.plan.case)

"""Slides, their maps, and where a camera field lies on them."""

import time
from datetime import datetime
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from parfocal.contracts.base import (
    Box,
    FileId,
    Id,
    Matrix,
    Model,
    Name,
    PixelSize,
    Point,
    Rgb,
    RgbOrGrey,
    content_id,
    now,
)
from parfocal.contracts.cases import Commit, RecordsCommand, RecordsQuery
from parfocal.contracts.message import (
    SHARED,
    STAFF,
    JobCommand,
    Query,
    Step,
    internal,
    public,
)

INDEXER = "feature-indexer"
LOCALIZER = "slide-localizer"

# Blobs find the same glass again; glands find the corresponding place on a neighbouring section.
Detector = Literal["blobs", "glands"]


def slide_id(file: str) -> str:
    """Derive a slide's id from its file, so that one file under two names is one slide."""
    return content_id("slide", file.partition("/")[0])


class MapReference(Model):
    id: str
    version: int  # of the code that made it
    nbytes: int
    file: str | None = None  # once it has retired from the store to the volume


class Slide(Model):
    id: str
    name: str
    other_names: list[str] = Field(default_factory=list)  # under which the same file was added
    file: str
    width: int
    height: int
    pixel_size_um: float | None
    bounds_origin: Point  # of the scanned area, where QuPath puts (0, 0)
    case: str | None  # an accession number
    maps: dict[Detector, MapReference]
    added_by: str
    added: datetime = Field(default_factory=now)

    @property
    def names(self) -> list[str]:
        return [self.name, *self.other_names]


class Place(Model):
    slide: str
    slide_id: str
    matrix: Matrix  # field (x, y, 1) -> slide (x, y), in level-0 pixels
    centre: Point


class Candidate(Place):
    score: float


class Fix(Place):
    angle_deg: float
    zoom: float  # camera pixels per slide pixel
    mirrored: bool
    centre_um: Point | None
    field_pixel_size_um: float | None
    relation: Literal["same glass", "neighbouring section"]
    votes: int
    inliers: int
    correlation: float
    runners_up: list[Candidate]
    other_scans: list[Place]  # of the same glass, that show this field too
    unsearched_slides: int = (
        0  # with no map yet, or a silent localizer; other scans may be among them
    )

    @property
    def summary(self) -> str:
        where = "({:.1f}, {:.1f})".format(*self.centre)
        if self.centre_um:
            where += " px = ({:.1f}, {:.1f}) µm".format(*self.centre_um)
        place = "on" if self.relation == "same glass" else "corresponds, on the section"
        mirrored = ", mirrored" if self.mirrored else ""
        pose = f"turned {round(self.angle_deg, 1) % 360:.1f}°, zoom {self.zoom:.3f}{mirrored}"
        gap = f"; {self.unsearched_slides:,} slides went unsearched" * bool(self.unsearched_slides)
        return f"{place} {self.slide} at {where}, {pose}{gap}"


class Survey(Model):
    """All that a search found out. There is no fix where several places fit equally."""

    fix: Fix | None = None
    equal_places: list[Candidate] = Field(default_factory=list)


class SlideCommand(JobCommand):
    service: ClassVar = INDEXER

    slide: Name


@public(Slide, STAFF, "changed", "added a slide")
class AddSlide(SlideCommand):
    title: ClassVar = "add a slide"
    bulky: ClassVar = True
    THE_FILE: ClassVar = "the slide's file"  # in errors, since services never learn its name

    file: FileId
    pixel_size_um: PixelSize | None = None
    case: Name | None = None
    replace: bool = False

    def files(self) -> list[str]:
        return [self.file]


@public(Slide, STAFF, "changed", "mapped a slide again")
class ReindexSlide(SlideCommand):
    title: ClassVar = "index a slide"
    bulky: ClassVar = True

    detector: Detector = "blobs"


class RebuildMap(JobCommand):
    """Map a slide again whose map older code made, or is lost."""

    service: ClassVar = INDEXER
    title: ClassVar = "rebuild a map"
    bulky: ClassVar = True

    slide_id: Id
    detector: Detector
    replaces: str  # the map's id


class IndexBlock(Step):
    service: ClassVar = INDEXER
    bulky: ClassVar = True

    number: int
    file: FileId
    detector: Detector
    block: Box


class StoreMap(Step):
    service: ClassVar = INDEXER

    file: FileId
    detector: Detector
    adding: AddSlide | None  # None when a stored slide is indexed again


@public(Slide, STAFF, "changed", "renamed a slide")
class RenameSlide(SlideCommand):
    title: ClassVar = "rename a slide"

    name: Name


@public(Slide, STAFF, "changed", "removed a slide")
class RemoveSlide(SlideCommand):
    title: ClassVar = "remove a slide"

    with_marks: bool = False


class CatalogueChange(Model):
    slide: Slide
    unused_maps: list[str] = Field(default_factory=list)  # ids, for the indexer to drop


@internal(CatalogueChange, "changed")
class CommitSlide(Commit):
    """Enter a slide under a name, or give one that is there a name, a case or a map."""

    slide_id: Id
    new: Slide | None = None  # for when it is not there
    adding: AddSlide | None = None
    maps: dict[Detector, MapReference] = Field(default_factory=dict)

    def words(self) -> str:
        if self.adding is None:
            return ReindexSlide.policy.words
        return AddSlide.policy.words if self.maps else "set a slide's name, case or pixel size"


@internal(None)
class CheckNewSlide(RecordsQuery):
    """Refuse now what would be refused once it is mapped: a taken name, or an unknown case."""

    adding: AddSlide


@internal(CatalogueChange, "changed", RenameSlide.policy.words)
class CommitName(Commit):
    slide: Name
    name: Name


@internal(CatalogueChange, "changed", RemoveSlide.policy.words)
class CommitRemoval(Commit):
    slide: Name
    with_marks: bool


@internal(None)
class RetireMap(RecordsCommand):
    """Point a slide to the file that now holds its map, if that is still its map."""

    slide_id: Id
    map_id: str
    file: FileId


@internal(list[Slide])
class ListOldMaps(RecordsQuery):
    """Some slides whose main map is older than this version."""

    version: int
    after: str = ""  # a slide's id


class SlideChanges(Model):
    slides: dict[str, Slide | None]  # by id; None for one that was removed
    cursor: tuple[str, int]  # the database's identity, and how far it has been read
    more: bool


@internal(SlideChanges)
class FollowSlides(RecordsQuery):
    cursor: tuple[str, int] = ("", 0)


@public(list[Slide], STAFF, "saw", "the list of slides")
class ListSlides(RecordsQuery):
    pass


@public(Slide, SHARED, "saw")
class GetSlide(RecordsQuery):
    slide: Name


@public(Slide, SHARED, "saw")
class GetSlideById(RecordsQuery):
    slide_id: Id


@public(Survey, SHARED, "saw", "where a field lies")
class Locate(Query):
    service: ClassVar = LOCALIZER

    image: RgbOrGrey  # grey gives the same answer, for a third of the bytes
    slide: Name | None = None
    detector: Detector = "blobs"
    pixel_size_um: PixelSize | None = None  # hints, which change only the speed
    near: Point | None = None

    @model_validator(mode="after")
    def _glands_need_colour(self) -> Self:
        if self.detector == "glands" and self.image.ndim == 2:
            raise ValueError("glands are found in colour, and the image is grey")
        return self


@internal(Survey)
class LocateInShare(Query):
    """One stage of a search of all slides, in the share that falls to one of the localizers."""

    service: ClassVar = LOCALIZER

    image: RgbOrGrey
    members: list[Id]
    member: Id
    stage: int

    @property
    def address(self) -> str:
        return f"{LOCALIZER}.{self.member}"

    def patience_s(self, timeout_s: float) -> float:
        return max(round(self.deadline - time.time(), 1), 0.1) if self.deadline else timeout_s


@public(Survey, STAFF, "saw", "where a field lies")
class ConfirmPlace(Query):
    """For a field too small to be searched for, whose place the stage already nearly knows."""

    service: ClassVar = LOCALIZER

    image: Rgb
    slide: Name
    matrix: Matrix  # right to a few percent of the field


class View(Model):
    image: Rgb


@public(View, SHARED, "saw")
class ViewSlide(Query):
    service: ClassVar = LOCALIZER

    slide: Name
    matrix: Matrix  # picture (x, y, 1) -> slide (x, y)
    width: int = Field(ge=1, le=8192)
    height: int = Field(ge=1, le=8192)

"""A screened smear: its cells, what reviewers made of them, and its signed reports."""

from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from parfocal.contracts.base import FileId, Id, Model, Name, PixelSize, Point, Text
from parfocal.contracts.cases import RecordsCommand, RecordsQuery
from parfocal.contracts.cells import CountedAs, PixelSizeSource
from parfocal.contracts.marks import Coordinate
from parfocal.contracts.message import (
    PATHOLOGIST,
    SHARED,
    STAFF,
    Subject,
    public,
)

State = Literal["open", "signed", "amending"]
Standing = Literal["undecided", "suggested", "decided", "rejected"]
REJECTED = "rejected"  # stands for the rejected cells, where a class is viewed
# Reasons for no decision that bear on how a cell is counted or shown.
CLUMP, NO_NUCLEUS, WITHOUT_LIBRARY = "clump", "no_nucleus", "no_library"
ReportFormat = Literal["csv", "fhir", "html"]


def _worded(text: str) -> str:
    if not text.strip():
        raise ValueError("cannot be empty")
    return text.strip()


Words = Annotated[Text, AfterValidator(_worded)]
Labels = Annotated[list[Name], Field(max_length=200)]


class Counting(Model):
    """Classes that are no white cells, beyond those that are known by their usual names."""

    not_counted: Labels = Field(default_factory=list)  # like platelets and artefacts
    per_100: Labels = Field(default_factory=list)  # like erythroblasts and smudge cells


class Suggestion(Model):
    """The machine's. It never changes."""

    label: str | None  # None for no decision
    confidence: float | None = None
    reason: str | None = None  # why there is no decision, as a stable code
    explanation: str | None = None  # the same, as a sentence
    votes: dict[str, int] = Field(default_factory=dict)
    likeliest: dict[str, float] = Field(default_factory=dict)  # chances, highest first

    @property
    def is_clump(self) -> bool:
        return self.reason == CLUMP


class Decision(Model):
    """A person's."""

    label: str | None  # None rejects the object as an artefact
    by: str
    at: datetime
    revision: int  # of the screen, which this decision brought about


class ScreenedCell(Model):
    id: str
    centre: Point  # in level-0 pixels of the slide
    radius_px: float  # in the same
    picture: FileId  # a square PNG with the cell in the middle
    suggestion: Suggestion | None  # None for a cell that a person added
    decision: Decision | None = None
    overruled: list[Decision] = Field(default_factory=list)  # earlier ones, the oldest first
    mark: str | None = None  # the id of its virtual mark
    group: int | None = None  # of like cells, if the machine left it undecided; 1 is the largest
    # These two follow from the suggestion and the decision.
    label: str | None  # None if undecided or rejected
    standing: Standing

    @property
    def is_clump(self) -> bool:
        return self.suggestion is not None and self.suggestion.is_clump


class ClassCount(Model):
    label: str
    role: CountedAs
    count: int
    percent: float | None  # of the white cells, or per 100 of them; None if not counted
    interval: tuple[float, float] | None  # 95% of samples, for a class of white cells


class Differential(Model):
    """An undecided cell with a nucleus counts as a white cell until a person says otherwise."""

    white_cells: int
    undecided: int
    undecided_percent: float  # of the white cells
    rejected: int
    classes: list[ClassCount]  # those that hold a cell: by role, then the commonest first
    wanted: int | None  # None for the whole slide
    shortfall: int  # white cells fewer than wanted


class Comment(Model):
    text: str
    by: str
    at: datetime


class Viewing(Model):
    """A person has seen every cell of a class, or every rejected one, as they were then."""

    label: str
    by: str
    at: datetime
    revision: int = 0  # of the screen that they saw


class Amendment(Model):
    reason: str
    by: str
    at: datetime


def _source_of_pixel_size(made: dict[str, Any]) -> PixelSizeSource:
    if made.get("pixel_size_um"):
        return "stated"
    return "estimated" if made.get("estimated_pixel_size_um") else "unknown"


class Provenance(Model):
    """What made the suggestions."""

    library: str | None  # None, like the next two, if the screen was given no library
    library_id: str | None
    library_version: str | None  # changes with any cell or label of the library
    library_size: int
    classes: list[str]  # all that it can suggest
    software: str  # Parfocal's version
    pixel_size_um: float | None  # of the fields and the pictures, if it was stated
    estimated_pixel_size_um: PixelSize | None = None  # from the red cells, if it was not
    pixel_size_source: PixelSizeSource = Field(default_factory=_source_of_pixel_size)
    pixel_size_assumed: bool  # it was not stated
    objective: str | None = None  # None if screened from the map

    @property
    def has_library(self) -> bool:
        """Tell whether there was a library with cells to suggest classes from."""
        return bool(self.classes)


class Fields(Model):
    """How many fields were looked at."""

    counted: int = 0
    too_thick: int = 0
    empty: int = 0
    out_of_reach: int = 0  # of the stage
    placed_by_stage: int = 0  # counted, though the map was too coarse to confirm where they lie


class ScreenSummary(Model):
    id: str
    slide_id: str
    slide: str  # its name; the last one, if it was removed
    case: str | None  # an accession number
    patient: str | None = None  # the case's
    state: State = "open"
    needs_amendment: bool = False  # its last report names a patient who has since been corrected
    revision: int = 1  # counts every change
    reports: int = 0  # signed versions
    differential: Differential
    screened_by: str
    screened: datetime
    changed_by: str
    changed: datetime


class Screen(ScreenSummary):
    cells: list[ScreenedCell] = Field(repr=False)  # as they were found, then those added
    counting: Counting  # as it was used: with the usual names that were met
    provenance: Provenance
    fields: Fields
    comments: list[Comment] = Field(default_factory=list)
    viewed: list[Viewing] = Field(default_factory=list)  # only those that still hold
    identified_in: int = 0  # the revision in which its case or patient last changed
    conclusion: str = ""  # of its last report
    amendments: list[Amendment] = Field(default_factory=list)  # the first led to version 2
    reviewers: list[str] = Field(default_factory=list)  # all who have changed it
    obstacles: list[str] = Field(default_factory=list)  # to signing, as sentences
    warnings: list[str] = Field(default_factory=list)  # that do not prevent it, as sentences

    @property
    def groups(self) -> dict[int, list[str]]:
        """Give the ids of the cells that are still undecided, by the number of their group."""
        groups = defaultdict(list)
        for cell in self.cells:
            if cell.group and cell.standing == "undecided":
                groups[cell.group].append(cell.id)
        return dict(sorted(groups.items()))


class Report(Model):
    """A screen as it was signed. Nothing changes or removes it."""

    version: int
    screen: Screen
    patient: str | None
    conclusion: str
    signed_by: str
    signed: datetime
    software: str  # Parfocal's version at signing
    superseded: bool = False  # by a later version; set on reading
    needs_amendment: bool = False  # its patient has since been corrected; set on reading


@public(list[ScreenSummary], STAFF, "saw", "the list of screens")
class ListScreens(RecordsQuery):
    slide: Name | None = None
    case: Name | None = None


@public(Screen, SHARED, "saw")
class GetScreen(RecordsQuery):
    """A viewer gets it as it was last signed."""

    screen: Id


@public(Report, SHARED, "saw", "the signed report")
class GetReport(RecordsQuery):
    screen: Id
    version: int | None = Field(None, ge=-(10**6), le=10**6)  # by default, the last

    def subject(self) -> Subject:
        return Subject(screen=self.screen, version="last" if self.version is None else self.version)


class ChangeScreen(RecordsCommand):
    screen: Id
    revision: int | None = None  # the one that the reviewer saw


@public(Screen, STAFF, "changed")
class DecideCells(ChangeScreen):
    cells: list[Id] = Field(min_length=1, max_length=100_000)
    label: Name | None  # None rejects them
    role: CountedAs | None = None  # of the class, if its name does not tell

    def words(self) -> str:
        cells = ", ".join(self.cells[:20]) + " and more" * (len(self.cells) > 20)
        return f"{'classed' if self.label else 'rejected'} {cells}"

    def detail(self) -> str:
        return self.label or ""


@public(Screen, STAFF, "changed", "added a missed cell")
class AddMissedCell(ChangeScreen):
    point: tuple[Coordinate, Coordinate]
    radius_px: float = Field(gt=0)
    picture: FileId
    label: Name
    role: CountedAs | None = None

    def files(self) -> list[str]:
        return [self.picture]

    def detail(self) -> str:
        return self.label


@public(Screen, STAFF, "changed", "commented")
class AddComment(ChangeScreen):
    text: Words


@public(Screen, STAFF, "changed", "viewed a class")
class NoteViewed(ChangeScreen):
    label: Name  # a class, or REJECTED

    def detail(self) -> str:
        return self.label


@public(Screen, STAFF, "changed", "set the case")
class SetScreenCase(ChangeScreen):
    accession: Name


@public(Screen, PATHOLOGIST, "signed")
class Sign(ChangeScreen):
    conclusion: Text | None = None  # by default, that of the report that it amends


@public(Screen, PATHOLOGIST, "changed", "began an amendment")
class Amend(ChangeScreen):
    reason: Words

"""Asking about one image: its cells, their measurements, and what they resemble."""

import math
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from parfocal.contracts.base import Box, Mask, Model, Name, PixelSize, Point, Rgb
from parfocal.contracts.message import (
    PEOPLE,
    SHARED,
    Account,
    Query,
    public,
)

if TYPE_CHECKING:
    from parfocal.cells.outline import Outline


def _outwards(box: Any) -> Any:
    """Round a box outwards: points are continuous, and a region is whole pixels."""
    with suppress(TypeError, ValueError, OverflowError):
        x0, y0, x1, y1 = box
        return math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)
    return box


Attribute = Literal["shape", "texture", "area", "colour"]
TextureDistance = Literal["mahalanobis", "bhattacharyya"]
PixelSizeSource = Literal["stated", "estimated", "unknown"]
CountedAs = Literal["white cell", "per 100 white cells", "not counted"]
Handles = Annotated[list[Point], Field(min_length=3, max_length=500)]
Region = Annotated[Box, BeforeValidator(_outwards)]
Resolution = Annotated[float, Field(ge=0.25, le=4)]


class Contour(Model):
    """Control points of closed cubic splines. A part that is left out stays as it was found."""

    nucleus: Annotated[list[Handles], Field(min_length=1, max_length=100)] | None = None
    cell: Handles | None = None


class Pick(Model):
    """Which cell of an image is meant, and how to outline it. By default, the central one."""

    region: Region | None = None
    at: Point | None = None
    contour: Contour | None = None
    colour_resolution: Resolution = 1
    spatial_resolution: Resolution = 1


class Cell(Model):
    box: Box
    mask: Mask = Field(repr=False)  # box-sized: 0 background, 128 cytoplasm, 255 nucleus
    cut_off: bool
    nucleated: bool
    clump: bool = False  # several cells that could not be told apart

    @classmethod
    def of(cls, outline: Outline) -> Cell:
        return cls(**{name: getattr(outline, name) for name in cls.model_fields})

    @property
    def centre(self) -> Point:
        x0, y0, x1, y1 = self.box
        return (x0 + x1) / 2, (y0 + y1) / 2

    def contour(self) -> Contour:
        """Give handles that follow this outline, for a person to move."""
        from parfocal.cells.contour import control_points
        from parfocal.cells.outline import Outline

        outline = Outline(self.box, self.mask, nucleated=self.nucleated, cut_off=self.cut_off)
        return Contour(**asdict(control_points(outline)))


class Found(Model):
    width: int
    height: int
    cells: list[Cell]  # nucleated, nearest to the centre first

    def mask(self) -> np.ndarray:
        whole = np.zeros((self.height, self.width), np.uint8)
        for cell in self.cells:
            x0, y0, x1, y1 = cell.box
            np.maximum(whole[y0:y1, x0:x1], cell.mask, out=whole[y0:y1, x0:x1])
        return whole


class MeasuredCell(Cell):
    measurements: dict[str, float]  # each name ends in its unit, if it has one
    pixel_size_um: float | None
    shape: list[Point] = Field(repr=False)  # the nucleus, normalised in size and turn


class CellFacts(Model):
    """What a library knows of a cell besides its looks."""

    label: Name
    case: Name | None = None  # an accession number
    truth: Name | None = None  # how the label was established
    clinical: dict[Name, Annotated[str, Field(max_length=20_000)]] = Field({}, max_length=200)


class Attachment(Model):
    name: Name
    file: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Match(CellFacts):
    id: str
    image: Attachment
    box: Box | None
    pixel_size_um: float | None
    videos: list[Attachment]
    distance: float
    attribute_distances: dict[str, float]

    def without_clinical_facts(self) -> Self:
        image = Attachment(name=f"cell {self.id}", file=self.image.file)
        return self.model_copy(update={"case": None, "clinical": {}, "videos": [], "image": image})


class SearchResult(Model):
    suggestion: str | None = None
    confidence: float | None = None
    reason: str | None = None  # why there is no decision, as a stable code
    explanation: str | None = None  # the same, as a sentence
    likeliest: dict[str, float] = Field(default_factory=dict)  # chances; no suggestion
    unfamiliar: bool = False  # the library has few cells of such a stain and camera, or none
    votes: dict[str, int] = Field(default_factory=dict)
    matches: list[Match] = Field(default_factory=list)
    further_matches: list[Match] = Field(default_factory=list)  # the next nearest, with no vote
    cell: MeasuredCell | None = None
    library: str
    left_out: int = 0  # cells of the excluded case
    classes: list[str]  # all that this library can suggest
    pixel_size_assumed: bool  # it was not stated
    pixel_size_source: PixelSizeSource = "unknown"
    assumed_pixel_size_um: float | None = None  # from the red cells, or else the library

    @property
    def verdict(self) -> str:
        if self.suggestion is None:
            return f"no decision. {self.explanation} {likeliest_words(self.likeliest)}".strip()
        votes = f"{self.votes[self.suggestion]} of {len(self.matches)} votes"
        return f"{self.suggestion} ({votes}, confidence {chance_words(self.confidence or 0)})"


def likeliest_words(chances: dict[str, float]) -> str:
    """Word the likeliest classes so that none passes for a suggestion; '' if there are none."""
    listed = ", ".join(f"{label} {chance_words(chance)}" for label, chance in chances.items())
    return listed and f"Likeliest: {listed}"


def chance_words(chance: float) -> str:
    """Word a chance as a percentage, and never as certainty."""
    return f"{min(chance, 0.99):.0%}"


@public(Found, PEOPLE)
class Segment(Query):
    service: ClassVar = "segmentation-worker"

    image: Rgb
    region: Region | None = None
    colour_resolution: Resolution = 1
    spatial_resolution: Resolution = 1


@public(MeasuredCell | None, PEOPLE)
class Measure(Query):
    service: ClassVar = "segmentation-worker"

    image: Rgb
    pick: Pick = Field(default_factory=Pick)
    pixel_size_um: PixelSize | None = None


@public(SearchResult, SHARED, "saw", "searched the library {library}")
class Search(Query):
    service: ClassVar = "retrieval"

    image: Rgb
    library: Name
    pick: Pick = Field(default_factory=Pick)
    pixel_size_um: PixelSize | None = None
    k: int = Field(7, ge=1, le=200)
    further: int = Field(0, ge=0, le=200)
    attributes: Annotated[list[Attribute], Field(min_length=1)] | None = None
    texture: TextureDistance = "mahalanobis"
    exclude_case: Name | None = None
    clinical: bool = True  # with the matches' cases, clinical facts, clips and file names

    def narrowed_to(self, account: Account, library_id: str | None = None) -> Self:
        if library_id in account.libraries_with_facts:
            return self
        # Leaving a case out would tell whether the library has it.
        return self.model_copy(update={"clinical": False, "exclude_case": None})

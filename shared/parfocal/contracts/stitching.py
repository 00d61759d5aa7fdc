"""Stitching: three jobs in a row, which align the tiles, draw the slide, and add it.

Each starts the next in the transaction that ends it, and gives that command as its result.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field

from parfocal.contracts.base import FileId, Model, Name, PixelSize, Point, Text
from parfocal.contracts.message import (
    STAFF,
    Step,
    public,
)
from parfocal.contracts.slides import INDEXER, AddSlide, Slide, SlideCommand
from parfocal.errors import BadInput

MAX_TILES = 30_000
MIN_TILE_SIDE = 32
MAX_SLIDE_SIDE = 1_000_000
MAX_EMPTINESS = 200  # times the tiles' own area, that a large slide may span
LARGE_SLIDE_PIXELS = 250_000_000
MIN_SPAN = 0.02  # of a tile's side

Size = tuple[int, int]  # width, height
Colour = tuple[float, float, float]


class NewTile(Model):
    name: Text  # for people
    file: FileId
    x: float  # of its top-left corner: in pixels along the tile's own axes, from any origin
    y: float


class PlacedTile(Model):
    file: str  # the name it came with
    x: float  # of its top-left corner on the slide
    y: float
    matched: bool  # False if the stage alone placed it
    group: int  # shared by tiles that matches join; only the stage relates different groups


class Scan(Model):
    slide: Slide
    tiles: list[PlacedTile]  # in the order given

    @property
    def unmatched(self) -> list[PlacedTile]:
        return [tile for tile in self.tiles if not tile.matched]


class ScanCommand(SlideCommand):
    pixel_size_um: PixelSize | None = None
    case: Name | None = None
    replace: bool = False

    def adding(self, file: str = "0" * 64) -> AddSlide:
        """Make the command that ends the work; without a file, one to rehearse."""
        return AddSlide(file=file, **self.destination())

    def destination(self) -> dict[str, Any]:
        return self.model_dump(include={"actor", "slide", "pixel_size_um", "case", "replace"})


class MatchTiles(Step):
    service: ClassVar = INDEXER

    number: int
    size: Size
    tiles: dict[int, NewTile]
    own: list[int]  # the tiles that this step makes thumbnails of
    pairs: list[tuple[int, int]]


class LitTile(NewTile):
    """At its place on the slide."""

    gain: Colour
    matched: bool


class Canvas(Model):
    size: Size
    tile_size: Size
    shading: list[Colour]
    glass: tuple[int, int, int]


@public(AddSlide, STAFF)
class DrawScan(ScanCommand):
    title: ClassVar = "blend tiles"
    bulky: ClassVar = True

    canvas: Canvas
    tiles: list[LitTile]

    def files(self) -> list[str]:
        return [tile.file for tile in self.tiles]


class Aligned(Model):
    tiles: list[PlacedTile]
    drawing: DrawScan


@public(Aligned, STAFF)
class StitchTiles(ScanCommand):
    title: ClassVar = "align tiles"
    bulky: ClassVar = True

    tiles: list[NewTile] = Field(min_length=1, max_length=MAX_TILES)

    def files(self) -> list[str]:
        return [tile.file for tile in self.tiles]


class PlaceTiles(Step):
    service: ClassVar = INDEXER

    size: Size
    stitching: StitchTiles


class DrawBlock(Step):
    service: ClassVar = INDEXER
    bulky: ClassVar = True

    number: int
    corner: tuple[int, int]
    canvas: Canvas
    tiles: list[LitTile]


class WriteScan(Step):
    service: ClassVar = INDEXER

    canvas: Canvas
    adding: AddSlide  # but for its file


def check_layout(positions: Sequence[Point], size: Size) -> None:
    """Refuse what cannot be a scan, before any time or disk is spent on it."""
    if min(size) < MIN_TILE_SIDE:
        raise BadInput(f"tiles of {size[0]} x {size[1]} pixels are too small to stitch")
    across, down = (max(values) - min(values) for values in zip(*positions, strict=True))
    width, height = across + size[0], down + size[1]
    room = max(LARGE_SLIDE_PIXELS, MAX_EMPTINESS * len(positions) * size[0] * size[1])
    if max(width, height) > MAX_SLIDE_SIDE or width * height > room:
        raise BadInput(
            f"the positions spread {len(positions)} tiles over {width:.6g} x {height:.6g} pixels; "
            "look for a stray value, and give them in pixels"
        )
    if len(positions) > 1 and across < MIN_SPAN * size[0] and down < MIN_SPAN * size[1]:
        raise BadInput("the positions put all the tiles in one place; give them in pixels")


def check_size(name: str, size: Size, expected: Size) -> None:
    """Refuse a tile whose size differs from the first tile's."""
    if size != expected:
        raise BadInput(
            f"{name} is {size[0]} x {size[1]} pixels, "
            f"but the first tile is {expected[0]} x {expected[1]}"
        )

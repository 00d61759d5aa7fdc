"""The scanners' own formats, through OpenSlide."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import openslide
from PIL import ImageColor

from parfocal.errors import BadInput
from parfocal.images.picture import decoding
from parfocal.images.pixel_size import plausible_pixel_size
from parfocal.images.slide_levels import (
    TILE_SIDE,
    Level,
    Scan,
    check_size,
    opaque,
    shrink_of,
)
from parfocal.images.tiff import MAX_TILE_PIXELS


def vendor_of(path: Path) -> str | None:
    """Give OpenSlide's name for the file's format, or None if it cannot read it."""
    return openslide.OpenSlide.detect_format(path)


def open_with_openslide(path: Path) -> Scan:
    """Open a scanner's file. Raises BadInput if it is damaged or past a limit."""
    with decoding(path, "slide"):
        handle = openslide.OpenSlide(path)
    facts = handle.properties
    check_size(path, handle.dimensions)
    for level in range(handle.level_count):  # OpenSlide ends the process if it cannot hold a tile
        tile = f"openslide.level[{level}].tile"
        sides = facts.get(f"{tile}-width", 0), facts.get(f"{tile}-height", 0)
        if math.prod(map(int, sides)) > MAX_TILE_PIXELS:
            raise BadInput(f"{path}: past the limit of {MAX_TILE_PIXELS:,} pixels a tile")
    downsamples = handle.level_downsamples
    red, green, blue, *_ = ImageColor.getrgb("#" + facts.get("openslide.background-color", "fff"))
    glass = (red, green, blue)

    def read_tile(level: int, column: int, row: int, grey: bool) -> np.ndarray:
        nonlocal handle
        # OpenSlide divides the corner by its own downsample, which comes from rounded sizes.
        x, y = (round(index * TILE_SIDE * downsamples[level]) for index in (column, row))
        with decoding(path, "slide"):
            try:
                region = handle.read_region((x, y), level, (TILE_SIDE, TILE_SIDE))
            except openslide.OpenSlideError:
                handle = openslide.OpenSlide(path)  # after one error a handle fails on everything
                raise
        return opaque(np.asarray(region), grey, glass)

    tile_size = (TILE_SIDE, TILE_SIDE)
    return Scan(
        levels=[
            Level(shrink_of(handle.dimensions, size), size, tile_size, partial(read_tile, level))
            for level, size in enumerate(handle.level_dimensions)
        ],
        pixel_size_um=plausible_pixel_size(facts.get("openslide.mpp-x")),
        bounds_origin=(
            int(facts.get("openslide.bounds-x", 0)),
            int(facts.get("openslide.bounds-y", 0)),
        ),
        glass=glass,
        close=lambda: handle.close(),
    )

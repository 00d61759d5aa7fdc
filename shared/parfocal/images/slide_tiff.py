"""TIFF and Aperio files, decoded directly: several times faster than through OpenSlide."""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from tifffile import TiffFile

from parfocal.images.companions import check_ome_names
from parfocal.images.picture import decoding, upright
from parfocal.images.pixel_size import pixel_size_of_page
from parfocal.images.slide_levels import (
    Level,
    Scan,
    check_size,
    opaque,
    picture_level,
    shrink_of,
)
from parfocal.images.tiff import MAX_TILE_PIXELS, TiffImage, images_of

MAX_STRIP_PIXELS = 4_000_000
ASPECT_TOLERANCE = 0.02


def open_tiff(path: Path) -> Scan | None:
    """Open a TIFF or Aperio file as a scan.

    None for a sound file whose kind of pixels is left to the other readers.
    """
    with ExitStack() as cleanup, decoding(path, "slide"):
        tiff = cleanup.enter_context(TiffFile(path))
        images = _pyramid(images_of(tiff))
        full = images[0]
        check_size(path, full.size)
        check_ome_names(path, tiff.pages.first.description)
        _check_last_page(tiff)
        for image in images:
            image.check()
        if not all(image.is_readable for image in images):
            return None
        white, pixel_size_um = full.white(), pixel_size_of_page(full.page)
        if len(images) == 1 and full.orientation == 1 and (mapped := full.mapped()) is not None:
            return Scan([picture_level(mapped)], pixel_size_um)
        largest = MAX_TILE_PIXELS if full.page.is_tiled else MAX_STRIP_PIXELS
        if full.orientation != 1 or any(math.prod(each.tile_size) > largest for each in images):
            pixels = upright(full.whole(white), full.orientation)
            return Scan([picture_level(pixels)], pixel_size_um)
        levels = [_level(path, image, full, white) for image in images]
        return Scan(levels, pixel_size_um, close=cleanup.pop_all().close)


def _pyramid(images: list[TiffImage]) -> list[TiffImage]:
    """Pick the first and its reduced copies, without labels, thumbnails or other focal planes."""
    full_width, full_height = images[0].size
    by_width = {full_width: images[0]}
    for image in images:
        width, height = image.size
        aspect = width * full_height / (height * full_width)
        if width < full_width and abs(aspect - 1) < ASPECT_TOLERANCE and image.page.is_tiled:
            by_width.setdefault(width, image)
    return [by_width[width] for width in sorted(by_width, reverse=True)]


def _check_last_page(tiff: TiffFile) -> None:
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise ValueError("a page is missing")


def _level(path: Path, image: TiffImage, full: TiffImage, white: float) -> Level:
    has_luma = image.has_luma

    def read_tile(column: int, row: int, grey: bool) -> np.ndarray:
        with decoding(path, "slide"):
            if grey and has_luma and (luma := image.luma(column, row)) is not None:
                return luma
            if (tile := image.tile(column, row, white)) is None:
                tile = np.full((*image.tile_size[::-1], 1), 255, np.uint8)
            return opaque(tile, grey)

    return Level(shrink_of(full.size, image.size), image.size, image.tile_size, read_tile)

"""TIFF and Aperio files, decoded directly: several times faster than through OpenSlide."""

import logging
import re
import threading
from contextlib import ExitStack
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, RESUNIT, TiffFile, TiffPage

from parfocal.images.slide_levels import (
    Level,
    Scan,
    damaged,
    opaque,
    picture_level,
    plausible_pixel_size,
    shrink_of,
)

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
UNIT_UM: dict[int, int] = {
    RESUNIT.INCH: 25_400,
    RESUNIT.CENTIMETER: 10_000,
    RESUNIT.MILLIMETER: 1_000,
}
MAX_STRIP_PIXELS = 4_000_000
ASPECT_TOLERANCE = 0.02

# It logs the damage that is raised here as one line.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def open_tiff(path: Path) -> Scan | None:
    """None for a sound file whose kind of pixels is left to the other readers."""
    with ExitStack() as cleanup:
        try:
            tiff = cleanup.enter_context(TiffFile(path))
            pages = _pyramid(tiff)
            _check_whole(tiff, pages)
            if not all(map(_is_plain, pages)):
                return None
            lock = threading.Lock()
            levels = [_level(path, page, pages[0], lock) for page in pages]
            return Scan(levels, _pixel_size_um(pages[0]), close=cleanup.pop_all().close)
        except Exception as error:  # a damaged directory makes tifffile raise almost anything
            raise damaged(path, error) from error


def _pyramid(tiff: TiffFile) -> list[TiffPage]:
    """The first page and its reduced copies, without labels, thumbnails or other focal planes."""
    if not tiff.pages:
        raise ValueError("it holds no image")
    full = tiff.pages.first
    pages = {full.imagewidth: full}
    for page in (each.aspage() for each in [*tiff.pages, *(full.pages or [])]):
        aspect = page.imagewidth * full.imagelength / (page.imagelength * full.imagewidth)
        reduced = page.imagewidth < full.imagewidth and abs(aspect - 1) < ASPECT_TOLERANCE
        if reduced and page.is_tiled:
            pages.setdefault(page.imagewidth, page)
    return [pages[width] for width in sorted(pages, reverse=True)]


def _check_whole(tiff: TiffFile, pages: list[TiffPage]) -> None:
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset or 0)
    if file.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise ValueError("a page is missing")
    for page in pages:
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file.size:
            raise ValueError("its pixels run past the end of the file")


def _is_plain(page: TiffPage) -> bool:
    kind = (page.photometric, page.samplesperpixel)
    return (
        page.bitspersample == 8
        and page.dtype == np.uint8
        and page.planarconfig == PLANARCONFIG.CONTIG
        and page.tags.valueof("Orientation", 1) == 1
        and page.compression not in (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.OJPEG)
        and (
            kind in ((PHOTOMETRIC.RGB, 3), (PHOTOMETRIC.RGB, 4), (PHOTOMETRIC.MINISBLACK, 1))
            or _has_luma(page)
        )
    )


def _has_luma(page: TiffPage) -> bool:
    return page.compression == COMPRESSION.JPEG and page.photometric == PHOTOMETRIC.YCBCR


def _level(path: Path, page: TiffPage, full: TiffPage, lock: threading.Lock) -> Level:
    size = (page.imagewidth, page.imagelength)
    tile_height, tile_width = page.chunks[:2]
    if not page.is_tiled and tile_width * tile_height > MAX_STRIP_PIXELS:
        return picture_level(np.atleast_3d(page.asarray()))
    columns = -(-size[0] // tile_width)
    file, decode, tables = page.parent.filehandle, page.decode, page.jpegtables

    def read_tile(column: int, row: int, grey: bool) -> np.ndarray:
        index = row * columns + column
        try:
            if not page.databytecounts[index]:  # never scanned
                return opaque(np.full((tile_height, tile_width, 1), 255, np.uint8), grey)
            with lock:
                file.seek(page.dataoffsets[index])
                encoded = file.read(page.databytecounts[index])
            if grey and _has_luma(page):
                return imagecodecs.jpeg8_decode(encoded, tables=tables, outcolorspace="GRAYSCALE")
            tile = decode(encoded, index, jpegtables=tables)[0]
            return opaque(np.asarray(tile)[0], grey)
        except (RuntimeError, ValueError, IndexError) as error:
            raise damaged(path, error) from error

    shrink = shrink_of((full.imagewidth, full.imagelength), size)
    return Level(shrink, size, (tile_width, tile_height), read_tile)


def _pixel_size_um(page: TiffPage) -> float | None:
    if stated := re.search(r"\|MPP = ([^|]+)", page.description):  # Aperio
        return plausible_pixel_size(stated[1])
    pixels, units = page.tags.valueof("XResolution", (0, 1))
    unit_um = UNIT_UM.get(page.resolutionunit, 0)
    return plausible_pixel_size(unit_um * units / pixels) if pixels else None

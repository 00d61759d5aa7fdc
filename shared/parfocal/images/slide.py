"""A scanned slide of any size, seen through any affine matrix."""

import math
import weakref
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from parfocal.errors import BadInput
from parfocal.images.companions import companions
from parfocal.images.picture import is_tiff, read_picture
from parfocal.images.slide_cache import ByteCache
from parfocal.images.slide_levels import Level, Scan, opaque, picture_level
from parfocal.images.slide_openslide import open_with_openslide, vendor_of
from parfocal.images.slide_tiff import open_tiff

TILE_CACHE_BYTES = 48 << 20
SMALLEST_TILE_SIDE = 128
SMALLEST_LEVEL_SIDE = 16
# A level this little coarser than a view is enlarged, to spare reading four times the pixels.
MAX_ENLARGEMENT = 1.1
FILTER_REACH = 4
ANTI_ALIAS = 0.5  # the sigma of a pixel, in its own widths
CUBIC_BELOW = 0.75  # source pixels for each one made


def open_slide(path: Path | str) -> Slide:
    """Open what OpenSlide reads, a pyramidal or plain TIFF, or an ordinary image."""
    path = Path(path)
    tiff, vendor = is_tiff(path), vendor_of(path)
    if tiff and vendor in (None, "generic-tiff", "aperio") and (scan := open_tiff(path)):
        return Slide(scan)
    if vendor:
        companions(path)  # refuses what would lead OpenSlide out of the folder
        return Slide(open_with_openslide(path))
    if path.suffix.lower() == ".mrxs":  # by itself it is a small preview
        raise BadInput(f"{path}: it needs its data folder beside it, and .mrxs in lower case")
    return Slide.of_picture(read_picture(path))


class Slide:
    """Safe to use from several threads. Damage that is only met while reading raises BadInput."""

    def __init__(self, scan: Scan) -> None:
        self.width, self.height = scan.levels[0].size
        self.pixel_size_um = scan.pixel_size_um
        self.bounds_origin = scan.bounds_origin
        self._scan = scan
        self._tiles: ByteCache[np.ndarray] = ByteCache(TILE_CACHE_BYTES)
        self._levels = _every_octave(scan.levels, self._tiles)
        # Also when the last reference goes, so that a cache of open slides may simply drop one.
        self._release = weakref.finalize(self, _release, scan, self._tiles)

    @classmethod
    def of_picture(cls, rgb: np.ndarray) -> Slide:
        """Make a slide in memory, from uint8 of shape (height, width, 1, 3 or 4)."""
        return cls(Scan([picture_level(rgb)]))

    def view(self, matrix: np.ndarray, size: tuple[int, int], *, grey: bool = False) -> np.ndarray:
        """Render a picture of `size` (width, height) whose (x, y) lies at `matrix @ (x, y, 1)`.

        It is RGB, or with `grey` its luma, which is quicker. Outside the slide is glass.
        """
        matrix = np.asarray(matrix, float)
        step = math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))
        fine_enough = sum(level.shrink[0] <= step * MAX_ENLARGEMENT for level in self._levels)
        level = self._levels[max(fine_enough - 1, 0)]
        on_level = matrix / np.array(level.shrink)[:, None]
        glass = opaque(np.array([[self._scan.glass]], np.uint8), grey)[0, 0].tolist()

        outline = on_level @ [[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]]
        low = np.maximum(np.floor(outline.min(axis=1)) - FILTER_REACH, 0)
        high = np.minimum(np.ceil(outline.max(axis=1)) + FILTER_REACH, level.size)
        if not (low < high).all():
            return np.full(size[::-1] if grey else (*size[::-1], 3), glass, np.uint8)
        source = _region(level, self._tiles, (*map(int, low), *map(int, high)), grey)
        on_level[:, 2] -= low
        return _resample(source, on_level, size, step / level.shrink[0], glass)

    def close(self) -> None:
        self._release()

    def __enter__(self) -> Slide:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _release(scan: Scan, tiles: ByteCache[np.ndarray]) -> None:
    tiles.clear()
    scan.close()


def _resample(
    source: np.ndarray, matrix: np.ndarray, size: tuple[int, int], step: float, glass: list[int]
) -> np.ndarray:
    if step > MAX_ENLARGEMENT:
        source = cv2.GaussianBlur(source, (0, 0), min(ANTI_ALIAS * math.sqrt(step**2 - 1), 2))
    # OpenCV puts whole numbers at the centres of pixels.
    shift = matrix[:, 2] + matrix[:, :2].sum(axis=1) / 2 - 0.5
    interpolation = cv2.INTER_CUBIC if step < CUBIC_BELOW else cv2.INTER_LINEAR
    return cv2.warpAffine(
        source,
        np.column_stack([matrix[:, :2], shift]),
        size,
        flags=cv2.WARP_INVERSE_MAP | interpolation,
        borderValue=glass,
    )


def _region(
    level: Level, tiles: ByteCache[np.ndarray], box: tuple[int, ...], grey: bool
) -> np.ndarray:
    """Read the pixels in a box (x0, y0, x1, y1) that lies inside the level."""
    x0, y0, x1, y1 = box
    width, height = level.tile_size
    region = np.empty((y1 - y0, x1 - x0) if grey else (y1 - y0, x1 - x0, 3), np.uint8)
    for row in range(y0 // height, (y1 - 1) // height + 1):
        for column in range(x0 // width, (x1 - 1) // width + 1):
            read = partial(level.read_tile, column, row, grey)
            tile = tiles.get((level, column, row, grey), read)
            left, top = column * width - x0, row * height - y0
            part = tile[max(-top, 0) : y1 - y0 - top, max(-left, 0) : x1 - x0 - left]
            region[max(top, 0) :, max(left, 0) :][: part.shape[0], : part.shape[1]] = part
    return region


def _every_octave(stored: list[Level], tiles: ByteCache[np.ndarray]) -> list[Level]:
    """List the file's levels, with computed ones in the gaps and beyond the coarsest."""
    levels = []
    for level, following in zip(stored, [*stored[1:], None], strict=True):
        limit = following.shrink[0] if following else math.inf
        levels.append(level)
        while level.shrink[0] * 3 <= limit and max(level.size) > SMALLEST_LEVEL_SIDE:
            level = _halved(level, tiles)
            levels.append(level)
    return levels


def _halved(parent: Level, tiles: ByteCache[np.ndarray]) -> Level:
    # While they are large, tiles halve too: a small view then decodes no more than it must.
    width, height = (
        side // 2 if side % 2 == 0 and side >= 2 * SMALLEST_TILE_SIDE else side
        for side in parent.tile_size
    )

    def read_tile(column: int, row: int, grey: bool) -> np.ndarray:
        x0, y0 = 2 * column * width, 2 * row * height
        x1, y1 = min(x0 + 2 * width, parent.size[0]), min(y0 + 2 * height, parent.size[1])
        if parent.tile_size == (2 * width, 2 * height):
            pixels = parent.read_tile(column, row, grey)[: y1 - y0, : x1 - x0]
        else:
            pixels = _region(parent, tiles, (x0, y0, x1, y1), grey)
        if (y1 - y0) % 2 or (x1 - x0) % 2:
            pad = (0, (y1 - y0) % 2, 0, (x1 - x0) % 2)
            pixels = cv2.copyMakeBorder(pixels, *pad, cv2.BORDER_REPLICATE)
        return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    shrink = (2 * parent.shrink[0], 2 * parent.shrink[1])
    size = ((parent.size[0] + 1) // 2, (parent.size[1] + 1) // 2)
    return Level(shrink, size, (width, height), read_tile)

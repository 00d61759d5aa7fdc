"""The pixels of a TIFF file, a tile or a strip at a time, however they are laid out.

Only pages are used. tifffile's `series` would open the other files that an OME-TIFF names.
"""

import io
import logging
import math
import re
import threading
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import imagecodecs
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from parfocal.contracts.base import MAX_PIXELS
from parfocal.images.jpeg_frame import jpeg_frame
from parfocal.images.samples import peak_of, to_8_bits, white_for

MAX_PAGES = 1000  # that are looked at
MAX_TILE_PIXELS = 4096**2
MAX_SAMPLES = 5  # of a pixel: CMYK and alpha
PIXELS_FOR_DEPTH = 8_000_000
# These decode to the size that the page states.
BYTE_CODECS = {
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.LZMA),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.ZSTD),
}
# These state a size of their own, as JPEG does.
PICTURE_CODECS = {
    *(COMPRESSION.JPEG2000, COMPRESSION.JPEG_2000_LOSSY, COMPRESSION.APERIO_JP2000_RGB),
    *(COMPRESSION.PNG, COMPRESSION.WEBP),
}
COLOURS_ON_PAGES = re.compile(r'channels=3\n|SizeC="3"')  # in ImageJ's words, or OME's
COLOUR_SAMPLES: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}

# It logs the damage that is raised here as one line.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def images_of(tiff: TiffFile) -> list[TiffImage]:
    """List the main image, then the rest: reduced copies, labels, thumbnails and focal planes."""
    if not tiff.pages:
        raise ValueError("it holds no image")
    pages = _some(tiff.pages)
    pages += _some(pages[0].pages or [])
    main = next((page for page in pages if not page.is_reduced), pages[0])
    alike = [page for page in pages if page.shape == main.shape]
    lock = threading.Lock()
    if len(alike) == 3 and main.ndim == 2 and COLOURS_ON_PAGES.search(main.description):
        copies = zip(*(_some(page.pages or []) for page in alike), strict=False)
        return [TiffImage(tuple(planes), lock) for planes in (alike, *copies)]
    return [TiffImage((page,), lock) for page in (main, *pages)]


def _some(pages: object) -> list[TiffPage]:
    return [page.aspage() for page in islice(pages, MAX_PAGES)]  # type: ignore[call-overload]


@dataclass(frozen=True, eq=False)
class TiffImage:
    """A strip counts as a tile. Damage raises almost anything."""

    pages: tuple[TiffPage, ...]
    lock: threading.Lock  # of the file's position

    @property
    def page(self) -> TiffPage:
        return self.pages[0]

    @property
    def size(self) -> tuple[int, int]:
        return self.page.imagewidth, self.page.imagelength

    @cached_property
    def tile_size(self) -> tuple[int, int]:
        page = self.page
        if page.is_tiled:
            return page.tilewidth, page.tilelength
        return page.imagewidth, min(page.rowsperstrip, page.imagelength)

    @cached_property
    def grid(self) -> tuple[int, int]:
        """Count the columns and rows of tiles."""
        return -(-self.size[0] // self.tile_size[0]), -(-self.size[1] // self.tile_size[1])

    @property
    def orientation(self) -> int:
        return self.page.tags.valueof("Orientation", 1)

    @property
    def has_luma(self) -> bool:
        page = self.page
        kind = (page.compression, page.photometric, page.planarconfig, page.bitspersample)
        return kind == (COMPRESSION.JPEG, PHOTOMETRIC.YCBCR, PLANARCONFIG.CONTIG, 8)

    @property
    def is_readable(self) -> bool:
        """Tell if it can be decoded here. Lab colour and fax codecs are left to other readers."""
        page = self.page
        return (
            page.compression in (COMPRESSION.JPEG, *BYTE_CODECS, *PICTURE_CODECS)
            and page.photometric in COLOUR_SAMPLES
            and (page.photometric != PHOTOMETRIC.YCBCR or self.has_luma)
            and page.dtype is not None
            and page.bitspersample >= 8
            and page.imagedepth == page.tiledepth == 1
        )

    def check(self) -> None:
        """Raise ValueError for a directory that cannot be true, before it costs any memory."""
        if min(*self.size, *self.tile_size) < 1:
            raise ValueError("it has no width or no height")
        if math.prod(self.tile_size) > max(MAX_TILE_PIXELS, 2 * math.prod(self.size)):
            raise ValueError("its tiles are far larger than the image")
        for page in self.pages:
            if page.samplesperpixel > MAX_SAMPLES:
                raise ValueError(f"a pixel has more than {MAX_SAMPLES} samples")
            if page.chunks != self.page.chunks or len(page.dataoffsets) < math.prod(page.chunked):
                raise ValueError("it has too few tiles for its size")
            ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
            if max(ends) > page.parent.filehandle.size:
                raise ValueError("its pixels run past the end of the file")

    def white(self) -> float:
        """Find the sample that stands for full brightness, from tiles spread over the image."""
        page, count = self.page, math.prod(self.grid)
        dtype = np.dtype(page.dtype)
        from_light = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK)
        if dtype.kind == "u" and (dtype.itemsize == 1 or not from_light):
            return 2**page.bitspersample - 1
        if math.prod(self.tile_size) > MAX_PIXELS:
            raise Image.DecompressionBombError
        taken = min(count, -(-PIXELS_FOR_DEPTH // math.prod(self.tile_size)))
        tiles = map(self._samples, np.linspace(0, count - 1, taken).round().astype(int).tolist())
        peaks = (peak_of(tile[..., : self._colours]) for tile in tiles if tile is not None)
        return white_for(max(peaks, default=0), dtype)

    def whole(self, white: float) -> np.ndarray:
        """Read all the pixels, as `tile` gives them, and not yet upright."""
        if math.prod(self.size) > MAX_PIXELS:
            raise Image.DecompressionBombError
        (width, height), pixels = self.tile_size, None
        for row, column in np.ndindex(self.grid[::-1]):
            if (tile := self.tile(column, row, white)) is not None:
                if pixels is None:
                    pixels = np.full((*self.size[::-1], tile.shape[2]), 255, np.uint8)
                place = pixels[row * height :, column * width :][:height, :width]
                place[:] = tile[: place.shape[0], : place.shape[1]]
        if pixels is None:
            raise ValueError("it holds no pixels")
        return pixels

    def mapped(self) -> np.ndarray | None:
        """Map plain uncompressed rows as an array that is read only where it is looked at."""
        page = self.page
        kind = (page.photometric, page.shaped[0], page.shaped[-1], page.dtype)
        plain = ((PHOTOMETRIC.RGB, 1, 3, np.uint8), (PHOTOMETRIC.MINISBLACK, 1, 1, np.uint8))
        if len(self.pages) > 1 or kind not in plain or not page.is_memmappable:
            return None
        with self.lock:
            file = page.parent.filehandle
            return np.asarray(file.memmap_array(np.uint8, page.shaped[2:], page.dataoffsets[0]))

    def tile(self, column: int, row: int, white: float) -> np.ndarray | None:
        """Read a tile as 3-dimensional uint8 grey, RGB or RGBA. None where nothing was scanned."""
        samples = self._samples(row * self.grid[0] + column)
        return None if samples is None else self._coloured(samples, white)

    def luma(self, column: int, row: int) -> np.ndarray | None:
        """Read a tile in grey. It needs `has_luma`, and is quicker than `tile`."""
        if not (encoded := self._encoded(self.page, row * self.grid[0] + column)):
            return None
        tables = self.page.jpegtables
        return imagecodecs.jpeg8_decode(encoded, tables=tables, outcolorspace="GRAYSCALE")

    @property
    def _colours(self) -> int:
        return 3 if len(self.pages) == 3 else COLOUR_SAMPLES[self.page.photometric]

    def _samples(self, index: int) -> np.ndarray | None:
        planes = []
        for page in self.pages:
            for plane in range(page.shaped[0]):
                number = plane * math.prod(self.grid) + index
                if not (encoded := self._encoded(page, number)):
                    return None
                decoded = page.decode(encoded, number, jpegtables=page.jpegtables)[0]
                planes.append(np.asarray(decoded)[0])
        return planes[0] if len(planes) == 1 else np.dstack(planes)

    def _encoded(self, page: TiffPage, number: int) -> bytes:
        with self.lock:
            page.parent.filehandle.seek(page.dataoffsets[number])
            encoded = page.parent.filehandle.read(page.databytecounts[number])
        room = math.prod(side + 16 for side in self.tile_size)  # JPEG rounds up to whole blocks
        states_a_size = encoded and page.compression not in BYTE_CODECS
        if states_a_size and _pixels_in(encoded, page.compression) > room:
            raise ValueError("a tile is larger than its directory says")
        return encoded

    def _coloured(self, samples: np.ndarray, white: float) -> np.ndarray:
        page, count = self.page, self._colours
        if page.photometric == PHOTOMETRIC.PALETTE and count == 1:
            return to_8_bits(np.asarray(page.colormap)).T[samples[..., 0]]
        colour = to_8_bits(samples[..., :count], white)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            colour = ~colour
        elif page.photometric == PHOTOMETRIC.SEPARATED:
            colour = to_8_bits(~colour[..., :3] * (~colour[..., 3:]).astype(np.uint16), 255**2)
        extra = (*page.extrasamples, EXTRASAMPLE.UNASSALPHA)[0]
        if samples.shape[2] == count or extra == EXTRASAMPLE.UNSPECIFIED:
            return np.ascontiguousarray(colour)
        alpha = to_8_bits(samples[..., count : count + 1])
        if extra == EXTRASAMPLE.ASSOCALPHA:  # already darkened by it, so only the glass is missing
            return np.minimum(colour, alpha) + ~alpha
        return np.dstack([np.broadcast_to(colour, (*colour.shape[:2], 3)), alpha])


def _pixels_in(encoded: bytes, compression: int) -> int:
    if compression != COMPRESSION.JPEG:
        return math.prod(Image.open(io.BytesIO(encoded), formats=("JPEG2000", "PNG", "WEBP")).size)
    if (frame := jpeg_frame(encoded)) is None:
        raise ValueError("a tile is not JPEG")
    return frame.width * frame.height

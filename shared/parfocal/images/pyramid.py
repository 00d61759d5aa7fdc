"""Writing a tiled, pyramidal JPEG TIFF that OpenSlide opens, a row of tiles at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

TILE_SIDE = 512
QUALITY = 90
LEVEL_STEP = 4  # JPEG decodes straight to a quarter of the size
UM_PER_CM = 10_000
BIGTIFF_FROM_PIXELS = 1 << 30

Row = Sequence[bytes]  # JPEG tiles, from left to right


def encode_tiles(picture: np.ndarray) -> list[Row]:
    """Encode an RGB picture as rows of tiles. Its last pixels are repeated to fill them."""
    height, width = picture.shape[:2]
    padding = (0, -height % TILE_SIDE, 0, -width % TILE_SIDE)
    picture = cv2.copyMakeBorder(picture, *padding, cv2.BORDER_REPLICATE)
    return [
        [
            _encode(picture[top : top + TILE_SIDE, left : left + TILE_SIDE])
            for left in range(0, width, TILE_SIDE)
        ]
        for top in range(0, height, TILE_SIDE)
    ]


def write_pyramid(
    path: Path, rows: Iterable[Row], size: tuple[int, int], pixel_size_um: float | None
) -> None:
    """Write rows of tiles that cover `size` (width, height) from the top, and their reductions.

    Only the next level, a sixteenth of the file, is held in memory.
    """
    width, height = size
    with tifffile.TiffWriter(path, bigtiff=width * height >= BIGTIFF_FROM_PIXELS) as tiff:
        shrink = 1
        while True:
            shape = (-(-height // shrink), -(-width // shrink), 3)
            per_cm = UM_PER_CM / (pixel_size_um * shrink) if pixel_size_um else None
            reduced: list[Row] = []
            tiff.write(
                _reducing(rows, reduced),
                shape=shape,
                dtype=np.uint8,
                tile=(TILE_SIDE, TILE_SIDE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                subfiletype=int(shrink > 1),
                resolution=(per_cm, per_cm) if per_cm else None,
                resolutionunit="centimeter" if per_cm else "none",
                software="Parfocal",
                metadata=None,
            )
            if max(shape) <= 2 * TILE_SIDE:
                break
            rows, shrink = reduced, shrink * LEVEL_STEP


def _reducing(rows: Iterable[Row], reduced: list[Row]) -> Iterator[bytes]:
    """Yield each tile, and meanwhile add the next level's rows to `reduced`."""
    rows = iter(rows)
    while band := list(islice(rows, LEVEL_STEP)):
        reduced += encode_tiles(
            np.vstack([np.hstack([*map(_decode_reduced, row)]) for row in band])
        )
        yield from chain.from_iterable(band)


def _encode(tile: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(tile), QUALITY, subsampling="420"))


def _decode_reduced(tile: bytes) -> np.ndarray:
    bgr = cv2.imdecode(np.frombuffer(tile, np.uint8), cv2.IMREAD_REDUCED_COLOR_4)
    return cv2.cvtColor(np.asarray(bgr), cv2.COLOR_BGR2RGB)

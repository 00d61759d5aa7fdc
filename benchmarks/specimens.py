"""Generated slides: distinct tissue in any amount, look-alike sections, and empty fields."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from benchmarks.fields import camera_faults

TILE = 512
LEVEL_RATIO = 4
JPEG_QUALITY = 70
GLASS = 242
STROMA_DENSITY = (0.10, 0.42, 0.22)
NUCLEUS_RGB = (72, 38, 112)
NUCLEI_A_TILE = 330
NUCLEUS_RADIUS_PX = 6


def tissue(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    """Stroma with gaps and nuclei, about as dense in detail as a real H&E section."""
    depth = sum(_clouds(width, height, grain, rng) for grain in (4, 16, 64))
    shades = GLASS * np.exp(-np.linspace(0, 2.5, 256)[:, None] * STROMA_DENSITY)
    image = cv2.applyColorMap(
        (100 + 45 * depth).clip(0, 255).astype(np.uint8), shades.astype(np.uint8)[:, None]
    )
    count = NUCLEI_A_TILE * width * height // TILE**2
    _draw_nuclei(image, rng.uniform(0, (width, height), (count, 2)), rng)
    return cv2.blur(image, (3, 3))


def look_alike(section: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The next section: the same glands and stroma, exactly in place, but other nuclei."""
    red = cv2.GaussianBlur(section[..., 0], (0, 0), 1.5)
    nuclei = (red < np.percentile(red[red < 230], 18)).astype(np.uint8)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    hole = cv2.dilate(nuclei, disc) > 0
    kept = (~hole).astype(np.float32)[..., None]
    around = cv2.GaussianBlur(section * kept, (0, 0), 8)
    around /= cv2.GaussianBlur(kept, (0, 0), 8)[..., None] + 1e-6
    image = np.where(hole[..., None], around.astype(np.uint8), section)
    places = np.argwhere(nuclei)[:, ::-1]
    count = round(len(places) / (np.pi * NUCLEUS_RADIUS_PX**2))
    _draw_nuclei(image, rng.choice(places, count) + rng.normal(0, 12, (count, 2)), rng)
    return image


def empty_fields(count: int, seed: int) -> Iterator[np.ndarray]:
    """Blank glass, dusty glass, and noise of every grain, through the camera's faults."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        image = np.full((768, 1024, 3), GLASS, np.uint8)
        if number % 3 == 1:
            _draw_nuclei(image, rng.uniform(0, (1024, 768), (rng.integers(1, 30), 2)), rng)
        elif number % 3 == 2:
            grey = 150 + 40 * _clouds(1024, 768, 2 ** rng.integers(0, 6), rng)
            image[:] = grey.clip(0, 255)[..., None]
        yield camera_faults(image, rng)


def write_tissue_slide(path: Path, side: int, seed: int, tissue_share: float = 1) -> None:
    """A square JPEG pyramid whose left part is tissue. No two tiles are alike."""
    tiles = side // TILE
    small = TILE // LEVEL_RATIO
    reduced = np.full((tiles * small, tiles * small, 3), GLASS, np.uint8)
    rng = np.random.default_rng(seed)

    def encoded_tiles() -> Iterator[bytes]:
        for row, column in np.ndindex(tiles, tiles):
            if column >= tissue_share * tiles:
                yield _glass_tile()
                continue
            tile = tissue(TILE, TILE, rng)
            reduced[row * small :, column * small :][:small, :small] = _reduce(tile)
            yield _jpeg(tile)

    options = {"tile": (TILE, TILE), "compression": "jpeg", "metadata": None}
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        shape = (tiles * TILE, tiles * TILE, 3)
        tiff.write(encoded_tiles(), shape=shape, dtype=np.uint8, **options)
        while True:
            tiff.write(reduced, subfiletype=1, compressionargs={"level": JPEG_QUALITY}, **options)
            if len(reduced) <= 2 * TILE:
                break
            reduced = _reduce(reduced)


def _clouds(width: int, height: int, grain: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((height // grain + 1, width // grain + 1), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _draw_nuclei(image: np.ndarray, centres: np.ndarray, rng: np.random.Generator) -> None:
    axes = 2 * NUCLEUS_RADIUS_PX * rng.uniform(0.7, 1.3, centres.shape)
    colours = rng.uniform(0.7, 1.5, (len(centres), 1)) * NUCLEUS_RGB
    angles = rng.uniform(0, 180, len(centres))
    for *box, colour in zip(*(a.tolist() for a in (centres, axes, angles, colours)), strict=True):
        cv2.ellipse(image, box, colour, cv2.FILLED)


def _reduce(image: np.ndarray) -> np.ndarray:
    scale = 1 / LEVEL_RATIO
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _jpeg(tile: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(tile, level=JPEG_QUALITY))


@cache
def _glass_tile() -> bytes:
    return _jpeg(np.full((TILE, TILE, 3), GLASS, np.uint8))

"""The camera's shading and each tile's exposure, from the tiles themselves.

Where two tiles show the same spot, any difference is the light's, whatever the spot holds. So
tissue is never mistaken for shadow, however few the tiles. Bare glass, which is equally bright
everywhere, adds what overlaps cannot show: the middle of the field, and the exposure of islands.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from parfocal.slides.stitching.layout import Size, neighbour_pairs, overlap
from parfocal.slides.stitching.placement import Placement
from parfocal.slides.stitching.shading import LIKELY_SIZES, flat_field, terms

THUMBNAIL_SIDE = 96
RIM = 1.2  # thumbnail pixels that smoothing has mixed with their mirror image
SAMPLES = 12_000
SAMPLES_EACH = (16, 400)  # the least and the most, for an overlap or a tile
USABLE_LEVELS = (12, 252)  # neither lost in noise nor clipped
SMOOTH_LEVELS = 1.5
GLASS_WITHIN = 0.04  # of the brightest smooth places
OVERLAP_ERROR = 0.01  # these three are in logarithms, so shares of the brightness
GLASS_ERROR = 0.03
LIKELY_EXPOSURE = 0.05
REWEIGHTINGS = 2
WHITE = (255, 255, 255)


@dataclass(frozen=True)
class Lighting:
    shading: np.ndarray  # for `flat_field`
    gains: np.ndarray  # the RGB factors that even out each tile's exposure
    glass: tuple[int, ...]  # the colour of bare glass after both, or else white


class _Spots(NamedTuple):
    points: np.ndarray
    colours: np.ndarray  # logarithms
    usable: np.ndarray
    smooth: np.ndarray


class _Equations(NamedTuple):
    """terms @ shading + tiles @ (each tile's exposure, then the glass's colour) = values"""

    terms: np.ndarray
    tiles: sparse.csr_array
    values: np.ndarray
    error: float


def thumbnail(tile: np.ndarray) -> np.ndarray:
    """All that `estimate_lighting` needs of a tile: RGB, and in a fourth plane its roughness."""
    while min(tile.shape[:2]) >= 4 * THUMBNAIL_SIDE and not any(n % 2 for n in tile.shape[:2]):
        tile = cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # quick
    shape = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    small = cv2.resize(tile.astype(np.float32), shape, interpolation=cv2.INTER_AREA)
    green = small[..., 1]
    roughness = cv2.dilate(np.abs(green - cv2.blur(green, (3, 3))), np.ones((5, 5), np.uint8))
    planes = np.dstack([cv2.GaussianBlur(small, (3, 3), 0.6), roughness])
    return np.rint(planes).astype(np.uint8)


def estimate_lighting(thumbnails: np.ndarray, placement: Placement, size: Size) -> Lighting:
    random = np.random.default_rng(0)
    overlaps = _overlap_equations(thumbnails, placement, size, random)
    shading, exposures = _fit([overlaps])

    tiles = np.repeat(np.arange(len(thumbnails)), _samples_each(len(thumbnails)))
    spots = _look(thumbnails, tiles, random.random((len(tiles), 2)) * size, size)
    spot_terms = terms(spots.points, size)
    glass = _is_glass(spots, spots.colours - spot_terms @ shading - exposures[tiles])
    if (known := glass & spots.usable).any():
        count = len(thumbnails)
        unknowns = _one_hot(tiles[known], count) + _one_hot(np.full(known.sum(), count), count)
        bare = _Equations(spot_terms[known], unknowns, spots.colours[known], GLASS_ERROR)
        shading, exposures = _fit([overlaps, bare])

    gains = np.exp(np.median(exposures, axis=0) - exposures)
    columns, rows = (spots.points[glass] / size * THUMBNAIL_SIDE).astype(int).T
    factors = flat_field(shading, size, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))[rows, columns]
    corrected = (np.exp(spots.colours[glass]) * factors * gains[tiles[glass]]).clip(max=255)
    colour = tuple(map(round, np.median(corrected, axis=0))) if glass.any() else WHITE
    return Lighting(shading.round(5), gains.round(4), colour)


def _overlap_equations(
    thumbnails: np.ndarray, placement: Placement, size: Size, random: np.random.Generator
) -> _Equations:
    pairs = neighbour_pairs(placement.positions, size)
    first, second = np.repeat(pairs, _samples_each(len(pairs)), axis=0).T
    offsets = placement.positions[second] - placement.positions[first]
    low, high = overlap(offsets, size)
    rim = RIM * np.array(size) / THUMBNAIL_SIDE
    room = high - low - 2 * rim
    points = low + rim + room * random.random(low.shape)
    here = _look(thumbnails, first, points, size)
    there = _look(thumbnails, second, points - offsets, size)
    # Tiles that only the stage has aligned can be compared only where a small slip is no matter.
    same = (placement.groups[first] == placement.groups[second]) | (here.smooth & there.smooth)
    kept = same & here.usable & there.usable & (room > 0).all(axis=1)
    return _Equations(
        terms(here.points[kept], size) - terms(there.points[kept], size),
        _one_hot(first[kept], len(thumbnails)) - _one_hot(second[kept], len(thumbnails)),
        (here.colours - there.colours)[kept],
        OVERLAP_ERROR,
    )


def _samples_each(count: int) -> int:
    return int(np.clip(SAMPLES // max(count, 1), *SAMPLES_EACH))


def _look(thumbnails: np.ndarray, tiles: np.ndarray, points: np.ndarray, size: Size) -> _Spots:
    columns, rows = (points / size * THUMBNAIL_SIDE - 0.5).T
    *rgb, roughness = (
        ndimage.map_coordinates(plane, [tiles, rows, columns], float, order=1, mode="nearest")
        for plane in np.moveaxis(thumbnails, -1, 0)
    )
    levels = np.column_stack(rgb)
    usable = ((levels > USABLE_LEVELS[0]) & (levels < USABLE_LEVELS[1])).all(axis=1)
    return _Spots(points, np.log(levels.clip(1)), usable, roughness < SMOOTH_LEVELS)


def _is_glass(spots: _Spots, corrected: np.ndarray) -> np.ndarray:
    """Smooth, and about as bright as anything on the slide."""
    brightness = corrected.mean(axis=1)
    return spots.smooth & (brightness > np.quantile(brightness, 0.95) - GLASS_WITHIN)


def _one_hot(columns: np.ndarray, tile_count: int) -> sparse.csr_array:
    return sparse.eye_array(tile_count + 1, format="csr")[columns]


def _fit(equations: list[_Equations]) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest shading and exposures, with less and less heed to equations that misfit."""
    dense = np.vstack([each.terms for each in equations])
    tiles = sparse.vstack([each.tiles for each in equations], format="csr")
    values = np.vstack([each.values for each in equations])
    errors = np.concatenate([np.full(len(each.values), each.error) for each in equations])
    # Nothing is assumed about the colour of glass, which is the last unknown.
    likely = np.concatenate([LIKELY_SIZES, np.full(tiles.shape[1] - 1, LIKELY_EXPOSURE), [1e3]])
    misses = np.zeros(len(values))
    for _ in range(1 + REWEIGHTINGS):
        scales = 1 / np.hypot(errors, misses)[:, None]
        left, right, wanted = dense * scales, (tiles * scales).tocsr(), values * scales
        cross = right.T @ left
        normal = sparse.block_array([[left.T @ left, cross.T], [cross, right.T @ right]])
        normal = (normal + sparse.diags_array(likely**-2)).tocsc()
        solution = spsolve(normal, np.vstack([left.T @ wanted, right.T @ wanted]))
        shading, exposures = np.split(solution, [len(LIKELY_SIZES)])
        misses = np.abs(dense @ shading + tiles @ exposures - values).mean(axis=1)
    return shading, exposures[:-1]

"""The camera's shading and each tile's exposure, from the tiles themselves.

Where two tiles show the same spot, any difference is the light's, whatever the spot holds. So
tissue is never mistaken for shadow, however few the tiles. Bare glass, which is about as bright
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
from parfocal.slides.stitching.shading import LIKELY_SIZES, brightest, terms

THUMBNAIL_SIDE = 96
RIM = 1.2  # thumbnail pixels that smoothing has mixed with their mirror image
SAMPLES = 12_000
SAMPLES_EACH = (4, 400)  # the least and the most, for an overlap or a tile
USABLE_LEVELS = (12, 252)  # neither lost in noise nor clipped
SMOOTH_LEVELS = 1.5
GLASS_WITHIN = 0.04  # of the brightest smooth places
OVERLAP_ERROR = 0.01  # these are in logarithms, so shares of the brightness
GLASS_ERROR = 0.006  # of a whole tile: its own streaks do not average out with more samples
LIKELY_EXPOSURE = 0.05
LIKELY_TINT = 0.01  # mountant and stray stain keep glass from being quite the same everywhere
ANY_COLOUR = 1000
SLIP_ERRORS = (0.001, 0.01)  # for each grey level of roughness: within a group, and between two
REWEIGHTINGS = 3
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
    roughness: np.ndarray  # in grey levels


class _Equations(NamedTuple):
    """terms @ shading + tiles @ unknowns = values, give or take errors.

    The unknowns are each tile's exposure, then the tint of its glass, then the colour of all glass.
    """

    terms: np.ndarray
    tiles: sparse.csr_array
    values: np.ndarray
    errors: np.ndarray


def thumbnail(tile: np.ndarray) -> np.ndarray:
    """Reduce a tile to what `estimate_lighting` needs: RGB, and its roughness as a fourth plane."""
    while min(tile.shape[:2]) >= 4 * THUMBNAIL_SIDE and not any(n % 2 for n in tile.shape[:2]):
        tile = cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # quick
    shape = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    small = cv2.resize(tile.astype(np.float32), shape, interpolation=cv2.INTER_AREA)
    green = small[..., 1]
    roughness = cv2.dilate(np.abs(green - cv2.blur(green, (3, 3))), np.ones((5, 5), np.uint8))
    planes = np.dstack([cv2.GaussianBlur(small, (3, 3), 0.6), roughness])
    return np.rint(planes).astype(np.uint8)


def estimate_lighting(thumbnails: np.ndarray, placement: Placement, size: Size) -> Lighting:
    """Fit the camera's shading, each tile's gain and the colour of glass to the placed tiles."""
    count, random = len(thumbnails), np.random.default_rng(0)
    overlaps = _overlap_equations(thumbnails, placement, size, random)
    shading, exposures = _fit([overlaps], LIKELY_EXPOSURE)

    tiles = np.repeat(np.arange(count), _samples_each(count))
    spots = _look(thumbnails, tiles, random.random((len(tiles), 2)) * size, size)
    spot_terms = terms(spots.points, size)
    glass = _is_glass(spots, spots.colours - spot_terms @ shading - exposures[tiles])
    known = glass & spots.usable
    unknowns = _unknowns(count, tiles[known], count + tiles[known], np.full(known.sum(), 2 * count))
    errors = np.full(known.sum(), GLASS_ERROR * np.sqrt(_samples_each(count)))
    bare = _Equations(spot_terms[known], unknowns, spots.colours[known], errors)
    shading, exposures = _fit([overlaps, bare], _spread(exposures, placement.positions))

    gains = np.exp(np.median(exposures, axis=0) - exposures)
    lit = spots.colours - spot_terms @ shading + brightest(shading, size)
    colours = (np.exp(lit) * gains[tiles])[glass].clip(max=255)
    colour = tuple(map(round, np.median(colours, axis=0))) if glass.any() else WHITE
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
    # The rougher the spot, the more a slip matters; and tiles that no match joins may slip far.
    slips = np.where(placement.groups[first] == placement.groups[second], *SLIP_ERRORS)
    errors = np.hypot(OVERLAP_ERROR, slips * np.maximum(here.roughness, there.roughness))
    kept = here.usable & there.usable & (room > 0).all(axis=1)
    return _Equations(
        terms(here.points[kept], size) - terms(there.points[kept], size),
        _unknowns(len(thumbnails), first[kept]) - _unknowns(len(thumbnails), second[kept]),
        (here.colours - there.colours)[kept],
        errors[kept],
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
    usable = (levels.min(axis=1) > USABLE_LEVELS[0]) & (levels.max(axis=1) < USABLE_LEVELS[1])
    return _Spots(points, np.log(levels.clip(1)), usable, roughness)


def _is_glass(spots: _Spots, corrected: np.ndarray) -> np.ndarray:
    """Mark what is smooth, and about as bright as anything on the slide."""
    brightness = corrected.mean(axis=1)
    bright = brightness > np.quantile(brightness, 0.95) - GLASS_WITHIN
    return (spots.roughness < SMOOTH_LEVELS) & bright


def _spread(exposures: np.ndarray, positions: np.ndarray) -> float:
    """Measure how much the exposures differ, apart from a slope across the slide.

    In overlaps such a slope looks just like a tilt of the shading. The steadier the camera is
    otherwise, the surer it is that the shading is to blame.
    """
    plane = np.column_stack([positions, np.ones(len(positions))])
    slope, _, rank, _ = np.linalg.lstsq(plane, exposures)
    squares = ((exposures - plane @ slope) ** 2).mean(axis=1).sum()
    return float(np.sqrt((squares + LIKELY_EXPOSURE**2) / (len(plane) - rank + 1)))


def _unknowns(tile_count: int, *columns: np.ndarray) -> sparse.csr_array:
    """Make rows for `_Equations.tiles`, each the sum of one unknown from each of `columns`."""
    identity = sparse.eye_array(2 * tile_count + 1, format="csr")
    return sum(identity[each] for each in columns)


def _fit(equations: list[_Equations], exposure_spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Fit the likeliest shading and exposures, with ever less heed to equations that misfit."""
    dense = np.vstack([each.terms for each in equations])
    tiles = sparse.vstack([each.tiles for each in equations], format="csr")
    values = np.vstack([each.values for each in equations])
    errors = np.concatenate([each.errors for each in equations])
    tile_count = tiles.shape[1] // 2
    per_tile = np.repeat([exposure_spread, LIKELY_TINT], tile_count)
    likely = np.concatenate([LIKELY_SIZES, per_tile, [ANY_COLOUR]])
    misses = np.zeros(len(values))
    for _ in range(1 + REWEIGHTINGS):
        scales = (errors / (errors**2 + misses**2))[:, None]
        left, right, wanted = dense * scales, (tiles * scales).tocsr(), values * scales
        cross = right.T @ left
        normal = sparse.block_array([[left.T @ left, cross.T], [cross, right.T @ right]])
        normal = (normal + sparse.diags_array(likely**-2)).tocsc()
        solution = spsolve(normal, np.vstack([left.T @ wanted, right.T @ wanted]))
        shading, exposures = np.split(solution, [len(LIKELY_SIZES)])
        misses = np.abs(dense @ shading + tiles @ exposures - values).mean(axis=1)
    return shading, exposures[:tile_count]

"""Tell nucleus from cytoplasm inside an outlined cell."""

from math import ceil

import cv2
import numpy as np

from parfocal.cells.segmentation.light import GLASS_LEVEL
from parfocal.cells.segmentation.masks import fill, holes, outer_contours, radius_of
from parfocal.compiled import kernel

TONE = 0.5  # transmittance to this power is what is thresholded
PURPLE = np.array([0.1, 1, -1])  # chromatin absorbs green and passes blue
RIDGE = 0.015  # keeps the discriminant from following noise
SPLIT = 0.48  # of the way from cytoplasm to chromatin
LOCAL_SPLIT = 0.4  # likewise, between the levels in nearby tiles
LOCAL_WEIGHT = 0.8
DENSEST_CYTOPLASM = 0.7  # of chromatin; stops a bare nucleus from being split in two
MAX_HOLE_SHARE = 0.03  # of the nucleus; smaller holes are nucleoli or pale chromatin
MIN_THICKNESS_SHARE = 0.45  # of the thickest lobe

# Lengths in radii of the cell.
TILE = 0.25
SMOOTHING = 0.025
THINNEST = 0.04  # half-width; anything thinner is the dark rim of the cell or a row of granules


def find_nucleus(balanced: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Find the mask of the nucleus, all lobes, within the mask of a cell."""
    radius = radius_of(cell)
    tones = 1 - ((np.arange(256, dtype=np.float32) + 4) / (GLASS_LEVEL + 4)) ** TONE
    absorbed = cv2.LUT(balanced, tones)
    step = int(radius / 15) + 1
    sample = absorbed[::step, ::step][cell[::step, ::step]]
    if not len(sample):
        return np.zeros_like(cell)
    axis = _chromatin_axis(sample)
    chromatin = cv2.transform(absorbed, axis[None])
    dense = cell & (chromatin > _thresholds(chromatin, cell, *_two_levels(sample @ axis)))
    side = 2 * ceil(2 * SMOOTHING * radius) + 1
    nucleus = cv2.GaussianBlur(dense.astype(np.float32), (side, side), SMOOTHING * radius) > 0.5
    largest_hole = MAX_HOLE_SHARE * np.count_nonzero(nucleus)
    fill(nucleus, [hole for hole in holes(nucleus) if cv2.contourArea(hole) < largest_hole])
    side = 2 * round(THINNEST * radius) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return _thick_pieces(cv2.morphologyEx(nucleus.view(np.uint8), cv2.MORPH_OPEN, disc) > 0) & cell


def _chromatin_axis(colours: np.ndarray) -> np.ndarray:
    """Find the direction in colour that best parts this cell's chromatin from its cytoplasm.

    A split by purple gives two classes, and Fisher's discriminant between them gives the axis. So
    it leans one way against an eosinophil's red granules and another against deep blue cytoplasm.
    """
    values = colours @ PURPLE
    is_dense = values > sum(_two_levels(values)) / 2
    if not 5 < np.count_nonzero(is_dense) < len(colours) - 5:
        return PURPLE
    (dense_mean, dense_spread), (pale_mean, pale_spread) = (
        _mean_and_covariance(colours[side]) for side in (is_dense, ~is_dense)
    )
    spread = dense_spread + pale_spread
    spread += (RIDGE * spread.trace() + 1e-6) * np.eye(3)
    axis = np.linalg.solve(spread, dense_mean - pale_mean)
    return axis if axis @ dense_mean > 0 else PURPLE


def _mean_and_covariance(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.ones(len(colours)) @ colours / len(colours)
    return mean, (colours - mean).T @ (colours - mean) / len(colours)


def _thresholds(chromatin: np.ndarray, cell: np.ndarray, low: float, high: float) -> np.ndarray:
    """Set levels between cytoplasm and chromatin: partly the whole cell's, partly the local."""
    low = min(low, DENSEST_CYTOPLASM * high)
    overall = low + SPLIT * (high - low)
    tile = TILE * radius_of(cell)
    rows, columns = (max(round(side / tile), 1) for side in cell.shape)
    sums = cv2.GaussianBlur(_tile_sums(chromatin, cell, overall, rows, columns), (3, 3), 0)
    doubt = 0.02 * tile**2  # pixels' worth of the overall levels, for tiles that lack a class
    lows = (sums[..., 0] + doubt * low) / (sums[..., 1] + doubt)
    highs = (sums[..., 2] + doubt * high) / (sums[..., 3] + doubt)
    local = lows + LOCAL_SPLIT * (highs - lows)
    return cv2.resize(overall + LOCAL_WEIGHT * (local - overall), cell.shape[::-1])


def _two_levels(values: np.ndarray) -> tuple[float, float]:
    """Find the medians of the pale and the dense values."""
    values = np.sort(values)
    count = len(values)
    low, high = values[int(0.03 * count)], values[int(0.97 * count)]
    for _ in range(4):
        pale = min(int(values.searchsorted(low + SPLIT * (high - low))), count - 1)
        low, high = values[pale // 2], values[(pale + count) // 2]
    return float(low), float(high)


@kernel("float32[:, :]", "bool_[:, :]", "float64", "int64", "int64")
def _tile_sums(
    values: np.ndarray, cell: np.ndarray, threshold: float, rows: int, columns: int
) -> np.ndarray:
    """Sum and count, for each tile, the cell's values below the threshold, then above."""
    height, width = cell.shape
    sums = np.zeros((rows, columns, 4), np.float32)
    for y in range(height):
        tiles = sums[y * rows // height]
        for x in range(width):
            if cell[y, x]:
                column, side = int(x * (columns / width)), 2 * (values[y, x] > threshold)
                tiles[column, side] += values[y, x]
                tiles[column, side + 1] += 1
    return sums


def _thick_pieces(nucleus: np.ndarray) -> np.ndarray:
    """Drop granules and the dark rim of the cell, which are thin beside any lobe."""
    pieces = outer_contours(nucleus)
    if len(pieces) < 2:
        return nucleus
    # Area over perimeter is half the thickness of a band.
    thicknesses = [cv2.contourArea(piece) / len(piece) for piece in pieces]
    least = MIN_THICKNESS_SHARE * max(thicknesses)
    kept = np.zeros_like(nucleus)
    fill(
        kept,
        [piece for piece, thickness in zip(pieces, thicknesses, strict=True) if thickness >= least],
    )
    return kept & nucleus

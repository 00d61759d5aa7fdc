"""Which tiles may overlap, judging by the stage, and how to share them out."""

import numpy as np
from scipy.spatial import KDTree

Size = tuple[int, int]  # width, height

REACH = 0.3  # of a tile's side: how wrong the stage may be about the step between two tiles
DIRECTIONS = 8
BAND_TILES = 5
BATCH_TILES = 36
BATCH_PIXELS = 40_000_000


def neighbour_pairs(positions: np.ndarray, size: Size) -> np.ndarray:
    """Pair each tile with its nearest in each direction, if they may overlap, as rows (i < j)."""
    places = positions / size
    pairs = set()
    for tile, near in enumerate(KDTree(places).query_ball_point(places, 1 + REACH, p=np.inf)):
        others = np.setdiff1d(near, [tile])
        dx, dy = (places[others] - places[tile]).T
        by_distance = np.argsort(np.hypot(dx, dy), kind="stable")
        directions = np.rint(np.arctan2(dy, dx) / (2 * np.pi) * DIRECTIONS) % DIRECTIONS
        _, firsts = np.unique(directions[by_distance], return_index=True)
        pairs |= {(min(tile, other), max(tile, other)) for other in others[by_distance[firsts]]}
    return np.array(sorted(pairs), int).reshape(-1, 2)


def batches(positions: np.ndarray, size: Size) -> list[tuple[np.ndarray, np.ndarray]]:
    """Share the tiles and their pairs out as (tiles, pairs), each occurring once.

    A batch is a compact patch, so that few tiles are read twice.
    """
    band = (positions[:, 1] - positions[:, 1].min()) / size[1] // BAND_TILES
    order = np.lexsort((positions[:, 0], band))
    length = int(np.clip(BATCH_PIXELS // (size[0] * size[1]), 1, BATCH_TILES))
    pairs = neighbour_pairs(positions, size)
    owners = np.argsort(order)[pairs].min(axis=1) // length
    return [
        (order[start : start + length], pairs[owners == start // length])
        for start in range(0, len(order), length)
    ]


def overlap(offset: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Give the low and high corner, in a tile, of what it shares with one at `offset`."""
    return np.maximum(offset, 0), np.minimum(offset, 0) + size


def crop(image: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Give a view of the image between two (x, y) corners."""
    return image[low[1] : high[1], low[0] : high[0]]

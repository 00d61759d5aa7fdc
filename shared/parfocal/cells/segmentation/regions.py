"""From colour clusters to connected regions: the last two steps of the paper's pipeline."""

import numpy as np

from parfocal.compiled import kernel, subroutine

UNCLAIMED = -1


def connected_regions(cluster_map: np.ndarray, *, min_pixels: int) -> np.ndarray:
    """Label the connected regions of each cluster with numbers from 0.

    Regions of fewer than `min_pixels` (the paper's T2) are removed, and their neighbours grow
    into the gap. If every region is that small, the image is one region.
    """
    return np.maximum(_regions(cluster_map, min_pixels), 0)


@kernel("int32[:, :]", "int64")
def _regions(cluster_map: np.ndarray, min_pixels: int) -> np.ndarray:
    region_map = _large_components(cluster_map, min_pixels)
    _grow(region_map)
    return region_map


@subroutine
def _root(parent: np.ndarray, pixel: int) -> int:
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@subroutine
def _large_components(cluster_map: np.ndarray, min_pixels: int) -> np.ndarray:
    height, width = cluster_map.shape
    parent = np.empty(height * width, np.int64)  # a component's root is its first pixel
    for row in range(height):
        for column in range(width):
            pixel, cluster = row * width + column, cluster_map[row, column]
            joins_left = column > 0 and cluster_map[row, column - 1] == cluster
            parent[pixel] = parent[pixel - 1] if joins_left else pixel
            if row > 0 and cluster_map[row - 1, column] == cluster:
                above, own = _root(parent, pixel - width), _root(parent, pixel)
                parent[max(above, own)] = min(above, own)
    areas = np.zeros(len(parent), np.int32)
    for pixel in range(len(parent)):
        parent[pixel] = parent[parent[pixel]]
        areas[parent[pixel]] += 1
    regions = np.empty(len(parent), np.int32)
    used = 0
    for pixel in range(len(parent)):
        if parent[pixel] != pixel:
            regions[pixel] = regions[parent[pixel]]
        elif areas[pixel] >= min_pixels:
            regions[pixel] = used
            used += 1
        else:
            regions[pixel] = UNCLAIMED
    return regions.reshape(height, width)


@subroutine
def _grow(region_map: np.ndarray) -> None:
    """Grow breadth first, so that each unclaimed pixel goes to the nearest region."""
    height, width = region_map.shape
    queue = np.empty((height * width, 2), np.int32)
    queued = 0
    for row in range(height):
        for column in range(width):
            if region_map[row, column] != UNCLAIMED:
                queue[queued, 0], queue[queued, 1] = row, column
                queued += 1
    served = 0
    while served < queued < len(queue):
        row, column = queue[served, 0], queue[served, 1]
        served += 1
        for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            y, x = row + down, column + right
            if 0 <= y < height and 0 <= x < width and region_map[y, x] == UNCLAIMED:
                region_map[y, x] = region_map[row, column]
                queue[queued, 0], queue[queued, 1] = y, x
                queued += 1

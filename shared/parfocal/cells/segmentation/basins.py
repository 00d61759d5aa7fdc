"""The watershed of a map: which peak each pixel belongs to."""

import numpy as np

from parfocal.compiled import kernel, subroutine


def basins(heights: np.ndarray, mask: np.ndarray, *, saddle: float) -> np.ndarray:
    """Label the pixels of a mask from 1 by their peak, and all others 0.

    Two peaks are one unless the pass between them is below `saddle` times the lower one.
    """
    pixels = np.flatnonzero(mask)
    return _flood(heights, pixels[np.argsort(-heights.ravel()[pixels], kind="stable")], saddle)


@kernel("float32[:, :]", "int64[:]", "float64")
def _flood(heights: np.ndarray, highest_first: np.ndarray, saddle: float) -> np.ndarray:
    rows, columns = heights.shape
    labels = np.zeros((rows, columns), np.int32)
    parent = np.zeros(len(highest_first) + 1, np.int32)  # a lower label has a higher peak
    peaks = np.zeros(len(parent), np.float32)
    used = 0
    for pixel in highest_first:
        row, column = divmod(pixel, columns)
        own, steepest = 0, -np.inf
        for y in range(max(row - 1, 0), min(row + 2, rows)):
            for x in range(max(column - 1, 0), min(column + 2, columns)):
                if labels[y, x] == 0:
                    continue
                other = _root(parent, labels[y, x])
                if own and own != other and heights[row, column] >= saddle * peaks[max(own, other)]:
                    parent[max(own, other)] = min(own, other)
                    own = other = min(own, other)
                if heights[y, x] > steepest:
                    own, steepest = other, heights[y, x]
        if own == 0:
            own = used = used + 1
            parent[own], peaks[own] = own, heights[row, column]
        labels[row, column] = own
    numbers = np.zeros(used + 1, np.int32)
    kept = 0
    for label in range(1, used + 1):
        kept += parent[label] == label
        numbers[label] = kept if parent[label] == label else numbers[parent[label]]
    for pixel in highest_first:
        row, column = divmod(pixel, columns)
        labels[row, column] = numbers[labels[row, column]]
    return labels


@subroutine
def _root(parent: np.ndarray, label: int) -> int:
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label

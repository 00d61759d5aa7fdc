"""The library's cells nearest to a query, by the learned metric or by chosen attributes."""

from collections.abc import Collection

import numpy as np

from parfocal.cells.attributes import ATTRIBUTES
from parfocal.cells.model import Model
from parfocal.compiled import kernel, subroutine

LEAF_ROWS = 64


class Index:
    """Embedded points, in the leaves of a k-d tree. A search skips the leaves that are too far.

    It is exact, so no answer depends on which points share a leaf, or an index.
    """

    def __init__(self, points: np.ndarray) -> None:
        points = np.asarray(points, np.float32)
        self._rows = _in_leaves(points)
        # The last leaf is filled with copies. Leaves lie axis by axis, to be scanned in parallel.
        filled = np.pad(self._rows, (0, -len(points) % LEAF_ROWS), "edge")
        leaves = points[filled].reshape(-1, LEAF_ROWS, points.shape[1])
        self._leaves = np.ascontiguousarray(leaves.transpose(0, 2, 1))
        self._boxes = np.stack([leaves.min(axis=1).T, leaves.max(axis=1).T]).copy("C")
        self.nbytes = self._rows.nbytes + self._leaves.nbytes + self._boxes.nbytes

    def __len__(self) -> int:
        return len(self._rows)

    def points(self) -> np.ndarray:
        """Give the points, in the order in which they were given."""
        filled = self._leaves.transpose(0, 2, 1).reshape(-1, self._leaves.shape[1])
        return filled[np.argsort(self._rows)]

    def nearest(
        self, point: np.ndarray, k: int, excluded: np.ndarray | None = None, reach: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows and distances of up to k points within reach, nearest first, ties by row.

        `excluded` has a bool for each row.
        """
        excluded = np.zeros(0, bool) if excluded is None else excluded
        return _nearest(self._leaves, self._boxes, self._rows, excluded, point, k, reach)


def smallest(
    distances: np.ndarray, k: int, rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find the rows and values of the k smallest distances, smallest first, ties by row."""
    limit = np.partition(distances, k - 1)[k - 1] if k < len(distances) else np.inf
    places = np.flatnonzero(distances <= limit)
    rows = places if rows is None else rows[places]
    order = np.lexsort((rows, distances[places]))[:k]
    return rows[order], distances[places[order]]


def paper_distances(
    model: Model,
    query_vector: np.ndarray,
    vectors: np.ndarray,
    attributes: Collection[str],
    texture: str = "mahalanobis",
) -> np.ndarray:
    """Sum the chosen attributes' distances with the paper's weights.

    Raises ValueError for an unknown name.
    """
    total = np.zeros(len(vectors))
    for name, weight in model.paper.weights_for(attributes).items():
        total += weight * model.paper.distances(query_vector, vectors, name, texture)
    return total


def attribute_distances(
    model: Model, query_vector: np.ndarray, vectors: np.ndarray, texture: str = "mahalanobis"
) -> dict[str, np.ndarray]:
    """Measure the query's distance from each vector, in each attribute.

    0 is the same, and 1 as far as two of the library's cells usually are.
    """
    return {
        name: model.paper.distances(query_vector, vectors, name, texture) for name in ATTRIBUTES
    }


def _in_leaves(points: np.ndarray) -> np.ndarray:
    """Order the rows by halving them again and again along the axis on which they differ most."""
    rows = np.arange(len(points), dtype=np.int32)
    parts = [rows]
    while parts:
        if len(part := parts.pop()) > LEAF_ROWS:
            axis = points[part[:: len(part) // LEAF_ROWS]].var(axis=0).argmax()
            middle = -(-len(part) // (2 * LEAF_ROWS)) * LEAF_ROWS
            part[:] = part[np.argpartition(points[part, axis], middle)]
            parts += part[:middle], part[middle:]
    return rows


@kernel(
    "float32[:, :, :]", "float32[:, :, :]", "int32[:]", "bool_[:]", "float32[:]", "int64", "float64"
)
def _nearest(
    leaves: np.ndarray,
    boxes: np.ndarray,
    rows: np.ndarray,
    excluded: np.ndarray,
    point: np.ndarray,
    k: int,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    found, distances, count = np.empty(k + 1, np.int64), np.empty(k + 1), 0
    bounds, gaps = _distances_to_boxes(boxes, point), np.empty(LEAF_ROWS, np.float32)
    first = bounds.argmin() if len(bounds) else 0
    for turn in range(len(bounds)):
        leaf = (first + turn) % len(bounds)  # the nearest first, which shortens the reach most
        if bounds[leaf] > reach:
            continue
        _measure(leaves[leaf], point, gaps)
        for place, row in enumerate(rows[leaf * LEAF_ROWS : (leaf + 1) * LEAF_ROWS]):
            if gaps[place] <= reach and not (len(excluded) > 0 and excluded[row]):
                _insert(found, distances, count, row, gaps[place])
                count = min(count + 1, k)
                reach = distances[k - 1] if count == k else reach
    return found[:count], distances[:count]


@subroutine
def _measure(leaf: np.ndarray, point: np.ndarray, distances: np.ndarray) -> None:
    distances[:] = 0
    for axis in range(len(point)):
        line, coordinate = leaf[axis], point[axis]
        for place in range(len(line)):
            gap = line[place] - coordinate
            distances[place] += gap * gap
    for place in range(len(distances)):
        distances[place] = np.sqrt(distances[place])


@subroutine
def _distances_to_boxes(boxes: np.ndarray, point: np.ndarray) -> np.ndarray:
    # Summed as a point's are, so that rounding never puts a box further than a point in it.
    squares = np.zeros(boxes.shape[2], np.float32)
    for axis in range(len(point)):
        lows, highs, coordinate = boxes[0, axis], boxes[1, axis], point[axis]
        for leaf in range(len(squares)):
            gap = max(lows[leaf] - coordinate, coordinate - highs[leaf], np.float32(0))
            squares[leaf] += gap * gap
    return np.sqrt(squares)


@subroutine
def _insert(rows: np.ndarray, distances: np.ndarray, count: int, row: int, distance: float) -> None:
    while count and (distance, row) < (distances[count - 1], rows[count - 1]):
        rows[count], distances[count] = rows[count - 1], distances[count - 1]
        count -= 1
    rows[count], distances[count] = row, distance

"""The library's cells nearest to a query, by the learned metric or by chosen attributes."""

from collections.abc import Collection

import numpy as np

from parfocal.cells.attributes import ATTRIBUTES
from parfocal.cells.model import Model
from parfocal.compiled import kernel

SCAN_ROWS = 60_000  # a search looks at this many points, so it is exact up to this size
LISTS = 512
SAMPLE_PER_LIST = 32
CLUSTERING_ROUNDS = 6
CHUNK_ROWS = 2048


class Index:
    """Embedded points, sorted into lists around centres. A search scans the nearest lists."""

    def __init__(self, points: np.ndarray) -> None:
        points = np.asarray(points, np.float32)
        if len(points) > SCAN_ROWS:
            self._centres = _cluster(points)
            lists = _nearest_centres(points, self._centres)
        else:
            self._centres = np.zeros((1, points.shape[1]))
            lists = np.zeros(len(points), np.int16)
        self._rows = np.argsort(lists, kind="stable")
        self._starts = np.searchsorted(lists[self._rows], np.arange(len(self._centres) + 1))
        self._points = np.ascontiguousarray(points[self._rows])

    def __len__(self) -> int:
        return len(self._rows)

    def nearest(
        self, point: np.ndarray, k: int, excluded: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows and distances of up to k points, nearest first, ties by row.

        `excluded` has a bool for each row.
        """
        point = np.array(point, np.float32).ravel()
        rows, squares, wanted = [], [], max(SCAN_ROWS, k)
        for near in np.argsort(((self._centres - point) ** 2).sum(axis=1), kind="stable"):
            span = slice(self._starts[near], self._starts[near + 1])
            kept = slice(None) if excluded is None else ~excluded[self._rows[span]]
            rows.append(self._rows[span][kept])
            squares.append(_squared_distances(self._points[span], point)[kept])
            wanted -= len(rows[-1])
            if wanted <= 0:
                break
        found, found_squares = smallest(np.concatenate(squares), k, np.concatenate(rows))
        return found, np.sqrt(found_squares)


def smallest(
    distances: np.ndarray, k: int, rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and values of the k smallest distances, smallest first, ties by row."""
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
    """The paper's weighted sum over the chosen attributes. ValueError for an unknown name."""
    total = np.zeros(len(vectors))
    for name, weight in model.paper.weights_for(attributes).items():
        total += weight * model.paper.distances(query_vector, vectors, name, texture)
    return total


def attribute_distances(
    model: Model, query_vector: np.ndarray, vectors: np.ndarray, texture: str = "mahalanobis"
) -> dict[str, np.ndarray]:
    """For each attribute: 0 is the same, 1 as far as two of the library's cells usually are."""
    return {
        name: model.paper.distances(query_vector, vectors, name, texture) for name in ATTRIBUTES
    }


def _cluster(points: np.ndarray) -> np.ndarray:
    """A few rounds of k-means on an evenly spaced sample."""
    sample = points[np.linspace(0, len(points) - 1, LISTS * SAMPLE_PER_LIST).astype(int)]
    centres = sample[::SAMPLE_PER_LIST].astype(np.float64)
    for _ in range(CLUSTERING_ROUNDS):
        lists = _nearest_centres(sample, centres)
        np.add.at(centres, lists, sample)  # the old centre counts too, so no list is empty
        centres /= np.bincount(lists, minlength=LISTS)[:, None] + 1
    return centres


def _nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    half_squares = (centres**2).sum(axis=1) / 2
    lists = np.empty(len(points), np.int16)
    for start in range(0, len(points), CHUNK_ROWS):
        closeness = points[start : start + CHUNK_ROWS] @ centres.T
        closeness -= half_squares
        lists[start : start + CHUNK_ROWS] = closeness.argmax(axis=1)
    return lists


@kernel("float32[:, :]", "float32[:]")
def _squared_distances(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    squares = np.empty(len(points), np.float32)
    for row in range(len(points)):
        total = np.float32(0)
        for axis in range(len(point)):
            gap = points[row, axis] - point[axis]
            total += gap * gap
        squares[row] = total
    return squares

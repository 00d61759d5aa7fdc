"""The paper's metric: a weighted sum of distances in nuclear shape, texture, area and colour."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from parfocal.cells import layout
from parfocal.cells.simplex import downhill_simplex
from parfocal.cells.texture import bhattacharyya, mahalanobis

ATTRIBUTES = ("shape", "texture", "area", "colour")
TEXTURE_DISTANCES = ("mahalanobis", "bhattacharyya")
CHOICES = [choice for size in (1, 2, 3, 4) for choice in combinations(ATTRIBUTES, size)]
NEIGHBOURS = 7
TYPICAL_QUERIES = 16  # enough to find the median distance

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _euclidean(query: np.ndarray, references: np.ndarray) -> np.ndarray:
    return np.linalg.norm((references - query).astype(np.float64), axis=1)


DISTANCES: dict[str, tuple[slice, Distance]] = {
    "shape": (layout.SHAPE, _euclidean),
    "mahalanobis": (layout.TEXTURE, mahalanobis),
    "bhattacharyya": (layout.TEXTURE, bhattacharyya),
    "area": (slice(layout.AREA, layout.AREA + 1), _euclidean),
    "colour": (layout.COLOUR, _euclidean),
}


@dataclass(frozen=True)
class PaperMetric:
    typical: np.ndarray  # for each of DISTANCES, its median between two cells of the library
    weights: np.ndarray  # (CHOICES, ATTRIBUTES); a row sums to 1

    def weights_for(self, attributes: Collection[str]) -> dict[str, float]:
        choice = tuple(name for name in ATTRIBUTES if name in attributes)
        if not choice or set(attributes) != set(choice):
            raise ValueError(f"choose attributes among {', '.join(ATTRIBUTES)}")
        weights = self.weights[CHOICES.index(choice)]
        return {name: float(weights[ATTRIBUTES.index(name)]) for name in choice}

    def distances(
        self, query: np.ndarray, vectors: np.ndarray, attribute: str, texture: str = "mahalanobis"
    ) -> np.ndarray:
        """Measure the query's distance from each vector in one attribute.

        0 is the same, and 1 as far as two of the library's cells usually are.
        """
        if texture not in TEXTURE_DISTANCES:
            raise ValueError(f"the texture distance is {' or '.join(TEXTURE_DISTANCES)}")
        name = texture if attribute == "texture" else attribute
        return _raw_distances(query, vectors, name) / self.typical[list(DISTANCES).index(name)]


def fit_paper_metric(vectors: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> PaperMetric:
    """Fit, for every choice of attributes, the weights that maximise the paper's J.

    `classes` and `groups` are integers; a cell's neighbours never come from its own group.
    """
    typical = np.array([_typical_distance(vectors, name) for name in DISTANCES])
    even = np.array([np.isin(ATTRIBUTES, choice) / len(choice) for choice in CHOICES])
    metric = PaperMetric(typical, even)
    related = groups[:, None] == groups
    if len(vectors) == 0 or (~related).sum(axis=1).min() < NEIGHBOURS:
        return metric
    tables = [[metric.distances(query, vectors, name) for query in vectors] for name in ATTRIBUTES]
    distances = np.array(tables, np.float32)
    distances[:, related] = distances.max() + 1
    weights = even.copy()
    for row in weights:
        row[row > 0] = _best_weights(distances[row > 0], classes)
    return PaperMetric(typical, weights)


def _raw_distances(query: np.ndarray, vectors: np.ndarray, name: str) -> np.ndarray:
    columns, distance = DISTANCES[name]
    return distance(query[columns].astype(np.float32), vectors[:, columns].astype(np.float32))


def _typical_distance(vectors: np.ndarray, name: str) -> float:
    rows = range(0, len(vectors) - 1, max(len(vectors) // TYPICAL_QUERIES, 1))
    pairs = [_raw_distances(vectors[row], np.delete(vectors, row, axis=0), name) for row in rows]
    median = float(np.median(pairs)) if pairs else 0.0
    return median if median > 1e-9 else 1.0


def _best_weights(distances: np.ndarray, classes: np.ndarray) -> np.ndarray:
    def weights(point: np.ndarray) -> np.ndarray:
        unscaled = np.exp(np.append(point, 0))  # positive, wherever the simplex goes
        return unscaled / unscaled.sum()

    def cost(point: np.ndarray) -> float:
        overall = np.einsum("a,aqr->qr", weights(point).astype(np.float32), distances)
        return -_criterion(overall, classes)

    return weights(downhill_simplex(cost, np.zeros(len(distances) - 1)))


def _criterion(distances: np.ndarray, classes: np.ndarray) -> float:
    """Compute J: the sum over the classes of the share of their cells that win their own vote."""
    nearest = np.argpartition(distances, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
    rows = np.arange(len(classes))
    votes = np.eye(classes.max() + 1)[classes[nearest]].sum(axis=1)
    own = votes[rows, classes]
    votes[rows, classes] = 0
    return float(((own > votes.max(axis=1)) / np.bincount(classes)[classes]).sum())

"""A score for each class, learned from the library's own labels by kernel ridge regression."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parfocal.cells import layout
from parfocal.cells.conditions import conditions_of, lie_apart, rarities
from parfocal.cells.space import Space, fit_space

KERNEL_FALL = 1.5  # the kernel is exp(-this) between unrelated cells
RIDGE, JITTER = 0.2, 1e-3
LANDMARKS = 1024  # the kernel is centred on so many cells; more add only time
CLASS_NEIGHBOURS = 5  # the landmarks of its class that a cell is compared with
SAY_OF_OTHERS = 0.05  # on an abnormal class, of the laboratories that have none of it
FEW_OTHERS = 0.05  # a share of the cells that is not worth a regression of its own


@dataclass(frozen=True)
class Regression:
    landmarks: np.ndarray  # (landmarks, features) float16: directions
    classes: np.ndarray  # of the landmarks
    conditions: np.ndarray  # of the same
    coefficients: np.ndarray  # (landmarks, classes)

    def cosines(self, directions: np.ndarray) -> np.ndarray:
        return directions @ self._columns

    def scores(self, cosines: np.ndarray) -> np.ndarray:
        """Give (cells, classes): near 1 for a cell's class and near 0 for the others."""
        return _kernel(cosines) @ self.coefficients

    def likeness(self, cosines: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Average each cell's cosines with the nearest landmarks of the class given for it."""
        own = np.where(self.classes == classes[:, None], np.maximum(cosines, 0), 0)
        return np.sort(own, axis=1)[:, -CLASS_NEIGHBOURS:].mean(axis=1)

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.landmarks.T.astype(np.float64)  # or a sum's rounding would follow the batch


def fit_metric(
    vectors: np.ndarray, classes: np.ndarray, abnormal: np.ndarray
) -> tuple[Space, Regression]:
    """Learn from float32 vectors, in Nyström's approximation.

    `abnormal` has a bool for each class, and `classes` index it; not all of them need occur.
    """
    features, conditions = vectors[:, layout.FEATURES], conditions_of(vectors)
    weights = rarities(conditions, classes)
    space = fit_space(features, np.unique(classes, return_inverse=True)[1], weights)
    directions = space.directions(features)
    waits = np.random.default_rng(0).exponential(size=len(weights)) / weights
    rows = np.sort(np.argsort(waits, kind="stable")[:LANDMARKS])  # the rare ones sooner
    design = _kernel(directions @ directions[rows].T)
    gram = _gram(design, weights) + RIDGE * design[rows] + JITTER * np.eye(len(rows))
    coefficients = design.T @ (np.eye(len(abnormal))[classes] * weights[:, None])
    for others, labels in _by_others(conditions, classes, abnormal).items():
        muted = _gram(design[list(others)], (1 - SAY_OF_OTHERS) * weights[list(others)])
        coefficients[:, labels] = np.linalg.solve(gram - muted, coefficients[:, labels])
    landmarks = directions[rows].astype(np.float16)
    return space, Regression(landmarks, classes[rows], conditions[rows], coefficients)


def _by_others(
    conditions: np.ndarray, classes: np.ndarray, abnormal: np.ndarray
) -> dict[tuple[int, ...], list[int]]:
    """Group the classes by the rows that get less say on them.

    A laboratory with no blasts would teach that a cell in its stain is never one.
    """
    sharing = defaultdict(list)
    for label in np.unique(classes).tolist():
        others = np.array([], int)
        if abnormal[label]:
            others = np.flatnonzero(lie_apart(conditions, conditions[classes == label]))
        sharing[tuple(others) if len(others) > FEW_OTHERS * len(classes) else ()].append(label)
    return sharing


def _gram(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = design * np.sqrt(weights)[:, None]
    return weighted.T @ weighted


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(KERNEL_FALL * (cosines - 1), dtype=np.float64)

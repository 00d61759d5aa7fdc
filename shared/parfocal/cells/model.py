"""All that is learned from a library: both metrics, confidence, and when to refuse."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from threadpoolctl import threadpool_limits

from parfocal.cells import layout
from parfocal.cells.attributes import PaperMetric, fit_paper_metric
from parfocal.cells.calibration import Calibration, calibrate
from parfocal.cells.folds import case_groups
from parfocal.cells.metric import LearnedMetric, fit_metric

FIT_CELLS_PER_CLASS = 400
FIT_CELLS = 4000  # in all, so that fitting takes seconds however many classes there are
SIMPLEX_CELLS = 400
EMBED_ROWS = 512  # at a time, to bound memory
PARTS = {"learned": LearnedMetric, "paper": PaperMetric, "calibration": Calibration}


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]  # sorted
    counts: np.ndarray  # how many cells of each class it was fitted on
    points: np.ndarray  # those cells, embedded, class by class
    learned: LearnedMetric
    paper: PaperMetric
    calibration: Calibration

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Map vectors to (n, d) float32 points, whose Euclidean distance is the default metric."""
        starts = range(0, max(len(vectors), 1), EMBED_ROWS)
        chunks = (vectors[start : start + EMBED_ROWS, layout.FEATURES] for start in starts)
        return np.vstack([self.learned.embed(chunk) for chunk in chunks])

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "classes": np.array(self.classes, str),
            "counts": self.counts,
            "points": self.points,
        }
        for part in PARTS:
            for name, value in vars(getattr(self, part)).items():
                arrays[f"{part}.{name}"] = np.asarray(value)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Model":
        parts = {
            part: kind(*(arrays[f"{part}.{field.name}"][()] for field in fields(kind)))
            for part, kind in PARTS.items()
        }
        return cls(tuple(arrays["classes"].tolist()), arrays["counts"], arrays["points"], **parts)


def fit(vectors: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> Model:
    """Learn from one cell or more, with a label and a case ('' for none) for each.

    Where there are too many, the first of each class are used, so pass them in content order.
    """
    names, classes = np.unique(np.asarray(labels, str), return_inverse=True)
    rows = _first_of_each_class(classes, FIT_CELLS)
    vectors, classes = vectors[rows], classes[rows]
    few = _first_of_each_class(classes, SIMPLEX_CELLS)
    with threadpool_limits(1):  # the order of a sum, and so its rounding, follows the threads
        learned = fit_metric(vectors[:, layout.FEATURES], classes, len(names))
        duplicates = learned.first_duplicates(vectors[:, layout.FEATURES])
        groups = _held_out_groups(np.asarray(cases, str)[rows], duplicates, classes)
        paper = fit_paper_metric(vectors[few], classes[few], groups[few])
        calibration = calibrate(vectors, classes, groups)
        points = learned.embed(vectors[np.argsort(classes, kind="stable"), layout.FEATURES])
    return Model(tuple(names.tolist()), np.bincount(classes), points, learned, paper, calibration)


def _held_out_groups(cases: np.ndarray, duplicates: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Group cells that must not vouch for each other: a case, or copies of one picture.

    A group that holds most of a class is broken up, since without it the class would be unknown.
    """
    groups = case_groups(cases)[duplicates]
    for label, size in enumerate(np.bincount(classes)):
        shares = np.bincount(groups[classes == label]) / size
        rows = np.flatnonzero(np.isin(groups, np.flatnonzero(shares > 0.5)))
        groups[rows] = 2 * len(groups) + rows  # numbers that no group has
    return groups


def _first_of_each_class(classes: np.ndarray, total: int) -> np.ndarray:
    """Choose rows for about `total` cells, shared as evenly as the classes' sizes allow."""
    ranks = np.empty(len(classes), int)
    for label, size in enumerate(np.bincount(classes)):
        ranks[classes == label] = np.arange(size)
    limit = np.sort(ranks)[:total][-1]
    return np.flatnonzero(ranks <= min(limit, FIT_CELLS_PER_CLASS - 1))

"""Cross-validation of a library, through the very functions that a search uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from parfocal.cells.folds import assign_folds, case_groups
from parfocal.cells.model import Model, fit
from parfocal.cells.neighbours import Index, paper_distances, smallest
from parfocal.cells.vote import NEIGHBOURS, Decision, decide

PAPER_ATTRIBUTES = ("shape", "texture", "area")  # the paper leaves colour out


@dataclass(frozen=True)
class Score:
    confusion: np.ndarray  # counts: a row for each true class; the last column is no decision

    @property
    def accuracy(self) -> float:
        """No decision counts as wrong."""
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def j(self) -> float:
        """The paper's criterion: the sum of the classes' own accuracies."""
        return float((np.diag(self.confusion) / self.confusion.sum(axis=1)).sum())


@dataclass(frozen=True)
class Suspect:
    """A cell that may be mislabelled."""

    row: int
    label: str
    looks_like: str
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    classes: tuple[str, ...]  # the order of the confusion matrices
    folds: int  # fewer than asked where there are fewer cases
    default: Score
    paper: Score
    suspects: list[Suspect]  # the likeliest first


def evaluate(
    vectors: np.ndarray,
    labels: np.ndarray,
    cases: np.ndarray,
    *,
    folds: int = 10,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Judge each cell by a model and neighbours from the other folds only.

    `progress` is told the folds done and their number. ValueError without two folds to compare.
    """
    labels, cases = np.asarray(labels, str), np.asarray(cases, str)
    names, numbers = np.unique(labels, return_inverse=True)
    groups = case_groups(cases)
    folds = min(folds, len(np.unique(groups)))
    if folds < 2:
        raise ValueError("cross-validation needs two folds, and cells of two cases or more")
    fold_of = assign_folds(numbers, groups, folds)
    decisions: dict[int, tuple[Decision, Decision]] = {}
    for fold in range(folds):
        held = fold_of == fold
        model = fit(vectors[~held], labels[~held], cases[~held])
        searches = _search(model, vectors[~held], labels[~held], vectors[held])
        decisions.update(zip(np.flatnonzero(held).tolist(), searches, strict=True))
        if progress:
            progress(fold + 1, folds)
    default, paper = zip(*(decisions[row] for row in range(len(labels))), strict=True)
    classes = tuple(names.tolist())
    scores = (_score(classes, labels, default), _score(classes, labels, paper))
    return Evaluation(classes, folds, *scores, _suspects(labels, default))


def _search(
    model: Model, vectors: np.ndarray, labels: np.ndarray, queries: np.ndarray
) -> Iterator[tuple[Decision, Decision]]:
    """Each query's decision by the default metric, and by the paper's."""
    index = Index(model.embed(vectors))
    for query, point in zip(queries, model.embed(queries), strict=True):
        rows, distances = index.nearest(point, NEIGHBOURS)
        default = decide(model, query, labels[rows], distances)
        overall = paper_distances(model, query, vectors, PAPER_ATTRIBUTES)
        rows, distances = smallest(overall, NEIGHBOURS)
        yield default, decide(model, query, labels[rows], distances)


def _score(classes: tuple[str, ...], labels: np.ndarray, decisions: tuple[Decision, ...]) -> Score:
    columns = {name: column for column, name in enumerate([*classes, None])}
    confusion = np.zeros((len(classes), len(columns)), int)
    for label, decision in zip(labels, decisions, strict=True):
        confusion[columns[label], columns[decision.suggestion]] += 1
    return Score(confusion)


def _suspects(labels: np.ndarray, decisions: tuple[Decision, ...]) -> list[Suspect]:
    suspects = [
        Suspect(row, label, decision.suggestion, decision.confidence)
        for row, (label, decision) in enumerate(zip(labels.tolist(), decisions, strict=True))
        if decision.suggestion is not None and decision.suggestion != label
    ]
    return sorted(suspects, key=lambda suspect: -suspect.confidence)

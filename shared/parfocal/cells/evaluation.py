"""Cross-validation of a library, through the very functions that a search uses."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from parfocal.cells.attributes import NEIGHBOURS
from parfocal.cells.fitting import fit
from parfocal.cells.folds import assign_folds, case_groups
from parfocal.cells.model import Model
from parfocal.cells.neighbours import Index, paper_distances, smallest
from parfocal.cells.vote import Decision, decide
from parfocal.errors import BadInput

PAPER_ATTRIBUTES = ("shape", "texture", "area")  # the paper leaves colour out


@dataclass(frozen=True)
class Score:
    confusion: np.ndarray  # counts: a row for each true class; the last column is no decision

    @property
    def accuracy(self) -> float:
        """Give the share of cells that were classed rightly. No decision counts as wrong."""
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def j(self) -> float:
        """Give the paper's criterion: the sum of the classes' own accuracies."""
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


def plan_folds(labels: np.ndarray, cases: np.ndarray, folds: int) -> np.ndarray:
    """Assign each cell a fold. There are no more folds than cases."""
    groups = case_groups(np.asarray(cases, str))
    if (folds := min(folds, len(np.unique(groups)))) < 2:
        raise BadInput("cross-validation needs cells of two cases or more")
    return assign_folds(np.unique(labels, return_inverse=True)[1], groups, folds)


def judge_fold(
    vectors: np.ndarray, labels: np.ndarray, cases: np.ndarray, held: np.ndarray
) -> dict[str, np.ndarray]:
    """Suggest the held cells' classes ('' for none), by a model and neighbours from the rest."""
    model = fit(vectors[~held], labels[~held], cases[~held])
    default, paper = zip(*_search(model, vectors[~held], labels[~held], vectors[held]), strict=True)
    return {
        "rows": np.flatnonzero(held),
        "default": np.array([decision.suggestion or "" for decision in default]),
        "confidence": np.array([decision.confidence for decision in default]),
        "paper": np.array(paper),
    }


def summarise(labels: np.ndarray, folds: Sequence[Mapping[str, np.ndarray]]) -> Evaluation:
    """Score both metrics over all the folds, and list the cells that may be mislabelled."""
    rows, default, confidence, paper = (
        np.concatenate([fold[name] for fold in folds])
        for name in ("rows", "default", "confidence", "paper")
    )
    classes, truth = tuple(np.unique(labels).tolist()), labels[rows]
    wrong = np.flatnonzero((default != "") & (default != truth))
    suspects = [
        Suspect(int(rows[n]), str(truth[n]), str(default[n]), float(confidence[n]))
        for n in wrong[np.lexsort((rows[wrong], -confidence[wrong]))]
    ]
    scores = (_score(classes, truth, default), _score(classes, truth, paper))
    return Evaluation(classes, len(folds), *scores, suspects)


def _search(
    model: Model, vectors: np.ndarray, labels: np.ndarray, queries: np.ndarray
) -> Iterator[tuple[Decision, str]]:
    """Yield each query's decision by the default metric, and the vote by the paper's."""
    index = Index(model.embed(vectors))
    for query, point in zip(queries, model.embed(queries), strict=True):
        rows, _ = index.nearest(point, NEIGHBOURS)
        default = decide(model, query, labels[rows])
        overall = paper_distances(model, query, vectors, PAPER_ATTRIBUTES)
        rows, _ = smallest(overall, NEIGHBOURS)
        yield default, _plain_vote(labels[rows])


def _plain_vote(labels: np.ndarray) -> str:
    """Give the commonest label, or '' for a tie. The model would hide the paper's mistakes."""
    (winner, most), *others = Counter(labels.tolist()).most_common(2)
    return "" if others and others[0][1] == most else winner


def _score(classes: tuple[str, ...], labels: np.ndarray, suggestions: np.ndarray) -> Score:
    columns = {name: column for column, name in enumerate([*classes, ""])}
    confusion = np.zeros((len(classes), len(columns)), int)
    for label, suggestion in zip(labels, suggestions, strict=True):
        confusion[columns[label], columns[suggestion]] += 1
    return Score(confusion)

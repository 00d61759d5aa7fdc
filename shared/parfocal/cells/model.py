"""All that is learned from a library: both metrics, confidence, and when to refuse."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
from threadpoolctl import threadpool_limits

from parfocal.cells import layout
from parfocal.cells.attributes import PaperMetric, fit_paper_metric
from parfocal.cells.calibration import Calibration, Evidence, calibrate
from parfocal.cells.conditions import conditions_of, distances_from, unfamiliarity
from parfocal.cells.folds import assign_folds, case_groups
from parfocal.cells.metric import Regression, fit_metric
from parfocal.cells.names import abnormal_among, is_blast
from parfocal.cells.nuclear_form import NuclearForms, fit_nuclear_forms, has_form_of_blast
from parfocal.cells.sampling import in_turns
from parfocal.cells.space import TINY, Space, principal_axes

FIT_CELLS_PER_CLASS = 400
FIT_CELLS = 4000  # in all, so that fitting takes seconds however many classes there are
SIMPLEX_CELLS = 400
FOLDS = 4
EMBED_ROWS = 512  # at a time, to bound memory
DUPLICATE_COSINE = 0.93  # two pictures of one cell are more alike than this, and two cells less
FORM_OPINION = 0.04  # its weight on an unfamiliar microscope, beside 1 for the scores
MISFIT_WEIGHT = 0.02  # in standard deviations of remoteness
UNFAMILIAR_BLASTS = 1.5  # a distance between conditions
BLAST_SHARE = 0.55  # of the best score
TRAITS = 16
TRAIT_WEIGHT = 0.25  # the usual distance in traits; two classes are 1.4 apart in chances
DECISIVENESS = 3  # the power of the chances that places a cell, among its likeliest class
PARTS = {
    "space": Space,
    "regression": Regression,
    "forms": NuclearForms,
    "paper": PaperMetric,
    "calibration": Calibration,
}


@dataclass(frozen=True)
class Opinion:
    """What a model makes of one cell."""

    chances: dict[str, float]  # highest first
    unfamiliarity: float  # of its microscope, from 0 to 1
    is_unlike: bool  # every class of the library
    misfit: float  # of its nucleus's size and shape to the likeliest class
    may_be_blast: bool  # and the library has none from this microscope to tell by


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]  # sorted
    counts: np.ndarray  # how many cells of each class it was fitted on
    points: np.ndarray  # those cells, embedded, class by class
    traits: np.ndarray  # (features, TRAITS): the main axes of their looks
    space: Space
    regression: Regression
    forms: NuclearForms
    paper: PaperMetric
    calibration: Calibration

    def opinion(self, vector: np.ndarray, *, to_scale: bool = True) -> Opinion:
        """Judge one cell. It is `to_scale` unless its pixel size was only assumed."""
        evidence = _evidence(self.space, self.regression, self.forms, vectors := vector[None])
        (chances,), unfamiliar = self._chances(vectors, evidence.scores, to_scale=to_scale)
        return Opinion(
            chances={
                self.classes[n]: float(chances[n]) for n in np.argsort(-chances, kind="stable")
            },
            unfamiliarity=unfamiliar.item(),
            is_unlike=self.calibration.are_unlike(evidence, unfamiliar).item(),
            misfit=float(self.forms.misfits(vectors[:, layout.FEATURES])[0, chances.argmax()]),
            may_be_blast=self._may_be_blast(vector, evidence.scores[0]),
        )

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Map vectors to (n, d) float32 points, whose Euclidean distance is the default metric.

        A cell's neighbours are classed as it is and, among those, look most like it.
        """
        starts = range(0, max(len(vectors), 1), EMBED_ROWS)
        return np.vstack([self._embed(vectors[start : start + EMBED_ROWS]) for start in starts])

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(vars(self)[name]) for name in vars(self) if name not in PARTS}
        for part, kind in PARTS.items():
            for field in fields(kind):
                arrays[f"{part}.{field.name}"] = np.asarray(getattr(vars(self)[part], field.name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Model:
        parts = {
            part: kind(*(arrays[f"{part}.{field.name}"][()] for field in fields(kind)))
            for part, kind in PARTS.items()
        }
        parts |= {name: arrays[name] for name in ("counts", "points", "traits")}
        return cls(tuple(arrays["classes"].tolist()), **parts)

    def _may_be_blast(self, vector: np.ndarray, scores: np.ndarray) -> bool:
        """Look for a blast by weaker signs, since a microscope's normal cells say nothing of it."""
        blasts = np.array([*map(is_blast, self.classes)])
        known = self.regression.conditions[blasts[self.regression.classes]]
        if len(known) and distances_from(known, conditions_of(vector[None])) < UNFAMILIAR_BLASTS:
            return False
        is_runner_up = scores[blasts].max(initial=0) > BLAST_SHARE * scores.max()
        return bool(is_runner_up or has_form_of_blast(vector[layout.FEATURES]))

    def _chances(
        self, vectors: np.ndarray, scores: np.ndarray, *, to_scale: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        known = self.regression.conditions
        distances = distances_from(known, conditions_of(vectors), to_scale=to_scale)
        unfamiliar = unfamiliarity(distances)
        by_form = self.forms.log_likelihoods(vectors[:, layout.FEATURES])
        scores = scores + FORM_OPINION * unfamiliar[:, None] * by_form
        return self.calibration.chances(scores, distances), unfamiliar

    def _embed(self, vectors: np.ndarray) -> np.ndarray:
        directions = self.space.directions(vectors[:, layout.FEATURES].astype(np.float64))
        scores = self.regression.scores(self.regression.cosines(directions))
        places = self._chances(vectors, scores)[0] ** DECISIVENESS
        traits = directions @ self.traits
        return np.hstack([places / places.sum(axis=1, keepdims=True), traits]).astype(np.float32)


def fit(vectors: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> Model:
    """Learn from one cell or more, with a label and a case ('' for none) for each.

    Where there are too many, the first of each class and source are used, so pass them in content
    order.
    """
    names, classes = np.unique(np.asarray(labels, str), return_inverse=True)
    turns = in_turns(classes, vectors)
    rows = _first(turns, FIT_CELLS)
    vectors, classes = vectors[rows].astype(np.float32), classes[rows]
    few, abnormal = _first(turns[rows], SIMPLEX_CELLS), np.array(abnormal_among(names.tolist()))
    with threadpool_limits(1):  # the order of a sum, and so its rounding, follows the threads
        space, regression = fit_metric(vectors, classes, abnormal)
        directions = space.directions(features := vectors[:, layout.FEATURES])
        groups = _held_out_groups(np.asarray(cases, str)[rows], directions, classes)
        forms = fit_nuclear_forms(features, classes)
        held_out = _held_out_evidence(vectors, classes, abnormal, groups, forms)
        axes, variances = principal_axes(directions / len(directions) ** 0.5, TRAITS)
        model = Model(
            classes=tuple(names.tolist()),
            counts=np.bincount(classes),
            points=np.empty(0),
            traits=axes * TRAIT_WEIGHT / np.sqrt(2 * variances.sum() + TINY),
            space=space,
            regression=regression,
            forms=forms,
            paper=fit_paper_metric(vectors[few], classes[few], groups[few]),
            calibration=calibrate(vectors, classes, held_out),
        )
        return replace(model, points=model.embed(vectors[np.argsort(classes, kind="stable")]))


def _evidence(
    space: Space, regression: Regression, forms: NuclearForms, vectors: np.ndarray
) -> Evidence:
    features = vectors[:, layout.FEATURES].astype(np.float64)
    cosines = regression.cosines(space.directions(features))
    best = (scores := regression.scores(cosines)).argmax(axis=1)
    misfits = forms.misfits(features)[np.arange(len(best)), best]
    remoteness = space.remoteness(features) + MISFIT_WEIGHT * misfits
    return Evidence(scores, regression.likeness(cosines, best), remoteness)


def _held_out_evidence(
    vectors: np.ndarray,
    classes: np.ndarray,
    abnormal: np.ndarray,
    groups: np.ndarray,
    forms: NuclearForms,
) -> Evidence:
    """Judge each cell by a metric that never saw its group.

    The space is fitted again too: it remembers enough to make its own cells look more familiar
    than any query will.
    """
    fold_of = assign_folds(classes, groups, FOLDS)
    parts = []
    for fold in np.unique(fold_of):
        held = fold_of == fold
        known = held if held.all() else ~held  # a lone group can only be judged by itself
        metric = fit_metric(vectors[known], classes[known], abnormal)
        parts.append(vars(_evidence(*metric, forms, vectors[held])).values())
    in_order = np.argsort(np.argsort(fold_of, kind="stable"))
    return Evidence(*(np.concatenate(columns)[in_order] for columns in zip(*parts, strict=True)))


def _held_out_groups(cases: np.ndarray, directions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Group cells that must not vouch for each other: a case, or copies of one picture.

    A group that holds most of a class is broken up, since without it the class would be unknown.
    """
    groups = case_groups(cases)
    for label in np.unique(classes):
        own = directions[rows := np.flatnonzero(classes == label)]
        is_copy = (own @ own.T > DUPLICATE_COSINE) | np.eye(len(own), dtype=bool)
        groups[rows] = groups[rows[is_copy.argmax(axis=1)]]
    for label, size in enumerate(np.bincount(classes)):
        shares = np.bincount(groups[classes == label]) / size
        rows = np.flatnonzero(np.isin(groups, np.flatnonzero(shares > 0.5)))
        groups[rows] = 2 * len(groups) + rows  # numbers that no group has
    return groups


def _first(turns: np.ndarray, total: int) -> np.ndarray:
    """Choose rows for about `total` cells, shared as evenly as the classes' sizes allow."""
    return np.flatnonzero(turns <= min(np.sort(turns)[:total][-1], FIT_CELLS_PER_CLASS - 1))

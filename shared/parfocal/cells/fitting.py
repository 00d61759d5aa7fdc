"""Fitting a model to a library, and calibrating it on cells that it did not see."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from parfocal.cells import layout
from parfocal.cells.attributes import fit_paper_metric
from parfocal.cells.calibration import Evidence, calibrate
from parfocal.cells.folds import assign_folds, case_groups
from parfocal.cells.metric import fit_metric
from parfocal.cells.model import Model, evidence_of
from parfocal.cells.names import abnormal_among
from parfocal.cells.nuclear_form import NuclearForms, fit_nuclear_forms
from parfocal.cells.sampling import in_turns
from parfocal.cells.space import TINY, principal_axes

FIT_CELLS_PER_CLASS = 400
FIT_CELLS = 4000  # in all, so that fitting takes seconds however many classes there are
SIMPLEX_CELLS = 400
FOLDS = 4
DUPLICATE_COSINE = 0.93  # two pictures of one cell are more alike than this, and two cells less
TRAITS = 16
TRAIT_WEIGHT = 0.25  # the usual distance in traits; two classes are 1.4 apart in chances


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
        parts.append(vars(evidence_of(*metric, forms, vectors[held])).values())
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

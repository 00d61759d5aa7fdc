"""Splitting a library so that cells are judged by what was learned from other cases."""

import numpy as np


def case_groups(cases: np.ndarray) -> np.ndarray:
    """Give each case's cells one number; a cell without a case ('') gets a number of its own."""
    groups = np.unique(cases, return_inverse=True)[1]
    return np.where(cases == "", len(cases) + np.arange(len(cases)), groups)


def assign_folds(classes: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """Assign each cell a fold, keeping groups whole and spreading each class as evenly as can be.

    `classes` and `groups` are integers. With fewer groups than folds, the last folds are empty.
    """
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    filled = np.zeros((folds, classes.max() + 1), int)
    fold_of = np.empty(len(classes), int)
    for rows in sorted(members, key=len, reverse=True):
        counts = np.bincount(classes[rows], minlength=filled.shape[1])
        fold_of[rows] = emptiest = np.lexsort((filled.sum(axis=1), filled @ counts))[0]
        filled[emptiest] += counts
    return fold_of

"""Splitting a library so that cells are judged by what was learned from other cases."""

import numpy as np


def case_groups(cases: np.ndarray) -> np.ndarray:
    """An integer for each cell, shared within a case; a cell without a case ('') is on its own."""
    groups = np.unique(cases, return_inverse=True)[1]
    return np.where(cases == "", len(cases) + np.arange(len(cases)), groups)


def assign_folds(classes: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """A fold for each cell: a group stays whole, and each class is spread as evenly as it can be.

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

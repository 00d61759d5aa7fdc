"""Sorting unnamed cells into groups of like ones."""

import math

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from parfocal.cells import layout


def traits_of(vector: np.ndarray) -> np.ndarray:
    """Give the few hundred float16 numbers of a description that grouping needs."""
    return vector[layout.FEATURES].astype(np.float16)


def group_like(traits: np.ndarray) -> np.ndarray:
    """Give each row a group, numbered from 0, the largest group first."""
    if len(traits) < 2:
        return np.zeros(len(traits), int)
    traits = traits.astype(np.float32)
    standard = (traits - traits.mean(axis=0)) / (traits.std(axis=0) + 1e-6)
    groups = fcluster(ward(standard), math.isqrt(len(traits)), "maxclust") - 1
    return np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]

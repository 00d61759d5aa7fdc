"""Sorting unnamed cells into groups of like ones."""

import math

import numpy as np

from parfocal.cells import layout
from parfocal.cells.space import CLIP, FORM_WEIGHT, TINY

CLUSTERED = 1000  # cells at most; the others join the nearest group
AXES = 16
GROUPS_PER_ROOT = 1.2  # of the number of cells; a class in two groups is better than the reverse
MOST_GROUPS = 30


def traits_of(vector: np.ndarray) -> np.ndarray:
    """Give the part of a description that grouping needs: the form, and half of the rest."""
    features = vector[layout.FEATURES]
    return np.append(features[layout.FORM], features[layout.FORM.stop :: 2])


def group_like(traits: np.ndarray) -> np.ndarray:
    """Give each row a group's number, by Ward's clustering along the main axes."""
    from scipy.cluster.hierarchy import fcluster, ward

    if len(traits) < 2:
        return np.zeros(len(traits), int)
    traits = traits.astype(np.float32)
    points = np.clip((traits - traits.mean(axis=0)) / (traits.std(axis=0) + TINY), -CLIP, CLIP)
    points[:, layout.FORM] *= FORM_WEIGHT / 2
    some = slice(None, None, math.ceil(len(points) / CLUSTERED))
    points = points @ np.linalg.svd(points[some], full_matrices=False)[2][:AXES].T
    count = min(round(GROUPS_PER_ROOT * math.sqrt(len(points))), MOST_GROUPS)
    found = fcluster(ward(points[some]), count, "maxclust")
    centres = np.array([points[some][found == group].mean(axis=0) for group in np.unique(found)])
    groups = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    groups[some] = np.unique(found, return_inverse=True)[1]
    return groups

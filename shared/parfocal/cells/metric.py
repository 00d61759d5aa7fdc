"""The default metric, learned from the library's own labels.

Kernel ridge regression gives a cell a score for each class. A cell's point is those scores and,
with little weight, its main traits of appearance, so that its neighbours are the cells that are
classed as it is and, among those, the ones that look most like it.
"""

from dataclasses import dataclass

import numpy as np

CLIP = 4.0  # standard deviations; one wild feature must not decide
SHRINKAGE = 3.0  # of the within-class covariance towards a sphere
KERNEL_FALL = 0.7  # the kernel is exp(-this) between two typical cells
RIDGE = 0.05
TRAITS = 12
TRAIT_WEIGHT = 0.25


@dataclass(frozen=True)
class LearnedMetric:
    mean: np.ndarray  # (features,)
    spread: np.ndarray  # (features,)
    whitening: np.ndarray  # (features, features)
    anchors: np.ndarray  # (cells, features): the fitted cells, whitened
    coefficients: np.ndarray  # (cells, classes)
    traits: np.ndarray  # (features, at most TRAITS)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(n, classes): near 1 for a cell's class and near 0 for the others."""
        whitened = _standardise(features, self.mean, self.spread) @ self.whitening
        return _kernel(whitened, self.anchors) @ self.coefficients

    def embed(self, features: np.ndarray) -> np.ndarray:
        traits = _standardise(features, self.mean, self.spread) @ self.traits
        return np.hstack([self.scores(features), traits]).astype(np.float32)


def fit_metric(
    features: np.ndarray, classes: np.ndarray, groups: np.ndarray
) -> tuple[LearnedMetric, np.ndarray]:
    """The metric, and the scores each cell would get if its group had been left out."""
    features = features.astype(np.float64)
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard = _standardise(features, mean, spread)
    targets = np.eye(classes.max() + 1)[classes]
    whitening = _within_class_whitening(standard, targets)
    anchors = standard @ whitening
    inverse = np.linalg.inv(_kernel(anchors, anchors) + RIDGE * np.eye(len(anchors)))
    coefficients = inverse @ targets
    held_out = targets.copy()
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        held_out[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    traits = np.linalg.eigh(standard.T @ standard)[1][:, -TRAITS:]
    traits *= TRAIT_WEIGHT / _typical_distance(standard @ traits)
    return LearnedMetric(mean, spread, whitening, anchors, coefficients, traits), held_out


def _standardise(features: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.clip((features - mean) / spread, -CLIP, CLIP)


def _within_class_whitening(standard: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Shrinks the directions in which cells of one class differ anyway."""
    residuals = standard - targets @ (targets.T @ standard / targets.sum(axis=0)[:, None])
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitening = directions / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-6)
    return whitening * np.sqrt(KERNEL_FALL) / _typical_distance(standard @ whitening)


def _typical_distance(points: np.ndarray) -> float:
    return float(np.sqrt(2 * points.var(axis=0).sum())) or 1.0


def _kernel(points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    exponent = 2 * points @ anchors.T
    exponent -= np.einsum("nf,nf->n", points, points)[:, None]
    exponent -= np.einsum("nf,nf->n", anchors, anchors)
    return np.exp(exponent, out=exponent)

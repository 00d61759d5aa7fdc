"""The default metric, learned from the library's own labels.

Features are whitened, so that the ways in which cells of one class differ anyway count less.
Cells are then compared by direction alone: an unusual stain or a poor outline mostly moves a cell
outwards, whereas another class lies another way. Kernel ridge regression on those directions
gives a score for each class. A cell's point is its scores and, with little weight, its main traits
of appearance: its neighbours are classed as it is and, among those, look most like it.
"""

from dataclasses import dataclass

import numpy as np

CLIP = 3.0  # standard deviations; one wild feature must not decide
SHRINKAGE = 0.5  # of the within-class covariance towards a sphere
KERNEL_FALL = 1.5  # the kernel is exp(-this) between unrelated cells
RIDGE = 0.1
TRAITS = 12
TRAIT_WEIGHT = 0.25  # the usual distance in traits; two classes are 1.4 apart in scores
KIN = 5  # the cells of its class that a query is compared with, to see if it belongs
TINY = 1e-6


@dataclass(frozen=True)
class Opinion:
    """What the metric makes of some cells."""

    scores: np.ndarray  # (n, classes): near 1 for a cell's class and near 0 for the others
    strangeness: np.ndarray  # high where the best class scores low or has no cell nearby
    remoteness: np.ndarray  # distance from the middle of the library, which directions ignore


@dataclass(frozen=True)
class LearnedMetric:
    mean: np.ndarray  # (features,)
    spread: np.ndarray  # (features,)
    whitening: np.ndarray  # (features, features)
    anchors: np.ndarray  # (cells, features): the directions of the fitted cells
    anchor_classes: np.ndarray  # (cells,)
    coefficients: np.ndarray  # (cells, classes)
    traits: np.ndarray  # (features, TRAITS)

    def embed(self, features: np.ndarray) -> np.ndarray:
        standard = _standardise(features, self.mean, self.spread)
        cosines = _directions(standard @ self.whitening) @ self.anchors.T
        point = [_kernel(cosines) @ self.coefficients, standard @ self.traits]
        return np.hstack(point).astype(np.float32)

    def judge(self, features: np.ndarray) -> Opinion:
        whitened = _standardise(features, self.mean, self.spread) @ self.whitening
        cosines = _directions(whitened) @ self.anchors.T
        scores = _kernel(cosines) @ self.coefficients
        is_kin = self.anchor_classes == scores.argmax(axis=1)[:, None]
        # Cells beyond a class's last count as unrelated.
        kin_gaps = np.sort(np.where(is_kin, 1 - cosines, 1), axis=1)[:, :KIN]
        strangeness = np.log(kin_gaps.mean(axis=1) + TINY) - scores.max(axis=1)
        return Opinion(scores, strangeness, np.linalg.norm(whitened, axis=1))


def fit_metric(features: np.ndarray, classes: np.ndarray, class_count: int) -> LearnedMetric:
    """`classes` are integers below `class_count`; not all of them need occur."""
    features = features.astype(np.float64)
    mean, spread = features.mean(axis=0), features.std(axis=0) + TINY
    standard = _standardise(features, mean, spread)
    targets = np.eye(class_count)[classes]
    whitening = _within_class_whitening(standard, targets)
    anchors = _directions(standard @ whitening)
    similarities = _kernel(anchors @ anchors.T) + RIDGE * np.eye(len(anchors))
    coefficients = np.linalg.solve(similarities, targets)
    return LearnedMetric(mean, spread, whitening, anchors, classes, coefficients, _traits(standard))


def _standardise(features: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.clip((features - mean) / spread, -CLIP, CLIP)


def _within_class_whitening(standard: np.ndarray, targets: np.ndarray) -> np.ndarray:
    class_means = targets.T @ standard / np.maximum(targets.sum(axis=0), 1)[:, None]
    residuals = standard - targets @ class_means
    covariance = residuals.T @ residuals / len(residuals)
    sphere = (SHRINKAGE * np.diag(covariance).mean() + TINY) * np.eye(len(covariance))
    return np.linalg.inv(np.linalg.cholesky(covariance + sphere)).T


def _traits(standard: np.ndarray) -> np.ndarray:
    """The principal axes, scaled so that two cells usually lie TRAIT_WEIGHT apart on them."""
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return axes[:, -TRAITS:] * TRAIT_WEIGHT / np.sqrt(2 * variances[-TRAITS:].sum() + TINY)


def _directions(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + TINY)


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(KERNEL_FALL * (cosines - 1))

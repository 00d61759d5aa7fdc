"""The default metric, learned from the library's own labels.

Features are whitened, so that the ways in which cells of one class differ anyway count less.
Cells are then compared by direction alone: an unusual stain or a poor outline mostly moves a cell
outwards, whereas another class lies another way. Kernel ridge regression on those directions
gives a score for each class. A cell's point is its scores and, with little weight, its main traits
of appearance: its neighbours are classed as it is and, among those, look most like it.
"""

from dataclasses import dataclass

import numpy as np

CLIP = 4.0  # standard deviations; one wild feature must not decide
SHRINKAGE = 1.0  # of the within-class covariance towards a sphere
KERNEL_FALL = 2.0  # the kernel is exp(-this) between unrelated cells
RIDGE = 0.05
LANDMARKS = 512  # the kernel is centred on so many cells; more add only time
TRAITS = 12
TRAIT_WEIGHT = 0.25  # the usual distance in traits; two classes are 1.4 apart in scores
CLASS_NEIGHBOURS = 5  # the cells of its class that a query is compared with, to see if it belongs
GAP_WEIGHT = 1.4  # of the distance to them, beside the class's score and its centre
DUPLICATE_COSINE = 0.82  # two pictures of one cell are more alike than this, and two cells less
TINY = 1e-6


@dataclass(frozen=True)
class Prediction:
    """What the metric makes of some cells."""

    scores: np.ndarray  # (n, classes): near 1 for a cell's class and near 0 for the others
    strangeness: np.ndarray  # high where the best class scores low, and lies another way
    remoteness: np.ndarray  # distance from the middle of the library, which directions ignore


@dataclass(frozen=True)
class LearnedMetric:
    mean: np.ndarray  # (features,)
    spread: np.ndarray  # (features,)
    whitening: np.ndarray  # (features, features)
    landmarks: np.ndarray  # (landmarks, features): directions
    coefficients: np.ndarray  # (landmarks, classes)
    traits: np.ndarray  # (features, TRAITS)
    centres: np.ndarray  # (classes, features): each class's mean direction
    members: np.ndarray  # (cells, features) float32: the fitted cells' directions, by class
    class_starts: np.ndarray  # (classes + 1,): where each class lies among them

    def embed(self, features: np.ndarray) -> np.ndarray:
        standard = _standardise(features, self.mean, self.spread)
        scores = self._scores(_directions(standard @ self.whitening))
        return np.hstack([scores, standard @ self.traits]).astype(np.float32)

    def predict(self, features: np.ndarray) -> Prediction:
        whitened = _standardise(features, self.mean, self.spread) @ self.whitening
        directions = _directions(whitened)
        scores = self._scores(directions)
        best = scores.argmax(axis=1)
        gaps = np.array(list(map(self._gap_to_class, directions, best)))
        typicality = (directions * self.centres[best]).sum(axis=1)
        strangeness = GAP_WEIGHT * np.log(gaps) - scores.max(axis=1) - typicality
        return Prediction(scores, strangeness, np.linalg.norm(whitened, axis=1))

    def first_duplicates(self, features: np.ndarray) -> np.ndarray:
        """Find for each cell the first row that seems to show the same cell; mostly its own."""
        whitened = _standardise(features, self.mean, self.spread) @ self.whitening
        directions = _directions(whitened).astype(np.float32)
        return (directions @ directions.T > DUPLICATE_COSINE).argmax(axis=1)

    def _scores(self, directions: np.ndarray) -> np.ndarray:
        return _kernel(directions, self.landmarks) @ self.coefficients

    def _gap_to_class(self, direction: np.ndarray, label: int) -> float:
        """Give 0 for the same direction as the class's nearest cells, 1 for an unrelated one."""
        members = self.members[self.class_starts[label] : self.class_starts[label + 1]]
        cosines = np.sort(np.einsum("kf,f->k", members, direction))[-CLASS_NEIGHBOURS:]
        return max(1 - cosines.sum() / CLASS_NEIGHBOURS, TINY)


def fit_metric(
    features: np.ndarray, classes: np.ndarray, class_count: int, *, embeds: bool = True
) -> LearnedMetric:
    """Learn the metric from labelled features.

    `classes` are integers below `class_count`; not all of them need occur. A metric that only
    predicts needs no traits, which are half the work.
    """
    features = features.astype(np.float64)
    mean, spread = features.mean(axis=0), features.std(axis=0) + TINY
    standard = _standardise(features, mean, spread)
    targets = np.eye(class_count)[classes]
    whitening = _within_class_whitening(standard, targets)
    by_class = np.argsort(classes, kind="stable")
    members = _directions(standard[by_class] @ whitening)
    landmarks = members[np.linspace(0, len(members) - 1, min(len(members), LANDMARKS)).astype(int)]
    return LearnedMetric(
        mean=mean,
        spread=spread,
        whitening=whitening,
        landmarks=landmarks,
        coefficients=_regress(members, targets[by_class], landmarks),
        traits=_traits(standard) if embeds else np.zeros((len(mean), 0)),
        centres=_directions(targets[by_class].T @ members),
        members=members.astype(np.float32),
        class_starts=np.searchsorted(classes[by_class], np.arange(class_count + 1)),
    )


def _standardise(features: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.clip((features - mean) / spread, -CLIP, CLIP)


def _within_class_whitening(standard: np.ndarray, targets: np.ndarray) -> np.ndarray:
    class_means = targets.T @ standard / np.maximum(targets.sum(axis=0), 1)[:, None]
    residuals = standard - targets @ class_means
    covariance = residuals.T @ residuals / len(residuals)
    sphere = (SHRINKAGE * np.diag(covariance).mean() + TINY) * np.eye(len(covariance))
    return np.linalg.inv(np.linalg.cholesky(covariance + sphere)).T


def _regress(directions: np.ndarray, targets: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Fit a kernel ridge regression, in Nyström's approximation."""
    design = _kernel(directions, landmarks)
    penalty = RIDGE * _kernel(landmarks, landmarks) + TINY * np.eye(len(landmarks))
    return np.linalg.solve(design.T @ design + penalty, design.T @ targets)


def _traits(standard: np.ndarray) -> np.ndarray:
    """Find the principal axes, scaled so that two cells usually lie TRAIT_WEIGHT apart on them."""
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return axes[:, -TRAITS:] * TRAIT_WEIGHT / np.sqrt(2 * variances[-TRAITS:].sum() + TINY)


def _directions(points: np.ndarray) -> np.ndarray:
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + TINY)


def _kernel(directions: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(KERNEL_FALL * (directions @ landmarks.T - 1))

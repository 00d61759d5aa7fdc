"""The default metric, learned from the library's own labels.

Features are weighed by how well they part the classes, and the main ways in which cells of one
class differ anyway, such as their laboratory, are damped. Cells are then compared by direction
alone: an unusual stain or a poor outline mostly moves a cell outwards, whereas another class lies
another way. Kernel ridge regression on those directions gives a score for each class.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from parfocal.cells import layout

CLIP = 2.5  # standard deviations; one wild feature must not decide
FORM_WEIGHT = 6.0  # sizes and shapes are few, and the same in every laboratory
RELEVANCE = 0.25  # the power of a feature's F ratio that weighs it
NUISANCE_AXES = 32
NUISANCE_VARIANCE = 14.0  # along such an axis, at which it is damped to half
KERNEL_FALL = 1.5  # the kernel is exp(-this) between unrelated cells
RIDGE = 0.2
LANDMARKS = 1024  # the kernel is centred on so many cells; more add only time
TRAITS = 16
CLASS_NEIGHBOURS = 5  # the landmarks of its class that a cell is compared with
TINY = 1e-6


@dataclass(frozen=True)
class Space:
    """Where cells are compared."""

    mean: np.ndarray  # (features,)
    spread: np.ndarray  # (features,)
    gains: np.ndarray  # (features,)
    nuisance: np.ndarray  # (features, axes), each as long as the root of what is taken away

    def standardised(self, features: np.ndarray) -> np.ndarray:
        return np.clip((features - self.mean) / self.spread, -CLIP, CLIP)

    def directions(self, features: np.ndarray) -> np.ndarray:
        points = self.standardised(features) * self.gains
        points -= points @ self.nuisance @ self.nuisance.T
        return points / (np.linalg.norm(points, axis=1, keepdims=True) + TINY)

    def remoteness(self, features: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(self.standardised(features) ** 2, axis=1))


@dataclass(frozen=True)
class Regression:
    landmarks: np.ndarray  # (landmarks, features): directions
    classes: np.ndarray  # of the landmarks
    coefficients: np.ndarray  # (landmarks, classes)
    traits: np.ndarray  # (features, TRAITS): on which two cells usually lie 1 apart

    def cosines(self, directions: np.ndarray) -> np.ndarray:
        return directions @ self.landmarks.T

    def scores(self, cosines: np.ndarray) -> np.ndarray:
        return _kernel(cosines) @ self.coefficients

    def likeness(self, cosines: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Average each cell's cosines with the nearest landmarks of the class given for it."""
        own = np.where(self.classes == classes[:, None], np.maximum(cosines, 0), 0)
        return np.sort(own, axis=1)[:, -CLASS_NEIGHBOURS:].mean(axis=1)


def fit_space(features: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Space:
    """Learn how to weigh float32 features. `classes` count from 0, with none missing."""
    shares = (weights / weights.sum()).astype(np.float32)
    mean = shares @ features
    spread = np.sqrt(shares @ (features - mean) ** 2) + TINY
    standard = np.clip((features - mean) / spread, -CLIP, CLIP)
    members = np.eye(classes.max() + 1, dtype=np.float32)[classes].T * shares
    residuals = standard - (members @ standard / members.sum(axis=1)[:, None])[classes]
    within = shares @ residuals**2
    gains = (np.maximum(1 - within, 0.01) / (within + 0.05)) ** RELEVANCE
    gains /= np.sqrt(np.mean(gains**2))
    gains[layout.FORM] *= FORM_WEIGHT
    axes, variances = _principal_axes(residuals * gains * np.sqrt(shares)[:, None], NUISANCE_AXES)
    return Space(
        mean, spread, gains, axes * np.sqrt(1 - (1 + variances / NUISANCE_VARIANCE) ** -0.5)
    )


def choose_landmarks(weights: np.ndarray) -> np.ndarray:
    """Draw the rows that serve as landmarks, the weighty ones sooner."""
    waits = np.random.default_rng(0).exponential(size=len(weights)) / weights
    return np.sort(np.argsort(waits, kind="stable")[:LANDMARKS])


def fit_regression(
    directions: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    landmarks: np.ndarray,
    fold_of: np.ndarray,
) -> tuple[Regression, np.ndarray, np.ndarray]:
    """Fit it, in Nyström's approximation, with a row of the cells' weights for each class.

    Also gives each cell's scores and likeness by a fit without its fold.
    """
    cosines = directions @ directions[landmarks].T
    design, targets = _kernel(cosines), np.eye(len(weights))[classes]
    penalty = RIDGE * design[landmarks] + 1e-4 * np.eye(len(landmarks))
    coefficients, scores = np.empty((len(landmarks), len(weights))), np.empty_like(targets)
    sharing = defaultdict(list)
    for label, row in enumerate(weights):
        sharing[row.tobytes()].append(label)
    for labels in sharing.values():
        coefficients[:, labels], scores[:, labels] = _ridge(
            design, targets[:, labels], weights[labels[0]], penalty, fold_of
        )
    axes, variances = _principal_axes(directions / len(directions) ** 0.5, TRAITS)
    traits = axes / np.sqrt(2 * variances.sum() + TINY)
    regression = Regression(directions[landmarks], classes[landmarks], coefficients, traits)
    cosines[fold_of[:, None] == fold_of[landmarks]] = 0
    return regression, scores, regression.likeness(cosines, scores.argmax(axis=1))


def _ridge(
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: np.ndarray,
    fold_of: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve a weighted regression, and predict each fold from the others."""
    folds = [fold_of == fold for fold in np.unique(fold_of)]
    weighted = [design[rows] * np.sqrt(weights[rows, None]) for rows in folds]
    grams = [part.T @ part for part in weighted]
    moments = [design[rows].T @ (targets[rows] * weights[rows, None]) for rows in folds]
    gram, moment = sum(grams, penalty), sum(moments)
    predicted = np.empty_like(targets)
    for rows, own_gram, own_moment in zip(folds, grams, moments, strict=True):
        predicted[rows] = design[rows] @ np.linalg.solve(gram - own_gram, moment - own_moment)
    return np.linalg.solve(gram, moment), predicted


def _principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find roughly the axes with the largest sums of squares, and those sums, by iteration."""
    axes = rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)].T
    for _ in range(3):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    return axes, ((rows @ axes) ** 2).sum(axis=0)


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(KERNEL_FALL * (cosines - 1)).astype(np.float64)

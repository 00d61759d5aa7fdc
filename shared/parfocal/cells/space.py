"""Where cells are compared.

Features are weighed by how well they part the classes, and the main ways in which cells of one
class differ anyway, such as their laboratory, are damped. Cells are then compared by direction
alone: an unusual stain or a poor outline mostly moves a cell outwards, whereas another class lies
another way.
"""

from dataclasses import dataclass

import numpy as np

from parfocal.cells import layout

CLIP = 2.5  # standard deviations; one wild feature must not decide
FORM_WEIGHT = 6.0  # sizes and shapes are few, and the same in every laboratory
RELEVANCE = 0.25  # the power of a feature's F ratio that weighs it
NUISANCE_AXES = 32
NUISANCE_VARIANCE = 14.0  # an axis with so much of it keeps half
TINY = 1e-6


@dataclass(frozen=True)
class Space:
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
    axes, variances = principal_axes(residuals * gains * np.sqrt(shares)[:, None], NUISANCE_AXES)
    return Space(
        mean, spread, gains, axes * np.sqrt(1 - (1 + variances / NUISANCE_VARIANCE) ** -0.5)
    )


def principal_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Find roughly the axes with the largest sums of squares, and those sums, by iteration."""
    axes = rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)].T
    for _ in range(3):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    return axes, ((rows @ axes) ** 2).sum(axis=0)

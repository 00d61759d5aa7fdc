"""A second opinion from the size and shape of the nucleus, which no stain or camera changes.

Each class is a Student's t distribution, whose long tails allow for a faulty outline.
"""

from dataclasses import dataclass

import numpy as np

from parfocal.cells import layout
from parfocal.cells.close_up import PIXEL_UM

FREEDOM = 5
BORROWED_CELLS = 10  # worth of the covariance that all classes share
LEAST_VARIANCE = 0.02  # of the library's
ROUNDS = 5
TINY = 1e-6
BLAST_WEIGHTS, LEAST_BLAST = (1, 0.4, -7.4, 6.8), 19.0


@dataclass(frozen=True)
class NuclearForms:
    centres: np.ndarray  # (classes, measures)
    precisions: np.ndarray  # (classes, measures, measures)

    def misfits(self, features: np.ndarray) -> np.ndarray:
        """Give (cells, classes): how far the log likelihood lies below the class's peak."""
        squares = _squares(features[:, None, layout.NUCLEAR_FORM] - self.centres, self.precisions)
        return (FREEDOM + self.centres.shape[1]) / 2 * np.log1p(squares / FREEDOM)

    def log_likelihoods(self, features: np.ndarray) -> np.ndarray:
        """Give (cells, classes), but for a constant."""
        return np.linalg.slogdet(self.precisions)[1] / 2 - self.misfits(features)


def fit_nuclear_forms(features: np.ndarray, classes: np.ndarray) -> NuclearForms:
    """Fit each class by reweighted least squares. `classes` count from 0, with none missing."""
    measures = features[:, layout.NUCLEAR_FORM].astype(np.float64)
    by_class = [measures[classes == label] for label in range(classes.max() + 1)]
    residuals = np.vstack([own - own.mean(axis=0) for own in by_class])
    shared = BORROWED_CELLS * residuals.T @ residuals / len(residuals)
    floor = np.diag(LEAST_VARIANCE * measures.var(axis=0) + TINY)
    fits = []
    for own in by_class:
        weights = np.ones(len(own))
        for _ in range(ROUNDS):
            offsets = own - (centre := np.average(own, axis=0, weights=weights))
            covariance = (offsets.T * weights @ offsets + shared) / (len(own) + BORROWED_CELLS)
            precision = np.linalg.inv(covariance + floor)
            weights = (FREEDOM + len(centre)) / (FREEDOM + _squares(offsets, precision))
        fits.append((centre, precision))
    return NuclearForms(*map(np.array, zip(*fits, strict=True)))


def has_form_of_blast(features: np.ndarray) -> bool:
    """Tell whether a nucleus is larger, rounder and barer than 99% of lymphocytes and monocytes."""
    log_radius, log_thickness, bays, share = features[layout.NUCLEAR_FORM].tolist()
    width_um, thickness_um = 2 * PIXEL_UM * np.exp([log_radius, log_thickness])
    return bool(np.dot(BLAST_WEIGHTS, (width_um, thickness_um, bays, share)) > LEAST_BLAST)


def _squares(offsets: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...ij,...j->...", offsets, precisions, offsets)

"""What a library's own cells say about confidence, and about when to give no decision."""

from dataclasses import dataclass

import numpy as np

from parfocal.cells import layout

FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class Calibration:
    steepness: float  # of the softmax that turns class scores into probabilities
    most_strange: float
    least_sharp: float
    red_cell_diameter: float  # in library pixels; 0 where the library shows too few

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(_log_softmax(self.steepness * scores))


def calibrate(vectors: np.ndarray, classes: np.ndarray, held_out: np.ndarray) -> Calibration:
    diameters = vectors[:, layout.RED_CELL_DIAMETER]
    diameters = diameters[diameters > 0]
    return Calibration(
        steepness=_fit_steepness(held_out, classes),
        most_strange=float(np.quantile(strangeness(held_out), 1 - FALSE_ALARMS)),
        least_sharp=0.6 * float(np.median(vectors[:, layout.SHARPNESS])),
        red_cell_diameter=float(np.median(diameters)) if len(diameters) >= 3 else 0.0,
    )


def strangeness(scores: np.ndarray) -> np.ndarray:
    return np.linalg.norm(scores - np.eye(scores.shape[1])[scores.argmax(axis=1)], axis=1)


def _fit_steepness(scores: np.ndarray, classes: np.ndarray) -> float:
    """By likelihood, with Platt's softened targets: few cells cannot prove certainty."""
    doubt = 1 / (len(classes) + 2)
    targets = np.eye(scores.shape[1])[classes] * (1 - doubt) + doubt / scores.shape[1]
    candidates = np.geomspace(0.1, 40, 100)
    return float(max(candidates, key=lambda steep: (targets * _log_softmax(steep * scores)).sum()))


def _log_softmax(values: np.ndarray) -> np.ndarray:
    values = values - values.max(axis=-1, keepdims=True)
    return values - np.log(np.exp(values).sum(axis=-1, keepdims=True))

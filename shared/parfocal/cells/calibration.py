"""What a library's own cells say about confidence, and about when to give no decision."""

from dataclasses import dataclass

import numpy as np

from parfocal.cells import layout
from parfocal.cells.folds import assign_folds
from parfocal.cells.metric import Prediction, fit_metric

FOLDS = 5
FALSE_ALARMS = 0.0165  # the share of its own cells that a library gives up, to catch unknown kinds
REMOTE_MARGIN = 1.25  # beyond the library's own outliers
BLUR_MARGIN = 0.72  # below the library's own softest cells
OUTLIERS = 0.01
FEWEST_RED_CELL_IMAGES = 3


@dataclass(frozen=True)
class Calibration:
    steepness: float  # of the softmax that turns class scores into probabilities
    most_strange: float
    most_remote: float
    least_sharp: float
    red_cell_diameter: float  # in library pixels; 0 where the library shows too few

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(_log_softmax(self.steepness * scores))


def calibrate(vectors: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> Calibration:
    """Fit the confidence and the limits of refusal, by cross-validation over the groups."""
    prediction = _held_out_prediction(vectors[:, layout.FEATURES], classes, groups)
    diameters = vectors[:, layout.RED_CELL_DIAMETER]
    diameters = diameters[diameters > 0]
    return Calibration(
        steepness=_fit_steepness(prediction.scores, classes),
        most_strange=float(np.quantile(prediction.strangeness, 1 - FALSE_ALARMS)),
        most_remote=REMOTE_MARGIN * float(np.quantile(prediction.remoteness, 1 - OUTLIERS)),
        least_sharp=BLUR_MARGIN * float(np.quantile(vectors[:, layout.SHARPNESS], OUTLIERS)),
        red_cell_diameter=(
            float(np.median(diameters)) if len(diameters) >= FEWEST_RED_CELL_IMAGES else 0.0
        ),
    )


def _held_out_prediction(
    features: np.ndarray, classes: np.ndarray, groups: np.ndarray
) -> Prediction:
    """Predict each cell with a metric that never saw its group.

    The whole metric is fitted again: whitening alone remembers enough to make its own cells look
    more familiar than any query will.
    """
    fold_of = assign_folds(classes, groups, FOLDS)
    predictions = []
    for fold in np.unique(fold_of):
        held = fold_of == fold
        known = held if held.all() else ~held  # a lone group can only be judged by itself
        metric = fit_metric(features[known], classes[known], classes.max() + 1, embeds=False)
        predictions.append(vars(metric.predict(features[held])).values())
    back_in_order = np.argsort(np.argsort(fold_of, kind="stable"))
    return Prediction(
        *(np.concatenate(parts)[back_in_order] for parts in zip(*predictions, strict=True))
    )


def _fit_steepness(scores: np.ndarray, classes: np.ndarray) -> float:
    """Fit by likelihood, with Platt's softened targets: few cells cannot prove certainty."""
    doubt = 1 / (len(classes) + 2)
    targets = np.eye(scores.shape[1])[classes] * (1 - doubt) + doubt / scores.shape[1]
    candidates = np.geomspace(0.1, 60, 100)
    return float(max(candidates, key=lambda steep: (targets * _log_softmax(steep * scores)).sum()))


def _log_softmax(values: np.ndarray) -> np.ndarray:
    values = values - values.max(axis=-1, keepdims=True)
    return values - np.log(np.exp(values).sum(axis=-1, keepdims=True))

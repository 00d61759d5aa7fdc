"""How sure to be, and when to give no decision.

On a familiar microscope the library's own cells tell, each judged without its case. On an
unfamiliar one they cannot, so constants serve, which were set by leaving laboratories out.
"""

from dataclasses import dataclass

import numpy as np

from parfocal.cells import layout
from parfocal.cells.conditions import conditions_of, rarities, unfamiliarity

FALSE_ALARMS = 0.005  # the share of its own cells that a library gives up, to catch unknown kinds
RUNNER_UP_WEIGHT, LIKENESS_WEIGHT = 0.3, 0.3  # in a cell's fit, beside 1 for its best score
OUTLIERS = 0.01
BLUR_MARGIN = 0.72  # below the library's own softest cells
REMOTE_MARGIN = 1.1  # beyond the library's own outliers
COARSER = 2.5  # than the library's pixels, at most
ALWAYS_FINE_UM = 0.3

UNFAMILIAR_STEEPNESS = 8.0
FARTHEST_TRIED = 4.5  # conditions of a laboratory that was left out; beyond, confidence fades
UNFAMILIAR_LEAST_FIT = 0.0
UNFAMILIAR_MOST_REMOTE = 1.45


@dataclass(frozen=True)
class Evidence:
    """What the metric makes of some cells."""

    scores: np.ndarray  # (cells, classes): near 1 for a cell's class and near 0 for the others
    likeness: np.ndarray  # to the nearest landmarks of its best class
    remoteness: np.ndarray  # in what directions ignore: from the library, and its class's form

    def fit(self, usual_likeness: np.ndarray) -> np.ndarray:
        """Say how well each fits its best class. A cell between two known ones fits well enough."""
        *_, runner_up, best = np.sort(np.pad(self.scores, ((0, 0), (1, 0))), axis=1).T
        likeness = self.likeness - usual_likeness[self.scores.argmax(axis=1)]
        return best + RUNNER_UP_WEIGHT * runner_up + LIKENESS_WEIGHT * likeness


@dataclass(frozen=True)
class Calibration:
    steepness: float  # of the softmax that turns class scores into chances
    usual_likeness: np.ndarray  # for each class
    least_fit: float
    most_remote: float
    least_sharp: float
    coarsest_um: float

    def chances(self, scores: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Turn scores into chances, for cells whose conditions lie so far from the library's."""
        gentle = min(self.steepness, UNFAMILIAR_STEEPNESS)
        steepness = between(self.steepness, gentle, unfamiliarity(distances))
        steepness *= FARTHEST_TRIED / np.maximum(distances, FARTHEST_TRIED)
        return np.exp(_log_softmax(steepness[:, None] * scores))

    def are_unlike(self, evidence: Evidence, unfamiliar: np.ndarray) -> np.ndarray:
        """Tell which cells are of no class that the library has."""
        least_fit = between(self.least_fit, UNFAMILIAR_LEAST_FIT, unfamiliar)
        most_remote = between(self.most_remote, UNFAMILIAR_MOST_REMOTE, unfamiliar)
        return (evidence.fit(self.usual_likeness) < least_fit) | (evidence.remoteness > most_remote)


def between(familiar: float, unfamiliar: float, share: np.ndarray | float) -> np.ndarray:
    """Blend a value for a familiar microscope with one for an unfamiliar one."""
    return familiar + (unfamiliar - familiar) * np.asarray(share)


def calibrate(vectors: np.ndarray, classes: np.ndarray, held_out: Evidence) -> Calibration:
    """Fit the confidence and the limits of refusal to what was made of held-out cells."""
    coarse_um = float(np.quantile(vectors[:, layout.PIXEL_SIZE], 1 - OUTLIERS))
    usual = np.array([np.median(held_out.likeness[classes == one]) for one in np.unique(classes)])
    fits, weights = held_out.fit(usual), rarities(conditions_of(vectors), classes)
    return Calibration(
        steepness=_fit_steepness(held_out.scores, classes),
        usual_likeness=usual,
        least_fit=float(np.quantile(fits, FALSE_ALARMS, weights=weights, method="inverted_cdf")),
        most_remote=REMOTE_MARGIN * float(np.quantile(held_out.remoteness, 1 - OUTLIERS)),
        least_sharp=BLUR_MARGIN * float(np.quantile(vectors[:, layout.SHARPNESS], OUTLIERS)),
        coarsest_um=max(COARSER * coarse_um, ALWAYS_FINE_UM),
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

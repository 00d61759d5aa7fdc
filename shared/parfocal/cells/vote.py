"""From a query's neighbours to a suggestion, or to the reason why there is none."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from parfocal.cells import layout
from parfocal.cells.attributes import NEIGHBOURS
from parfocal.cells.model import Model
from parfocal.cells.neighbours import smallest

__all__ = ["NEIGHBOURS", "NO_CELL", "Decision", "Reason", "decide", "decide_by_model"]

FEWEST_CELLS = 5  # of a class, before it may be suggested
COARSEST_SCALE = 2.5
SCALE_TOLERANCE = 1.45  # red cells this much larger or smaller than the library's
LEAST_CHANCE = 0.5  # of the likeliest class
REACH = 1.0  # in either metric, cells further apart than this have nothing in common


class Reason(StrEnum):
    """Why there is no decision. The value is a stable code."""

    NO_CELL = "no_cell"
    SMALL_LIBRARY = "small_library"
    COARSE = "coarse"
    WRONG_SCALE = "wrong_scale"
    BLURRED = "blurred"
    UNLIKE_LIBRARY = "unlike_library"
    TIE = "tie"

    @property
    def sentence(self) -> str:
        return SENTENCES[self]


SENTENCES = {
    Reason.NO_CELL: "No cell was found in the image.",
    Reason.SMALL_LIBRARY: (
        f"The library is too small: it needs {FEWEST_CELLS} cells of the class nearest to this "
        "cell, and as many of another."
    ),
    Reason.COARSE: "The image's pixels are too large to show the detail that the library has.",
    Reason.WRONG_SCALE: "The size of the red cells contradicts the pixel size; check the latter.",
    Reason.BLURRED: "The cell is much less sharp than the library's cells.",
    Reason.UNLIKE_LIBRARY: "The cell is not clearly like any class in the library.",
    Reason.TIE: "The evidence is evenly split between classes.",
}


@dataclass(frozen=True)
class Decision:
    suggestion: str | None
    confidence: float  # the chance that the suggestion is right; 0 without one
    votes: dict[str, int] = field(default_factory=dict)  # most first
    reason: Reason | None = None
    likeliest: dict[str, float] = field(default_factory=dict)  # each one's chance, highest first


NO_CELL = Decision(None, 0.0, reason=Reason.NO_CELL)


def decide(
    model: Model, query_vector: np.ndarray, labels: Collection[str], distances: np.ndarray
) -> Decision:
    """Take the neighbours' vote, however many they are and whichever metric found them.

    The confidence and the refusals come from the learned metric in any case, so a vote by chosen
    attributes that it disbelieves comes with a low confidence.
    """
    votes = dict(Counter(map(str, labels)).most_common())
    winner = next(iter(votes), "")

    def refuse(reason: Reason) -> Decision:
        return Decision(None, 0.0, votes, reason)

    if not _supports(model, winner):
        return refuse(Reason.SMALL_LIBRARY)
    if fault := _image_fault(model, query_vector):
        return refuse(fault)
    prediction = model.learned.predict(query_vector[None, layout.FEATURES])
    chances = model.calibration.probabilities(prediction.scores[0])
    if (
        prediction.strangeness[0] > model.calibration.most_strange
        or prediction.remoteness[0] > model.calibration.most_remote
        or distances[list(labels).index(winner)] > REACH
    ):
        return refuse(Reason.UNLIKE_LIBRARY)
    if list(votes.values()).count(votes[winner]) > 1 or chances.max() < LEAST_CHANCE:
        return refuse(Reason.TIE)
    return Decision(winner, float(chances[model.classes.index(winner)]), votes)


def decide_by_model(model: Model, query_vector: np.ndarray) -> Decision:
    """Decide as a search does, with neighbours from the cells that the model was fitted on."""
    apart = np.linalg.norm(model.points - model.embed(query_vector[None]), axis=1)
    rows, distances = smallest(apart, NEIGHBOURS)
    labels = np.repeat(model.classes, model.counts)[rows]
    return decide(model, query_vector, labels, distances)


def _supports(model: Model, label: str) -> bool:
    known = np.array(model.classes)[model.counts >= FEWEST_CELLS]
    return len(known) >= 2 and label in known


def _image_fault(model: Model, vector: np.ndarray) -> Reason | None:
    if vector[layout.SCALE] > COARSEST_SCALE:
        return Reason.COARSE
    seen, expected = vector[layout.RED_CELL_DIAMETER], model.calibration.red_cell_diameter
    if seen and expected and max(seen / expected, expected / seen) > SCALE_TOLERANCE:
        return Reason.WRONG_SCALE
    if vector[layout.SHARPNESS] < model.calibration.least_sharp:
        return Reason.BLURRED
    return None

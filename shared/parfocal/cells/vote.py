"""From a query's neighbours to a suggestion, or to the reason why there is none."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress

import numpy as np

from parfocal.cells import layout
from parfocal.cells.attributes import NEIGHBOURS
from parfocal.cells.calibration import between
from parfocal.cells.model import Model, Opinion
from parfocal.cells.names import MONONUCLEAR, abnormal_among, has_word, is_normal
from parfocal.cells.neighbours import smallest
from parfocal.cells.scale import contradicts

FEWEST_CELLS = 5  # of a class, before it may be suggested
LIKELIEST, LEAST_LISTED = 3, 0.05  # how many classes are listed, and from what chance

# On a familiar microscope, and on an unfamiliar one.
LEAST_CHANCE = 0.4, 0.5
LEAST_CHANCE_IF_ABNORMAL = 0.4, 0.75  # the model leans to such classes where it is unsure
MOST_ABNORMAL = 0.4, 0.2  # the chance of any abnormal class, in a cell that is called normal
MOST_MISFIT = 20, 8  # of such a cell's nucleus; it tells even where the library has no blast


class Reason(StrEnum):
    """Why there is no decision. The value is a stable code."""

    NO_CELL = "no_cell"
    CLUMP = "clump"
    SMALL_LIBRARY = "small_library"
    COARSE = "coarse"
    WRONG_SCALE = "wrong_scale"
    BLURRED = "blurred"
    UNLIKE_LIBRARY = "unlike_library"
    TIE = "tie"
    DISPUTED = "disputed"
    MAY_BE_ABNORMAL = "may_be_abnormal"

    @property
    def sentence(self) -> str:
        return SENTENCES[self]


SENTENCES = {
    Reason.NO_CELL: "No cell was found in the image.",
    Reason.CLUMP: "These cells could not be told apart.",
    Reason.SMALL_LIBRARY: (
        f"The library is too small: it needs two classes of {FEWEST_CELLS} cells or more, "
        "this cell's among them."
    ),
    Reason.COARSE: "The image's pixels are too large to show the detail that the library has.",
    Reason.WRONG_SCALE: "The size of the red cells contradicts the pixel size; check the latter.",
    Reason.BLURRED: "The cell is much less sharp than the library's cells.",
    Reason.UNLIKE_LIBRARY: "The cell is not clearly like any class in the library.",
    Reason.TIE: "The evidence is split between classes.",
    Reason.DISPUTED: "The similar cells suggest one class, and the rest of the evidence another.",
    Reason.MAY_BE_ABNORMAL: "It is most like a normal cell, but may well be an abnormal one.",
}


@dataclass(frozen=True)
class Decision:
    suggestion: str | None
    confidence: float  # the chance that the suggestion is right; 0 without one
    votes: dict[str, int] = field(default_factory=dict)  # most first
    reason: Reason | None = None
    likeliest: dict[str, float] = field(default_factory=dict)  # each one's chance, highest first
    unfamiliar: bool = False  # the library has few cells of such a stain and camera, or none


def decide(
    model: Model, vector: np.ndarray, labels: Collection[str], *, to_scale: bool = True
) -> Decision:
    """Take the neighbours' vote, whichever metric found them, if the model agrees with it."""
    opinion = model.opinion(vector, to_scale=to_scale)
    (best, chance), *others = list(opinion.chances.items())[:LIKELIEST]
    votes = dict(Counter(sorted(map(str, labels), key=best.__ne__)).most_common())  # best wins ties
    reason = _image_fault(model, vector, opinion) or _doubt(opinion, best, votes)
    if not (votes and _supports(model, best)):
        reason = Reason.SMALL_LIBRARY
    # Chances among too few classes, or at the wrong size, would mislead.
    is_judged = _supports(model) and reason not in (Reason.COARSE, Reason.WRONG_SCALE)
    likeliest = {best: chance} | {label: own for label, own in others if own >= LEAST_LISTED}
    return Decision(
        suggestion=None if reason else best,
        confidence=0.0 if reason else chance,
        votes=votes,
        reason=reason,
        likeliest=likeliest if is_judged else {},
        unfamiliar=opinion.unfamiliarity > 0.5,
    )


def decide_by_model(model: Model, vector: np.ndarray, *, to_scale: bool = True) -> Decision:
    """Decide as a search does, with neighbours from the cells that the model was fitted on."""
    apart = np.linalg.norm(model.points - model.embed(vector[None]), axis=1)
    rows, _ = smallest(apart, NEIGHBOURS)
    return decide(model, vector, np.repeat(model.classes, model.counts)[rows], to_scale=to_scale)


def _supports(model: Model, label: str | None = None) -> bool:
    known = np.array(model.classes)[model.counts >= FEWEST_CELLS]
    return len(known) >= 2 and (label is None or label in known)


def _image_fault(model: Model, vector: np.ndarray, opinion: Opinion) -> Reason | None:
    if (red_cell_um := float(vector[layout.RED_CELL_DIAMETER])) and contradicts(red_cell_um):
        return Reason.WRONG_SCALE
    if vector[layout.PIXEL_SIZE] > model.calibration.coarsest_um:
        return Reason.COARSE
    # Another microscope may be softer at its best.
    if vector[layout.SHARPNESS] < between(model.calibration.least_sharp, 0, opinion.unfamiliarity):
        return Reason.BLURRED
    return None


def _doubt(opinion: Opinion, best: str, votes: dict[str, int]) -> Reason | None:
    are_abnormal = abnormal_among(list(opinion.chances))
    needed = LEAST_CHANCE_IF_ABNORMAL if are_abnormal[0] else LEAST_CHANCE
    least_chance, most_abnormal, most_misfit = (
        between(familiar, unfamiliar, opinion.unfamiliarity)
        for familiar, unfamiliar in (needed, MOST_ABNORMAL, MOST_MISFIT)
    )
    abnormal = sum(compress(opinion.chances.values(), are_abnormal))
    if opinion.is_unlike:
        return Reason.UNLIKE_LIBRARY
    if opinion.chances[best] < least_chance:
        return Reason.TIE
    if next(iter(votes), None) != best:
        return Reason.DISPUTED
    like_a_blast = opinion.may_be_blast and has_word(best, MONONUCLEAR)
    if is_normal(best) and (
        abnormal > most_abnormal or opinion.misfit > most_misfit or like_a_blast
    ):
        return Reason.MAY_BE_ABNORMAL
    return None

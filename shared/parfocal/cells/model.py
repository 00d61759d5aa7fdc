"""All that is learned from a library: both metrics, confidence, and when to refuse."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from parfocal.cells import layout
from parfocal.cells.attributes import PaperMetric
from parfocal.cells.calibration import Calibration, Evidence
from parfocal.cells.conditions import conditions_of, distances_from, unfamiliarity
from parfocal.cells.metric import Regression
from parfocal.cells.names import is_blast
from parfocal.cells.nuclear_form import NuclearForms, has_form_of_blast
from parfocal.cells.space import Space

EMBED_ROWS = 512  # at a time, to bound memory
FORM_OPINION = 0.04  # its weight on an unfamiliar microscope, beside 1 for the scores
MISFIT_WEIGHT = 0.02  # in standard deviations of remoteness
UNFAMILIAR_BLASTS = 1.5  # a distance between conditions
BLAST_SHARE = 0.55  # of the best score
DECISIVENESS = 3  # the power of the chances that places a cell, among its likeliest class
PARTS = {
    "space": Space,
    "regression": Regression,
    "forms": NuclearForms,
    "paper": PaperMetric,
    "calibration": Calibration,
}


@dataclass(frozen=True)
class Opinion:
    """What a model makes of one cell."""

    chances: dict[str, float]  # highest first
    unfamiliarity: float  # of its microscope, from 0 to 1
    is_unlike: bool  # every class of the library
    misfit: float  # of its nucleus's size and shape to the likeliest class
    may_be_blast: bool  # and the library has none from this microscope to tell by


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]  # sorted
    counts: np.ndarray  # how many cells of each class it was fitted on
    points: np.ndarray  # those cells, embedded, class by class
    traits: np.ndarray  # (features, TRAITS): the main axes of their looks
    space: Space
    regression: Regression
    forms: NuclearForms
    paper: PaperMetric
    calibration: Calibration

    def opinion(self, vector: np.ndarray, *, to_scale: bool = True) -> Opinion:
        """Judge one cell. It is `to_scale` unless its pixel size was only assumed."""
        evidence = evidence_of(self.space, self.regression, self.forms, vectors := vector[None])
        (chances,), unfamiliar = self._chances(vectors, evidence.scores, to_scale=to_scale)
        return Opinion(
            chances={
                self.classes[n]: float(chances[n]) for n in np.argsort(-chances, kind="stable")
            },
            unfamiliarity=unfamiliar.item(),
            is_unlike=self.calibration.are_unlike(evidence, unfamiliar).item(),
            misfit=float(self.forms.misfits(vectors[:, layout.FEATURES])[0, chances.argmax()]),
            may_be_blast=self._may_be_blast(vector, evidence.scores[0]),
        )

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Map vectors to (n, d) float32 points, whose Euclidean distance is the default metric.

        A cell's neighbours are classed as it is and, among those, look most like it.
        """
        starts = range(0, max(len(vectors), 1), EMBED_ROWS)
        return np.vstack([self._embed(vectors[start : start + EMBED_ROWS]) for start in starts])

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(vars(self)[name]) for name in vars(self) if name not in PARTS}
        for part, kind in PARTS.items():
            for field in fields(kind):
                arrays[f"{part}.{field.name}"] = np.asarray(getattr(vars(self)[part], field.name))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Model:
        parts = {
            part: kind(*(arrays[f"{part}.{field.name}"][()] for field in fields(kind)))
            for part, kind in PARTS.items()
        }
        parts |= {name: arrays[name] for name in ("counts", "points", "traits")}
        return cls(tuple(arrays["classes"].tolist()), **parts)

    def _may_be_blast(self, vector: np.ndarray, scores: np.ndarray) -> bool:
        """Look for a blast by weaker signs, since a microscope's normal cells say nothing of it."""
        blasts = np.array([*map(is_blast, self.classes)])
        known = self.regression.conditions[blasts[self.regression.classes]]
        if len(known) and distances_from(known, conditions_of(vector[None])) < UNFAMILIAR_BLASTS:
            return False
        is_runner_up = scores[blasts].max(initial=0) > BLAST_SHARE * scores.max()
        return bool(is_runner_up or has_form_of_blast(vector[layout.FEATURES]))

    def _chances(
        self, vectors: np.ndarray, scores: np.ndarray, *, to_scale: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        known = self.regression.conditions
        distances = distances_from(known, conditions_of(vectors), to_scale=to_scale)
        unfamiliar = unfamiliarity(distances)
        by_form = self.forms.log_likelihoods(vectors[:, layout.FEATURES])
        scores = scores + FORM_OPINION * unfamiliar[:, None] * by_form
        return self.calibration.chances(scores, distances), unfamiliar

    def _embed(self, vectors: np.ndarray) -> np.ndarray:
        directions = self.space.directions(vectors[:, layout.FEATURES].astype(np.float64))
        scores = self.regression.scores(self.regression.cosines(directions))
        places = self._chances(vectors, scores)[0] ** DECISIVENESS
        traits = directions @ self.traits
        return np.hstack([places / places.sum(axis=1, keepdims=True), traits]).astype(np.float32)


def evidence_of(
    space: Space, regression: Regression, forms: NuclearForms, vectors: np.ndarray
) -> Evidence:
    """Score cells, and measure how well they fit their best class."""
    features = vectors[:, layout.FEATURES].astype(np.float64)
    cosines = regression.cosines(space.directions(features))
    best = (scores := regression.scores(cosines)).argmax(axis=1)
    misfits = forms.misfits(features)[np.arange(len(best)), best]
    remoteness = space.remoteness(features) + MISFIT_WEIGHT * misfits
    return Evidence(scores, regression.likeness(cosines, best), remoteness)

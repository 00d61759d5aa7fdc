"""Libraries of made-up vectors, whose truth is known."""

import numpy as np

from parfocal.cells import layout
from parfocal.cells.fitting import fit
from parfocal.cells.neighbours import Index
from parfocal.cells.vote import decide

FEATURES = 60
HOME = 0.1, 0.4, 7.4, 5.5, 5.4, 5.3, 1.0, 1.6, 0.4  # pixel size, sharpness, red cells, glass, stain
AWAY = 0.06, 0.2, 7.4, 5.3, 5.3, 5.4, 0.6, 1.7, 0.4
LYMPHOID = ("CLL", "FCC", "MCL", "normal")


def cells(names, each, seed=0, apart=1.0):
    """Vectors and labels. A name always has the same features and area; all else is chance."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(names, each)
    vectors = rng.normal(size=(len(labels), layout.FEATURES.start + FEATURES))
    for name in names:
        own = np.random.default_rng(list(name.encode()))
        vectors[labels == name, layout.FEATURES] += apart * own.normal(size=FEATURES)
        vectors[labels == name, layout.AREA] += apart * own.uniform(10, 60)
    vectors[:, layout.TEXTURE.stop - 1] = 1  # the residual variance
    vectors[:, : layout.AREA] = HOME
    return vectors.astype(np.float16), labels


def elsewhere(vectors, shift=0.0):
    """The same cells under another microscope, which also moves all their features one way."""
    moved = vectors.copy()
    moved[:, : layout.AREA] = AWAY
    moved[:, layout.FEATURES] += shift * np.random.default_rng(7).normal(size=FEATURES)
    return moved


def no_cases(labels):
    return np.full(len(labels), "")


class Library:
    def __init__(self, vectors, labels):
        self.vectors, self.labels = vectors, labels
        self.model = fit(vectors, labels, no_cases(labels))
        self.index = Index(self.model.embed(vectors))

    def search(self, vector, k=7, excluded=None):
        rows, _ = self.index.nearest(self.model.embed(vector[None])[0], k, excluded)
        return decide(self.model, vector, self.labels[rows])

"""Libraries of made-up vectors, whose truth is known."""

import numpy as np

from parfocal.cells import layout
from parfocal.cells.model import fit
from parfocal.cells.neighbours import Index
from parfocal.cells.vote import decide

FEATURES = 60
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
    vectors[:, [layout.SCALE, layout.SHARPNESS, layout.RED_CELL_DIAMETER]] = 1, 0.4, 70
    return vectors.astype(np.float32), labels


def no_cases(labels):
    return np.full(len(labels), "")


class Library:
    def __init__(self, vectors, labels):
        self.vectors, self.labels = vectors, labels
        self.model = fit(vectors, labels, no_cases(labels))
        self.index = Index(self.model.embed(vectors))

    def search(self, vector, k=7, excluded=None):
        rows, distances = self.index.nearest(self.model.embed(vector[None])[0], k, excluded)
        return decide(self.model, vector, self.labels[rows], distances)

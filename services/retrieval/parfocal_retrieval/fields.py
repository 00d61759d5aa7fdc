"""The last few fields' outlines, since a user picks one cell of a field after another."""

import hashlib

import numpy as np

from parfocal.cells.examination import segment_for
from parfocal.cells.outline import Segmentation
from parfocal.contracts.cells import Pick

KEPT = 8


class RecentFields:
    def __init__(self) -> None:
        self._outlined: dict[tuple, Segmentation] = {}

    def segmentation(self, image: np.ndarray, pick: Pick) -> Segmentation:
        if pick.at is None and pick.contour is None:
            return segment_for(image, pick)
        options = pick.model_dump_json(exclude={"at", "contour"})
        key = (hashlib.sha256(image.data).digest(), image.shape, options)
        kept = self._outlined.pop(key, None)
        self._outlined[key] = kept or segment_for(image, pick)
        if len(self._outlined) > KEPT:
            del self._outlined[next(iter(self._outlined))]
        return self._outlined[key]

"""The last few fields' outlines, since a user picks one cell of a field after another."""

import hashlib

import numpy as np

from parfocal.cells.outline import Segmentation
from parfocal.contracts.cells import Pick
from parfocal.examination import segment_for
from parfocal.images.slide_cache import ByteCache

KEPT_BYTES = 16 << 20


class RecentFields:
    def __init__(self) -> None:
        self._outlined: ByteCache[Segmentation] = ByteCache(KEPT_BYTES)

    def segmentation(self, image: np.ndarray, pick: Pick) -> Segmentation:
        if pick.at is None and pick.contour is None:
            return segment_for(image, pick)
        options = pick.model_dump_json(exclude={"at", "contour"})
        key = (hashlib.sha256(image.data).digest(), image.shape, options)
        return self._outlined.get(key, lambda: segment_for(image, pick))

"""A camera field, at the resolutions that hashing and verification ask for."""

import math

import cv2
import numpy as np

from parfocal.slides.hashing import Probes, hash_field
from parfocal.slides.landmarks import find_blobs
from parfocal.slides.pose import similarity

# A landmark's least contrast follows the field's own, since the camera's exposure is unknown.
CONTRAST_PER_DEVIATION = 0.02
CONTRAST_LIMITS = (0.25, 1.0)
# Averaging pixels by a factor much nearer to 1 would displace them.
MIN_LAST_SHRINK = 1.4


class Field:
    def __init__(self, image: np.ndarray) -> None:
        """Prepare a field from an RGB or grey image."""
        self.size = (image.shape[1], image.shape[0])
        self.side = math.sqrt(math.prod(self.size))  # of a square with its area
        self._octaves = [image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
        self._probes: dict[float, Probes] = {}

    def shrunk(self, shrink: float) -> np.ndarray:
        """Resample to grey float32, whose point z shows the field's `shrink * z`."""
        octave = max(int(math.log2(shrink / MIN_LAST_SHRINK)), 0)
        while len(self._octaves) <= octave:
            self._octaves.append(_resized(self._octaves[-1], 2))
        return _resized(self._octaves[octave].astype(np.float32), shrink / (1 << octave))

    def patch(self, centre: complex, shrink: float, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Give part of `shrunk`, as near to the field's point `centre` as fits, and its matrix."""
        reach = round(side * shrink)
        left, top = (
            max(min(round(middle - reach / 2), length - reach), 0)
            for middle, length in zip((centre.real, centre.imag), self.size, strict=True)
        )
        grey = self._octaves[0][top : top + reach, left : left + reach].astype(np.float32)
        return _resized(grey, shrink), similarity(shrink, complex(left, top))

    def probes(self, shrink: float) -> Probes:
        if shrink not in self._probes:
            grey = self.shrunk(shrink)
            contrast = CONTRAST_PER_DEVIATION * cv2.meanStdDev(grey)[1].item()
            blobs = find_blobs(grey, min(max(contrast, CONTRAST_LIMITS[0]), CONTRAST_LIMITS[1]))
            self._probes[shrink] = hash_field(blobs, shrink)
        return self._probes[shrink]


def _resized(grey: np.ndarray, shrink: float) -> np.ndarray:
    interpolation = cv2.INTER_AREA if shrink >= MIN_LAST_SHRINK else cv2.INTER_LINEAR
    return cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=interpolation)

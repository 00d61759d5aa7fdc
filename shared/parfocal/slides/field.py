"""A camera field, at the resolutions that hashing and verification ask for."""

import cv2
import numpy as np

from parfocal.slides.hashing import Probes, hash_field
from parfocal.slides.landmarks import find_blobs

MIN_CONTRAST = 0.7
TARGET_MEAN = 0.65
TARGET_RANGE = 150


class Field:
    def __init__(self, rgb: np.ndarray) -> None:
        self.size = (rgb.shape[1], rgb.shape[0])
        self._octaves = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)]
        self._probes: dict[tuple[float, bool], Probes] = {}

    def shrunk(self, shrink: float) -> np.ndarray:
        """Grey float32, in which point z shows the field's `shrink * z`."""
        octave = 0
        while 2 << octave <= shrink / 1.4 and min(self._octaves[octave].shape) >= 4:
            octave += 1
            if octave == len(self._octaves):
                self._octaves.append(_resized(self._octaves[-1], 2))
        return _resized(self._octaves[octave].astype(np.float32), shrink / (1 << octave))

    def probes(self, shrink: float, retoned: bool) -> Probes:
        if (shrink, retoned) not in self._probes:
            grey = self.shrunk(shrink)
            blobs = find_blobs(_retoned(grey) if retoned else grey, MIN_CONTRAST)
            self._probes[shrink, retoned] = hash_field(blobs, shrink)
        return self._probes[shrink, retoned]


def _resized(grey: np.ndarray, shrink: float) -> np.ndarray:
    interpolation = cv2.INTER_AREA if shrink > 1 else cv2.INTER_LINEAR
    return cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=interpolation)


def _retoned(grey: np.ndarray) -> np.ndarray:
    return cv2.pow(grey / 255, 0.3) * 255

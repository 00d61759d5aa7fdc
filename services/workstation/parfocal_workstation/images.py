"""Stored images as the page needs them: decoded once, and always encoded afresh.

No stored file is sent as an image unchanged, so a slide's label or a photo's metadata never is.
"""

from contextlib import suppress
from typing import Annotated

import cv2
import numpy as np
from fastapi import Path, Response

from parfocal.client import Lab
from parfocal.contracts.base import Box
from parfocal.errors import ParfocalError, Unknown
from parfocal.images.picture import read_picture
from parfocal.images.slide_cache import ByteCache

CACHE_BYTES = 256 << 20
SURROUNDINGS = 1.5  # of a cell's box

FileId = Annotated[str, Path(pattern="^[0-9a-f]{64}$")]


class Images:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._decoded: ByteCache[np.ndarray] = ByteCache(CACHE_BYTES)

    def pixels(self, file: str) -> np.ndarray:
        with suppress(ParfocalError):  # whose words name a path on the server
            path = self._lab.file(file)  # each time, since another process may have erased it
            return self._decoded.get(file, lambda: read_picture(path))
        raise Unknown("there is no such image; open it again")

    def forget(self) -> None:
        self._decoded.clear()


def around(image: np.ndarray, box: Box, side: int | None) -> np.ndarray:
    """Cut out a square centred on the box; by default just large enough for it."""
    x0, y0, x1, y1 = box
    side = side or min(round(SURROUNDINGS * max(x1 - x0, y1 - y0, 1)), max(image.shape))
    shift = np.array([[1.0, 0, (side - x0 - x1) // 2], [0, 1, (side - y0 - y1) // 2]])
    return cv2.warpAffine(image, shift, (side, side), borderValue=(255, 255, 255))


def jpeg(image: np.ndarray, quality: int = 92) -> bytes:
    """Encode an RGB image as JPEG."""
    options = (cv2.IMWRITE_JPEG_QUALITY, quality)
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


class JpegResponse(Response):
    media_type = "image/jpeg"

    def render(self, content: np.ndarray) -> bytes:
        return jpeg(content)

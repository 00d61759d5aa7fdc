"""The low-power picture of the whole region, and the tissue in it."""

import cv2
import numpy as np

from parfocal.slides.sharpness import has_detail, octave_energies
from parfocal_gateway.autofocus import try_autofocus
from parfocal_gateway.microscope import Microscope
from parfocal_gateway.scanning.grid import cover
from parfocal_gateway.tasks import Run

OVERLAP = 0.05
FRAME_SIDE = 256  # of each frame, in the panorama
LIGHT_PERCENTILE = 90
FEWEST_FOR_LIGHT = 6
STAINED_BELOW = 0.85  # of the brightness of bare glass
TEXTURED_ABOVE = 0.025
MARGIN_PX = 3


class Panorama:
    """In the camera's orientation. Positions are those of an objective with no offset."""

    def __init__(self, frames: np.ndarray, places_um: np.ndarray, matrix: np.ndarray) -> None:
        self._to_px = np.linalg.inv(matrix)
        size = np.array(frames.shape[2:0:-1])
        corners = places_um @ self._to_px.T - size / 2
        self._origin = corners.min(axis=0)
        corners = np.rint(corners - self._origin).astype(int)
        width, height = corners.max(axis=0) + size
        light = _light(frames)
        shade = np.ones((height, width, 3), np.float32)
        for frame, (x, y) in zip(frames, corners, strict=True):
            shade[y : y + size[1], x : x + size[0]] = frame / light
        self.image = np.rint(shade * 245).clip(0, 255).astype(np.uint8)
        darkest = shade.min(axis=2)
        stained = cv2.blur(darkest, (3, 3)) < STAINED_BELOW
        textured = np.abs(darkest - cv2.blur(darkest, (5, 5))) > TEXTURED_ABOVE
        self._tissue = cv2.integral((stained | textured).astype(np.uint8))

    def tissue_shares(self, places_um: np.ndarray, frame_um: np.ndarray) -> np.ndarray:
        """Give the share of tissue in a frame at each place.

        `frame_um` leads from a frame's middle to a corner.
        """
        reach = np.abs(self._to_px @ frame_um) + MARGIN_PX
        centres = places_um @ self._to_px.T - self._origin
        limit = np.array(self._tissue.shape[::-1]) - 1
        (x0, y0), (x1, y1) = (
            np.rint(centres + way * reach).clip(0, limit).astype(int).T for way in (-1, 1)
        )
        sums = self._tissue
        return (sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]) / (4 * reach.prod())


def take_panorama(scope: Microscope, low_um: np.ndarray, high_um: np.ndarray, run: Run) -> Panorama:
    """Photograph a box of the stage's travel through the objective that is in place."""
    optics = scope.optics()
    size = np.array(scope.grab(run).shape[1::-1])
    small = np.rint(size * FRAME_SIDE / size.max()).astype(int)
    places = np.clip(cover(low_um, high_um, optics.matrix, size, OVERLAP), *scope.travel_um())
    frames, focused = [], False
    for done, place in enumerate(places):
        run.progress("take the panorama", done, len(places))
        scope.move_to(place, run)
        frame = scope.grab(run)
        if not focused and has_detail(octave_energies(frame)):
            focused = try_autofocus(scope, run) is not None or not scope.description.focus
            frame = scope.grab(run)
        frames.append(cv2.resize(frame, small.tolist(), interpolation=cv2.INTER_AREA))
    return Panorama(np.array(frames), places - optics.offset_um[:2], optics.matrix * size / small)


def _light(frames: np.ndarray) -> np.ndarray:
    """Estimate bare glass. With few frames it may be nowhere, and all counts as tissue."""
    if len(frames) < FEWEST_FOR_LIGHT:
        return np.maximum(frames.max(axis=(0, 1, 2)), 1).astype(np.float32)
    some = frames[:: len(frames) // 200 + 1]
    return np.maximum(np.percentile(some, LIGHT_PERCENTILE, axis=0), 1).astype(np.float32)

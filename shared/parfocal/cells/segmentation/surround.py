"""Find the black surround of a photograph through an eyepiece, or of a padded picture."""

import cv2
import numpy as np

from parfocal.cells.segmentation import masks

# Shares of the glass, in the brightest channel. Even a dense nucleus passes some blue.
BLACK = 0.33
LIT = 0.45  # flare in the surround is dimmer

MIN_SHARE = 0.002  # of the image
MIN_LIT_PART = 0.1  # of the largest; lettering in the surround is smaller
FRINGE = 0.01  # of the image's side; the field stop's edge is blurred and coloured


def find_surround(image: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Mark what lies outside the convex hull of the lit field, with a margin, if it is black."""
    black = _darker(image, BLACK * glass.max())
    least = MIN_SHARE * black.size
    if np.count_nonzero(black) > least and (
        lit := masks.outer_contours(~_darker(image, LIT * glass.max()))
    ):
        areas = np.array([cv2.contourArea(part) for part in lit])
        parts = [lit[index] for index in np.flatnonzero(areas >= MIN_LIT_PART * areas.max())]
        field = np.zeros_like(black)
        masks.fill(field, [cv2.convexHull(np.concatenate(parts))])
        if np.count_nonzero(black & ~field) > max(least, np.count_nonzero(~field) / 2):
            return masks.grown(~field, 1 + FRINGE * min(field.shape))
    return np.zeros_like(black)


def _darker(image: np.ndarray, level: float) -> np.ndarray:
    return cv2.inRange(image, np.zeros(3), np.full(3, level)) > 0

"""Find what is not the smear: the black surround of an eyepiece, and coloured lettering."""

import cv2
import numpy as np

from parfocal.cells.segmentation import masks

# Shares of the glass, in the brightest channel. Even a dense nucleus passes some blue.
BLACK = 0.33
LIT = 0.45  # flare in the surround is dimmer

MIN_SHARE = 0.002  # of the image
MIN_LIT_PART = 0.1  # of the largest; lettering in the surround is smaller
FRINGE = 0.01  # of the image's side; the field stop's edge is blurred and coloured

PURE = 248
MIN_INK_PIXELS = 20
INK_FRINGE_PX = 3


def find_surround(image: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Mark the pixels of an RGB image that are to be taken as bare glass."""
    return _outside_field(image, glass) | _ink(image)


def _ink(image: np.ndarray) -> np.ndarray:
    """Mark pure blue and magenta, which pass for stain. Black, white and other inks do not."""
    ink = cv2.inRange(image, np.array([0, 0, PURE]), np.array([255, 255 - PURE, 255])) > 0
    return (
        masks.grown(ink, INK_FRINGE_PX)
        if np.count_nonzero(ink) > MIN_INK_PIXELS
        else np.zeros_like(ink)
    )


def _outside_field(image: np.ndarray, glass: np.ndarray) -> np.ndarray:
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

"""A cell cut out at the library's pixel size, with the lamp and the camera's tone taken out."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import NUCLEUS, Outline

MARGIN_PX = 6
NUCLEUS_DENSITY = 1.2  # every nucleus is brought to this optical density
LEAST_DENSITY = 0.05
MOST_LIGHT = 1.5  # a glint may be brighter than glass, but not without limit
LEVELS = np.maximum(np.arange(256), 4.0)  # darker pixels hold only noise


@dataclass(frozen=True)
class Patch:
    rgb: np.ndarray  # uint8, as the camera gave it
    light: np.ndarray  # float32 RGB: the share of the light that passes, at the standard density
    nucleus: np.ndarray  # bool, never empty
    cell: np.ndarray  # bool, nucleus included
    density: float  # the nucleus's own mean optical density


def cut_patch(
    image: np.ndarray, outline: Outline, background: tuple[float, float, float], scale: float
) -> Patch:
    """Cut a cell out at the library's pixel size, and normalise its light.

    Dividing by bare glass removes the lamp. Gamma, like the depth of staining, multiplies
    every optical density by one factor, so fixing the nucleus's density removes that too.
    """
    rgb, mask = _crop(image, outline, math.ceil(MARGIN_PX / scale))
    if scale != 1:
        rgb, mask = _rescale(rgb, mask, scale)
    cell = mask > 0
    if not cell.any():
        cell[cell.shape[0] // 2, cell.shape[1] // 2] = True
    nucleus = mask == NUCLEUS
    if not nucleus.any():
        nucleus = cell
    glass = np.maximum(background, LEVELS[0])
    colour = np.maximum(cv2.mean(rgb, nucleus.view(np.uint8))[:3], LEVELS[0])
    density = max(float(np.log(glass / colour).mean()), LEAST_DENSITY)
    table = np.minimum((LEVELS[:, None, None] / glass) ** (NUCLEUS_DENSITY / density), MOST_LIGHT)
    return Patch(rgb, cv2.LUT(rgb, table.astype(np.float32)), nucleus, cell, density)


def _crop(image: np.ndarray, outline: Outline, margin: int) -> tuple[np.ndarray, np.ndarray]:
    x0, y0, x1, y1 = outline.box
    height, width = image.shape[:2]
    top, bottom, left, right = (min(room, margin) for room in (y0, height - y1, x0, width - x1))
    rgb = image[y0 - top : y1 + bottom, x0 - left : x1 + right]
    beyond_the_image = (margin - top, margin - bottom, margin - left, margin - right)
    return (
        cv2.copyMakeBorder(rgb, *beyond_the_image, cv2.BORDER_REPLICATE),
        cv2.copyMakeBorder(outline.mask, margin, margin, margin, margin, cv2.BORDER_CONSTANT),
    )


def _rescale(rgb: np.ndarray, mask: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    size = [max(round(side * scale), 2 * MARGIN_PX) for side in mask.shape[::-1]]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC

    def region(inside: np.ndarray) -> np.ndarray:
        return cv2.resize(inside.astype(np.float32), size, interpolation=method) >= 0.5

    mask = np.where(region(mask == NUCLEUS), NUCLEUS, region(mask > 0))
    return cv2.resize(rgb, size, interpolation=method), mask

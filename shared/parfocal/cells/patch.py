"""A cell's own box of its close-up, with the lamp and the camera's tone taken out."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.close_up import MARGIN_PX, CloseUp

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


def cut_patch(view: CloseUp) -> Patch:
    """Cut a close-up down to its cell, and normalise its light.

    Dividing by bare glass removes the lamp. Gamma, like the depth of staining, multiplies
    every optical density by one factor, so fixing the nucleus's density removes that too.
    """
    x, y, width, height = cv2.boundingRect(view.cell.view(np.uint8))
    window = tuple(
        slice(max(start - MARGIN_PX, 0), start + length + MARGIN_PX)
        for start, length in ((y, height), (x, width))
    )
    rgb, nucleus, cell = (each[window].copy() for each in (view.rgb, view.nucleus, view.cell))
    glass = np.maximum(view.glass, LEVELS[0])
    colour = np.maximum(cv2.mean(rgb, nucleus.view(np.uint8))[:3], LEVELS[0])
    density = max(float(np.log(glass / colour).mean()), LEAST_DENSITY)
    table = np.minimum((LEVELS[:, None, None] / glass) ** (NUCLEUS_DENSITY / density), MOST_LIGHT)
    return Patch(rgb, cv2.LUT(rgb, table.astype(np.float32)), nucleus, cell, density)

"""A first, coarse look at the whole image, to find the glass, the red cells and the stain."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.discs import (
    MANY_DISCS,
    Discs,
    are_enough,
    cover_of,
    find_discs,
    without_nuclei,
)
from parfocal.cells.segmentation.light import GLASS_LEVEL, Lamp, find_lamp, optical_density
from parfocal.cells.segmentation.red_cells import RedCells, measure_red_cells
from parfocal.cells.segmentation.stain import cores_of, nuclear_stain, red_cell_colour
from parfocal.cells.segmentation.surround import find_surround

HALVE_FROM_PX = 200  # images at least this wide and high are first surveyed at half size
RED_CELL_RADII_PX = 6, 40  # in the survey; outside these, it is made again at another size


@dataclass(frozen=True)
class Survey:
    image: np.ndarray
    lamp: Lamp
    step: int  # image pixels to a pixel of the maps below
    surround: np.ndarray  # bool: outside the lit field, and taken as glass
    density: np.ndarray  # optical density in green
    covered: np.ndarray  # bool: everything but glass
    stain: np.ndarray  # near 0 for glass and red cells
    stained: np.ndarray  # bool: the dense cores of nuclei and platelets
    red_cells: RedCells
    red_cell_density: float  # in green

    def balanced(self, box: Box, shape: tuple[int, int]) -> np.ndarray:
        """Cut out a box of the image, resampled to `shape`, with the lamp taken out."""
        pixels = self.image[masks.window(box)]
        while pixels.shape[1] >= 2 * shape[1]:  # far quicker than one resize by area
            pixels = cv2.resize(pixels, (pixels.shape[1] // 2, max(pixels.shape[0] // 2, 1)))
        balanced = self.lamp.balance(cv2.resize(pixels, shape[::-1]), box)
        surround = self.surround[masks.window(tuple(side // self.step for side in box))]
        if surround.any():
            balanced[masks.resized(surround, shape)] = GLASS_LEVEL
        return balanced


def survey_image(image: np.ndarray) -> Survey:
    """Find an RGB image's lamp and red cells, and map its density and nuclear stain."""
    step = 2 if min(image.shape[:2]) >= HALVE_FROM_PX else 1
    lamp, surround, density = _densities(image, step)
    discs = find_discs(covered := cover_of(density))
    if (better := _best_step(discs, step)) != step:
        step = better
        lamp, surround, density = _densities(image, step)
        discs = find_discs(covered := cover_of(density))
    discs = without_nuclei(discs, density, step)
    sample = discs if are_enough(discs, covered) else None
    colour = red_cell_colour(density, sample)
    stain, floor = nuclear_stain(density, sample, colour)
    stained = cores_of(stain, floor)
    red_cells = measure_red_cells(discs, covered, stained)
    green = cv2.extractChannel(density, 1)
    return Survey(image, lamp, step, surround, green, covered, stain, stained, red_cells, colour[1])


def _best_step(discs: Discs, step: int) -> int:
    if len(discs) < MANY_DISCS:
        return step
    radius, (least, most) = discs.typical(discs.radii), RED_CELL_RADII_PX
    return 1 if radius < least else step * int(1 + radius / most)


def _densities(image: np.ndarray, step: int) -> tuple[Lamp, np.ndarray, np.ndarray]:
    """Give the lamp, and at one in `step` pixels the surround and the densities of RGB."""
    height, width = image.shape[:2]
    whole = (0, 0, width // step * step, height // step * step)
    size = width // step, height // step
    reduced = cv2.resize(image[masks.window(whole)], size, interpolation=cv2.INTER_AREA)
    lamp = find_lamp(reduced, (width, height))
    surround = find_surround(reduced, lamp.glass)
    balanced = lamp.balance(reduced, whole)
    if surround.any():
        balanced[surround] = GLASS_LEVEL
    return lamp, surround, optical_density(balanced)

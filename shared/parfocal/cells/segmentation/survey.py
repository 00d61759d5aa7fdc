"""A first, coarse look at the whole image, to find the glass, the red cells and the stain."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.discs import MANY_DISCS, Discs, find_cover
from parfocal.cells.segmentation.light import GLASS_LEVEL, Lamp, find_lamp, optical_density
from parfocal.cells.segmentation.red_cells import RedCells, measure_red_cells
from parfocal.cells.segmentation.red_discs import are_enough, red_discs
from parfocal.cells.segmentation.stain import (
    cores_of,
    fill_pale_chromatin,
    nuclear_stain,
    red_cell_colour,
)
from parfocal.cells.segmentation.surround import find_surround

HALVE_FROM_PX = 200  # images at least this wide and high are first surveyed at half size
RED_CELL_RADII_PX = 6, 40  # in the survey; outside these, it is made again at another size
MIN_ROUND_SHARE = 0.08  # of the cover; discs that explain less may be granules
NUCLEAR_DEPTHS_PX = 8, 17  # likewise, in a sheet: nine tenths of the stain lie nearer its edge
FEWEST_IN_SHEET = 4
SHEET = 0.08  # of the image, stained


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
        left, top, right, bottom = (side // self.step for side in box)
        surround = self.surround[top:bottom, left:right]
        if surround.any():
            balanced[masks.resized(surround, shape)] = GLASS_LEVEL
        return balanced


def survey_image(image: np.ndarray) -> Survey:
    """Find an RGB image's lamp and red cells, and map its density and nuclear stain."""
    step = 2 if min(image.shape[:2]) >= HALVE_FROM_PX else 1
    survey, discs = _survey(image, step)
    if (better := _step_for_discs(discs, step)) != step:
        other = _survey(image, better)[0]
        round_share = np.count_nonzero(other.red_cells.mask) / max(other.covered.sum(), 1)
        if other.red_cells.trusted and round_share > MIN_ROUND_SHARE:
            return other
    better = _step_for_sheet(survey)
    return survey if better == step else _survey(image, better)[0]


def _survey(image: np.ndarray, step: int) -> tuple[Survey, Discs]:
    """Survey one in `step` pixels. Also give the round objects, red cells or not."""
    lamp, surround, density = densities_of(image, step)
    covered, discs = find_cover(density, step)
    plain = red_discs(discs, density, step)
    sample = plain if are_enough(plain, covered) else None
    colour = red_cell_colour(density, sample)
    stain, floor = nuclear_stain(density, sample, colour)
    stained, green = cores_of(stain, floor), cv2.extractChannel(density, 1)
    fill_pale_chromatin(stained, stain, green)
    red_cells = measure_red_cells(plain, covered, stained)
    survey = Survey(
        image, lamp, step, surround, green, covered, stain, stained, red_cells, colour[1]
    )
    return survey, discs


def _step_for_discs(discs: Discs, step: int) -> int:
    """Choose a step at which the gaps between red cells show, and no finer."""
    if len(discs) < MANY_DISCS:
        return step
    radius, (least, most) = discs.typical(discs.radii), RED_CELL_RADII_PX
    return 1 if radius < least else step * int(1 + radius / most)


def _step_for_sheet(survey: Survey) -> int:
    """Choose a step at which the gaps between many nuclei show, and the grain of each does not."""
    if np.count_nonzero(survey.stained) < SHEET * survey.stained.size:
        return survey.step
    solid = cv2.medianBlur(survey.stained.view(np.uint8), 5)
    depth = masks.quantile(masks.depth(solid)[solid > 0], 0.9)
    areas = cv2.connectedComponentsWithStats(solid)[2][1:, cv2.CC_STAT_AREA]
    many, (least, most) = FEWEST_IN_SHEET * np.pi * (2 * depth) ** 2, NUCLEAR_DEPTHS_PX
    if depth < least and areas.max(initial=0) > many:
        return 1
    return survey.step * int(1 + depth / most) if areas.sum() > many else survey.step


def densities_of(image: np.ndarray, step: int) -> tuple[Lamp, np.ndarray, np.ndarray]:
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

"""A first, coarse look at the whole image, to find the glass and the nuclear stain."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation.light import Lamp, find_lamp, optical_density
from parfocal.cells.segmentation.masks import window

HALVE_FROM_PX = 200  # images at least this wide and high are surveyed at half size
SMOOTHING_PX = 1.2
COVERED_DENSITY = 0.1  # in green; anything paler is glass
STAIN_FLOOR = 0.2
STAIN_OVER_RED_CELLS = 1.45  # times their stain is added to the floor
MAX_RED_CELL_PURPLE = 0.4  # stain for each unit of density; chromatin has more
NOISE_MARGIN = 2.0  # times the noise is added too
CORE_SHARE = 0.65  # of a patch's strong stain; leaves out blue cytoplasm


@dataclass(frozen=True)
class Survey:
    image: np.ndarray
    lamp: Lamp
    step: int  # image pixels to a pixel of the maps below
    density: np.ndarray  # optical density in green
    stain: np.ndarray  # see `_nuclear_stain`
    stained: np.ndarray  # bool: the dense cores of nuclei and platelets

    def balanced(self, box: Box, shape: tuple[int, int]) -> np.ndarray:
        """Cut out a box of the image, resampled to `shape`, with the lamp taken out."""
        pixels = self.image[window(box)]
        while pixels.shape[1] >= 2 * shape[1]:  # far quicker than one resize by area
            pixels = cv2.resize(pixels, (pixels.shape[1] // 2, max(pixels.shape[0] // 2, 1)))
        return self.lamp.balance(cv2.resize(pixels, shape[::-1]), box)


def survey_image(image: np.ndarray) -> Survey:
    """Find an RGB image's lamp, and map its density and nuclear stain."""
    height, width = image.shape[:2]
    step = 2 if min(height, width) >= HALVE_FROM_PX else 1
    whole = (0, 0, width // step * step, height // step * step)
    reduced = cv2.resize(image[window(whole)], (width // step, height // step))
    lamp = find_lamp(reduced, (width, height))
    _, green, blue = cv2.split(optical_density(lamp.balance(reduced, whole)))
    rough = _nuclear_stain(green, blue)
    stain = cv2.GaussianBlur(rough, (7, 7), SMOOTHING_PX)
    floor = _stain_floor(stain[::3, ::3], rough[::3, ::3], green[::3, ::3])
    return Survey(image, lamp, step, green, stain, _cores(stain, floor))


def _nuclear_stain(green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Score optical densities: near 0 for glass and red cells, 0.4 to 2 for chromatin.

    Romanowsky purple absorbs green and passes blue; a red cell absorbs two thirds as much blue as
    green. Beyond any red cell's density blue counts for less, so a nearly black nucleus is kept.
    """
    return green - blue - 0.5 * np.minimum(blue, np.float32(0.6))


def quantile(values: np.ndarray, share: float) -> float:
    """Take a quantile without numpy's interpolation and its overhead; 0 of no values."""
    rank = int(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else 0.0


def _stain_floor(stain: np.ndarray, rough: np.ndarray, density: np.ndarray) -> float:
    """Find the least stain that counts: clearly more than the red cells' and than noise."""
    is_red_cell = (density > COVERED_DENSITY) & (stain < MAX_RED_CELL_PURPLE * density)
    red_cells = quantile(stain[is_red_cell], 0.3)
    noise = quantile(np.abs(rough - stain), 0.5)
    return STAIN_FLOOR + STAIN_OVER_RED_CELLS * max(red_cells, 0) + NOISE_MARGIN * noise


def _cores(stain: np.ndarray, floor: float) -> np.ndarray:
    """Cut each stained patch at a level of its own, since nuclei differ threefold in density."""
    cores = stain > floor
    patches = cv2.connectedComponents(cores.view(np.uint8))[1][cores].astype(np.intp) - 1
    values = stain[cores]
    weights = values * values
    strong = np.bincount(patches, weights * values) / np.bincount(patches, weights)
    cores[cores.copy()] = values > CORE_SHARE * strong[patches]
    return cores

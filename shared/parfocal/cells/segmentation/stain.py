"""Tell nuclear stain from the red cells of the same image, whatever their colour."""

import cv2
import numpy as np

from parfocal.cells.segmentation.basins import basins
from parfocal.cells.segmentation.discs import COVERED_DENSITY, PURPLE, Discs
from parfocal.cells.segmentation.masks import depth, fill, grown, holes, quantile

USUAL_RED_CELL = np.array([0.22, 0.45, 0.3])  # densities, for an image that shows none
BLUE_WEIGHTS = 1.5, 3.0  # with more, nothing would be left of chromatin
MAGENTA = 0.35  # density in red over that in green; chromatin has more
RED_WEIGHT = 1.2  # at most
LIKE_CHROMATIN = 0.35, 0.42  # red cells' density in blue over that in green
TINT_WEIGHT = 0.8  # at most
MAX_OVER_DENSITY = 1.25  # stain over the density in green
THICKEST = 2.2  # red cells, one on another

SMOOTHING_PX = 1.2
FLOOR = 0.2
PALE_FLOOR = 0.45  # of the red cells' density, where that is less
OVER_RED_CELLS = 1.45  # times their stain is added to the floor
MAX_RED_CELL_PURPLE = 0.4  # stain for each unit of density; chromatin has more
MAX_RED_CELL_SPREAD = 0.25  # likewise, above the median
NOISE_MARGIN = 2.0  # times the noise is added too
MIN_SIDE_PX = 12  # in a narrower image, stain cannot be told from noise

SATURATED = 1.8  # stain; beyond it, a camera shows little but noise
CORE_SHARE = 0.65  # of a patch's strong stain; leaves out blue cytoplasm
SADDLE = 0.7  # a deeper valley in the stain parts two patches
MIN_PALE_THICKNESS = 0.3  # of the thickest core
HOLE_DENSITY, HOLE_STAIN = 0.42, 0.35  # at least, of those at the hole's edge
TINY_HOLE_PX = 6  # with its edge
PALE_SHARE = 0.4  # of a neighbouring patch's strong stain; anything paler is its cytoplasm


def red_cell_colour(density: np.ndarray, discs: Discs | None) -> np.ndarray:
    """Give the red cells' densities of red, green and blue, or the usual ones if none are seen."""
    if discs:
        return np.array([discs.typical(channel) for channel in discs.body(density).mean(axis=1).T])
    # Piled up, they show no edges. Only magenta ones would then pass for stain.
    colours = density[::4, ::4].reshape(-1, 3)
    red, green, blue = colours.T
    magenta = (green > USUAL_RED_CELL[1]) & (red < MAGENTA * green) & (blue > PURPLE * green)
    return np.median(colours[magenta], axis=0) if magenta.mean() > 0.5 else USUAL_RED_CELL


def nuclear_stain(
    density: np.ndarray, discs: Discs | None, red_cell: np.ndarray
) -> tuple[np.ndarray, float]:
    """Map the stain, and give the least that counts: clearly more than red cells' and noise."""
    rough = _score(density, red_cell)
    stain = cv2.GaussianBlur(rough, (7, 7), SMOOTHING_PX)
    if discs:
        # A nucleus that passed for a red cell must not raise the floor above itself.
        most = MAX_RED_CELL_SPREAD * red_cell[1] + max(
            discs.typical(discs.body(stain).mean(axis=1)), 0
        )
        red_cells = min(quantile(discs.body(stain), 0.85), most)
    else:
        sample, green = rough[::3, ::3], density[::3, ::3, 1]
        is_red_cell = (green > COVERED_DENSITY) & (sample < MAX_RED_CELL_PURPLE * green)
        red_cells = min(quantile(sample[is_red_cell], 0.3), FLOOR)
    floor = min(FLOOR, PALE_FLOOR * red_cell[1])
    return stain, floor + OVER_RED_CELLS * max(red_cells, 0) + NOISE_MARGIN * _noise(rough)


def _noise(score: np.ndarray) -> float:
    """Estimate the noise's median size by Immerkær's filter, to which edges add little."""
    if min(score.shape) < MIN_SIDE_PX:
        return np.inf
    bend = np.array([1, -2, 1], np.float32)
    return quantile(np.abs(cv2.sepFilter2D(score, -1, bend, bend)[::3, ::3]), 0.5) / 6


def _score(density: np.ndarray, red_cell: np.ndarray) -> np.ndarray:
    """Score optical densities: near 0 for glass and red cells, 0.3 to 2 for chromatin.

    Romanowsky purple absorbs green and passes blue, so blue is weighed to cancel the red cells.
    Beyond their density it counts for less, so a nearly black nucleus is kept. Magenta red cells
    pass blue too, but unlike chromatin they also pass red. Beside blue or purple ones, any other
    tint counts.
    """
    red, green, blue = np.maximum(red_cell, 1e-3).tolist()
    red_weight = RED_WEIGHT * max(1 - red / green / MAGENTA, 0)
    blue_weight = float(np.clip((green + red_weight * red) / blue, *BLUE_WEIGHTS))
    score = cv2.transform(density, np.array([[red_weight, 1, -1]], np.float32))
    score -= (blue_weight - 1) * np.clip(density[..., 2], 0, THICKEST * blue)
    if not red_weight and blue / green < LIKE_CHROMATIN[1]:
        tint = np.abs(density[..., 0] - red / green * density[..., 1])
        # A nucleus that is less purple than they are must not lose what its tint gains.
        score = np.maximum(score, 0)
        score += float(np.interp(blue / green, LIKE_CHROMATIN, (TINT_WEIGHT, 0))) * tint
    # Beside dark cells, a phone's sharpening leaves the glass bluer than the lamp.
    return np.minimum(score, MAX_OVER_DENSITY * density[..., 1])


def cores_of(stain: np.ndarray, floor: float) -> np.ndarray:
    """Cut each stained patch at a level of its own, since nuclei differ threefold in density."""
    above = stain > floor
    stain = np.minimum(stain, np.float32(max(SATURATED, 2 * floor)))
    values = stain[above]
    own = _strong(values, basins(stain, above, saddle=SADDLE)[above])
    around = _strong(values, cv2.connectedComponents(above.view(np.uint8))[1][above])
    cores, dense = np.zeros_like(above), np.zeros_like(above)
    cores[above] = values > np.maximum(CORE_SHARE * own, PALE_SHARE * around)
    dense[above] = values > CORE_SHARE * np.maximum(own, around)
    if np.array_equal(cores, dense):
        return cores
    # Beside a denser nucleus, a thick patch is a pale nucleus, and a thin one is granules.
    depths = depth(cores)
    thickness = MIN_PALE_THICKNESS * float(depths.max())
    return dense | (cores & grown(depths > thickness, thickness + 1))


def fill_pale_chromatin(cores: np.ndarray, stain: np.ndarray, green: np.ndarray) -> None:
    """Fill the holes that are nucleoli or open chromatin, and not gaps between nuclei or lobes."""
    for hole in holes(cores):
        x, y, width, height = cv2.boundingRect(hole)
        inside, edge = (
            np.s_[y + 1 : y + height - 1, x + 1 : x + width - 1],
            (hole[0, 0, 1], hole[0, 0, 0]),
        )
        # Sharpening overshoots in a tiny hole.
        palest = green[inside].mean() if max(width, height) <= TINY_HOLE_PX else green[inside].min()
        if (
            palest > HOLE_DENSITY * min(green[edge], SATURATED)
            and stain[inside].min() > HOLE_STAIN * stain[edge]
        ):
            fill(cores, [hole])


def _strong(values: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Give each pixel its patch's mean, weighted towards the high values."""
    patches, weights = patches.astype(np.intp) - 1, values * values
    return (np.bincount(patches, weights * values) / np.bincount(patches, weights))[patches]

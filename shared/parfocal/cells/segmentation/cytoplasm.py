"""Weigh, for each pixel near a nucleus, the evidence that it belongs to the same cell.

No colour is assumed for cytoplasm. Mean shift sorts the neighbourhood into colours and regions,
and each colour is judged by where it occurs: by the nucleus, or away from it and in red cells.
"""

from dataclasses import dataclass

import numpy as np

from parfocal.cells.segmentation.light import optical_density
from parfocal.cells.segmentation.luv import to_luv
from parfocal.cells.segmentation.meanshift import Palette, cluster_colours
from parfocal.cells.segmentation.regions import connected_regions
from parfocal.compiled import kernel

COLOUR_RADIUS = 5.0  # the paper's h, in L*u*v*
MIN_SEED_PIXELS = 20  # the paper's T1
MIN_REGION_PIXELS = 20  # the paper's T2
GLASS_LUV = np.array([94.8, 0.0, 0.0])  # after balancing
GLASS_SPREAD = 5.0
RED_CELL_DENSITY = 0.15  # at least, in green
FULL_BLUE = 0.1  # of density

# A colour that neither sample holds is more likely the cell's: outside is well sampled.
RARE_INSIDE = 0.004
RARE_OUTSIDE = 0.002
MAX_LOG_ODDS = 2.0

# Weights, beside 1 for a colour's odds.
REGION_WEIGHT = 0.6
GLASS_WEIGHT = 3.0
BLUE_WEIGHT = 0.2
RED_CELL_WEIGHT = 0.4  # as a sample, beside 1 for the outside


@dataclass(frozen=True)
class Resolution:
    """Multiples of the defaults. The paper's are the inverses of h and of T2."""

    colour: float
    spatial: float


@dataclass(frozen=True)
class Neighbourhood:
    """A close-up of a nucleus, sorted into colours and regions."""

    colours: np.ndarray  # L*u*v*
    palette: Palette
    region_map: np.ndarray
    red_cells: np.ndarray  # bool
    likeness: np.ndarray  # of each seed's colour to each other's
    glassy: np.ndarray  # float32, from 0 to 1
    prior: np.ndarray  # float32: the evidence from colour alone

    def evidence(self, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Give log odds for the cell, given samples of what is probably in it and what is not."""
        own, far, red = (
            self.likeness @ _shares(self.palette.seed_map, len(self.likeness), sample)
            for sample in (inside, outside, self.red_cells)
        )
        odds = np.log((own + RARE_INSIDE) / (far + RED_CELL_WEIGHT * red + RARE_OUTSIDE))
        by_colour = np.clip(odds, -MAX_LOG_ODDS, MAX_LOG_ODDS).astype(np.float32)
        # Glass surrounds a bare nucleus, and must not be learnt as its cytoplasm.
        evidence = self.prior + (1 - self.glassy) * by_colour.take(self.palette.seed_map)
        # The pale gaps between granules, and vacuoles, take after the region that they lie in.
        shortfall = np.maximum(_region_means(evidence, self.region_map) - evidence, 0)
        return evidence + REGION_WEIGHT * shortfall


def sort_neighbourhood(
    balanced: np.ndarray, red_cells: np.ndarray, outside: np.ndarray, resolution: Resolution
) -> Neighbourhood:
    """Cluster a close-up into colours and regions, and weigh each pixel by its colour alone."""
    colours = to_luv(balanced)
    radius = COLOUR_RADIUS / resolution.colour
    palette = cluster_colours(colours, radius=radius, min_pixels=MIN_SEED_PIXELS)
    min_pixels = round(MIN_REGION_PIXELS / resolution.spatial)
    region_map = connected_regions(palette.cluster_map, min_pixels=min_pixels)
    likeness = _likeness(palette.seeds, palette.seeds, radius)
    glassy_seeds = _likeness(palette.seeds, _glass(palette)[None], GLASS_SPREAD)
    glassy = glassy_seeds.astype(np.float32).take(palette.seed_map)
    prior = BLUE_WEIGHT * _blueness(balanced, red_cells | outside) - GLASS_WEIGHT * glassy
    return Neighbourhood(colours, palette, region_map, red_cells, likeness, glassy, prior)


def _glass(palette: Palette) -> np.ndarray:
    """Find the mode of this neighbourhood's glass, which may differ a little from the image's."""
    offsets = np.linalg.norm(palette.modes - GLASS_LUV, axis=1)
    close = np.flatnonzero(offsets < 3 * GLASS_SPREAD)
    return palette.modes[close[0]] if len(close) else GLASS_LUV


def _blueness(balanced: np.ndarray, foreign: np.ndarray) -> np.ndarray:
    """Measure, from -1 to 1, how much bluer each pixel is than a red cell of its density."""
    density = optical_density(balanced)
    blue, green = density[..., 0] - density[..., 2], density[..., 1]
    red_cells = foreign & (green > RED_CELL_DENSITY)
    hue = blue[red_cells].sum() / (green[red_cells].sum() + 10)  # near 0 if there are few
    return np.clip((blue - hue * green) / FULL_BLUE, -1, 1)


def _likeness(colours: np.ndarray, others: np.ndarray, spread: float) -> np.ndarray:
    squared = sum((colours[:, None, axis] - others[:, axis]) ** 2 for axis in range(3))
    return np.exp(np.maximum(squared / (-2 * spread**2), -20))


def _region_means(values: np.ndarray, region_map: np.ndarray) -> np.ndarray:
    regions = region_map.ravel()
    means = np.bincount(regions, values.ravel()) / np.bincount(regions)
    return means.astype(np.float32).take(region_map)


@kernel("int32[:, :]", "int64", "bool_[:, :]")
def _shares(labels: np.ndarray, count: int, sample: np.ndarray) -> np.ndarray:
    """Count the share of a sample of pixels that bears each label."""
    shares = np.zeros(count)
    total = 0
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            if sample[row, column]:
                shares[labels[row, column]] += 1
                total += 1
    return shares / max(total, 1)

"""How cells were stained and photographed, whatever their class.

A library that has cells of the same conditions knows the microscope, and may be surer.
"""

from statistics import median_high

import numpy as np

from parfocal.cells import layout
from parfocal.cells.outline import Segmentation
from parfocal.cells.scale import pixel_size_from

# Each measure's unit: about how much it varies within one laboratory.
PIXEL_SIZE, GLASS_HUE, GLASS_LEVEL, CHROMATIN_HUE, SHARPNESS = 0.2, 0.05, 0.25, 0.27, 0.15
PALEST_CHROMATIN = 0.2  # a density, which keeps its logarithm steady
OF_GLASS = slice(1, 4)

FAMILIAR, UNFAMILIAR = 1.2, 2.2  # distances between conditions
FEWEST_ALIKE = 5
ASSUMED = 2  # times the distance beyond the familiar is added, where the pixel size is not known


def conditions_of(vectors: np.ndarray) -> np.ndarray:
    """Give a row for each cell: its pixel size, glass, chromatin and sharpness, in their units."""
    vectors = vectors[:, : layout.CHROMATIN.stop].astype(np.float64)
    chromatin = np.log(np.maximum(vectors[:, layout.CHROMATIN], 0) + PALEST_CHROMATIN)
    return np.column_stack(
        [
            np.log(vectors[:, layout.PIXEL_SIZE]) / PIXEL_SIZE,
            _of_glass(vectors[:, layout.GLASS]),
            np.diff(chromatin) / CHROMATIN_HUE,
            vectors[:, layout.SHARPNESS] / SHARPNESS,
        ]
    )


def distances_from(
    known: np.ndarray, conditions: np.ndarray, *, to_scale: bool = True
) -> np.ndarray:
    """Measure how far conditions lie from the nearest that several known cells share.

    A pixel size that was only assumed holds for a familiar microscope, and hardly for another.
    """
    rank = min(FEWEST_ALIKE, len(known)) - 1
    squares = np.partition(_squared_distances(conditions, known), rank, axis=1)[:, rank]
    distances = np.sqrt(np.maximum(squares, 0))
    return distances if to_scale else distances + ASSUMED * np.maximum(distances - FAMILIAR, 0)


def unfamiliarity(distances: np.ndarray) -> np.ndarray:
    """Give 0 for a familiar microscope, rising to 1 for an unfamiliar one."""
    return np.interp(distances, (FAMILIAR, UNFAMILIAR), (0, 1))


def rarities(conditions: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Weigh cells, 1 on average, so that each class of each laboratory counts about the same."""
    alike = np.empty(len(classes))
    for label in np.unique(classes):
        own = conditions[rows := classes == label]
        alike[rows] = (_squared_distances(own, own) < UNFAMILIAR**2).sum(axis=1)
    weights = 1 / (alike + FEWEST_ALIKE)
    return weights / weights.mean()


def lie_apart(conditions: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Tell which cells come from conditions in which none of the others was seen."""
    return _squared_distances(conditions, others).min(axis=1) > FAMILIAR**2


def sources_of(vectors: np.ndarray) -> np.ndarray:
    """Give cells of about the same pixel size and glass one number."""
    coarse = np.rint(conditions_of(vectors)[:, : OF_GLASS.stop] / UNFAMILIAR)
    return np.unique(coarse, axis=0, return_inverse=True)[1]


def usual_pixel_size_um(found: Segmentation, known: np.ndarray) -> float:
    """Give the pixel size of the known cells whose glass is most like an image's.

    If some cell has just the size that its red cells give, it may be the same image, so give that.
    """
    sizes = [float(f"{size:.3g}") for size in np.exp(known[:, 0] * PIXEL_SIZE).tolist()]
    if (diameter := found.red_cell_diameter_px) and pixel_size_from(diameter) in sizes:
        return pixel_size_from(diameter)
    own = _of_glass(layout.log_levels(np.array([found.background])))
    nearest = np.argsort(_squared_distances(own, known[:, OF_GLASS])[0], kind="stable")
    return median_high(sizes[row] for row in nearest[: 3 * FEWEST_ALIKE])


def _of_glass(levels: np.ndarray) -> np.ndarray:
    return np.column_stack([np.diff(levels) / GLASS_HUE, levels[:, 1] / GLASS_LEVEL])


def _squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T

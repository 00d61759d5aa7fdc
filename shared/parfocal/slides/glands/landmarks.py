"""The junctions of the glands' skeletons, as landmarks to hash.

The paper takes the skeletons of the lumina. Many glands are closed, or their lumina too round to
fork, so the skeletons of the bands of nuclei and of the spaces between either are taken too.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from parfocal.slides.glands.segmentation import (
    LUMEN,
    NUCLEAR,
    blur,
    brightness,
    classify,
    cleaned,
    local_colours,
)
from parfocal.slides.glands.skeleton import find_junctions
from parfocal.slides.landmarks import Landmarks

FINEST_SHRINK = 8.0  # of a slide; at 0.5 µm a pixel, a nucleus is then under two pixels wide
MERGING_DISTANCE = 3.0
RELIEF_SIGMA = 3.0  # smooth enough that its signs outlast a junction's wandering


def find_landmarks(rgb: np.ndarray) -> Landmarks:
    """Find junctions of two classes, dark and pale, among glands that are 10 to 25 px wide."""
    colours = local_colours(rgb)
    classes = classify(colours)
    in_lumina, between_lumina = find_junctions(cleaned(classes == LUMEN))
    in_nuclei, between_nuclei = find_junctions(cleaned(classes == NUCLEAR))
    dark = _merged(np.append(in_nuclei, between_lumina))
    pale = _merged(np.append(in_lumina, between_nuclei))
    return Landmarks(
        np.append(dark, pale).astype(np.complex64),
        np.repeat(np.arange(2, dtype=np.uint8), [len(dark), len(pale)]),
        blur(brightness(colours), RELIEF_SIGMA),
    )


def _merged(points: np.ndarray) -> np.ndarray:
    """Give one point for each cluster: four branches meet in two junctions, split by chance."""
    tree = KDTree(np.column_stack([points.real, points.imag]))
    pairs = tree.query_pairs(MERGING_DISTANCE, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(points), len(points)))
    _, clusters = connected_components(links)
    sums = np.bincount(clusters, points.real) + 1j * np.bincount(clusters, points.imag)
    return sums / np.bincount(clusters)

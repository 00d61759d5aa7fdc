"""Outline the cell around a nucleus, in a close-up that is the same size at any magnification."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.cytoplasm import Resolution, sort_neighbourhood
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.membrane import trace_membrane
from parfocal.cells.segmentation.nuclei import Nuclei
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey
from parfocal.cells.segmentation.waist import SplitLine, find_waist

NUCLEUS_RADIUS_PX = 12.0  # in the close-up
CERTAIN = 4.0  # evidence
FIRST_BIAS = -0.6  # the first outline errs small, so that what it samples is pure
BARE = 0.5  # likeness to glass
CELL_WAIST = 0.86  # narrower than this share of the smaller bulge parts two cells
MAX_SPLITS = 6
SMALLEST_PAIR = 1.2  # two nuclei's radius by area, in red cells' radii
MIN_LOBE_SHARE = 0.2  # of the stain; less may be a platelet's
NEIGHBOURS_SIDE = 0.7  # what is this much nearer to another nucleus belongs to that
MIN_OUTSIDE_SHARE = 0.2  # of the close-up is taken as outside, however tight the crop

# Lengths in radii of the nucleus.
REACH = 3.2  # of the close-up, from the nucleus's centre
BLURRED = 0.14  # pixels this near the nucleus are tinged by it
NEAR = 0.3  # nearer than this is probably the cell
FAR = 1.3  # farther than this is probably not
DOUBT = 0.55  # the band around the first outline that is a sample of neither
OTHER_NUCLEI_REACH = 0.5  # around other nuclei lies cytoplasm, which is no sample of the outside


@dataclass(frozen=True)
class Smear:
    """What the outlining of every cell in an image shares."""

    survey: Survey
    nuclei: Nuclei
    claimed: np.ndarray  # bool, survey-sized; grows as objects are outlined
    resolution: Resolution


def outline_body(nucleus: Spot, smear: Smear) -> tuple[np.ndarray, Spot]:
    """Find a cell's edge as a polygon in survey pixels, and its part of `nucleus`.

    Where the outline has a waist, it has taken in a neighbour. The side with less of the stain is
    split off for later, and the other is outlined again.
    """
    splits: list[SplitLine] = []
    while True:
        polygon, waist = _outline_once(nucleus, smear, splits)
        if waist is None or len(splits) == MAX_SPLITS:
            return polygon, nucleus
        beyond = waist.beyond(nucleus.box, nucleus.mask.shape)
        if beyond[nucleus.mask].mean() > 0.5:
            waist, beyond = SplitLine(waist.point, -waist.outward), ~beyond
        if _is_too_little(nucleus, beyond, smear):
            return polygon, nucleus
        nucleus = Spot.of(nucleus.mask & ~beyond, nucleus.box[0], nucleus.box[1])
        splits.append(waist)


def outline_whole(nucleus: Spot, smear: Smear) -> np.ndarray:
    """Find the edge of a cell that is known to be one, as a polygon in survey pixels."""
    return _outline_once(nucleus, smear, [])[0]


def _is_too_little(nucleus: Spot, beyond: np.ndarray, smear: Smear) -> bool:
    """Tell whether a split would halve a single nucleus, whose cytoplasm is too pale to see."""
    is_small = nucleus.radius < SMALLEST_PAIR * smear.nuclei.ruler
    return is_small and beyond[nucleus.mask].mean() > MIN_LOBE_SHARE


def _outline_once(
    nucleus: Spot, smear: Smear, splits: list[SplitLine]
) -> tuple[np.ndarray, SplitLine | None]:
    survey = smear.survey
    box, shape = _close_up(nucleus, smear.claimed.shape)
    own = nucleus.within(box)
    seed = masks.resized(own, shape)
    if not seed.any():  # threads of stain can vanish in the reduction
        seed = masks.resized(masks.grown(own, nucleus.radius), shape)
    taken = masks.resized(smear.claimed[window(box)], shape)
    if (others := masks.resized(smear.nuclei.certain[window(box)] & ~own, shape)).any():
        taken |= masks.depth(~others) < NEIGHBOURS_SIDE * masks.depth(~seed)
    for split in splits:
        taken |= split.beyond(box, shape)
    polygon, cell = _trace(
        survey.balanced(masks.scaled(box, survey.step), shape),
        seed,
        taken,
        other_nuclei=masks.resized(survey.stained[window(box)] & ~own, shape) | taken,
        red_cells=masks.resized(survey.red_cells.mask[window(box)], shape),
        resolution=smear.resolution,
    )
    scale = np.divide(masks.shape_of(box), shape)[::-1]
    waist = find_waist(cell, max_width=CELL_WAIST)
    return polygon * scale + box[:2], waist.placed(box, scale) if waist else None


def _close_up(nucleus: Spot, survey_shape: tuple[int, ...]) -> tuple[Box, tuple[int, int]]:
    """Choose a box of the survey, and the shape to view it at."""
    box = masks.box_around(nucleus.centre, REACH * nucleus.radius, survey_shape)
    height, width = (
        round(side * NUCLEUS_RADIUS_PX / nucleus.radius) for side in masks.shape_of(box)
    )
    return box, (max(height, 2), max(width, 2))


def _trace(
    balanced: np.ndarray,
    nucleus: np.ndarray,
    taken: np.ndarray,
    *,
    other_nuclei: np.ndarray,
    red_cells: np.ndarray,
    resolution: Resolution,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the cell's polygon and silhouette. A first outline gives the second better samples."""
    distance = masks.depth(~nucleus) / NUCLEUS_RADIUS_PX
    side = int(2 * OTHER_NUCLEI_REACH * NUCLEUS_RADIUS_PX) | 1
    neutral = cv2.blur(other_nuclei.astype(np.float32), (side, side)) < 0.1
    far = min(FAR, quantile(distance[::4, ::4], 1 - MIN_OUTSIDE_SHARE))
    inside, outside = distance < NEAR, (distance > far) & neutral
    neighbourhood = sort_neighbourhood(balanced, red_cells, outside, resolution)
    edge_weight = _edge_weight(distance, neighbourhood.glassy)

    def best_outline(
        inside: np.ndarray, outside: np.ndarray, bias: float, around: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        evidence = neighbourhood.evidence(inside & (distance > BLURRED), outside) + np.float32(bias)
        evidence[taken] = -CERTAIN
        evidence[nucleus] = CERTAIN
        centre = masks.centre_of(around)
        polygon = trace_membrane(evidence, neighbourhood.colours, edge_weight, centre)
        return polygon, masks.filled_polygon(polygon, nucleus.shape) | nucleus

    _, cell = best_outline(inside, outside, FIRST_BIAS, nucleus)
    outside = ~masks.grown(cell, DOUBT * NUCLEUS_RADIUS_PX) & neutral
    polygon, cell = best_outline(cell, outside, 0, cell)
    # The smooth polygon bridges the notches between touching cells, so take the glass out again.
    return polygon, masks.solid(cell & (neighbourhood.glassy < BARE))


def _edge_weight(distance: np.ndarray, glassy: np.ndarray) -> np.ndarray:
    # The nucleus's edge is the strongest of all. It is the cell's too only where glass adjoins.
    clear_of_nucleus = np.clip(distance / BLURRED - 0.35, 0, 1)
    return np.maximum(clear_of_nucleus, cv2.dilate(glassy, np.ones((3, 3), np.uint8)))

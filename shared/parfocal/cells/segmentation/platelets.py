"""Tell platelets from debris, and outline them."""

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.masks import quantile, window
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey

FRINGE = 0.6  # radii of the spot; how far the pale rim of a platelet may reach beyond it
MIN_ROUNDNESS = 0.4  # share of the enclosing circle that the convex hull fills
MAX_SURROUNDING_STAIN = 0.45  # shares of the spot's stain
EDGE_STAIN = 0.15
CORE_STAIN = 0.8


def outline_platelet(
    spot: Spot, survey: Survey, claimed: np.ndarray
) -> tuple[Box, np.ndarray, np.ndarray] | None:
    """Give a box of the survey, and over it, in image pixels, the platelet and its dark core.

    None if the spot does not stand out from what surrounds it, like the rim of a dark red cell.
    """
    hull = cv2.convexHull(cv2.findNonZero(spot.mask.view(np.uint8)))
    if cv2.contourArea(hull) < MIN_ROUNDNESS * np.pi * cv2.minEnclosingCircle(hull)[1] ** 2:
        return None
    fringe = FRINGE * spot.radius + 1
    box = masks.box_around(spot.centre, max(spot.mask.shape) / 2 + fringe + 2, claimed.shape)
    distance = masks.depth(~spot.within(box))
    stain, strength = survey.stain[window(box)], spot.median(survey.stain)
    surrounding = quantile(stain[distance > fringe], 0.7)
    if surrounding > MAX_SURROUNDING_STAIN * strength:
        return None
    own = stain * ((distance <= fringe) & ~claimed[window(box)])
    own = cv2.resize(own, None, fx=survey.step, fy=survey.step)
    level = max(surrounding, 0) + EDGE_STAIN * strength
    edge = max(masks.outer_contours(own > level), key=cv2.contourArea)
    body = np.zeros(own.shape, bool)
    masks.fill(body, [edge])
    return box, body, body & (own >= min(CORE_STAIN * strength, own[body].max()))

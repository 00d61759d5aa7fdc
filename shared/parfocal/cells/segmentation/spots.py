"""Spots of nuclear stain, and which of them may be lobes of one nucleus."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.masks import window
from parfocal.cells.segmentation.survey import COVERED_DENSITY, Survey

LOBE_REACH = 4.2  # between centres, in radii of the largest lobe
MIN_LOBE_RADIUS = 0.35  # likewise
MIN_LOBE_STAIN = 0.5  # of the largest lobe's


@dataclass(frozen=True)
class Spot:
    """Stained pixels of the survey, connected or not."""

    box: Box
    mask: np.ndarray  # bool, box-sized
    centre: np.ndarray
    radius: float  # of the disc with the same area

    @staticmethod
    def of(mask: np.ndarray, left: int, top: int) -> "Spot":
        """From a mask, not empty, whose corner lies at (left, top) in the survey."""
        tight = masks.bounds(mask)
        box, mask = masks.shifted(tight, left, top), mask[window(tight)].copy()
        return Spot(box, mask, masks.centre_of(mask) + box[:2], masks.radius_of(mask))

    def within(self, box: Box) -> np.ndarray:
        """The mask over another box of the survey."""
        return masks.moved(self.mask, self.box, box)

    def values(self, survey_map: np.ndarray) -> np.ndarray:
        return survey_map[window(self.box)][self.mask]


def spots_in(mask: np.ndarray, left: int, top: int, min_radius: float) -> list[Spot]:
    """The separate parts of a mask whose corner lies at (left, top) in the survey."""
    spots = []
    for contour in masks.outer_contours(mask):
        x, y, width, height = cv2.boundingRect(contour)
        if width * height >= np.pi * min_radius**2:
            part = np.zeros((height, width), bool)
            masks.fill(part, [contour - (x, y)])
            spots.append(Spot.of(part & mask[y : y + height, x : x + width], left + x, top + y))
    return [spot for spot in spots if spot.radius >= min_radius]


def with_lobes(spot: Spot, survey: Survey, claimed: np.ndarray) -> Spot:
    """Add the like spots nearby that no glass parts from this one.

    They may yet be the nuclei of touching cells; the outline's waist will tell.
    """
    box = masks.box_around(spot.centre, (LOBE_REACH + 1) * spot.radius, claimed.shape)
    nucleus = spot.within(box)
    nearby = survey.stained[window(box)] & ~claimed[window(box)] & ~nucleus
    others = spots_in(nearby, box[0], box[1], MIN_LOBE_RADIUS * spot.radius)
    lobes = [other for other in others if _is_lobe(other, spot, survey)]
    for lobe in lobes:
        nucleus |= lobe.within(box)
    return Spot.of(nucleus, box[0], box[1]) if lobes else spot


def _is_lobe(other: Spot, spot: Spot, survey: Survey) -> bool:
    xs, ys = np.linspace(spot.centre, other.centre, 32).astype(int).T
    return bool(
        np.hypot(*(other.centre - spot.centre)) < LOBE_REACH * spot.radius
        and other.values(survey.stain).mean() > MIN_LOBE_STAIN * spot.values(survey.stain).mean()
        and survey.density[ys, xs].min() > COVERED_DENSITY
    )

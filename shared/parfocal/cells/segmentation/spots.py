"""Spots of nuclear stain, and which of them may be lobes of one nucleus."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.masks import window
from parfocal.cells.segmentation.survey import Survey, quantile

LOBE_REACH = 4.2  # between centres, in radii of the largest lobe
MIN_LOBE_RADIUS = 0.35  # likewise
MIN_LOBE_STAIN = 0.5  # of the largest lobe's
GLASS_DENSITY = 0.05  # at most; even the palest cytoplasm has more


@dataclass(frozen=True)
class Spot:
    """Stained pixels of the survey, connected or not."""

    box: Box
    mask: np.ndarray  # bool, box-sized

    @staticmethod
    def of(mask: np.ndarray, left: int, top: int) -> "Spot":
        """Make a spot of a mask, not empty, whose corner lies at (left, top) in the survey."""
        tight = masks.bounds(mask)
        return Spot(masks.shifted(tight, left, top), mask[window(tight)].copy())

    @cached_property
    def centre(self) -> np.ndarray:
        return masks.centre_of(self.mask) + self.box[:2]

    @cached_property
    def radius(self) -> float:
        return masks.radius_of(self.mask)

    def within(self, box: Box) -> np.ndarray:
        """Give the mask over another box of the survey."""
        return masks.moved(self.mask, self.box, box)

    def values(self, survey_map: np.ndarray) -> np.ndarray:
        return survey_map[window(self.box)][self.mask]

    def median(self, survey_map: np.ndarray) -> float:
        return quantile(self.values(survey_map), 0.5)


def spots_in(mask: np.ndarray, left: int, top: int, min_radius: float) -> list[Spot]:
    """List the separate parts of a mask whose corner lies at (left, top) in the survey."""
    min_area = np.pi * min_radius**2
    if np.count_nonzero(mask) < min_area:
        return []
    spots = []
    for contour in masks.outer_contours(mask):
        x, y, width, height = cv2.boundingRect(contour)
        if width * height < min_area:
            continue
        part = np.zeros((height, width), bool)
        masks.fill(part, [contour - (x, y)])
        part &= mask[y : y + height, x : x + width]
        if np.count_nonzero(part) >= min_area:
            spots.append(Spot(masks.shifted((x, y, x + width, y + height), left, top), part))
    return spots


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
        and other.median(survey.stain) > MIN_LOBE_STAIN * spot.median(survey.stain)
        and survey.density[ys, xs].min() > GLASS_DENSITY
    )

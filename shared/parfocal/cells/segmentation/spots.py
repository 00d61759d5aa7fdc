"""Spots: the separate pieces of a mask."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.masks import quantile, window

MIN_SPOT_RADIUS_PX = 1.8  # in the survey
RIM_POINTS = 60  # about


@dataclass(frozen=True, eq=False)
class Spot:
    """Some pixels of the survey, connected or not."""

    box: Box
    mask: np.ndarray  # bool, box-sized

    @staticmethod
    def of(mask: np.ndarray, left: int, top: int) -> Spot:
        """Make a spot of a mask, not empty, whose corner lies at (left, top) in the survey."""
        tight = masks.bounds(mask)
        return Spot(masks.shifted(tight, left, top), mask[window(tight)].copy())

    @cached_property
    def centre(self) -> np.ndarray:
        return masks.centre_of(self.mask) + self.box[:2]

    @cached_property
    def radius(self) -> float:
        return masks.radius_of(self.mask)

    @cached_property
    def rim(self) -> np.ndarray:
        """Sample points around the edge, as complex numbers."""
        points = np.concatenate(masks.outer_contours(self.mask))[:, 0]
        return (points[:: len(points) // RIM_POINTS + 1] + self.box[:2]) @ np.array([1, 1j])

    def is_cut_off(self, survey_shape: tuple[int, ...]) -> bool:
        return masks.is_cut_off(self.box, self.mask, survey_shape)

    def gap_to(self, other: Spot) -> float:
        return float(abs(self.rim[:, None] - other.rim).min())

    def within(self, box: Box) -> np.ndarray:
        """Give the mask over another box of the survey."""
        return masks.moved(self.mask, self.box, box)

    def values(self, survey_map: np.ndarray) -> np.ndarray:
        return survey_map[window(self.box)][self.mask]

    def median(self, survey_map: np.ndarray) -> float:
        return quantile(self.values(survey_map), 0.5)


def joined(spots: list[Spot]) -> Spot:
    """Make one spot of several."""
    if len(spots) == 1:
        return spots[0]
    lefts, tops, rights, bottoms = zip(*(spot.box for spot in spots), strict=True)
    box = min(lefts), min(tops), max(rights), max(bottoms)
    return Spot(box, np.any([spot.within(box) for spot in spots], axis=0))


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

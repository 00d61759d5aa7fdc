"""Find where touching cells meet."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import Box
from parfocal.cells.segmentation.masks import depth

MIN_BULGE = 0.35  # radius, as a share of the largest bulge's


@dataclass(frozen=True)
class SplitLine:
    """A straight line between two cells."""

    point: np.ndarray
    outward: np.ndarray  # a normal, towards the other cell

    def placed(self, box: Box, scale: np.ndarray | float = 1) -> SplitLine:
        """Move the line from the pixels of a mask over `box` to those that the box is in."""
        return SplitLine(self.point * scale + box[:2], self.outward)

    def beyond(self, box: Box, shape: tuple[int, ...]) -> np.ndarray:
        """Mark the other cell's side, over a box sampled at `shape`."""
        xs = np.linspace(box[0], box[2], 2 * shape[1] + 1)[1::2] - self.point[0]
        ys = np.linspace(box[1], box[3], 2 * shape[0] + 1)[1::2] - self.point[1]
        return xs * self.outward[0] + ys[:, None] * self.outward[1] > 0


def find_waist(shape: np.ndarray, *, max_width: float) -> SplitLine | None:
    """Find where a mask narrows between its largest bulge and another.

    The waist must be less than `max_width`, as a share of the other's width.
    """
    depths = np.minimum(depth(shape), max(shape.shape))
    _, radius, _, first = cv2.minMaxLoc(depths)
    peaks = depths * (depths >= cv2.dilate(depths, np.ones((5, 5), np.uint8)))
    cv2.circle(peaks, first, int(radius), 0, cv2.FILLED)
    while True:
        _, other_radius, _, second = cv2.minMaxLoc(peaks)
        if other_radius <= MIN_BULGE * radius:
            return None
        line = np.linspace(first, second, 32) + 0.5
        widths = depths[line[:, 1].astype(int), line[:, 0].astype(int)]
        if widths.min() < max_width * other_radius:
            return SplitLine(line[widths == widths.min()].mean(axis=0), np.subtract(second, first))
        cv2.circle(peaks, second, int(other_radius / 2) + 1, 0, cv2.FILLED)

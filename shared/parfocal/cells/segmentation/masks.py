"""Small operations on boxes and boolean masks, shared by the steps of segmentation."""

from math import ceil, pi, sqrt

import cv2
import numpy as np

from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Box, Outline
from parfocal.compiled import kernel

CUT_OFF_CONTACT = 0.5  # radii of an object; with more along the image's edge, it is cut off


def quantile(values: np.ndarray, share: float) -> float:
    """Take a quantile without numpy's interpolation and its overhead; 0 of no values."""
    rank = int(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else 0.0


def window(box: Box) -> tuple[slice, slice]:
    """Give the slices (rows, columns) that cut a box out of an image."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def box_around(centre: np.ndarray, reach: float, shape: tuple[int, ...]) -> Box:
    """Give the square that reaches so far from a point, clipped to an image of this shape."""
    x, y = centre
    left, top = max(int(x - reach), 0), max(int(y - reach), 0)
    return left, top, min(int(x + reach) + 1, shape[1]), min(int(y + reach) + 1, shape[0])


def box_of(points: np.ndarray, image_shape: tuple[int, ...]) -> Box:
    """Give the box around some points, clipped to the image."""
    left, top, right, bottom = (
        min(max(int(side), 0), limit)
        for side, limit in zip(
            (*points.min(0), *points.max(0) + 1), image_shape[1::-1] * 2, strict=True
        )
    )
    return left, top, right, bottom


def shape_of(box: Box) -> tuple[int, int]:
    """Give a box's (height, width)."""
    return box[3] - box[1], box[2] - box[0]


def scaled(box: Box, factor: int) -> Box:
    """Express a box in pixels that are `factor` times smaller."""
    return box[0] * factor, box[1] * factor, box[2] * factor, box[3] * factor


def shifted(box: Box, right: int, down: int) -> Box:
    """Move a box by whole pixels."""
    return box[0] + right, box[1] + down, box[2] + right, box[3] + down


def bounds(mask: np.ndarray) -> Box:
    """Find the tight box around a mask's pixels."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


def moved(mask: np.ndarray, box: Box, to: Box) -> np.ndarray:
    """Copy a mask that covers one box into one that covers another."""
    left, top = max(box[0], to[0]), max(box[1], to[1])
    both = left, top, max(min(box[2], to[2]), left), max(min(box[3], to[3]), top)
    result = np.zeros(shape_of(to), mask.dtype)
    result[window(shifted(both, -to[0], -to[1]))] = mask[window(shifted(both, -box[0], -box[1]))]
    return result


def depth(mask: np.ndarray) -> np.ndarray:
    """Measure each pixel's distance from the nearest pixel outside the mask."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def grown(mask: np.ndarray, reach: float) -> np.ndarray:
    """Add to a mask whatever lies within about `reach` pixels of it."""
    return depth(~mask) <= reach


def radius_of(mask: np.ndarray) -> float:
    """Give the radius of the disc that has the mask's area."""
    return sqrt(np.count_nonzero(mask) / pi)


def roundness(mask: np.ndarray) -> float:
    """Give the share of its enclosing circle that a mask fills."""
    reach = cv2.minEnclosingCircle(cv2.findNonZero(mask.view(np.uint8)))[1] + 0.5
    return (radius_of(mask) / reach) ** 2


def centre_of(mask: np.ndarray) -> np.ndarray:
    """Find the centroid of a mask that is not empty, as continuous (x, y)."""
    moments = cv2.moments(mask.view(np.uint8))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


def resized(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample a mask to (height, width), always as a copy."""
    if mask.shape == shape:
        return mask.copy()
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[::-1]) > 127


def filled_polygon(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Mark the pixels whose centres lie inside a closed polygon of continuous (x, y) points.

    OpenCV's `fillPoly` also paints the pixels that the edge merely crosses.
    """
    return _scan_fill(np.array(points, float, order="C"), shape[0], shape[1])


def rasterise(points: np.ndarray, image_shape: tuple[int, ...]) -> tuple[Box, np.ndarray]:
    """Give a polygon's box, and its mask over that box."""
    box = box_of(points, image_shape)
    return box, filled_polygon(points - box[:2], shape_of(box))


@kernel("float64[:, :]", "int64", "int64")
def _scan_fill(points: np.ndarray, height: int, width: int) -> np.ndarray:
    mask = np.zeros((height, width), np.bool_)
    for index in range(len(points)):
        x0, y0, x1, y1 = (
            points[index - 1, 0],
            points[index - 1, 1],
            points[index, 0],
            points[index, 1],
        )
        for row in range(max(ceil(min(y0, y1) - 0.5), 0), min(ceil(max(y0, y1) - 0.5), height)):
            column = max(ceil(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5), 0)
            if column < width:
                mask[row, column] = not mask[row, column]
    for row in range(height):
        inside = False
        for column in range(width):
            inside = mask[row, column] = inside != mask[row, column]
    return mask


def outer_contours(mask: np.ndarray) -> list[np.ndarray]:
    """Trace the contour around each piece of a mask."""
    return list(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def holes(mask: np.ndarray) -> list[np.ndarray]:
    """Trace the contour around each hole."""
    contours, tree = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    return [contour for index, contour in enumerate(contours) if tree[0, index, 3] >= 0]


def fill(mask: np.ndarray, contours: list[np.ndarray]) -> None:
    """Set the pixels within the contours, in place."""
    for contour in contours:
        cv2.drawContours(mask.view(np.uint8), [contour], 0, 1, cv2.FILLED)


def solid(mask: np.ndarray) -> np.ndarray:
    """Copy a mask with its holes filled."""
    filled = mask.copy()
    fill(filled, outer_contours(mask))
    return filled


def is_cut_off(box: Box, mask: np.ndarray, image_shape: tuple[int, ...]) -> bool:
    """Tell whether so much of an object lies along the image's edge that part of it is missing."""
    sides = mask[:, 0], mask[0], mask[:, -1], mask[-1]
    gaps = box[0], box[1], image_shape[1] - box[2], image_shape[0] - box[3]
    contact = sum(np.count_nonzero(side) for side, gap in zip(sides, gaps, strict=True) if gap == 0)
    return bool(contact > CUT_OFF_CONTACT * radius_of(mask))


def as_outline(
    box: Box, body: np.ndarray, core: np.ndarray, image_shape: tuple[int, ...], *, nucleated: bool
) -> Outline:
    """Make an outline from the masks of an object and of its core, over any box around them."""
    tight = bounds(body)
    box, body, core = shifted(tight, box[0], box[1]), body[window(tight)], core[window(tight)]
    mask = np.maximum(body * np.uint8(CYTOPLASM), core * np.uint8(NUCLEUS))
    return Outline(box, mask, nucleated, is_cut_off(box, body, image_shape))

"""Fit circles to the free edges of round objects, which may touch, overlap or be cut off."""

from math import pi, sqrt

import cv2
import numpy as np

from parfocal.compiled import kernel, subroutine

MIN_POINTS = 10
MIN_TURN = 0.27  # of a full circle
SHORTER = 0.85  # each length tried, as a share of the one before
PIXEL_ERROR = 0.3
ERROR_PER_TURN = 0.085  # in radii; a whole cell may be oval, but a short arc must fit closely
STEP_PX = 1.11  # between the points of a contour, on average
LONGEST = 1500  # points


def find_arcs(mask: np.ndarray) -> np.ndarray:
    """List the convex arcs of a mask's edge, as rows of (x, y, radius, turn, bearing).

    `turn` is the share of a full circle, and `bearing` the angle from the centre to the arc's
    middle. The edge of the image is no edge of an object.
    """
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    arcs = [_arcs(each[:, 0], *mask.shape) for each in contours if len(each) >= MIN_POINTS]
    return np.concatenate([np.empty((0, 5)), *arcs])


@kernel("int32[:, :]", "int64", "int64")
def _arcs(points: np.ndarray, height: int, width: int) -> np.ndarray:
    """Take the longest stretches of a closed contour that fit a circle, each point once."""
    count = len(points)
    used = np.empty(count, np.bool_)
    for index in range(count):
        used[index] = not (0 < points[index, 0] < width - 1 and 0 < points[index, 1] < height - 1)
    arcs = np.empty((count // MIN_POINTS, 5))
    found, length = 0, min(count, LONGEST)
    while length >= MIN_POINTS:
        for start in range(0, count if length < count else 1, max(length // 8, 1)):
            if _any(used, start, length):
                continue
            x, y, radius, error = _circle(points, start, length)
            turn = min(STEP_PX * length / (2 * pi * radius), 1.0)
            if not (
                turn >= MIN_TURN and error < np.hypot(PIXEL_ERROR, ERROR_PER_TURN * turn * radius)
            ):
                continue
            middle, later = (start + length // 2) % count, (start + 3 * length // 4) % count
            right, down = points[middle, 0] - x, points[middle, 1] - y
            if right * (points[later, 1] - y) < down * (points[later, 0] - x):  # not a hollow
                # A contour runs through the centres of the outermost pixels.
                arcs[found, 0], arcs[found, 1], arcs[found, 2] = x, y, radius + 0.5
                arcs[found, 3], arcs[found, 4] = turn, np.arctan2(down, right)
                found += 1
                for index in range(start, start + length):
                    used[index % count] = True
        length = int(SHORTER * length)
    return arcs[:found]


@subroutine
def _any(flags: np.ndarray, start: int, length: int) -> bool:
    index = start
    for _ in range(length):
        if flags[index]:
            return True
        index = index + 1 if index + 1 < len(flags) else 0
    return False


@subroutine
def _circle(points: np.ndarray, start: int, length: int) -> tuple[float, float, float, float]:
    """Fit by Kåsa's least squares, to a sample of the points. Give x, y, radius and RMS error."""
    n = sx = sy = sxx = sxy = syy = sxz = syz = szz = 0.0
    for index in range(start, start + length, length // 24 + 1):
        x = float(points[index % len(points), 0] - points[start, 0])
        y = float(points[index % len(points), 1] - points[start, 1])
        z = x * x + y * y
        n, sx, sy = n + 1, sx + x, sy + y
        sxx, sxy, syy = sxx + x * x, sxy + x * y, syy + y * y
        sxz, syz, szz = sxz + x * z, syz + y * z, szz + z * z
    sz = sxx + syy
    sxx, sxy, syy = sxx - sx * sx / n, sxy - sx * sy / n, syy - sy * sy / n
    sxz, syz, szz = sxz - sx * sz / n, syz - sy * sz / n, szz - sz * sz / n
    twice = 2 * (sxx * syy - sxy * sxy) + 1e-9
    x, y = (sxz * syy - syz * sxy) / twice, (syz * sxx - sxz * sxy) / twice
    radius = sqrt((sz - 2 * x * sx - 2 * y * sy) / n + x * x + y * y)
    error = sqrt(max(szz - 2 * x * sxz - 2 * y * syz, 0.0) / n) / (2 * radius)
    return x + points[start, 0], y + points[start, 1], radius, error

"""Matrices that take field (x, y, 1) to slide (x, y), and what they mean."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Pose:
    centre: tuple[float, float]  # of the field, in level-0 slide pixels
    angle_deg: float  # the field's turn on the slide, clockwise on a screen, 0 to 360
    zoom: float  # camera pixels per slide pixel
    mirrored: bool  # the field is flipped left to right before it is turned


def pose_of(matrix: np.ndarray, size: tuple[int, int]) -> Pose:
    """Describe the matrix of a field of `size` (width, height)."""
    matrix = np.asarray(matrix, float)
    x, y = matrix @ (size[0] / 2, size[1] / 2, 1)
    return Pose(
        centre=(float(x), float(y)),
        angle_deg=round(math.degrees(math.atan2(-matrix[0, 1], matrix[1, 1])), 9) % 360,
        zoom=1 / step_of(matrix),
        mirrored=bool(np.linalg.det(matrix[:, :2]) < 0),
    )


def step_of(matrix: np.ndarray) -> float:
    """Give a matrix's slide pixels per field pixel."""
    return math.hypot(matrix[0, 0], matrix[1, 0])


def similarity(turn: complex, shift: complex, mirrored: bool = False) -> np.ndarray:
    """Make the matrix of z -> turn * z + shift, where z is x + iy, or x - iy if mirrored."""
    flip = -1 if mirrored else 1
    return np.array(
        [[turn.real, -flip * turn.imag, shift.real], [turn.imag, flip * turn.real, shift.imag]],
        float,
    )


def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Make the matrix that applies `inner` and then `outer`."""
    matrix = outer[:, :2] @ inner
    matrix[:, 2] += outer[:, 2]
    return matrix


def separation(first: np.ndarray, second: np.ndarray, size: tuple[int, int]) -> float:
    """Measure how far apart at most two matrices put a field's corners, in field diagonals."""
    width, height = size
    offsets = (first - second) @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
    return float(np.hypot(*offsets).max()) / (math.hypot(width, height) * step_of(first))

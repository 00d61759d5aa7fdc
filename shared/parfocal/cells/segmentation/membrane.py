"""Trace a cell's edge as the best closed path around a centre."""

from math import sqrt

import numpy as np

from parfocal.compiled import kernel, subroutine

RAYS = 72
MAX_JUMP_PX = 5  # of the radius, from one ray to the next
OFF_IMAGE_EVIDENCE = -0.3

# Costs and gains are in the units of the evidence.
JUMP_COST = 1.4
SQUARED_JUMP_COST = 0.25
EDGE_GAIN = 5.0
HALF_EDGE = 10.0  # the step in L*u*v* that earns half of that gain

_ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_JUMPS = np.arange(MAX_JUMP_PX + 1, dtype=np.float32)
_JUMP_COSTS = JUMP_COST * _JUMPS + SQUARED_JUMP_COST * _JUMPS**2


def trace_membrane(
    evidence: np.ndarray, colours: np.ndarray, edge_weight: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """Find the smooth polygon that encloses most evidence and runs along most colour edges.

    It has one point on each ray from `centre`, so a red cell that touches can only be taken in at
    the price of a detour.
    """
    layers = np.dstack([colours, evidence, edge_weight])
    gains = _gains(layers, centre[0] - 0.5, centre[1] - 0.5, int(0.6 * max(evidence.shape)) + 1)
    radii = _best_loop(gains, _JUMP_COSTS)
    radii = np.convolve(np.concatenate([radii[-1:], radii, radii[:1]]), [0.25, 0.5, 0.25], "valid")
    return centre + _DIRECTIONS * radii[:, None]


@kernel("float32[:, :, :]", "float64", "float64", "int64")
def _gains(layers: np.ndarray, x: float, y: float, radii: int) -> np.ndarray:
    """Compute, for each ray and radius, what is gained if the edge lies there."""
    gains = np.empty((RAYS, radii), np.float32)
    along = np.empty((radii + 1, 5), np.float32)  # L*, u*, v*, evidence and edge weight
    for ray in range(RAYS):
        for radius in range(radii + 1):
            right, down = radius * _DIRECTIONS[ray, 0], radius * _DIRECTIONS[ray, 1]
            if not _interpolate(layers, x + right, y + down, along, radius):
                along[radius, 3], along[radius, 4] = OFF_IMAGE_EVIDENCE, 0
        enclosed = 0.0
        for radius in range(radii):
            squared = 0.0
            for axis in range(3):
                squared += (along[radius + 1, axis] - along[max(radius - 1, 0), axis]) ** 2
            edge = along[radius, 4] * sqrt(squared) / (sqrt(squared) + HALF_EDGE)
            gains[ray, radius] = enclosed + along[radius, 3] / 2 + EDGE_GAIN * edge
            enclosed += along[radius, 3]
    return gains


@subroutine
def _interpolate(layers: np.ndarray, x: float, y: float, into: np.ndarray, at: int) -> bool:
    """Write the layers' values at a point into a row, and say whether the point is on them."""
    height, width, count = layers.shape
    near_x, near_y = min(max(x, 0.0), width - 1.001), min(max(y, 0.0), height - 1.001)
    column, row = int(near_x), int(near_y)
    right, down = near_x - column, near_y - row
    for layer in range(count):
        upper = (1 - right) * layers[row, column, layer] + right * layers[row, column + 1, layer]
        lower = (1 - right) * layers[row + 1, column, layer] + right * layers[
            row + 1, column + 1, layer
        ]
        into[at, layer] = upper + down * (lower - upper)
    return abs(x - near_x) < 1 and abs(y - near_y) < 1


@kernel("float32[:, :]", "float32[:]")
def _best_loop(gains: np.ndarray, jump_costs: np.ndarray) -> np.ndarray:
    """Choose a radius for each ray, by dynamic programming.

    The path runs one and a half turns and only its middle is kept, so that the ends meet.
    """
    rays, radii = gains.shape
    reach, lead = len(jump_costs) - 1, rays // 4
    # Padded, so that the inner loops need no bounds.
    totals = np.full((rays + 2 * lead + 1, radii + 2 * reach), -np.inf, np.float32)
    for radius in range(radii):
        totals[0, reach + radius] = 0
    for turn in range(1, len(totals)):
        best = totals[turn, reach:]
        for jump in range(-reach, reach + 1):
            before, cost = totals[turn - 1, reach + jump :], jump_costs[abs(jump)]
            for radius in range(radii):
                best[radius] = max(best[radius], before[radius] - cost)
        for radius in range(radii):
            best[radius] += gains[turn % rays, radius]
    path = np.empty(rays)
    at = np.argmax(totals[-1])
    for turn in range(len(totals) - 1, lead, -1):
        path[turn % rays] = at - reach
        origin, most = at, -np.inf
        for jump in range(-reach, reach + 1):
            total = totals[turn - 1, at + jump] - jump_costs[abs(jump)]
            if total > most:
                origin, most = at + jump, total
        at = origin
    return path

"""Trace a cell's edge as the best closed path around a centre."""

import cv2
import numpy as np

from parfocal.compiled import kernel

RAYS = 72
MAX_JUMP_PX = 5  # of the radius, from one ray to the next
OFF_IMAGE_EVIDENCE = -0.3

# Costs and gains are in the units of the evidence.
JUMP_COST = 1.4
SQUARED_JUMP_COST = 0.25
EDGE_GAIN = 5.0
HALF_EDGE = 10.0  # the step in L*u*v* that earns half of that gain

_ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)


def trace_membrane(
    evidence: np.ndarray, colours: np.ndarray, edge_weight: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """The smooth polygon that encloses the most evidence and runs along the most colour edges.

    It has one point on each ray from `centre`, so a red cell that touches can only be taken in at
    the price of a detour.
    """
    steps = np.arange(0.6 * max(evidence.shape), dtype=np.float32)
    x, y = (centre - 0.5).astype(np.float32)
    rays = x + _DIRECTIONS[:, :1] * steps, y + _DIRECTIONS[:, 1:] * steps
    along = cv2.remap(evidence, *rays, cv2.INTER_LINEAR, borderValue=OFF_IMAGE_EVIDENCE)
    shades = cv2.remap(colours, *rays, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    change = cv2.Sobel(shades, -1, 1, 0, ksize=1)
    contrast = np.sqrt(cv2.transform(change * change, np.ones((1, 3))))
    edges = EDGE_GAIN * contrast / (contrast + HALF_EDGE)
    edges *= cv2.remap(edge_weight, *rays, cv2.INTER_LINEAR)
    jumps = np.arange(MAX_JUMP_PX + 1, dtype=np.float32)
    costs = JUMP_COST * jumps + SQUARED_JUMP_COST * jumps**2
    radii = _best_loop(np.cumsum(along, axis=1) - along / 2 + edges, costs)
    radii = np.convolve(radii.take(range(-1, RAYS + 1), mode="wrap"), [0.25, 0.5, 0.25], "valid")
    return centre + _DIRECTIONS * radii[:, None]


@kernel
def _best_loop(gains: np.ndarray, jump_costs: np.ndarray) -> np.ndarray:
    """A radius for each ray, by dynamic programming.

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

"""Nelder and Mead's downhill simplex. SciPy has one, but takes too long to import for a search."""

from collections.abc import Callable

import numpy as np

STEPS_PER_DIMENSION = 10
TOLERANCE = 0.02


def downhill_simplex(cost: Callable[[np.ndarray], float], start: np.ndarray) -> np.ndarray:
    """Search for the point of least cost, from a first simplex with unit edges at `start`."""

    def vertex(point: np.ndarray) -> tuple[float, np.ndarray]:
        return cost(point), point

    def height(vertex: tuple[float, np.ndarray]) -> float:
        return vertex[0]

    simplex = [vertex(point) for point in [start, *(start + np.eye(len(start)))]]
    for _ in range(STEPS_PER_DIMENSION * len(start)):
        simplex.sort(key=height)
        points = np.array([point for _, point in simplex])
        if np.ptp(points, axis=0).max() < TOLERANCE:
            break
        centre = points[:-1].mean(axis=0)
        away = centre - points[-1]
        reflected = vertex(centre + away)
        if height(reflected) < height(simplex[0]):
            simplex[-1] = min(reflected, vertex(centre + 2 * away), key=height)
        elif height(reflected) < height(simplex[-2]):
            simplex[-1] = reflected
        elif height(contracted := vertex(centre - away / 2)) < height(simplex[-1]):
            simplex[-1] = contracted
        else:
            simplex[1:] = [vertex((points[0] + point) / 2) for point in points[1:]]
    return min(simplex, key=height)[1]

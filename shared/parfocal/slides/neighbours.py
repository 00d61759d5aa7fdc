"""Nearest neighbours among points in a plane."""

import numpy as np

from parfocal.compiled import kernel

POINTS_PER_CELL = 2.5


def nearest_neighbours(points: np.ndarray, count: int) -> np.ndarray:
    """Find for each point x + iy the indices of up to `count` others, the nearest first."""
    if len(points) < 2:
        return np.zeros((len(points), 0), np.int64)
    x, y = points.real - points.real.min(), points.imag - points.imag.min()
    side = np.sqrt((x.max() + 1) * (y.max() + 1) * POINTS_PER_CELL / len(points))
    return _search(x / side, y / side, min(count, len(points) - 1))


@kernel("float32[:]", "float32[:]", "int64")
def _search(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Sort the points into unit cells, and search ever larger squares of cells round each."""
    columns, rows = int(x.max()) + 1, int(y.max()) + 1
    starts = np.zeros(rows * columns + 1, np.int64)
    for point in range(len(x)):
        starts[int(y[point]) * columns + int(x[point])] += 1
    for cell in range(rows * columns):
        starts[cell + 1] += starts[cell]
    by_cell = np.empty(len(x), np.uint32)
    for point in range(len(x)):
        cell = int(y[point]) * columns + int(x[point])
        starts[cell] -= 1
        by_cell[starts[cell]] = point

    nearest = np.empty((len(x), count), np.int64)
    squares = np.empty(count, np.float32)
    for point in range(len(x)):
        column, row = int(x[point]), int(y[point])
        reach = 1
        while True:
            for rank in range(count):  # only this far is the square sure to hold every point
                squares[rank], nearest[point, rank] = reach * reach, -1
            left, right = max(column - reach, 0), min(column + reach + 1, columns)
            for line in range(max(row - reach, 0), min(row + reach + 1, rows)):
                for index in range(starts[line * columns + left], starts[line * columns + right]):
                    other = by_cell[index]
                    square = (x[other] - x[point]) ** 2 + (y[other] - y[point]) ** 2
                    rank = count - 1
                    if square < squares[rank] and other != point:
                        while rank and square < squares[rank - 1]:
                            squares[rank] = squares[rank - 1]
                            nearest[point, rank] = nearest[point, rank - 1]
                            rank -= 1
                        squares[rank], nearest[point, rank] = square, other
            if nearest[point, count - 1] >= 0:
                break
            reach *= 2
    return nearest

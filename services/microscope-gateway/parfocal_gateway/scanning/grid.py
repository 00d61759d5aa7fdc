"""Where to stop the stage. Grids follow the camera's axes, so that frames overlap evenly."""

import numpy as np

from parfocal.errors import BadInput

MAX_FRAMES = 100_000


def cover(
    low_um: np.ndarray, high_um: np.ndarray, matrix: np.ndarray, size: np.ndarray, overlap: float
) -> np.ndarray:
    """Give the stage positions, in snake order, whose frames of `size` cover a box."""
    centre_um, half_um = (low_um + high_um) / 2, (high_um - low_um) / 2
    half_px = np.abs(np.linalg.inv(matrix)) @ half_um
    stride_px = size * (1 - overlap)
    counts = np.maximum(np.ceil((2 * half_px - size) / stride_px), 0).astype(int) + 1
    if counts.prod() > 20 * MAX_FRAMES:
        raise BadInput(f"the region is far past the limit of {MAX_FRAMES:,} frames")
    columns, rows = (np.arange(count) - (count - 1) / 2 for count in counts)
    grid = np.stack(np.meshgrid(columns, rows), axis=-1)
    grid[1::2] = grid[1::2, ::-1]
    offsets_um = (grid.reshape(-1, 2) * stride_px) @ matrix.T
    reach_um = half_um + np.abs(matrix) @ stride_px / 2
    return centre_um + offsets_um[(np.abs(offsets_um) < reach_um).all(axis=1)]


def spread(points: np.ndarray, count: int) -> list[int]:
    """Choose the rows of points that lie far apart, starting from the middle."""
    distances = np.hypot(*(points - points.mean(axis=0)).T)
    chosen = [int(distances.argmin())]
    distances = np.full(len(points), np.inf)
    while len(chosen) < min(count, len(points)):
        distances = np.minimum(distances, np.hypot(*(points - points[chosen[-1]]).T))
        chosen.append(int(distances.argmax()))
    return chosen


def focus_at(place_um: np.ndarray, known: np.ndarray) -> float:
    """Estimate the focus at a place from rows of (x, y, focus).

    It fits a plane through all of them, bent to meet the nearest.
    """
    offsets_mm = (known[:, :2] - place_um) / 1000
    weights = 1 / (np.hypot(*offsets_mm.T) + 0.2)
    design = np.column_stack([np.ones(len(known)), offsets_mm]) * weights[:, None]
    # A slight pull towards level settles a slope that too few points leave open.
    level = 0.02 * np.eye(3)[1:]
    heights = np.append(known[:, 2] * weights, (0, 0))
    return float(np.linalg.lstsq(np.vstack([design, level]), heights)[0][0])

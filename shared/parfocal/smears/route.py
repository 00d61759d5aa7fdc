"""Where to look, and in what order.

Cores tile the slide. A field shows its core, a seam around it and a margin around that. It reports
the cells that are centred in the core or the seam, so neighbours share a few and miss none.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from parfocal.contracts.base import Box

MARGIN_UM = 12  # the radius of the largest cells
WIDER_MARGINS = (4, 16)  # times the usual, for further looks at a clump that it cuts
SEAM_UM = 4  # two outlines of a cell, or two moves of a stage, differ by less
FINEST_USUAL_UM = 0.1  # sizes the margins, and nothing else, where no pixel size is known
CORE_PX = 1024
ZONES_A_SIDE = 16
LEAST_STEP_FIELDS, MOST_STEP_FIELDS = 2, 256
STEP_SHARE = 1 / 8  # of the fields before it


def margin_px(pixel_size_um: float | None) -> int:
    """Give the radius of the largest cells, in pixels."""
    return math.ceil(MARGIN_UM / (pixel_size_um or FINEST_USUAL_UM))


def wider_margins_px(pixel_size_um: float | None) -> list[int]:
    """List the margins to try in turn until a clump shows whole, in pixels."""
    return sorted({min(times * margin_px(pixel_size_um), CORE_PX) for times in WIDER_MARGINS})


def seam_px(pixel_size_um: float | None) -> int:
    """Give the most by which two outlines of a cell, or two stage moves, differ, in pixels."""
    return math.ceil(SEAM_UM / (pixel_size_um or FINEST_USUAL_UM))


def grown(box: Box, by: int, size: tuple[int, int]) -> Box:
    """Widen a box on every side, within an image of `size` (width, height)."""
    x0, y0, x1, y1 = box
    return max(x0 - by, 0), max(y0 - by, 0), min(x1 + by, size[0]), min(y1 + by, size[1])


def middle_of(box: Box) -> tuple[float, float]:
    """Give a box's centre, as (x, y)."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def zones_of(width: int, height: int) -> list[Box]:
    """Divide a slide into equal zones, at most ZONES_A_SIDE along its longer side."""
    cores_a_side = math.ceil(max(width, height) / ZONES_A_SIDE / CORE_PX)
    return cores_of((0, 0, width, height), cores_a_side * CORE_PX)


def cores_of(zone: Box, side: int = CORE_PX) -> list[Box]:
    """Cut a zone into equal boxes, ordered to and fro across its shorter side.

    Large cells gather at a smear's edges.
    """
    x0, y0, x1, y1 = zone
    columns, rows = (
        list(
            pairwise(np.linspace(a, b, math.ceil((b - a) / side) + 1).round().astype(int).tolist())
        )
        for a, b in ((x0, x1), (y0, y1))
    )
    grid = [[(left, top, right, bottom) for top, bottom in rows] for left, right in columns]
    lines = grid if len(columns) >= len(rows) else list(map(list, zip(*grid, strict=True)))
    return [box for number, line in enumerate(lines) for box in line[:: (-1) ** number]]


def in_steps(cores: Sequence[Box]) -> Iterator[list[Box]]:
    """Group cores into steps, short at first so that workers share even a count that ends early."""
    start = 0
    while start < len(cores):
        length = min(max(int(start * STEP_SHARE), LEAST_STEP_FIELDS), MOST_STEP_FIELDS)
        yield list(cores[start : start + length])
        start += length


def picture_side_px(pixel_size_um: float | None) -> int:
    """Give the side of a cell's picture: what every field is sure to show around it."""
    return 2 * margin_px(pixel_size_um)

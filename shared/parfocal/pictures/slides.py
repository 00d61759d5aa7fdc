"""A located field: on the overview, and beside its match."""

import math
from collections.abc import Callable

import numpy as np

from parfocal.contracts.slides import Fix, Slide
from parfocal.pictures import canvas

PANEL_SIDE = 420
RING_RADIUS = 16


def draw_fix(
    field: np.ndarray,
    fix: Fix,
    slide: Slide,
    view: Callable[[np.ndarray, tuple[int, int]], np.ndarray],
) -> np.ndarray:
    height, width, _ = field.shape
    step = max(slide.width, slide.height) / PANEL_SIDE
    size = (math.ceil(slide.width / step), math.ceil(slide.height / step))
    overview = view(np.eye(2, 3) * step, size)
    corners = (fix.matrix @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]]).T / step
    canvas.trace(overview, corners, canvas.GREEN)
    if np.ptp(corners, axis=0).max() < RING_RADIUS:  # too small to catch the eye
        turn = np.linspace(0, 2 * np.pi, 48)
        ring = RING_RADIUS * np.column_stack([np.cos(turn), np.sin(turn)])
        canvas.trace(overview, corners.mean(axis=0) + ring, canvas.GREEN)

    small = canvas.fitted(field, PANEL_SIDE / max(width, height))
    shrink = (width / small.shape[1], height / small.shape[0], 1)
    match = view(fix.matrix * shrink, (small.shape[1], small.shape[0]))
    evidence = f"{fix.inliers} inliers, correlation {fix.correlation:.2f}"
    panels = [
        canvas.labelled(overview, fix.slide),
        canvas.labelled(small, "the camera's field"),
        canvas.labelled(match, f"its match ({fix.relation})", evidence),
    ]
    return canvas.stacked([canvas.caption(fix.summary, 18), canvas.in_a_row(panels)])

"""A located field: on the overview, and beside its match."""

import math
from collections.abc import Callable

import numpy as np

from parfocal.contracts.marks import Coverage
from parfocal.contracts.slides import Fix, Slide
from parfocal.pictures import canvas

PANEL_SIDE = 420
RING_RADIUS = 16
COVERAGE_SIDE = 1000
View = Callable[[np.ndarray, tuple[int, int]], np.ndarray]


def _overview_of(slide: Slide, view: View, side: int) -> tuple[np.ndarray, float]:
    """Render the whole slide, and give its level-0 pixels for each of the picture's."""
    step = max(slide.width, slide.height) / side
    size = (math.ceil(slide.width / step), math.ceil(slide.height / step))
    return view(np.eye(2, 3) * step, size), step


def draw_coverage(coverage: Coverage, slide: Slide, view: View) -> np.ndarray:
    """Draw the slide's overview, darkened where it has not been looked at."""
    overview, step = _overview_of(slide, view, COVERAGE_SIDE)
    rows, columns = (
        (np.arange(n) * step / coverage.square_px).astype(int) for n in overview.shape[:2]
    )
    seen = coverage.seen.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    veiled = (overview * 0.45 + 30).astype(np.uint8)
    picture = np.where(seen[..., None], overview, veiled)
    return canvas.stacked([canvas.labelled(picture, f"{slide.name}: what was looked at is bright")])


def draw_fix(
    field: np.ndarray,
    fix: Fix,
    slide: Slide,
    view: View,
) -> np.ndarray:
    """Draw the field's place on the overview, the field, and the slide's view of that place."""
    height, width, _ = field.shape
    overview, step = _overview_of(slide, view, PANEL_SIDE)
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

"""Correct an outline by hand, through the control points of closed cubic splines."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.cells.outline import NUCLEUS, Box, Outline
from parfocal.cells.segmentation import masks
from parfocal.errors import BadInput

Point = tuple[float, float]
Points = Sequence[Sequence[float]]

FIRST_HANDLES = 6
MAX_HANDLES = 40  # that are offered for one curve
MAX_POINTS = 1000  # that are accepted
TOLERANCE = 0.02  # radii, but at least a pixel: how far an offered spline may stray from its edge
SUBPIXELS = 4
SAMPLES_PER_SEGMENT = 16


@dataclass(frozen=True)
class ControlPoints:
    """Points in image pixels that the splines pass through, in order around each curve."""

    nucleus: list[list[Point]]  # each piece, and each hole in one, largest first
    cell: list[Point]


def control_points(outline: Outline) -> ControlPoints:
    """Choose as few handles as it takes to follow the outline, placed where it bends."""
    corner = outline.box[:2]
    return ControlPoints(
        [_handles(edge + corner) for edge in _edges(outline.mask == NUCLEUS)],
        _handles(_edges(outline.mask > 0)[0] + corner),
    )


def outline_from_control_points(
    image_shape: tuple[int, ...],
    nucleus: Sequence[Points] | None,
    cell: Points | None,
    *,
    keep: Outline | None = None,
) -> Outline:
    """Make the outline whose edges are closed cubic splines through these points.

    To correct only the nucleus or only the cell, pass None for the other and the old outline as
    `keep`: that part then stays pixel for pixel. (Passing back its `control_points` keeps it to
    about a pixel.) Where the two disagree, a drawn nucleus extends the cell, and a kept nucleus is
    trimmed to it. A nuclear curve that lies wholly inside a larger one is a hole.
    """
    pieces = [closed_spline(points) for points in nucleus or []]
    edge = [] if cell is None else [closed_spline(cell)]
    corners = [] if keep is None else [np.reshape(keep.box, (2, 2))]
    if keep is None and (nucleus is None or cell is None):
        raise BadInput("without an outline to keep, both the nucleus and the cell must be drawn")
    box = masks.box_of(np.concatenate(pieces + edge + corners), image_shape)
    old = masks.moved(keep.mask, keep.box, box) if keep else np.zeros(masks.shape_of(box))
    body = old > 0 if cell is None else _inside(edge[0], box)
    core = (old == NUCLEUS) & body if nucleus is None else _with_holes(pieces, box)
    if not body.any():
        raise BadInput("the cell's contour encloses no pixel of the image")
    if not core.any():
        raise BadInput("the corrected cell has no nucleus in the image")
    nucleated = keep.nucleated if keep and nucleus is None else True
    return masks.as_outline(box, body | core, core, image_shape, nucleated=nucleated)


def closed_spline(points: Points) -> np.ndarray:
    """Trace a polygon along the periodic cubic spline through the points, parametrised by chord."""
    knots = _checked(points)
    chords = np.roll(knots, -1, axis=0) - knots
    lengths = np.hypot(*chords.T)
    slopes = chords / lengths[:, None]
    # Second derivatives at the knots, such that the first derivatives are continuous.
    forward = np.roll(np.diag(lengths), 1, axis=1)
    system = forward + forward.T + 2 * np.diag(lengths + np.roll(lengths, 1))
    bends = np.linalg.solve(system, 6 * (slopes - np.roll(slopes, 1, axis=0)))
    after = np.arange(SAMPLES_PER_SEGMENT)[:, None, None] / SAMPLES_PER_SEGMENT
    before = 1 - after
    sag = (before**3 - before) * bends + (after**3 - after) * np.roll(bends, -1, axis=0)
    curve = knots + after * chords + sag * lengths[:, None] ** 2 / 6
    return curve.swapaxes(0, 1).reshape(-1, 2)


def _checked(points: Points) -> np.ndarray:
    """Check the points and drop repeats, so that a curve may be given closed."""
    try:
        knots = np.array([(x, y) for x, y in points], float).reshape(-1, 2)
    except TypeError, ValueError:
        raise BadInput("a contour is a list of (x, y) points") from None
    if not (np.abs(knots) < 1e9).all():
        raise BadInput("a control point is not a finite place in the image")
    knots = knots[np.hypot(*(knots - np.roll(knots, -1, axis=0)).T) > 1e-6]
    if not 3 <= len(knots) <= MAX_POINTS:
        raise BadInput(f"a contour needs 3 to {MAX_POINTS} different points, not {len(knots)}")
    return knots


def _inside(curve: np.ndarray, box: Box) -> np.ndarray:
    return masks.filled_polygon(curve - box[:2], masks.shape_of(box))


def _with_holes(curves: list[np.ndarray], box: Box) -> np.ndarray:
    mask = np.zeros(masks.shape_of(box), bool)
    for piece in sorted((_inside(curve, box) for curve in curves), key=np.sum, reverse=True):
        mask[piece] = not mask[piece].all()
    return mask


def _edges(mask: np.ndarray) -> list[np.ndarray]:
    """Trace the curves around a mask's pieces and holes, between pixels, largest first."""
    padded = np.pad(mask, 1)
    fine = masks.resized(padded, tuple(side * SUBPIXELS for side in padded.shape))
    contours = cv2.findContours(fine.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    ordered = sorted(contours, key=cv2.contourArea, reverse=True)
    return [(edge[:, 0] + 0.5) / SUBPIXELS - 1 for edge in ordered if len(edge) >= FIRST_HANDLES]


def _handles(edge: np.ndarray) -> list[Point]:
    """Add a handle where the spline strays most, until it follows the edge."""
    tolerance = max(TOLERANCE * np.sqrt(cv2.contourArea(edge.astype(np.float32)) / np.pi), 1)
    edge = edge[:: len(edge) // 300 + 1]
    chosen = {len(edge) * index // FIRST_HANDLES for index in range(FIRST_HANDLES)}
    for _ in range(MAX_HANDLES - FIRST_HANDLES):
        curve = closed_spline(edge[sorted(chosen)].tolist()).astype(np.float32)
        strays = [abs(cv2.pointPolygonTest(curve, point, True)) for point in edge.tolist()]
        if max(strays) <= tolerance:
            break
        chosen.add(int(np.argmax(strays)))
    return [(x, y) for x, y in edge[sorted(chosen)].tolist()]

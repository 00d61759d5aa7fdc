"""The size and form of a region of a patch: a nucleus or a whole cell."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

NECK = 0.7  # a lobe hangs by a neck narrower than this share of its own width
CUTS = (0.1, 0.25, 0.4, 0.55)  # the neck widths tried, as shares of the widest part


@dataclass(frozen=True)
class Form:
    depth: np.ndarray  # float32, patch-sized: each pixel's distance to the outside
    contour: np.ndarray  # (n, 2) int (x, y): one closed path around every piece
    centre: np.ndarray
    area: float
    perimeter: float
    solidity: float  # the share of its convex hull that it fills
    elongation: float  # major axis over minor axis
    spread: float  # moment of inertia over that of a disc of the same area
    indentation: float  # how far the deepest bay lies inside the convex hull
    thickness: float  # radius of the largest disc that fits

    @property
    def radius(self) -> float:
        return math.sqrt(self.area / np.pi)

    @property
    def roundness(self) -> float:
        return min(4 * np.pi * self.area / self.perimeter**2, 1.0)


def measure_form(mask: np.ndarray) -> Form:
    """Measure a boolean mask that is not empty. Lengths are in its pixels."""
    pieces = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    contour = _join([piece[:, 0] for piece in pieces])
    hull = np.zeros(mask.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(contour), 1)
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    area = moments["m00"]
    variance = (moments["mu20"] + moments["mu02"]) / (2 * area) + 1 / 12  # a pixel has its own
    excess = math.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"]) / area
    depth = _depth_inside(mask)
    return Form(
        depth=depth,
        contour=contour,
        centre=np.array([moments["m10"], moments["m01"]]) / area,
        area=area,
        perimeter=sum(_perimeter(piece) for piece in pieces),
        solidity=min(area / cv2.countNonZero(hull), 1.0),
        elongation=math.sqrt((variance + excess) / (variance - excess)),
        spread=4 * np.pi * variance / area,
        indentation=float(_depth_inside(hull)[contour[:, 1], contour[:, 0]].max()),
        thickness=float(depth.max()),
    )


def lobe_counts(form: Form) -> list[int]:
    """Count, for each of CUTS, the lobes that are left when all that is narrower is cut away."""
    x, y, width, height = cv2.boundingRect(form.contour)
    depth = form.depth[y : y + height, x : x + width]
    counts = []
    for cut in form.thickness * np.array(CUTS, np.float32):
        pieces = cv2.connectedComponents((depth > cut).view(np.uint8))[1]
        counts.append(int(np.count_nonzero(np.bincount(pieces[depth > cut / NECK]))))
    return counts


def form_features(form: Form) -> list[float]:
    """Compute the learned metric's features of one region's size and shape."""
    mean_depth = float(form.depth.sum()) / form.area
    lengths = [form.radius, form.thickness, mean_depth, form.indentation]
    return [
        *np.log([*lengths, form.roundness, form.elongation, form.spread]),
        *(length / form.radius for length in lengths[1:]),
        form.radius,
        np.sqrt(1 - form.solidity),
    ]


def relation_features(nucleus: Form, cell: Form) -> list[float]:
    """Measure how much of the cell the nucleus takes, and where it lies."""
    rim = np.sort(cell.depth[nucleus.contour[:, 1], nucleus.contour[:, 0]])
    rim_widths = rim[[len(rim) // 10, len(rim) // 2, -1]]
    return [
        nucleus.area / cell.area,
        np.sqrt(cell.area - nucleus.area),
        float(np.linalg.norm(nucleus.centre - cell.centre)) / cell.radius,
        *np.log(rim_widths),
    ]


def _depth_inside(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)


def _perimeter(piece: np.ndarray) -> float:
    """Measure without the pixels' staircase; pi is for the half pixel outside their centres."""
    return cv2.arcLength(cv2.approxPolyDP(piece, 1.0, closed=True), closed=True) + np.pi


def _join(pieces: list[np.ndarray]) -> np.ndarray:
    """Make one path around all the pieces, crossing each gap there and back, like a filament."""
    path, *others = sorted(pieces, key=len, reverse=True)
    for piece in others:
        gaps = np.hypot(path[:, :1] - piece[:, 0], path[:, 1:] - piece[:, 1])
        leave, enter = divmod(int(gaps.argmin()), len(piece))
        path = np.vstack([path[: leave + 1], piece[enter:], piece[: enter + 1], path[leave:]])
    return path

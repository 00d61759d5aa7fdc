"""Moving figures between a camera field and a slide, and to and from shapely."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate

import numpy as np
import shapely
from shapely.errors import GEOSException

from parfocal.contracts.base import Point
from parfocal.contracts.marks import MAX_MARKS_AT_ONCE, Figure, Mark, MarkElsewhere, MarkInField
from parfocal.errors import BadInput

MAX_CROSSINGS = 1000
MAX_CORNERS_IN_ALL = 1_000_000
ROUNDING_PX = 0.02  # QuPath keeps two decimals


def apply(matrix: np.ndarray, points: Iterable[Point]) -> list[Point]:
    """Map points through a 2x3 affine matrix."""
    moved = np.array(list(points), float) @ matrix[:, :2].T + matrix[:, 2]
    return [(x, y) for x, y in moved.tolist()]


def invert(matrix: np.ndarray) -> np.ndarray:
    """Invert a 2x3 affine matrix."""
    return np.linalg.inv(np.vstack([matrix, (0, 0, 1)]))[:2]


def moved(figure: Figure, move: Callable[[list[Point]], list[Point]]) -> Figure:
    """Pass a figure's outline and each of its holes through `move`."""
    holes = [move(hole) for hole in figure.holes]
    return Figure(kind=figure.kind, points=move(figure.points), holes=holes)


def transformed(figure: Figure, matrix: np.ndarray) -> Figure:
    """Map a figure through a 2x3 affine matrix."""
    return moved(figure, lambda points: apply(matrix, points))


def to_shapely(figure: Figure) -> shapely.Geometry:
    """Convert a figure to a geometry that is always valid.

    A figure of eight becomes its two loops, and a scribble a line.
    """
    if figure.kind == "point":
        return shapely.Point(figure.points[0])
    if figure.kind == "line":
        return shapely.linestrings(figure.points)
    polygon = shapely.Polygon(np.array(figure.points), figure.holes)
    if polygon.is_valid:
        return polygon
    if not _is_scribble(polygon):
        with suppress(GEOSException):
            loops = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
            if loops.geom_type.endswith("Polygon") and loops.is_valid and not loops.is_empty:
                return loops
    return shapely.linestrings([*figure.points, figure.points[0]])


def _is_scribble(polygon: shapely.Polygon) -> bool:
    # Its loops could number the square of its corners, and exhaust the memory.
    rings = map(shapely.get_coordinates, shapely.get_rings(polygon))
    edges = shapely.linestrings(np.vstack([np.stack([xy[:-1], xy[1:]], 1) for xy in rings]))
    tree = shapely.STRtree(edges)
    crossings = accumulate(
        tree.query(edges[start : start + 16], "crosses").shape[1] / 2
        for start in range(0, len(edges), 16)
    )
    return any(count > MAX_CROSSINGS for count in crossings)


def _from_shapely(geometry: shapely.Geometry) -> Iterator[Figure]:
    """Yield one figure for each part."""
    if geometry.is_empty:
        raise BadInput("its geometry is empty")
    if shapely.get_num_coordinates(geometry) > MAX_CORNERS_IN_ALL:
        raise BadInput(f"past the limit of {MAX_CORNERS_IN_ALL:,} corners in all its parts")
    if isinstance(geometry, shapely.Point):
        yield Figure(kind="point", points=_vertices(geometry))
    elif isinstance(geometry, shapely.LineString):
        yield Figure(kind="line", points=_vertices(geometry))
    elif isinstance(geometry, shapely.Polygon):
        points = _vertices(geometry.exterior)[:-1]
        holes = [_vertices(ring)[:-1] for ring in geometry.interiors]
        yield Figure(
            kind="box" if not holes and _is_box(points) else "polygon", points=points, holes=holes
        )
    else:
        for part in geometry.geoms:
            yield from _from_shapely(part)


def as_drawn(figure: Figure) -> str | None:
    """Give the JSON to export beside a figure whose valid geometry differs from it, or None."""
    geometry = to_shapely(figure)
    with suppress(BadInput):  # its loops may have more corners than a figure can
        if shapely.get_num_geometries(geometry) == 1 and list(_from_shapely(geometry)) == [figure]:
            return None
    return figure.model_dump_json()


def imported(geometry: shapely.Geometry, drawn: object) -> list[Figure]:
    """Give the figure as it was drawn, unless another program has edited its geometry."""
    if shapely.get_num_geometries(geometry) > MAX_MARKS_AT_ONCE:
        raise BadInput(f"past the limit of {MAX_MARKS_AT_ONCE:,} parts")
    if isinstance(drawn, str):
        with suppress(BadInput, ValueError):  # a spreadsheet cuts a long text short
            figure = Figure.model_validate_json(drawn)
            if _has_same_corners(to_shapely(figure), geometry):
                return [figure]
    return list(_from_shapely(geometry))


def _has_same_corners(one: shapely.Geometry, other: shapely.Geometry) -> bool:
    """Compare corners in any order, and though rounded."""
    corners = [shapely.get_parts(shapely.extract_unique_points(each)) for each in (one, other)]
    return all(
        shapely.STRtree(these).query_nearest(those, ROUNDING_PX, all_matches=False).shape[1]
        == len(those)
        for these, those in (corners, corners[::-1])
    )


def _vertices(geometry: shapely.Geometry) -> list[Point]:
    return [(x, y) for x, y in shapely.get_coordinates(geometry).tolist()]


def _is_box(points: list[Point]) -> bool:
    # A rectangle's diagonals are equal and halve each other.
    if len(points) != 4 or len(set(points)) != 4:
        return False
    a, b, c, d = (complex(*point) for point in points)
    tolerance = 1e-3 * abs(a - c)
    return abs(a + c - b - d) < tolerance and abs(abs(a - c) - abs(b - d)) < tolerance


def place_in_field(
    mark: Mark, to_field: np.ndarray, size: tuple[int, int], field_pixel_size_um: float | None
) -> MarkInField | MarkElsewhere:
    """Find where a mark shows in a field of (width, height), or else which way it lies."""
    width, height = size
    points = np.array(mark.figure.points) @ to_field[:, :2].T + to_field[:, 2]
    low, high = points.min(axis=0), points.max(axis=0)
    if (high >= 0).all() and (low <= size).all():
        figure = transformed(mark.figure, to_field)
        if to_shapely(figure).intersects(shapely.box(0, 0, width, height)):
            return MarkInField(mark=mark, figure=figure)
    right, down = (low + high - size) / 2
    distance_px = math.hypot(right, down)
    return MarkElsewhere(
        mark=mark,
        direction_deg=math.degrees(math.atan2(down, right)) % 360,
        distance_px=distance_px,
        distance_um=field_pixel_size_um and distance_px * field_pixel_size_um,
    )

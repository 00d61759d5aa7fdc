"""Moving figures between a camera field and a slide, and to and from shapely."""

import json
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import shapely

from parfocal.contracts.base import Point
from parfocal.contracts.marks import Figure, Mark, MarkElsewhere, MarkInField
from parfocal.errors import BadInput


def apply(matrix: np.ndarray, points: Iterable[Point]) -> list[Point]:
    moved = np.array(list(points), float) @ matrix[:, :2].T + matrix[:, 2]
    return [(x, y) for x, y in moved.tolist()]


def invert(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.vstack([matrix, (0, 0, 1)]))[:2]


def moved(figure: Figure, move: Callable[[list[Point]], list[Point]]) -> Figure:
    holes = [move(hole) for hole in figure.holes]
    return Figure(kind=figure.kind, points=move(figure.points), holes=holes)


def transformed(figure: Figure, matrix: np.ndarray) -> Figure:
    return moved(figure, lambda points: apply(matrix, points))


def to_shapely(figure: Figure) -> shapely.Geometry:
    """Always valid: a figure of eight becomes its two loops."""
    if figure.kind == "point":
        return shapely.Point(figure.points[0])
    if figure.kind == "line":
        return shapely.LineString(figure.points)
    polygon = shapely.Polygon(figure.points, figure.holes)
    return polygon if polygon.is_valid else shapely.make_valid(polygon, method="structure")


def from_shapely(geometry: shapely.Geometry) -> Iterator[Figure]:
    """One figure for each part."""
    if geometry.is_empty:
        raise BadInput("its geometry is empty")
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
            yield from from_shapely(part)


def as_drawn(figure: Figure) -> str | None:
    """What to export beside a figure whose valid geometry is not the figure itself."""
    return None if list(from_shapely(to_shapely(figure))) == [figure] else figure.model_dump_json()


def imported(geometry: shapely.Geometry, drawn: str | None) -> list[Figure]:
    """The figure as it was drawn, unless another program has edited its geometry."""
    if drawn:
        figure = Figure(**json.loads(drawn))
        if shapely.hausdorff_distance(to_shapely(figure), geometry) < 0.02:
            return [figure]
    return list(from_shapely(geometry))


def _vertices(geometry: shapely.Geometry) -> list[Point]:
    return [(x, y) for x, y in shapely.get_coordinates(geometry).tolist()]


def _is_box(points: list[Point]) -> bool:
    """A rectangle's diagonals are equal and halve each other."""
    if len(points) != 4 or len(set(points)) != 4:
        return False
    a, b, c, d = (complex(*point) for point in points)
    tolerance = 1e-3 * abs(a - c)
    return abs(a + c - b - d) < tolerance and abs(abs(a - c) - abs(b - d)) < tolerance


def sighting(
    mark: Mark, to_field: np.ndarray, size: tuple[int, int], field_pixel_size_um: float | None
) -> MarkInField | MarkElsewhere:
    """Where a mark shows in a field of (width, height), or else which way it lies."""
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

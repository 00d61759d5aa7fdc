"""Marks as rows of a CSV file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import shapely
from shapely.errors import ShapelyError

from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import Figure, Mark, NewMark
from parfocal.errors import BadInput
from parfocal.marks.geometry import as_drawn, imported, to_shapely
from parfocal.tabular import Row, read_rows, to_csv

CORNERS = ("xmin", "ymin", "xmax", "ymax")
COLUMNS = ("id", "label", "description", "author", "created", "kind", "x", "y", "wkt", "drawn")
MAX_WKT_NESTING = 8


def read_csv(path: Path) -> Iterator[NewMark | Problem]:
    for row in read_rows(path, needs_one_of=[{"x", "y"}, set(CORNERS), {"wkt"}]):
        values = row.values
        words = {
            "label": values.get("label") or values.get("class") or values.get("classification"),
            "description": values.get("description") or values.get("name", ""),
            "author": values.get("author"),
        }
        try:
            yield from [NewMark(figure=figure, **words) for figure in _figures(row)]
        except BadInput as error:
            yield Problem(source=row.source, reason=str(error))


def _figures(row: Row) -> list[Figure]:
    if wkt := row.values.get("wkt"):
        if wkt.upper().count("COLLECTION") > MAX_WKT_NESTING:
            raise BadInput(f"its wkt holds more than {MAX_WKT_NESTING} collections")
        try:
            return imported(shapely.from_wkt(wkt), row.values.get("drawn"))
        except (ShapelyError, NotImplementedError, ValueError, TypeError, RecursionError) as error:
            raise BadInput(f"its wkt cannot be read ({error})") from None
    if row.values.keys() & CORNERS:
        return [Figure.box(*_numbers(row, CORNERS))]
    if row.values.keys() & {"width", "height"}:
        raise BadInput("x and y could be the box's corner or centre; give xmin, ymin, xmax, ymax")
    x, y = _numbers(row, ("x", "y"))
    return [Figure(kind="point", points=[(x, y)])]


def _numbers(row: Row, columns: Sequence[str]) -> list[float]:
    numbers = []
    for column in columns:
        if (number := row.number(column)) is None:
            raise BadInput(f"its {column} is empty")
        numbers.append(number)
    return numbers


def to_spreadsheet(marks: Sequence[Mark]) -> bytes:
    return to_csv(COLUMNS, map(_row, marks))


def _row(mark: Mark) -> dict[str, object]:
    figure = mark.figure
    x, y = figure.centre
    return mark.model_dump(include=set(COLUMNS), mode="json") | {
        "kind": figure.kind,
        "x": x,
        "y": y,
        "wkt": None if figure.kind == "point" else to_shapely(figure).wkt,
        "drawn": as_drawn(figure),
    }

"""Marks as rows of a CSV file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import mapping

from parfocal.contracts.base import tidy
from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import MAX_MARKS_AT_ONCE, Figure, Mark, NewMark
from parfocal.errors import BadInput
from parfocal.marks.geometry import as_drawn, imported, to_shapely
from parfocal.tabular import Row, column_key, read_rows, to_csv

CORNERS = ("xmin", "ymin", "xmax", "ymax")
COLUMNS = ("id", "label", "description", "author", "created", "kind", "x", "y", "wkt", "drawn")
TOTALS = ("total", "totals", "grand_total", "sum")
MAX_WKT_NESTING = 8


def read_csv(path: Path) -> Iterator[NewMark | Problem]:
    """Read a mark, or a problem, from each row that gives a point, a box or WKT."""
    needs = [{"x", "y"}, set(CORNERS), {"wkt"}]
    rows = read_rows(path, needs_one_of=needs, limit=MAX_MARKS_AT_ONCE)
    for row in rows:
        values = row.values
        if row is rows[-1] and column_key(values.get(next(iter(row.headings)), "")) in TOTALS:
            yield Problem(source=row.source, reason="it is a row of totals")
            continue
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
            with np.errstate(invalid="ignore"):  # a figure refuses NaN
                return imported(shapely.from_wkt(wkt), row.values.get("drawn"))
        except (ShapelyError, NotImplementedError, ValueError) as error:
            raise BadInput(f"its wkt cannot be read ({tidy(str(error)[:100])})") from None
    if row.values.keys() & CORNERS:
        return [Figure.box(*_numbers(row, CORNERS))]
    if row.values.keys() & {"width", "height", "w", "h"}:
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
    """Encode marks as a CSV file that `read_csv` reads back."""
    return to_csv(COLUMNS, map(_row, marks))


def _row(mark: Mark) -> dict[str, object]:
    figure = mark.figure
    x, y = figure.centre
    return mark.model_dump(include=set(COLUMNS), mode="json") | {
        "kind": figure.kind,
        "x": x,
        "y": y,
        "wkt": None if figure.kind == "point" else _wkt(to_shapely(figure)),
        "drawn": as_drawn(figure),
    }


def _wkt(geometry: shapely.Geometry) -> str:
    # shapely's own drops the last digit, which can make a thin outline cross itself.

    def listed(part: Sequence[Any]) -> str:
        if isinstance(part[0], float):
            return " ".join(repr(number).removesuffix(".0") for number in part)
        return f"({', '.join(map(listed, part))})"

    return f"{geometry.geom_type.upper()} {listed(mapping(geometry)['coordinates'])}"

"""CSV files as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from parfocal.contracts.base import folded, tidy
from parfocal.errors import BadInput
from parfocal.files import read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 30
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_FORMULA = re.compile(r"'*[\s]*[=+\-@]|'*[\t\r]")

csv.field_size_limit(8 << 20)  # an outline is one long field


@dataclass(frozen=True)
class Row:
    source: str  # the file and line, for messages
    values: dict[str, str]  # by `column_key`; empty ones are left out
    headings: Mapping[str, str]  # as the file spells them
    decimal_mark: str | None  # None if the file does not show which it uses

    def number(self, column: str) -> float | None:
        if (text := self.values.get(column)) is None:
            return None
        if (unclear := _DECIMAL_OR_THOUSANDS.fullmatch(text)) and unclear[1] != self.decimal_mark:
            raise BadInput(
                f"{column} is {text!r}, which can be read two ways; write no thousands separators"
            )
        try:
            if math.isfinite(number := float(text.replace(",", "."))):
                return number
        except ValueError:
            pass
        raise BadInput(f"{column} is {text!r}, which is not a plain number")


def column_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "_", folded(heading).replace("μ", "u")).strip("_")


def read_rows(path: Path, *, needs_one_of: Sequence[set[str]]) -> list[Row]:
    """The rows below the first line that has all the columns of one of the sets."""
    text = read_text(path)
    try:
        for separator in SEPARATORS:
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            for header in islice(lines, HEADER_WITHIN_ROWS):
                if any(needed <= set(map(column_key, header)) for needed in needs_one_of):
                    numbered = ((f"{path.name}, line {lines.line_num}", line) for line in lines)
                    return list(_rows(path, header, numbered, separator))
    except csv.Error as error:
        raise BadInput(f"{path}: not a CSV file ({error})") from None
    wanted = " or ".join(f"({', '.join(sorted(needed))})" for needed in needs_one_of)
    raise BadInput(f"{path}: found no header with the columns {wanted}")


def _rows(
    path: Path, header: list[str], lines: Iterable[tuple[str, list[str]]], separator: str
) -> Iterator[Row]:
    keys = [column_key(heading) for heading in header]
    if twice := [key for key in keys if key and keys.count(key) > 1]:
        raise BadInput(f"{path}: the column {twice[0]!r} appears twice")
    headings = {key: tidy(heading) for key, heading in zip(keys, header, strict=True)}
    lines = list(lines)
    mark = _decimal_mark((value.strip() for _, line in lines for value in line), separator)
    for source, line in lines:
        if any(value.strip() for value in line[len(keys) :]):
            raise BadInput(f"{source}: more values than columns; quote text with {separator!r}")
        pairs = zip(keys, line, strict=False)
        values = {key: _as_typed(value.strip()) for key, value in pairs if key and value.strip()}
        if values and list(map(column_key, line)) != keys:
            yield Row(source, values, headings, mark)


def _decimal_mark(values: Iterable[str], separator: str) -> str | None:
    """Semicolons are the sign of a country where either may be meant."""
    decimals = filter(None, map(_DECIMAL.fullmatch, values))
    marks = {number[1] for number in decimals if not _DECIMAL_OR_THOUSANDS.fullmatch(number[0])}
    if separator == "," or (not marks and separator != ";"):
        return "."
    return marks.pop() if len(marks) == 1 else None


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _as_text(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _as_typed(value: str) -> str:
    return value[1:] if value.startswith("'") and _FORMULA.match(value) else value

"""CSV files as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from parfocal.contracts.base import folded, tidy
from parfocal.errors import BadInput
from parfocal.files import printable, read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 30
HEADER_WITHIN_CHARACTERS = 1 << 19
MAX_COLUMNS = 1000  # that have a heading
MAX_HEADING = 300
MAX_ROWS = 1_000_000
MAX_VALUES = 5_000_000
MAX_ROW_CHARACTERS = 12_000_000  # an outline is one long field
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
# The minus sign, and the full-width forms of East Asian keyboards.
_PLAIN = {0x2212: ord("-")} | {0xFEE0 + code: code for code in range(0x21, 0x7F)}
# Where semicolons are the custom, a spreadsheet starts cells in the middle of our quoted text.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?:['"]|[^\S\t\r\n])*+[=+\-@\uff1d\uff0b\uff0d\uff20]"""
_BEFORE_FORMULA = re.compile(rf"{_CELL_START}(?={_FORMULA})|^(?=[' ]*+[\t\r])")
_APOSTROPHE = re.compile(rf"{_CELL_START}'(?={_FORMULA})|^'(?=[' ]*+[\t\r])")

csv.field_size_limit(MAX_ROW_CHARACTERS)


@dataclass(frozen=True)
class Row:
    source: str  # the file and line, for messages
    values: dict[str, str]  # by `column_key`; empty ones are left out
    headings: Mapping[str, str]  # as the file spells them
    decimal_mark: str | None  # None if the file does not show which it uses

    def number(self, column: str) -> float | None:
        if (text := self.values.get(column)) is None:
            return None
        plain = text if text.isascii() else text.translate(_PLAIN)
        if (unclear := _DECIMAL_OR_THOUSANDS.fullmatch(plain)) and unclear[1] != self.decimal_mark:
            raise BadInput(
                f"{column} is {text!r}, which can be read two ways; write no thousands separators"
            )
        with suppress(ValueError):
            if "_" not in plain and math.isfinite(number := float(plain.replace(",", "."))):
                return number
        raise BadInput(f"{column} is {text[:50]!r}, which is not a plain number")


def column_key(heading: str) -> str:
    """Put a heading in lower case with underscores, so that its spelling does not matter."""
    plain = folded(unicodedata.normalize("NFKC", heading[:MAX_HEADING])).replace("μ", "u")
    return re.sub(r"[\W_]+", "_", plain).strip("_")


def read_rows(path: Path, *, needs_one_of: Sequence[set[str]], limit: int = MAX_ROWS) -> list[Row]:
    """Read the rows below the first line that has all the columns of one of the sets."""
    text = read_text(path)
    for separator in SEPARATORS:
        top = _reader(io.StringIO(text[:HEADER_WITHIN_CHARACTERS]), separator)
        for number, header in enumerate(islice(top, HEADER_WITHIN_ROWS)):
            keys = {column_key(heading) for heading in set(header)}
            if any(needed <= keys for needed in needs_one_of):
                lines = islice(_lines(path, text, separator), number, None)
                return _rows(path, lines, separator, limit)
    wanted = " or ".join(f"({', '.join(sorted(needed))})" for needed in needs_one_of)
    raise BadInput(f"{path}: found no header with the columns {wanted}")


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row, after the number of the line on which it starts."""
    number, length = 1, 0
    taken: list[str] = []

    def take() -> Iterator[str]:
        nonlocal length
        for line in re.finditer(r".*\n|.+", text):
            if (length := length + line.end() - line.start()) > MAX_ROW_CHARACTERS:
                limit = f"{MAX_ROW_CHARACTERS:,} characters in a row"
                raise BadInput(f"{path}, line {number}: past the limit of {limit}")
            taken.append(line[0])
            yield line[0]

    for row in _reader(take(), separator):
        if len(taken) > 1:  # a stray quote would silently swallow the rows below it
            try:
                list(_reader(taken, separator, strict=True))
            except csv.Error:
                raise BadInput(f"{path}, line {number}: a quotation mark is not closed") from None
        yield number, row
        number, length = number + len(taken), 0
        taken.clear()


def _rows(
    path: Path, lines: Iterator[tuple[int, list[str]]], separator: str, limit: int
) -> list[Row]:
    keys, headings = _columns(path, next(lines)[1])
    found, count, name = [], 0, printable(path.name)
    for number, line in lines:
        if not "".join(line).strip():
            continue
        source = f"{name}, line {number}"
        if "".join(line[len(keys) :]).strip():
            raise BadInput(f"{source}: more values than columns; quote text with {separator!r}")
        pairs = zip(keys, map(_as_typed, line), strict=False)
        values = {key: value for key, value in pairs if key and value}
        repeats_header = len(values) == len(headings) and all(
            column_key(value) == key for key, value in values.items()
        )
        if values and not repeats_header:
            found.append((source, values))
        if len(found) > limit:
            raise BadInput(f"{path}: past the limit of {limit:,} rows")
        if (count := count + len(values)) > MAX_VALUES:
            raise BadInput(f"{path}: past the limit of {MAX_VALUES:,} values")
    mark = _decimal_mark((value for _, values in found for value in values.values()), separator)
    return [Row(source, values, headings, mark) for source, values in found]


def _columns(path: Path, header: list[str]) -> tuple[list[str], dict[str, str]]:
    """Give each column's key, empty if it has no heading; and the headings by key."""
    if sum(1 for heading in header if heading.strip()) > MAX_COLUMNS:
        raise BadInput(f"{path}: past the limit of {MAX_COLUMNS:,} columns")
    keys = [heading and column_key(heading) for heading in header]
    if twice := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise BadInput(f"{path}: the column {twice[0]!r} appears twice")
    return keys, {key: tidy(heading) for key, heading in zip(keys, header, strict=True) if key}


def _decimal_mark(values: Iterable[str], separator: str) -> str | None:
    # Semicolons are the sign of a country where either may be meant.
    if separator == ",":
        return "."
    decimals = filter(None, map(_DECIMAL.fullmatch, values))
    marks = {number[1] for number in decimals if not _DECIMAL_OR_THOUSANDS.fullmatch(number[0])}
    if not marks and separator != ";":
        return "."
    return marks.pop() if len(marks) == 1 else None


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """Encode rows as CSV that a spreadsheet opens as UTF-8, and in which it runs no formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _as_text(value: object) -> object:
    # An apostrophe keeps a spreadsheet from running the text as a formula.
    return _BEFORE_FORMULA.sub("'", value) if isinstance(value, str) else value


def _as_typed(value: str) -> str:
    return (_APOSTROPHE.sub("", value) if "'" in value else value).strip()

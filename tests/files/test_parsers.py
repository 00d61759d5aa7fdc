"""Whatever a parser is given, it answers or refuses in one line; and what we write reads back."""

import csv
import io
import json
import re
from contextlib import contextmanager

import numpy as np
import pytest
import shapely
from hypothesis import assume, example, given
from hypothesis import strategies as st

from parfocal import BadInput
from parfocal.client.cell_files import list_cells
from parfocal.contracts.base import now
from parfocal.contracts.libraries import AddCells
from parfocal.contracts.marks import AddMarks, Figure, Mark, NewMark
from parfocal.contracts.slides import Locate, ViewSlide
from parfocal.contracts.wire import decode_message, encode_message, encode_reply
from parfocal.marks.geojson import read_geojson, to_geojson
from parfocal.marks.spreadsheet import read_csv, to_spreadsheet
from parfocal.tabular import SEPARATORS, read_rows, to_csv
from parfocal_gateway.description import read_description

AWKWARD = st.text("=+-@' \t\n,;|\"aé1\uff1d\0", max_size=12)
ODD = [None, True, -1, 0, 1.5, 10**400, 1e308, float("nan"), "", "a\nb", "\ud800", "\0", "~no-one"]
ODD += [[], {}, [[]], [1], [1, 2, 3], [[1, 2]], ["a", "b"], {"a": 1}, {"type": "Point"}]
# On a coarse grid, corners coincide and edges overlap.
COORDINATES = st.integers(0, 4) | st.floats(-1e5, 1e5)
RINGS = st.lists(st.tuples(COORDINATES, COORDINATES), min_size=3, max_size=9)
RINGS = RINGS.filter(lambda ring: len(set(ring)) >= 3)
EIGHT = Figure(kind="polygon", points=[(0, 0), (9, 9), (9, 0), (0, 9)])
TRIANGLE = [(0, 0), (4, 0), (0, 4)]
SCRIBBLE = np.random.default_rng(0).uniform(0, 999, (300, 2)).tolist()
MICROSCOPE = {
    "name": "bench",
    "stage": {"driver": "proscan", "port": "COM3", "x_um": [0, 9], "y_um": [0, 9]},
    "focus": {"driver": "proscan", "port": "COM3", "withdrawn_um": 0},
    "camera": {"driver": "folder", "folder": "pictures"},
    "objectives": [{"name": "10x", "magnification": 10, "focus_um": 1, "focus_limit_um": 2}],
    "simulator": {"slide": "a.tiff"},
}
MESSAGES = [
    Locate(actor="a", image=np.zeros((2, 3, 3), np.uint8), slide="s", near=(1, 2)),
    ViewSlide(actor="a", slide="s", matrix=np.eye(2, 3), width=5, height=5),
    AddMarks(actor="a", slide="s", marks=[NewMark(figure=EIGHT, label="b")]),
]
KINDS = [AddCells, *map(type, MESSAGES)]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("parsers") / "file"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@contextmanager
def answered_or_refused():
    try:
        yield
    except BadInput as error:
        assert "\n" not in str(error) and len(str(error)) < 1000
        encode_reply(str(error))


def mutations(value):
    """The document with one part left out, or replaced by each odd value."""
    yield from ODD
    if isinstance(value, dict):
        for key, part in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: changed} for changed in mutations(part))
        yield value | {"extra": 1}
    elif isinstance(value, list):
        for at, part in enumerate(value[:2]):
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in mutations(part))


def mark(figure, label=None, description=""):
    history = {"created": now(), "changed": now(), "changed_by": "a", "author": "a"}
    return Mark(
        id="1", slide_id="2", figure=figure, label=label, description=description, **history
    )


@given(
    st.lists(st.tuples(AWKWARD, st.floats(allow_nan=False, allow_infinity=False)), max_size=4),
    st.sampled_from(SEPARATORS),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_a_table_reads_alike_in_any_dialect(saved, rows, separator, ending, quoting):
    rows = [("a" + words.strip(), f"{number:e}") for words, number in rows if "'" not in words]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([["A title"], [], ["Name", "X"], *rows])
    read = read_rows(saved(text.getvalue()), needs_one_of=[{"name", "x"}])
    assert [(row.values["name"], row.number("x")) for row in read] == [
        (name, float(x)) for name, x in rows
    ]


@given(AWKWARD)
@example("a;=1+1")
@example(" '=")
@example('a\n"@b')
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(saved, text):
    content = to_csv(["x", "y"], [{"x": "a", "y": text}])
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(content.decode(), newline=""), delimiter=separator)
        assert not any(re.match(r"\s*[=+\-@\uff1d]", cell) for row in rows for cell in row)
    (row,) = read_rows(saved(content), needs_one_of=[{"x", "y"}])
    assert row.values.get("y", "").strip() == text.strip()


WORDS = [*',,;\n\n"\0 ', "1", "-2.5", "1,234", "1e999", "a.png", "a" * 300, "POINT (1 2)", "{}"]
WORDS += ["POLYGON EMPTY", '"LINESTRING (0 0, nan 1)"', "POINT Z (1 2 3)", '"{""at"":[1]}"']


@pytest.mark.parametrize(
    ("read", "header"),
    [
        (read_csv, "x,y,label"),
        (read_csv, "wkt,drawn,author"),
        (read_csv, "xmin;ymin;xmax;ymax"),
        (list_cells, "file,label,pick,videos,pixel_size_um"),
    ],
)
@given(words=st.lists(st.sampled_from(WORDS), max_size=14))
def test_any_csv_text(saved, read, header, words):
    with answered_or_refused():
        for item in read(saved(header + "\n" + "".join(words))):
            assert "\n" not in getattr(item, "reason", "")


@given(RINGS, st.lists(RINGS, max_size=2), AWKWARD.map(str.strip))
@example(EIGHT.points, [], "")
@example([(0, 0), (1, 1), (2, 2)], [], "")
@example(TRIANGLE, [TRIANGLE], "")
@example([(0, 0), (1, 0), (5, 1)], [[(0, 0), (0, -1), (1, 1), (5, 1)]], "")
@example([(0, 1), (0, 2), (1, -6.152642361559857e-164)], [[(0, 0), (0, 1), (2, 0)]], "")
@example(SCRIBBLE, [], "")
def test_any_outline_is_exported_as_valid_geometry_and_reads_back(saved, points, holes, words):
    ours = mark(Figure(kind="polygon", points=points, holes=holes), "=a", words)
    geojson, table = to_geojson([ours]), to_spreadsheet([ours])
    (feature,) = json.loads(geojson)["features"]
    (row,) = csv.DictReader(io.StringIO(table.decode()))
    for geometry in (shapely.geometry.shape(feature["geometry"]), shapely.from_wkt(row["wkt"])):
        assert geometry.is_valid and not geometry.is_empty
    for (theirs,) in (list(read_geojson(saved(geojson))), list(read_csv(saved(table)))):
        assert (theirs.figure, theirs.label, theirs.description) == (ours.figure, "=a", words)


def test_an_outline_that_another_program_edited_is_taken_as_edited(saved):
    document = json.loads(to_geojson([mark(EIGHT)]))
    del document["features"][0]["geometry"]["coordinates"][0]
    (loop,) = read_geojson(saved(json.dumps(document)))
    assert len(loop.figure.points) == 3


def test_any_geojson(saved):
    for document in mutations(json.loads(to_geojson([mark(EIGHT, "a", "b")]))):
        with answered_or_refused():
            items = list(read_geojson(saved(json.dumps(document))))
            encode_reply(items)
            assert not any("\n" in getattr(item, "reason", "") for item in items)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {as_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value).replace("NaN", "nan").replace("null", "2027-01-02")


def test_any_microscope_file(saved):
    def read(tables):
        lines = (f"{json.dumps(key)} = {as_toml(value)}" for key, value in tables.items())
        return read_description(saved("\n".join(lines)))

    assert read(MICROSCOPE).stage.x_um == (0, 9)
    for tables in mutations(MICROSCOPE):
        if isinstance(tables, dict):
            with answered_or_refused():
                assert all(lens.depth_of_field_um > 0 for lens in read(tables).objectives)


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: type(message).__name__)
def test_any_message(message):
    assert decode_message(encode_message(message), KINDS) == message
    text, zero, pixels = encode_message(message).partition(b"\0")
    for fields in mutations(json.loads(text)):
        with answered_or_refused():
            decoded = decode_message(json.dumps(fields).encode() + zero + pixels, KINDS)
            assert decode_message(encode_message(decoded), KINDS) == decoded


@given(st.sampled_from(MESSAGES), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=5))
def test_any_damage_to_a_message(message, at, lost, added):
    body = encode_message(message)
    assume(at < len(body))
    with answered_or_refused():
        assert type(decode_message(body[:at] + added + body[at + lost :], KINDS)) in KINDS

import csv
import io
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parfocal import BadInput
from parfocal.tabular import read_rows, to_csv

XY = [{"x", "y"}]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,2\n",
        "\ufeff X , Y \r\n\r\n1.5 , 2\r\n,\r\n",
        "Findings, 2 March\n\nx;y\n1,5;2\n",
        "sep=\t\ny\tx\t\n2\t1.5\t\n",
        'x,y\nx,y\n"1,5",2',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, newline="")
    rows = read_rows(tmp_path / "a.csv", needs_one_of=XY)
    assert [(row.number("x"), row.number("y")) for row in rows] == [(1.5, 2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"x,y,X\n", "twice"), (b"x,y\n1,5,2\n", "line 2: more values"), (b"x,y\n\xe9,1", "UTF-8")],
)
def test_an_ambiguous_file_is_refused(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_rows(tmp_path / "a.csv", needs_one_of=XY)


@given(st.text("=+-@' \t\n,;\"aé1", min_size=1).map(str.strip).filter(bool))
def test_text_comes_back_as_it_was_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    path.write_bytes(content := to_csv(["x", "y"], [{"x": text, "y": -1.5}]))
    assert list(csv.reader(io.StringIO(content.decode())))[1][0][0] not in "=+-@"
    assert read_rows(path, needs_one_of=XY)[0].values == {"x": text, "y": "-1.5"}


@pytest.mark.parametrize(
    ("text", "x"),
    [("x;y\n1,300;0,5", 1.3), ("x;y\n1.300;0.5", 1.3), ("x,y\n1.300,2", 1.3)]
    + [(text, None) for text in ("x;y\n1.300;0,5", "x;y\n1,300;0.5", "x;y\n1.300;2")],
)
def test_thousands_are_never_taken_for_decimals(tmp_path, text, x):
    (tmp_path / "a.csv").write_text(text)
    (row,) = read_rows(tmp_path / "a.csv", needs_one_of=XY)
    with pytest.raises(BadInput, match="two ways") if x is None else nullcontext():
        assert row.number("x") == x

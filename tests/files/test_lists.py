"""Folders, lists of files, tables of marks and microscope files, as people make them."""

import json
import os
import unicodedata

import pytest

from parfocal import BadInput
from parfocal.client.cell_files import list_cells
from parfocal.contracts.wire import encode_reply
from parfocal.files import Folder
from parfocal.marks.geojson import read_geojson
from parfocal.marks.spreadsheet import read_csv
from parfocal_gateway.description import read_description

MICROSCOPE = """name = "bench"
[camera]
driver = "Folder"
folder = {folder}
[[objectives]]
name = "10x"
magnification = {power}
"""


def make(folder, *names, text=""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder / names[0]


def test_what_systems_leave_in_folders_is_passed_over(tmp_path):
    litter = [".DS_Store", "Thumbs.db", "._a.jpg", "Icon\r", "~$notes.docx", "@eaDir/a.jpg"]
    make(tmp_path, "blast/a.JPG", "$RECYCLE.BIN/a.jpg", "notes.txt")
    for folder in (tmp_path, tmp_path / "blast"):
        make(folder, *litter)
    assert [cell.image for cell in list_cells(tmp_path)] == [tmp_path / "blast/a.JPG"]


def test_pipes_and_names_that_are_not_utf8_are_reported(tmp_path):
    latin = os.fsdecode(b"\xe9")
    make(tmp_path, f"blast/{latin}.jpg", f"{latin}/a.jpg", f"{latin}.jpg")
    os.mkfifo(tmp_path / "blast/pipe.jpg")
    loose, pipe, usable, unlabelled = list_cells(tmp_path)
    assert usable.image.is_file() and usable.name == "blast/?.jpg"
    assert "not a file" in pipe.reason and "not UTF-8" in unlabelled.reason
    assert b'"?.jpg"' in encode_reply(loose)


def test_a_list_from_windows_or_a_mac_finds_its_files(tmp_path):
    image = make(tmp_path, unicodedata.normalize("NFD", "Größe/Été.JPG"))
    make(tmp_path, "Cells.CSV", text="File;Label;Pixel size (µm)\ngröße\\été.jpg;blast;0,1\n")
    (cell,) = list_cells(tmp_path)
    assert (cell.image, cell.facts["pixel_size_um"]) == (image, 0.1)


def test_a_name_is_not_guessed_between_two_files(tmp_path):
    make(tmp_path, "a.jpg", "A.jpg")
    assert [Folder(tmp_path).find(name).name for name in ("A.jpg", "a.JPG")] == ["A.jpg", "a.JPG"]


@pytest.mark.parametrize("heading", ["Pixel size", "pixelSizeUm", "MPP"])
def test_a_pixel_size_is_not_lost_among_the_clinical_facts(tmp_path, heading):
    with pytest.raises(BadInput, match="pixel_size_um"):
        list_cells(make(tmp_path, "a.csv", text=f"file,label,{heading}\na.jpg,blast,0.1"))


@pytest.mark.parametrize(
    "text",
    [
        'label, x, y\n"a, b", "-1.5", 2\n',
        'label,x,y\n"a, b" ,\u22121.5,2\n',
        'label,\uff58,y\n"a, b",\uff0d\uff11\uff0e\uff15,2\n',
        'label,x,y\r"a, b",-1.5,2\r',
        "label;x;y" + ";" * 16_000 + "\na, b;-1,5;2\n",
    ],
)
def test_marks_as_people_type_them(tmp_path, text):
    (mark,) = read_csv(make(tmp_path, "a.csv", text=text))
    assert (mark.label, mark.figure.points) == ("a, b", [(-1.5, 2)])


@pytest.mark.parametrize("last", ["3,4,b", '3,4,"b, c"'])
def test_a_stray_quote_does_not_swallow_the_marks_below(tmp_path, last):
    with pytest.raises(BadInput, match="line 2: a quotation mark is not closed"):
        list(read_csv(make(tmp_path, "a.csv", text=f'x,y,description\n1,2,"a\n{last}\n')))


def test_a_row_of_totals_is_no_mark(tmp_path):
    *marks, totals = read_csv(make(tmp_path, "a.csv", text="name,x,y\na,1,2\nb,1,2\nTotal:,2,4"))
    assert len(marks) == 2 and "totals" in totals.reason


@pytest.mark.parametrize(
    ("properties", "label"),
    [({"Label": "a", "metadata": "none"}, "a"), ({"class": 0}, "0"), ({"label": " "}, None)],
)
def test_other_programs_labels_are_kept(tmp_path, properties, label):
    feature = {"geometry": {"type": "Point", "coordinates": [1, 2, 0]}, "properties": properties}
    (mark,) = read_geojson(make(tmp_path, "a.geojson", text=json.dumps([feature])))
    assert (mark.label, mark.figure.points) == (label, [(1, 2)])


def test_a_driver_is_named_in_any_case(tmp_path):
    path = make(tmp_path, "a.toml", text=MICROSCOPE.format(folder="'in'", power=10))
    assert read_description(path).camera.driver == "folder"


@pytest.mark.parametrize(
    ("folder", "power", "cause"),
    [
        (r'"C:\temp\new"', 10, "single quotes"),
        (r'"C:\Users"', 10, "line 4.*single quotes"),
        ('"~no-one/in"', 10, "unknown user"),
        ('"in"', "true", "magnification cannot be true"),
    ],
)
def test_a_slip_in_a_microscopes_file_is_named(tmp_path, folder, power, cause):
    path = make(tmp_path, "a.toml", text=MICROSCOPE.format(folder=folder, power=power))
    with pytest.raises(BadInput, match=cause):
        read_description(path)

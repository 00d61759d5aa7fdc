"""Virtual marks, through the client."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely

import parfocal
from tests.specimens import cut, write_slide

TRIANGLE = [(100, 100), (300, 120), (200, 260)]
EIGHT = [(500, 500), (600, 600), (600, 500), (500, 600)]


@pytest.fixture
def marked(laptop, smear_file):
    laptop.add_slide(smear_file, "smear")
    return laptop


def test_marks_keep_their_history_and_outlast_reindexing_and_renaming(lab, smear_file):
    lab.add_slide(smear_file, "smear")
    point = lab.add_mark("smear", point=(10, 20), label="blast", description="Look.")
    assert lab.add_mark("smear", point=(10, 20), label="blast", description="Look.").id == point.id
    box, polygon = (
        lab.add_mark("smear", box=(1, 2, 30, 40)),
        lab.add_mark("smear", polygon=TRIANGLE),
    )
    edited = lab.edit_mark(point, description="Look again.", label="")
    lab.remove_mark(box)
    lab.reindex_slide("smear")
    lab.rename_slide("smear", "renamed")
    assert lab.marks("renamed") == [edited, polygon]
    history = [(past.revision, past.label, past.description) for past in lab.mark_history(point.id)]
    assert history == [(1, "blast", "Look."), (2, None, "Look again.")]
    assert lab.restore_mark(*lab.marks("renamed", removed=True)).figure == box.figure
    with pytest.raises(parfocal.Conflict, match=r"marks that would be lost \(3\)"):
        lab.remove_slide("renamed")
    lab.remove_slide("renamed", with_marks=True)
    with pytest.raises(parfocal.Unknown):
        lab.mark_history(point)


def test_two_people_never_silently_overwrite_each_other(lab, mode, smear_file):
    lab.add_slide(smear_file, "smear")
    mark = lab.add_mark("smear", point=(10, 20))

    def edit(user):
        with parfocal.connect(**mode | {"user": user}) as own:
            try:
                return own.edit_mark(mark, description=user).changed_by
            except parfocal.Conflict:
                return None

    with ThreadPoolExecutor(4) as pool:
        (winner,) = filter(None, pool.map(edit, "abcd"))
    assert [past.description for past in lab.mark_history(mark)] == ["", winner]
    for attempt in (lambda: lab.edit_mark(mark.id, label="mine"), lambda: lab.remove_mark(mark)):
        with pytest.raises(parfocal.Conflict, match=f"revision 2, by {winner}"):
            attempt()
    assert lab.edit_mark(mark.id, revision=2, label="mine").description == winner


@pytest.mark.parametrize(
    ("figure", "cause"),
    [
        ({}, "give a camera field"),
        ({"point": (9000, 5)}, "off the slide"),
        ({"point": (float("nan"), 5)}, "finite"),
        ({"box": (5, 5, 5, 9)}, "a width and a height"),
        ({"polygon": [(1, 1), (2, 2)]}, "three different points"),
        ({"point": (1, 1), "box": (1, 1, 2, 2)}, "only one"),
    ],
)
def test_a_figure_that_is_none_is_refused(marked, figure, cause):
    with pytest.raises(parfocal.BadInput, match=cause):
        marked.add_mark("smear", **figure)
    assert marked.marks("smear") == []


def test_a_students_photo_returns_the_teachers_words(marked, smear_image, other_smear_image):
    teachers, to_slide = cut(smear_image, (1200, 900), 70, zoom=2)
    mark = marked.add_mark(
        field=teachers, box=(300, 200, 360, 280), description="Lobes.", objective="40x", focus_um=7
    )
    np.testing.assert_allclose(mark.figure.points[0], to_slide @ (300, 200, 1), atol=0.5)
    assert (mark.snapshot.objective, mark.snapshot.focus_um) == ("40x", 7)
    assert marked.locate(marked.file(mark.snapshot.file)).centre == pytest.approx(
        (1200, 900), abs=1
    )
    marked.add_mark("smear", point=(2200, 1000), description="Far.")

    students, _ = cut(smear_image, (1200, 1000), 90)
    around = marked.marks_around(students)
    (inside,), (elsewhere,) = around.inside, around.elsewhere
    x, y = mark.figure.centre
    assert inside.mark.description == "Lobes."
    assert inside.figure.centre == pytest.approx((320 + y - 1000, 240 - x + 1200), abs=1)
    # The slide's right is the top of a field that is turned a quarter clockwise.
    assert (elsewhere.direction_deg, elsewhere.distance_um) == pytest.approx((270, 500), abs=0.5)

    stranger = other_smear_image[:480, :640]
    assert marked.marks_around(stranger) is None
    with pytest.raises(parfocal.NotFound):
        marked.add_mark(field=stranger)


def test_marks_are_carried_to_another_scan_once(lab, smear_file, smear_image, tmp_path):
    rescan, to_first = cut(smear_image, (800, 800), 200, size=(1300, 1300), zoom=1.2)
    lab.add_slide(smear_file, "first")
    lab.add_slide(write_slide(tmp_path / "second.tiff", rescan))
    mark = lab.add_mark("first", polygon=[(600, 600), (1000, 650), (800, 1000)], label="here")
    beyond = lab.add_mark("first", point=(2300, 1700))
    result = lab.carry_marks("first", "second")
    (carried,) = result.marks
    back = np.array(carried.figure.points) @ to_first[:, :2].T + to_first[:, 2]
    np.testing.assert_allclose(back, mark.figure.points, atol=0.5)
    assert (carried.label, carried.origin, result.added) == ("here", mark.id, 1)
    assert [problem.source for problem in result.problems] == [f"mark {beyond.id}"]
    assert lab.carry_marks("first", "second").added == lab.carry_marks("second", "first").added == 0
    assert len(lab.marks_around(cut(smear_image, (800, 800), 0)[0]).inside) == 1


def test_marks_are_not_carried_to_other_glass(marked, other_smear_file):
    marked.add_slide(other_smear_file)
    marked.add_mark("smear", point=(1000, 1000))
    result = marked.carry_marks("smear", "other")
    assert len(result.problems) == 1 and marked.marks("other") == []


@pytest.mark.parametrize("name", ["marks.geojson", "marks.CSV"])
def test_an_export_reads_back_as_the_same_marks(marked, other_smear_file, tmp_path, name):
    marked.add_mark("smear", point=(10.125, 20), label="=SUM(A1)", description='Two\n"lines", é')
    marked.add_mark("smear", box=(1, 2, 30, 40), description="'-5 is text")
    marked.add_mark("smear", polygon=TRIANGLE, label="tumour")
    marked.add_mark("smear", polygon=EIGHT)
    assert marked.export_marks("smear", tmp_path / name) == 4
    with pytest.raises(parfocal.Conflict):
        marked.export_marks("smear", tmp_path / name)
    assert marked.import_marks(tmp_path / name, "smear").added == 0
    marked.add_slide(other_smear_file)
    marked.import_marks(tmp_path / name, "other")
    said = {"figure", "label", "description", "author"}
    ours, theirs = (
        [m.model_dump(include=said) for m in marked.marks(s)] for s in ("smear", "other")
    )
    assert ours == theirs


def test_exported_geojson_is_what_qupath_accepts(marked, tmp_path):
    marked.add_mark("smear", polygon=EIGHT, label="tumour")
    marked.add_mark("smear", point=(1, 2))
    marked.export_marks("smear", tmp_path / "out.geojson")
    text = (tmp_path / "out.geojson").read_text()
    eight = json.loads(text)["features"][0]
    geometry = shapely.geometry.shape(eight["geometry"])
    assert geometry.is_valid and geometry.area == pytest.approx(5000)
    assert len(eight["properties"]["classification"]["color"]) == 3 and "null" not in text


def test_another_programs_findings_become_marks(marked, tmp_path):
    square, hole = [[0, 0], [90, 0], [90, 90], [0, 90], [0, 0]], [[9, 9], [20, 9], [9, 20], [9, 9]]
    features = [
        ({"type": "Polygon", "coordinates": [square, hole]}, {"classification": "Stroma"}),
        ({"type": "MultiPoint", "coordinates": [[1, 2], [3, 4]]}, {"name": "cell"}),
        (
            {"type": "LineString", "coordinates": [[1, 2], [3, 4]]},
            {"classification": {"names": ["A", "B"]}},
        ),
        (None, None),
        ({"type": "Point", "coordinates": [1e6, 1]}, {}),
    ]
    path = tmp_path / "in.json"
    path.write_text(json.dumps([{"geometry": g, "properties": p} for g, p in features]))
    result = marked.import_marks(path, "smear")
    assert [(m.figure.kind, len(m.figure.holes), m.label, m.description) for m in result.marks] == [
        ("polygon", 1, "Stroma", ""),
        ("point", 0, None, "cell"),
        ("point", 0, None, "cell"),
        ("line", 0, "A: B", ""),
    ]
    assert len(result.problems) == 2 and "off the slide" in result.problems[1].reason


def test_qupath_counts_from_the_scanned_area(marked, tmp_path, monkeypatch):
    bounded = marked.slide("smear").model_copy(update={"bounds_origin": (100, 50)})
    monkeypatch.setattr(marked, "slide", lambda _: bounded)
    (path := tmp_path / "in.geojson").write_text('{"type": "Point", "coordinates": [1, 2]}')
    assert marked.import_marks(path, "smear").marks[0].figure.points == [(101, 52)]
    for cropped, expected in ((None, [1, 2]), (False, [101, 52])):
        marked.export_marks("smear", path, cropped=cropped, overwrite=True)
        assert json.loads(path.read_text())["features"][0]["geometry"]["coordinates"] == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.geojson", "{", "not valid JSON"),
        ("a.geojson", "[" * 100_000, "not valid JSON"),
        ("a.geojson", "5", "no features"),
        ("a.csv", "left,top\n1,2", "no header with the columns"),
        ("a.csv", 'x,y\n"1,234",5', "line 2.*two ways"),
        ("a.csv", "x,y,width,height\n1,2,3,4", "corner or centre"),
        ("a.xml", "<marks/>", ".geojson or .csv"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(marked, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(parfocal.BadInput, match=cause):
        marked.import_marks(tmp_path / name, "smear")


def test_marks_that_differ_only_in_order_or_snapshot_are_both_kept(marked, smear_image, tmp_path):
    a, b, c, d, notch = (0, 0), (100, 0), (100, 100), (0, 100), (50, 30)
    for polygon in ([a, b, notch, c, d], [a, b, c, notch, d], [notch, c, b, a, d]):
        marked.add_mark("smear", polygon=polygon)
    for objective in ("40x", "100x", "100x"):
        marked.add_mark(field=smear_image[400:900, 400:1100], objective=objective)
    assert marked.export_marks("smear", tmp_path / "marks.csv") == 4
    assert marked.import_marks(tmp_path / "marks.csv", "smear").added == 0

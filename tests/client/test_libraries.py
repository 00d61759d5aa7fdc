"""Libraries and searching, through the client."""

import csv
import os
import shutil

import cv2
import numpy as np
import pytest

import parfocal
from parfocal.contracts.cells import Contour
from parfocal.images import volume
from parfocal.images.picture import write_picture
from parfocal.synthetic.smear import KINDS, draw_cell, draw_smear
from tests.specimens import CELLS_PER_KIND

SIZE = CELLS_PER_KIND * len(KINDS)
BLANK = np.full((200, 200, 3), 240, np.uint8)


def query(label):
    return draw_cell(label, 99).image


@pytest.fixture
def stocked(laptop, cell_folder):
    laptop.add_cells(cell_folder, "blood", pixel_size_um=0.2)
    return laptop


def stored_files(lab):
    return [path for path in (lab._node.settings.home / "files").rglob("*") if path.is_file()]


def test_cells_are_named_stored_once_and_still_there_after_a_restart(lab, mode, cell_folder):
    assert lab.add_cells(cell_folder, library="Blood").added == SIZE
    again = lab.add_cells(cell_folder, library=" blood ")
    assert (again.added, again.already_there, again.problems) == (0, SIZE, [])
    assert len(stored_files(lab)) == SIZE
    with parfocal.connect(**mode) as restarted:
        assert restarted.library("BLOOD").size == SIZE
        for label in KINDS:
            result = restarted.search(query(label), library="blood")
            assert result.suggestion == label and result.classes == sorted(KINDS)
            distances = [match.distance for match in result.matches]
            assert len(distances) == 7 and distances == sorted(distances)
            assert set(result.matches[0].attribute_distances) == {
                "shape",
                "texture",
                "area",
                "colour",
            }
            assert result.pixel_size_assumed
        longer = restarted.search(query(label), library="blood", further=3)
        assert (longer.matches, longer.votes) == (result.matches, result.votes)
        assert [match.distance >= distances[-1] for match in longer.further_matches] == [True] * 3


def test_segment_finds_each_white_cell_of_a_field_nearest_first(lab):
    smear = draw_smear(960, 640, seed=3)
    found = lab.segment(smear.image)
    truth = sorted(
        (cell.centre for cell in smear.cells), key=lambda c: np.hypot(c[0] - 480, c[1] - 320)
    )
    np.testing.assert_allclose([cell.centre for cell in found.cells], truth, atol=4)
    assert (found.mask() == smear.mask)[smear.mask > 0].mean() > 0.9
    assert lab.segment(BLANK).cells == [] and not lab.segment(BLANK).mask().any()


def test_the_order_of_arrival_does_not_change_the_answer(stocked, cell_folder, tmp_path):
    for label in sorted(KINDS, reverse=True):
        shutil.copytree(cell_folder / label, tmp_path / label / label)
        stocked.add_cells(tmp_path / label, "piecemeal", pixel_size_um=0.2)
    whole, piecemeal = (stocked.search(query("monocyte"), name) for name in ("blood", "piecemeal"))
    assert [match.id for match in whole.matches] == [match.id for match in piecemeal.matches]
    assert whole.confidence == piecemeal.confidence


def test_bad_files_are_reported_and_the_rest_added(laptop, cell_folder, tmp_path):
    folder = shutil.copytree(cell_folder, tmp_path / "cells")
    good = (folder / "monocyte" / "monocyte0.png").read_bytes()
    (folder / "monocyte" / "empty.png").touch()
    (folder / "monocyte" / "cut.png").write_bytes(good[: len(good) // 2])
    (folder / "monocyte" / "notes.txt").write_text("not a picture")
    (folder / "loose.png").write_bytes(good)
    for litter in (".DS_Store", "monocyte/Thumbs.db", "README.txt"):
        (folder / litter).write_text("litter")
    (folder / "monocyte" / "loop").symlink_to(folder)
    (folder / " MONOCYTE").mkdir()
    write_picture(folder / " MONOCYTE" / "glass.png", BLANK)

    result = laptop.add_cells(folder, "blood")
    reasons = {problem.source.split("/")[-1]: problem.reason for problem in result.problems}
    assert reasons.keys() == {"empty.png", "cut.png", "notes.txt", "loose.png"}
    assert "empty" in reasons["empty.png"] and "truncated" in reasons["cut.png"]
    assert (result.added, result.without_cell) == (SIZE + 1, ["glass.png"])
    assert len(laptop.library("blood").classes) == len(KINDS)
    assert len(stored_files(laptop)) == SIZE + 1


@pytest.mark.parametrize("name", ["missing", "empty folder", "no pictures"])
def test_a_source_with_nothing_usable_makes_no_library(laptop, tmp_path, name):
    (tmp_path / "empty folder").mkdir()
    (tmp_path / "no pictures" / "label").mkdir(parents=True)
    (tmp_path / "no pictures" / "label" / "a.jpg").write_text("text")
    with pytest.raises(parfocal.BadInput, match=name):
        laptop.add_cells(tmp_path / name, "blood")
    assert laptop.libraries() == stored_files(laptop) == []


def test_an_image_is_not_relabelled_by_adding_it_again(stocked, cell_folder):
    with pytest.raises(parfocal.BadInput, match=r"already stored.*'monocyte', not 'blast'"):
        stocked.add_cell(cell_folder / "monocyte" / "monocyte0.png", "blood", label="blast")
    assert "blast" not in stocked.library("blood").classes


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((9, 9), np.uint8), "shape"),
        (np.zeros((0, 9, 3), np.uint8), "shape"),
        (np.zeros((9, 9, 3)), "uint8"),
        (None, "path or an RGB array"),
        ("absent.png", "No such file"),
    ],
)
def test_what_is_not_an_image_is_refused(laptop, image, cause):
    with pytest.raises(parfocal.BadInput, match=cause):
        laptop.segment(image)


def test_no_cell_is_no_decision_and_no_library_is_an_error(stocked):
    result = stocked.search(BLANK, "blood")
    assert (result.suggestion, result.reason, result.matches) == (None, "no_cell", [])
    with pytest.raises(parfocal.Unknown, match="no library named 'marrow'"):
        stocked.search(BLANK, "marrow")


def test_a_query_at_another_pixel_size_is_rescaled_and_measured_in_micrometres(stocked):
    doubled = cv2.resize(query("lymphocyte"), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    result = stocked.search(doubled, "blood", pixel_size_um=0.1)
    assert result.suggestion == "lymphocyte" and not result.pixel_size_assumed
    drawn_um2 = (draw_cell("lymphocyte", 99).mask > 0).sum() * 0.2**2
    assert result.cell.measurements["cell_area_um2"] == pytest.approx(drawn_um2, rel=0.1)
    assert "cell_area_um2" not in stocked.search(query("lymphocyte"), "blood").cell.measurements


def test_chosen_attributes_alone_rank_the_matches(stocked):
    result = stocked.search(query("monocyte"), "blood", attributes=["area"], k=SIZE)
    areas = [match.attribute_distances["area"] for match in result.matches]
    assert len(areas) == SIZE and areas == sorted(areas)
    with pytest.raises(parfocal.BadInput, match="shape"):
        stocked.search(query("monocyte"), "blood", attributes=["smell"])


def test_a_corrected_contour_replaces_the_automatic_one_and_the_features_follow(laptop):
    image = query("lymphocyte")
    found = laptop.measure(image)
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    circle = (96 + 10 * np.column_stack([np.cos(turn), np.sin(turn)])).tolist()
    corrected = laptop.measure(image, contour=Contour(nucleus=[circle]))
    assert corrected.measurements["nucleus_area_px2"] == pytest.approx(np.pi * 100, rel=0.1)
    assert corrected.box == found.box
    unchanged = laptop.measure(image, contour=found.contour())
    for name in ("nucleus_area_px2", "cell_area_px2"):
        assert unchanged.measurements[name] == pytest.approx(found.measurements[name], rel=0.05)


def test_a_point_picks_one_cell_of_a_field(stocked):
    smear = draw_smear(960, 640, seed=3)
    for cell in smear.cells:
        assert stocked.search(smear.image, "blood", at=cell.centre).suggestion == cell.label
    assert stocked.search(smear.image, "blood", at=(1, 1)).reason == "no_cell"
    x, y = cell.centre
    assert len(stocked.segment(smear.image, region=(x - 60, y - 60, x + 60, y + 60)).cells) == 1


def test_relabelling_and_removing_reach_the_next_search(lab, cell_folder):
    lab.add_cells(cell_folder, "blood")
    assert lab.search(query("monocyte"), "blood").suggestion == "monocyte"
    ids = [cell.id for cell in lab.cells("blood", label="Monocyte")]
    assert lab.relabel_cells(ids, "blood", label="MCL", truth="flow").classes["MCL"] == len(ids)
    result = lab.search(query("monocyte"), "blood")
    assert (result.suggestion, result.matches[0].truth) == ("MCL", "flow")
    with pytest.raises(parfocal.Unknown, match="no cell 'nope'"):
        lab.remove_cells([ids[0], "nope"], "blood")
    assert lab.remove_cells(ids, "blood").size == SIZE - len(ids)
    result = lab.search(query("monocyte"), "blood")
    assert "MCL" not in result.classes and not {match.id for match in result.matches} & set(ids)
    lab.remove_cells([cell.id for cell in lab.cells("blood")], "blood")
    assert lab.search(query("monocyte"), "blood").reason == "small_library"
    lab.remove_library("blood")
    with pytest.raises(parfocal.Unknown):
        lab.search(query("monocyte"), "blood")


@pytest.fixture
def listing(cell_folder, tmp_path):
    (tmp_path / "clip.mp4").write_bytes(b"moving pictures")
    with (tmp_path / "list.csv").open("w", newline="") as file:
        rows = csv.writer(file, delimiter=";")
        rows.writerows(
            [["Teaching set"], [], ["File", "LABEL", "Case", "Truth", "Videos", "Age (y)"]]
        )
        for number, path in enumerate(sorted(cell_folder.glob("*/*"))):
            rows.writerow([path, path.parent.name, f"H-{number % 5}", "=flow", "clip.mp4", number])
        rows.writerows([[], ["absent.png", "monocyte"], ["unlabelled.png"]])
    return tmp_path / "list.csv"


def test_a_csv_file_brings_cases_clinical_data_and_clips(laptop, listing):
    result = laptop.add_cells(listing, "blood")
    assert result.added == SIZE
    assert [problem.reason for problem in result.problems] == [
        "No such file or directory",
        "its label is empty",
    ]
    for attributes in (None, ["shape"]):
        options = {"k": SIZE, "attributes": attributes, "exclude_case": "h-1"}
        result = laptop.search(query("monocyte"), "blood", **options)
        assert result.left_out == SIZE / 5
        matches = result.matches
        assert {match.case for match in matches} == {"H-0", "H-2", "H-3", "H-4"}
    assert matches[0].truth == "=flow" and matches[0].clinical["Age (y)"].isdigit()
    assert laptop.file(matches[0].videos[0].file).read_bytes() == b"moving pictures"


def test_an_export_reads_back_whole_and_holds_no_formula(laptop, listing, tmp_path):
    laptop.add_cells(listing, "blood", pixel_size_um=0.2)
    smear = draw_smear(960, 640, seed=3)
    facts = {"label": "blast", "clinical": {"label": "own"}, "at": smear.cells[0].centre}
    laptop.add_cell(smear.image, "blood", **facts)
    assert laptop.export_cells("blood", tmp_path / "out") == SIZE + 1
    assert ",'=flow," in (tmp_path / "out" / "cells.csv").read_text()
    with pytest.raises(parfocal.Conflict):
        laptop.export_cells("blood", tmp_path / "out")
    laptop.add_cells(tmp_path / "out", "copy")
    original, copy = (
        [cell.model_dump(exclude={"added", "chunk"}) for cell in laptop.cells(name)]
        for name in ("blood", "copy")
    )
    assert original == copy


def test_evaluation_finds_the_mislabelled_cell(stocked):
    wrong = next(stocked.cells("blood", label="monocyte"))
    stocked.relabel_cells([wrong.id], "blood", label="lymphocyte")
    evaluation = stocked.evaluate("blood", folds=5)
    for scores in (evaluation.default, evaluation.paper):
        assert np.shape(scores.confusion) == (4, 5) and np.sum(scores.confusion) == SIZE
    assert evaluation.default.accuracy > 0.8
    assert (evaluation.suspects[0].id, evaluation.suspects[0].looks_like) == (wrong.id, "monocyte")


def test_a_sweep_deletes_only_old_files_that_nothing_names(stocked, smear_file, smear_image):
    stocked.add_slide(smear_file, "smear")
    mark = stocked.add_mark(field=smear_image[500:1000, 500:1200])
    stocked.remove_mark(mark)
    gone = next(stocked.cells("blood"))
    stocked.remove_cells([gone.id], "blood")
    assert stocked.sweep().files == 0
    for path in (before := stored_files(stocked)):
        os.utime(path, (0, path.stat().st_mtime - 2 * volume.GRACE_S))
    assert stocked.sweep().files == 1
    assert [path.name for path in set(before) - set(stored_files(stocked))] == [gone.image.file]


def test_a_sweep_with_the_wrong_store_deletes_nothing(hospital, embedded, serve, cell_folder):
    serve(hospital, "segmentation-worker", "feature-indexer", "case-records")
    with parfocal.connect(**hospital) as lab:
        lab.add_cells(cell_folder, "blood")
    with parfocal.connect(**embedded) as lab:
        for path in stored_files(lab):
            os.utime(path, (0, 0))
        with pytest.raises(parfocal.Conflict, match="another store has files here"):
            lab.sweep()
        assert len(stored_files(lab)) == SIZE


def test_skipping_cells_gives_the_rest_of_the_list(laptop, cell_folder):
    laptop.add_cells(cell_folder, "blood")
    for label in (None, "Monocyte"):
        whole = list(laptop.cells("blood", label=label))
        assert list(laptop.cells("blood", label=label, skip=3)) == whole[3:] != []


def test_a_case_that_is_left_out_has_no_say_in_the_decision(laptop, cell_folder, tmp_path):
    rows = [
        f"{file},{file.parent.name},{'X-2' * (file.parent.name == 'eosinophil')}"
        for file in cell_folder.glob("*/*.png")
    ]
    (tmp_path / "list.csv").write_text("\n".join(["file,label,case", *rows]))
    laptop.add_cells(tmp_path / "list.csv", "blood")
    image = draw_cell("eosinophil", 0).image
    assert laptop.search(image, "blood").suggestion == "eosinophil"
    assert "eosinophil" not in laptop.search(image, "blood", exclude_case="X-2").likeliest

"""Pixel sizes that are stated, estimated from the red cells, or contradicted by them."""

import cv2
import numpy as np
import pytest

import parfocal
from parfocal.cells.grouping import group_like
from parfocal.images.picture import write_picture
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_cell


def enlarged(label, seed, zoom):
    return cv2.resize(draw_cell(label, seed).image, None, fx=zoom, fy=zoom)


def test_a_query_at_another_magnification_is_measured_by_its_red_cells(laptop, cell_folder):
    laptop.add_cells(cell_folder, "blood")
    result = laptop.search(image := enlarged("lymphocyte", 99, 2), "blood")
    assert (result.suggestion, result.pixel_size_source) == ("lymphocyte", "estimated")
    assert result.assumed_pixel_size_um == pytest.approx(PIXEL_SIZE_UM / 2, rel=0.1)
    assert not [name for name in result.cell.measurements if name.endswith("_um")]

    stated = laptop.search(image, "blood", pixel_size_um=PIXEL_SIZE_UM / 2)
    assert (stated.suggestion, stated.pixel_size_source) == ("lymphocyte", "stated")
    wrong = laptop.search(image, "blood", pixel_size_um=PIXEL_SIZE_UM)
    assert (wrong.suggestion, wrong.reason, wrong.likeliest) == (None, "wrong_scale", {})


def test_an_import_at_another_magnification_matches_the_first(laptop, cell_folder, tmp_path):
    laptop.add_cells(cell_folder, "blood", pixel_size_um=PIXEL_SIZE_UM)
    (folder := tmp_path / "more" / "monocyte").mkdir(parents=True)
    write_picture(folder / "large.png", enlarged("monocyte", 99, 2))
    laptop.add_cells(folder.parent, "blood")
    (cell,) = (one for one in laptop.cells("blood") if one.image.name == "large.png")
    assert cell.pixel_size_um is None
    assert cell.estimated_pixel_size_um == pytest.approx(PIXEL_SIZE_UM / 2, rel=0.1)
    result = laptop.search(draw_cell("monocyte", 99).image, "blood", k=11)
    assert cell.id in [match.id for match in result.matches] and result.votes == {"monocyte": 11}


def test_a_stated_size_that_the_red_cells_contradict_is_refused(laptop):
    with pytest.raises(parfocal.BadInput, match=r"stated as 0.5 µm, but red .* about 0.2"):
        laptop.add_cell(draw_cell("monocyte", 0).image, "blood", label="x", pixel_size_um=0.5)
    assert laptop.libraries() == []


@pytest.mark.parametrize("count", [100, 5000])
def test_no_group_mixes_kinds_however_many_cells_there_are(count):
    rng = np.random.default_rng(0)
    kinds = rng.choice(5, count, p=[0.55, 0.3, 0.08, 0.04, 0.03])
    groups = group_like(rng.normal(size=(5, 100))[kinds] + rng.normal(0, 0.5, (count, 100)))
    assert len(set(zip(groups, kinds, strict=True))) == len(set(groups)) <= 30


def test_an_import_of_two_microscopes_is_measured_for_each(laptop, tmp_path):
    (folder := tmp_path / "cells" / "monocyte").mkdir(parents=True)
    for seed, zoom in enumerate((1, 1, 1, 2)):
        write_picture(folder / f"{seed}.png", enlarged("monocyte", seed, zoom))
    report = laptop.add_cells(folder.parent, "blood", pixel_size_um=PIXEL_SIZE_UM)
    assert (report.added, [one.source for one in report.problems]) == (3, ["3.png"])


def test_a_size_that_was_only_assumed_is_reported_and_can_be_given_later(laptop):
    image = draw_cell("lymphocyte", 0).image[64:128, 64:128]
    assert laptop.add_cell(image, "blood", label="lymphocyte").pixel_size_assumed == 1
    report = laptop.add_cell(image, "blood", label="lymphocyte", pixel_size_um=PIXEL_SIZE_UM)
    assert (report.added, report.corrected, report.pixel_size_assumed) == (0, 1, 0)
    assert [cell.pixel_size_um for cell in laptop.cells("blood")] == [PIXEL_SIZE_UM]

"""One cell is stored once, however it was picked; and a file may state its pixel size."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import parfocal
from parfocal.contracts.cells import Contour
from parfocal.images.picture import write_picture
from parfocal.images.pixel_size import pixel_size_of
from parfocal.synthetic.smear import draw_cell, draw_smear
from tests.commands import run

CELL = draw_cell("lymphocyte", 1).image


def ring(radius):
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return Contour(cell=(96 + radius * np.column_stack([np.cos(turn), np.sin(turn)])).tolist())


def test_any_pick_and_any_lossless_file_of_a_cell_is_a_repeat(laptop, tmp_path):
    laptop.add_cell(CELL, "blood", label="lymphocyte")
    (stored,) = laptop.cells("blood")
    write_picture(tmp_path / "same.bmp", CELL)
    for image, pick in [
        (CELL, {"at": (90, 100)}),
        (CELL, {"region": (50, 50, 150, 150)}),
        (tmp_path / "same.bmp", {}),
    ]:
        result = laptop.add_cell(image, "blood", label="Lymphocyte", **pick)
        assert (result.added, result.already_there, result.corrected) == (0, 1, 0)
    with pytest.raises(parfocal.BadInput, match=f"stored as cell {stored.id}, with another label"):
        laptop.add_cell(CELL, "blood", label="blast", at=(99, 93))
    assert list(laptop.cells("blood")) == [stored]


def test_a_corrected_contour_replaces_the_outline_and_keeps_the_rest(laptop):
    laptop.add_cell(CELL, "blood", label="CLL", case="A-1", pixel_size_um=0.2, contour=ring(26))
    (first,) = laptop.cells("blood")
    for radius, corrected in ((30, 1), (30, 0), (26, 1), (30, 1)):
        result = laptop.add_cell(CELL, "blood", label="CLL", contour=ring(radius))
        assert (result.added, result.already_there, result.corrected) == (0, 1, corrected)
    assert laptop.add_cell(CELL, "blood", label="CLL").already_there == 1
    (cell,) = laptop.cells("blood")
    assert (cell.id, cell.case, cell.pixel_size_um) == (first.id, "A-1", 0.2)
    assert cell.pick.contour == ring(30) and cell.box[2] - cell.box[0] == pytest.approx(60, abs=2)
    (match,) = laptop.search(CELL, "blood", pixel_size_um=0.2, contour=ring(30)).matches
    assert match.attribute_distances["area"] == pytest.approx(0, abs=1e-3)


def test_one_import_keeps_each_cell_of_a_field_once(laptop, tmp_path):
    smear = draw_smear(960, 640, seed=3)
    write_picture(tmp_path / "field.png", smear.image)
    rows = [
        f'field.png;{"blast" if shift and not number else cell.label};{{"at": [{x + shift}, {y}]}}'
        for number, cell in enumerate(smear.cells)
        for x, y in [cell.centre]
        for shift in (0, 6)
    ]
    (tmp_path / "cells.csv").write_text("\n".join(["file;label;pick", *rows]))
    result, others = laptop.add_cells(tmp_path, "blood"), len(smear.cells) - 1
    assert (result.added, result.already_there) == (others, others) and others > 1
    assert ["listed again, with another label" in one.reason for one in result.problems] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("name", "options", "size_um"),
    [
        ("a.ome.tif", {"metadata": {"PhysicalSizeX": 0.11}}, 0.11),
        ("a.tif", {"imagej": True, "resolution": (8, 8), "metadata": {"unit": "um"}}, 0.125),
        ("a.tif", {"resolution": (5e4, 5e4), "resolutionunit": 3}, 0.2),
        ("a.tif", {"resolution": (300, 300)}, None),
        ("a.tif", {}, None),
        ("a.png", {"dpi": (254_000, 254_000)}, 0.1),
        ("a.png", {"dpi": (254_000, 127_000)}, None),
        ("a.png", {"dpi": (96, 96)}, None),
        ("a.png", {"dpi": (2400, 2400)}, None),
        ("a.bmp", {"dpi": (127_000, 127_000)}, 0.2),
        ("a.jpg", {"dpi": (50_800, 50_800)}, 0.5),
        ("a.jpg", {"dpi": (72, 72)}, None),
    ],
)
def test_a_file_states_a_microscopes_pixel_size_or_none(tmp_path, name, options, size_um):
    if name.endswith(".tif"):
        tifffile.imwrite(tmp_path / name, CELL, **options)
    else:
        Image.fromarray(CELL).save(tmp_path / name, **options)
    assert pixel_size_of(tmp_path / name) == size_um


def test_the_files_pixel_size_serves_unless_the_caller_states_one(laptop, embedded, tmp_path):
    Image.fromarray(CELL).save(path := tmp_path / "a.png", dpi=(127_000, 127_000))
    assert laptop.measure(path).pixel_size_um == 0.2
    assert laptop.measure(path, pixel_size_um=0.21).pixel_size_um == 0.21
    laptop.add_cell(path, "read", label="a")
    laptop.add_cell(path, "stated", label="a", pixel_size_um=0.21)
    assert laptop.add_cell(path, "stated", label="a", at=(96, 96)).already_there == 1
    assert [next(laptop.cells(name)).pixel_size_um for name in ("read", "stated")] == [0.2, 0.21]
    assert laptop.search(path, "read").cell.pixel_size_um == 0.2
    assert "cell_area_um2" in run(embedded, "cells", "measure", path)

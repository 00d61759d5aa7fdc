import numpy as np

from benchmarks import films, finding
from parfocal.smears.layer import layer_of, without_glare
from parfocal.synthetic.smear import GLASS
from tests.specimens import write_slide


def test_the_lamp_beyond_a_slides_edge_is_dimmed_to_its_glass_and_cells_stay(film):
    frame = film.image[:400, :600].copy()
    frame[:, 300:] = 255
    frame[100:120, 400:420] = 60
    seen = without_glare(frame, np.array([[1.0, 0, 700], [0, 1, 0]]), (1000, 1000))
    assert np.array_equal(seen[:, :300], frame[:, :300])
    assert np.abs(seen[200:, 300:] - GLASS).max() <= 3 and (seen[100:120, 400:420] == 60).all()


def test_a_black_surround_is_no_cover(film):
    assert layer_of(films.through_eyepiece(film.image[:1200, :600])) == "one"


def test_crowded_magenta_red_cells_are_one_layer_until_they_pile_up(data):
    images = [field.image for field in finding.labelled_fields("aslan")[:20]]
    assert {layer_of(image) for image in images} == {"one"}
    pile = 240 * np.prod([image / films.glass_of(image) for image in images[:3]], axis=0)
    assert layer_of(pile.clip(0, 255).astype(np.uint8)) == "thick"


def test_a_screen_counts_a_sheet_of_lymphocytes_that_fills_its_fields(laptop, tmp_path):
    sheet = films.sheet(finding.cut_outs("drawn", "lymphocyte", 4), 150, 0.9)
    assert layer_of(sheet[150:-150, 150:-150]) == "one"
    laptop.add_slide(write_slide(tmp_path / "sheet.tiff", sheet, finding.SHEET_PIXEL_SIZE_UM))
    screen = laptop.screen("sheet", count=None)
    assert abs(screen.differential.white_cells - 150) <= 3 and not screen.fields.too_thick

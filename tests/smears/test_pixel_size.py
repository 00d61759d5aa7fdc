import cv2
import numpy as np
import pytest

from parfocal import BadInput
from parfocal.cells.scale import pixel_size_from
from parfocal.contracts.screens import Provenance
from parfocal.images.picture import read_picture
from parfocal.synthetic.smear import GLASS, RED_CELL_RADIUS_PX
from tests.specimens import write_slide

TRUE_UM = pixel_size_from(2 * RED_CELL_RADIUS_PX)


@pytest.fixture
def screen_of(ann, film, tmp_path):
    def screen(stated_um=None, zoom=1.0, image=film.image[:700, :700]):
        image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        file = write_slide(tmp_path / "piece.tiff", image, stated_um)
        return ann.screen(ann.add_slide(file, str(len(ann.slides()))).name, "blood")

    return screen


def test_a_missing_size_is_estimated_used_and_warned_of(ann, screen_of):
    stated, screen = screen_of(TRUE_UM), screen_of(zoom=1.6)
    made = screen.provenance
    assert (made.pixel_size_source, made.pixel_size_um) == ("estimated", None)
    assert made.estimated_pixel_size_um == pytest.approx(TRUE_UM / 1.6, rel=0.1)
    assert "estimated from the red cells" in screen.warnings[-1]
    assert screen.differential.classes == stated.differential.classes
    added = ann.add_missed_cell(screen.id, (5, 5), "blast").cells[-1]
    for cell in (screen.cells[0], added):
        assert len(read_picture(ann.file(cell.picture))) == pytest.approx(24 * 1.6 / TRUE_UM, 0.1)


@pytest.mark.parametrize("stated_um", [0.1, 0.4])
def test_a_size_that_the_red_cells_contradict_is_refused(screen_of, stated_um):
    with pytest.raises(BadInput, match=rf"stated as {stated_um} µm.* about 0\.2\d? µm"):
        screen_of(stated_um)


def test_too_coarse_an_estimate_is_refused(screen_of):
    with pytest.raises(BadInput, match="as estimated from the red cells, are too coarse"):
        screen_of(zoom=0.3)


def test_with_no_red_cells_the_size_is_unknown_and_old_records_say_which(screen_of):
    made = screen_of(image=np.full((300, 300, 3), GLASS, np.uint8)).provenance
    assert (made.pixel_size_source, made.pixel_size_assumed) == ("unknown", True)
    old = made.model_dump(exclude={"pixel_size_source", "estimated_pixel_size_um"})
    assert Provenance(**old) == made
    assert Provenance(**old | {"pixel_size_um": 0.2}).pixel_size_source == "stated"

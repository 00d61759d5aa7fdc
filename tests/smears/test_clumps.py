import cv2
import numpy as np
import pytest

from parfocal import Conflict
from parfocal.cells.outline import NUCLEUS, Outline, Segmentation
from parfocal.images.picture import read_picture
from parfocal.smears.route import CORE_PX
from parfocal.synthetic.smear import GLASS, PIXEL_SIZE_UM, draw_smear
from tests.specimens import write_slide

INK = (40, 0, 90)


def outline_ink(image):
    """Stands in for segmentation: whatever is inked is one clump."""
    mask = cv2.inRange(image, INK, INK) & NUCLEUS
    x, y, width, height = cv2.boundingRect(mask)
    cut_off = bool(mask[[0, -1]].any() or mask[:, [0, -1]].any())
    box, own = (x, y, x + width, y + height), mask[y : y + height, x : x + width]
    return Segmentation([Outline(box, own, True, cut_off, clump=True)] if width else [], GLASS)


@pytest.mark.parametrize("x", [500, CORE_PX, CORE_PX + 150])
def test_a_clump_is_shown_once_and_whole_and_is_warned_of_after_review(
    ann, ready, tmp_path, monkeypatch, x
):
    image = draw_smear(2 * CORE_PX, 400, seed=1).image
    cv2.ellipse(image, (x, 200), (180, 70), 0, 0, 360, INK, cv2.FILLED)
    slide = ann.add_slide(write_slide(tmp_path / f"clump {x}.tiff", image, PIXEL_SIZE_UM))
    monkeypatch.setattr("parfocal.smears.finding.segment", outline_ink)
    screen = ann.screen(slide.name, "blood", count=None)
    (clump,) = screen.cells
    assert (clump.standing, clump.suggestion.reason) == ("undecided", "clump")
    inked = [
        cv2.inRange(one, INK, INK).sum() for one in (read_picture(ann.file(clump.picture)), image)
    ]
    assert inked[0] == inked[1] and np.allclose(clump.centre, (x, 200), atol=1)

    for offset in (0, 50):
        screen = ann.add_missed_cell(screen.id, (x + offset, 200), "lymphocyte")
    with pytest.raises(Conflict, match="already there"):
        ann.add_missed_cell(screen.id, (x, 200), "lymphocyte")
    screen = ann.sign(ready(ann, screen).id)
    warning = "1 clump of cells could not be split, so the count may be too low."
    assert (screen.differential.white_cells, screen.warnings) == (2, [warning])
    assert warning in ann.export_report(screen.id, "html").decode()

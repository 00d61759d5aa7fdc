import cv2
import numpy as np
import pytest

from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Outline, Segmentation
from parfocal.contracts.screens import Suggestion
from parfocal.smears import finding


def round_cell(x, nucleus_px):
    """Of radius 40, with a nucleus that reaches `nucleus_px` to either side of `x`."""
    mask = cv2.circle(np.zeros((81, 81), np.uint8), (40, 40), 40, CYTOPLASM, cv2.FILLED)
    cv2.ellipse(mask, (40, 40), (nucleus_px, 20), 0, 0, 360, NUCLEUS, cv2.FILLED)
    return Outline((x - 40, 60, x + 41, 141), mask, nucleated=True, cut_off=False)


@pytest.mark.parametrize(
    ("outlines", "expected"),
    [
        ([(100, 40), (181, 40)], [(100.5, None), (181.5, None)]),
        ([(100, 20), (162, 20)], [(100.5, None), (162.5, None)]),
        ([(100, 31), (162, 31)], [(131.5, "one_or_two")]),
        ([(100, 31), (224, 31), (162, 31)], [(162.5, "one_or_two")]),
        ([(100, 20), (150, 20), (231, 40)], [(125.5, "one_or_two"), (231.5, None)]),
    ],
)
def test_outlines_pressed_into_each_other_are_one_undecided_cell(
    film, monkeypatch, outlines, expected
):
    segmentation = Segmentation([round_cell(*each) for each in outlines], (240, 240, 240))
    monkeypatch.setattr(finding, "segment", lambda _: segmentation)
    found = finding.find_cells(
        film.image[:1024, :1024],
        (0, 0, 1024, 1024),
        np.eye(2, 3),
        picture_side_px=100,
        judge=lambda *_: finding.Verdict(Suggestion(label="lymphocyte")),
        keep=lambda _: "0" * 64,
    )
    assert [(cell.centre[0], cell.suggestion.reason) for cell in found.cells] == expected

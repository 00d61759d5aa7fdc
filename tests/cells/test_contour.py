import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from benchmarks.segmentation import dice
from parfocal.cells.contour import closed_spline, control_points, outline_from_control_points
from parfocal.cells.outline import NUCLEUS
from parfocal.cells.segmentation import masks, segment
from parfocal.errors import BadInput
from parfocal.synthetic.smear import draw_cell

SHAPE = (192, 192, 3)


def circle(x, y, radius):
    return [(x + radius * np.cos(a), y + radius * np.sin(a)) for a in np.arange(8) * np.pi / 4]


def whole(outline):
    return masks.moved(outline.mask, outline.box, (0, 0, 192, 192))


@pytest.fixture(scope="module")
def neutrophil():
    return segment(draw_cell("neutrophil", 0).image).objects[0]


def test_the_spline_is_the_periodic_cubic_one():
    points = np.array([(0, 0), (9, 1), (30, 20), (4, 11), (-6, 25), (0, 0)], float)
    knots = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    curve = closed_spline(points)
    along = np.interp(np.arange(len(curve)) * 5 / len(curve), range(6), knots)
    assert curve == pytest.approx(CubicSpline(knots, points, bc_type="periodic")(along))


def test_drawn_circles_have_the_right_place_and_area():
    outline = outline_from_control_points(SHAPE, [circle(90, 70, 15)], circle(100, 70, 40))
    assert outline.box == (60, 30, 140, 110)
    assert (outline.mask > 0).sum() == pytest.approx(np.pi * 40**2, rel=0.01)
    assert masks.centre_of(whole(outline) == NUCLEUS) == pytest.approx((90, 70), abs=0.05)
    assert outline.nucleated and not outline.cut_off


def test_handles_give_back_the_outline(neutrophil):
    handles = control_points(neutrophil)
    redrawn = whole(outline_from_control_points(SHAPE, handles.nucleus, handles.cell))
    assert len(handles.cell) <= 12
    assert dice(redrawn > 0, whole(neutrophil) > 0) > 0.98
    assert dice(redrawn == NUCLEUS, whole(neutrophil) == NUCLEUS) > 0.94


def test_a_ring_keeps_its_hole_and_overlapping_lobes_join():
    curves = [circle(96, 96, 30), circle(96, 96, 12), circle(126, 96, 10)]
    ring = outline_from_control_points(SHAPE, curves, circle(96, 96, 50))
    handles = control_points(ring)
    for outline in (ring, outline_from_control_points(SHAPE, handles.nucleus, handles.cell)):
        assert whole(outline)[96, [96, 122, 132]].tolist() == [128, 255, 255]


def test_one_part_is_corrected_and_the_other_kept(neutrophil):
    before = whole(neutrophil)
    after = whole(outline_from_control_points(SHAPE, [circle(96, 96, 10)], None, keep=neutrophil))
    assert np.array_equal(after > 0, before > 0)
    assert (after == NUCLEUS).sum() == pytest.approx(np.pi * 10**2, rel=0.03)
    after = whole(outline_from_control_points(SHAPE, None, circle(96, 96, 60), keep=neutrophil))
    assert np.array_equal(after == NUCLEUS, before == NUCLEUS)
    assert (after > 0).sum() == pytest.approx(np.pi * 60**2, rel=0.01)


def test_a_contour_over_the_edge_is_cut_off():
    outline = outline_from_control_points(SHAPE, [circle(5, 50, 10)], circle(5, 50, 30))
    assert outline.cut_off and outline.box == (0, 20, 35, 80)


@pytest.mark.parametrize(
    ("nucleus", "cell"),
    [
        ([circle(50, 50, 5)], [(1, 1), (9, 9), (9, 9)]),
        ([circle(50, 50, 5)], [(1, 1), (9, 9), (np.nan, 3)]),
        ([circle(50, 50, 5)], [1, 2, 3]),
        ([circle(900, 50, 5)], circle(900, 50, 20)),
        ([], circle(50, 50, 20)),
        (None, circle(50, 50, 20)),
    ],
)
def test_unusable_contours_are_refused(nucleus, cell):
    with pytest.raises(BadInput):
        outline_from_control_points(SHAPE, nucleus, cell)

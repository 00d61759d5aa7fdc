import cv2
import numpy as np
import pytest

from parfocal.cells import layout
from parfocal.cells.description import describe
from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Outline, Segmentation

GLASS = np.array([240.0, 225.0, 210.0])
SIDE = 200
ROUND = [(0, 0, 30)]


def draw(lobes=ROUND, grain_px=2.0, cytoplasm=(0.3, 0.5, 0.2), seed=0):
    """A cell of radius 60 whose nucleus is discs (x, y, radius), and its mask."""
    y, x = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    mask = np.where(np.hypot(x, y) < 60, CYTOPLASM, 0).astype(np.uint8)
    for lobe_x, lobe_y, radius in lobes:
        mask[np.hypot(x - lobe_x, y - lobe_y) < radius] = NUCLEUS
    density = np.zeros((SIDE, SIDE, 3))
    density[mask == CYTOPLASM], density[mask == NUCLEUS] = cytoplasm, (1.1, 1.5, 0.5)
    grain = cv2.GaussianBlur(
        np.random.default_rng(seed).normal(size=(SIDE, SIDE, 3)), None, grain_px
    )
    grain = grain + 3 * grain.mean(axis=2, keepdims=True)
    density = cv2.GaussianBlur(density * (1 + 0.15 * grain / grain.std()), None, 0.7)
    return np.rint(GLASS * np.exp(-density)).astype(np.uint8), mask


def described(image, mask, glass=GLASS, red_cell_px=None, scale=1.0):
    x, y, width, height = cv2.boundingRect(mask)
    box = (x, y, x + width, y + height)
    outline = Outline(box, mask[y : y + height, x : x + width], nucleated=True, cut_off=False)
    found = Segmentation([outline], tuple(glass), red_cell_px)
    return describe(image, outline, found, 0.1 * scale)


def apart(one, other):
    return np.abs(one.vector.astype(float) - other.vector)[layout.FEATURES].mean()


@pytest.fixture(scope="module")
def plain():
    return described(*draw(), red_cell_px=70)


@pytest.fixture(scope="module")
def twins_apart(plain):
    """How much two cells differ that are alike in all but the luck of their grain."""
    return apart(plain, described(*draw(seed=1)))


def test_measurements_are_those_of_the_drawn_cell(plain):
    measured = plain.measurements
    assert measured.cell_diameter_px == pytest.approx(120, rel=0.01)
    assert measured.nucleus_area_px2 == pytest.approx(np.pi * 30**2, rel=0.01)
    assert measured.nucleus_perimeter_px == pytest.approx(np.pi * 60, rel=0.02)
    assert measured.nucleus_to_cell_ratio == pytest.approx(0.25, rel=0.01)
    assert measured.nucleus_density == pytest.approx(3.1 / 3 / np.log(10), rel=0.05)
    assert measured.nucleus_roundness > 0.97 and measured.nucleus_solidity > 0.98
    assert plain.vector[layout.AREA] == pytest.approx(measured.nucleus_area_px2 * 0.1**2, rel=0.001)
    assert np.hypot(*plain.shape.T) == pytest.approx(1, abs=0.03)


def test_colour_is_the_nucleus_in_luv():
    image, mask = draw()
    image[mask == NUCLEUS] = (0, 0, 255)
    blue = described(image, mask).vector[layout.COLOUR]
    assert blue == pytest.approx([32.3, -9.4, -130.3], abs=0.2)


@pytest.mark.parametrize(
    ("discs", "lobes"),
    [
        (ROUND, 1),
        ([(-10, 0, 22), (10, 0, 22)], 1),
        ([(-19, 0, 20), (19, 0, 20)], 2),
        ([(-25, 0, 24), (25, 0, 11)], 2),
        ([(-31, 0, 16), (0, 0, 16), (31, 0, 16)], 3),
    ],
)
def test_lobes_are_parted_by_necks(discs, lobes):
    assert described(*draw(discs)).measurements.lobes == lobes


def test_the_shape_of_a_nucleus_in_pieces_takes_in_every_piece():
    width, height = np.ptp(described(*draw([(-25, 0, 15), (25, 0, 15)])).shape, axis=0)
    assert width / height == pytest.approx(80 / 30, rel=0.1)


def test_another_lamp_and_gamma_change_less_than_chance(plain, twins_apart):
    def camera(rgb):
        return 255 * (rgb / 255) ** 0.8 * (0.85, 1, 0.9)

    image, mask = draw()
    other = described(np.rint(camera(image)).astype(np.uint8), mask, camera(GLASS))
    assert apart(plain, other) < twins_apart / 3


def test_a_turn_changes_less_than_chance(plain, twins_apart):
    image, mask = draw()
    turn = cv2.getRotationMatrix2D(((SIDE - 1) / 2,) * 2, 37, 1)
    image = cv2.warpAffine(image, turn, (SIDE, SIDE), flags=cv2.INTER_LANCZOS4)
    assert apart(plain, described(image, mask)) < twins_apart / 2


@pytest.mark.parametrize("change", [{"grain_px": 4}, {"cytoplasm": (0.2, 0.9, 0.7)}])
def test_other_granules_or_cytoplasm_change_more_than_chance(plain, twins_apart, change):
    assert apart(plain, described(*draw(**change))) > 1.25 * twins_apart


def test_a_known_pixel_size_is_undone_but_measurements_stay_in_image_pixels(plain, twins_apart):
    image, mask = draw()
    image = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    large = described(image, mask.repeat(2, 0).repeat(2, 1), red_cell_px=140, scale=0.5)
    assert apart(plain, large) < twins_apart / 3
    assert large.vector[layout.RED_CELL_DIAMETER] == plain.vector[layout.RED_CELL_DIAMETER]
    assert large.measurements.cell_diameter_px == pytest.approx(240, rel=0.01)


def test_blur_lowers_sharpness(plain):
    image, mask = draw()
    soft, softer = (described(cv2.GaussianBlur(image, None, sigma), mask) for sigma in (1.5, 3))
    sharpness = [cell.vector[layout.SHARPNESS] for cell in (plain, soft, softer)]
    assert sharpness == sorted(sharpness, reverse=True)


@pytest.mark.parametrize("scale", [0.05, 1, 3])
@pytest.mark.parametrize("grey", [0, 128, 255])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 2), (30, 30)])
@pytest.mark.parametrize("part", [CYTOPLASM, NUCLEUS])
def test_any_object_has_a_finite_vector_of_the_one_length(plain, part, size, grey, scale):
    image = np.full((*size, 3), grey, np.uint8)
    image.flags.writeable = False
    vector = described(image, np.full(size, part, np.uint8), [grey] * 3, scale=scale).vector
    assert (vector.shape, vector.dtype) == (plain.vector.shape, np.float16)
    assert np.isfinite(vector).all()

import cv2
import numpy as np
import pytest

from benchmarks.fields import camera_faults
from benchmarks.segmentation import dice, examples, mean_dice, restained
from parfocal.cells.outline import NUCLEUS
from parfocal.cells.segmentation import masks, segment
from parfocal.errors import BadInput
from parfocal.images.picture import read_picture
from parfocal.synthetic.smear import GLASS, KINDS, RED_CELL_RADIUS_PX, draw_cell, draw_smear


def cells(image, **options):
    return [found for found in segment(image, **options).objects if found.nucleated]


def mask_of(image, **options):
    everything = 0, 0, image.shape[1], image.shape[0]
    each = [masks.moved(cell.mask, cell.box, everything) for cell in cells(image, **options)]
    return np.max([np.zeros(image.shape[:2], np.uint8), *each], axis=0)


def centre(outline):
    return np.reshape(outline.box, (2, 2)).mean(axis=0)


def contents(objects):
    return [(found.box, found.mask.tobytes()) for found in objects]


@pytest.fixture(scope="module")
def smear():
    return draw_smear(1300, 1000, seed=1)


@pytest.mark.parametrize("zoom", [0.6, 1, 5])
@pytest.mark.parametrize("label", KINDS)
def test_a_drawn_cell_is_one_cell_at_any_magnification(label, zoom):
    drawn = draw_cell(label, seed=2)
    image, true = (cv2.resize(part, None, fx=zoom, fy=zoom) for part in (drawn.image, drawn.mask))
    assert len(cells(image)) == 1
    assert dice(mask_of(image) > 0, true > 64) > 0.92
    assert dice(mask_of(image) == NUCLEUS, true > 192) > 0.9


def test_every_cell_of_a_field_under_an_uneven_lamp_nearest_first(smear):
    found = cells(camera_faults(smear.image, np.random.default_rng(0)))
    true = sorted(
        (cell.centre for cell in smear.cells), key=lambda p: np.hypot(p[0] - 650, p[1] - 500)
    )
    assert np.array([centre(cell) for cell in found]) == pytest.approx(np.array(true), abs=4)


def test_glass_and_red_cells_are_measured(smear):
    found = segment(smear.image)
    assert found.background == pytest.approx(GLASS, abs=3)
    assert found.red_cell_diameter_px == pytest.approx(2 * RED_CELL_RADIUS_PX, rel=0.1)


def test_a_region_picks_cells_and_leaves_them_whole(smear):
    expected = cells(smear.image)[-1]
    x, y = centre(expected).astype(int)
    (found,) = cells(smear.image, region=(x - 12, y - 12, x + 12, y + 12))
    assert found.box == pytest.approx(expected.box, abs=2)
    assert not cells(smear.image, region=(x + 30, y - 12, x + 60, y + 12))


@pytest.mark.parametrize("other", KINDS)
@pytest.mark.parametrize("one", KINDS)
def test_touching_cells_are_split(one, other):
    image, neighbour = draw_cell(one, seed=0).image.copy(), draw_cell(other, seed=1)
    gap = round(0.95 * (KINDS[one].radius_px + KINDS[other].radius_px))
    image = cv2.copyMakeBorder(image, 0, 0, 0, gap, cv2.BORDER_CONSTANT, value=GLASS.tolist())
    image[:, gap:][neighbour.mask > 0] = neighbour.image[neighbour.mask > 0]
    found = sorted(centre(cell).tolist() for cell in cells(image))
    assert np.array(found) == pytest.approx(np.array([(96, 96), (96 + gap, 96)]), abs=5)


def test_only_a_cell_on_the_edge_is_cut_off():
    image = draw_cell("monocyte", seed=0).image
    assert [cell.cut_off for cell in cells(image[:, 45:])] == [False]
    assert [cell.cut_off for cell in cells(image[:, 80:])] == [True]


@pytest.mark.parametrize("option", ["colour_resolution", "spatial_resolution"])
def test_resolutions_change_the_outline_without_ruining_it(data, option):
    image, true = examples(data / "cells" / "masks" / "cellavision")[42]
    coarse, fine = (mask_of(image, **{option: value}) for value in (0.25, 4))
    assert not np.array_equal(coarse, fine)
    assert min(dice(coarse > 0, true > 0), dice(fine > 0, true > 0)) > 0.8


def test_the_answer_depends_on_the_pixels_alone(smear):
    expected = contents(segment(smear.image).objects)
    awkward = np.asfortranarray(smear.image)
    awkward.flags.writeable = False
    threads = cv2.getNumThreads()
    try:
        for count in (1, 4):
            cv2.setNumThreads(count)
            assert contents(segment(awkward).objects) == expected
    finally:
        cv2.setNumThreads(threads)


@pytest.mark.parametrize("shape", [(1, 1), (2, 500), (500, 1), (9, 9), (100, 100), (401, 333)])
def test_nothing_is_found_in_nothing(shape):
    rng = np.random.default_rng(0)
    flat = [np.full((*shape, 3), colour) for colour in (0, 255, (90, 30, 140))]
    for image in (*flat, rng.integers(0, 256, (*shape, 3)), rng.poisson(3, (*shape, 3))):
        found = segment(image.astype(np.uint8))
        assert found.objects == [] and found.red_cell_diameter_px is None


def test_any_crop_gives_sound_outlines(smear):
    rng = np.random.default_rng(0)
    for _ in range(150):
        x, y = np.array(smear.cells[rng.integers(len(smear.cells))].centre, int)
        left, top = np.maximum([x, y] - rng.integers(0, 70, 2), 0)
        image = smear.image[top : top + rng.integers(1, 130), left : left + rng.integers(1, 130)]
        for found in segment(image).objects:
            assert found.mask.shape == image[masks.window(found.box)].shape[:2]
            assert (found.mask == NUCLEUS).any()


@pytest.mark.parametrize(
    "arguments",
    [
        {"image": "cell.png"},
        {"image": np.zeros((9, 9), np.uint8)},
        {"image": np.zeros((9, 9, 3))},
        {"image": np.zeros((0, 9, 3), np.uint8)},
        {"region": (5, 5, 5, 8)},
        {"region": (20, 0, 30, 9)},
        {"region": (1, 2, 3)},
        {"colour_resolution": 0},
        {"spatial_resolution": float("nan")},
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(BadInput):
        segment(**{"image": np.zeros((9, 9, 3), np.uint8), **arguments})


@pytest.mark.parametrize(
    ("name", "targets"), [("jtsc", (0.96, 0.96)), ("cellavision", (0.97, 0.95))]
)
def test_published_masks(data, name, targets):
    cases, rng = examples(data / "cells" / "masks" / name), np.random.default_rng(2)
    assert (mean_dice(mask_of, cases) >= targets).all()
    assert (mean_dice(mask_of, [restained(case, rng) for case in cases]) >= 0.92).all()


@pytest.mark.parametrize("label", ["platelet", "erythroblast", "basophil", "eosinophil"])
def test_the_central_object_comes_first_and_is_of_its_kind(data, label):
    paths = sorted((data / "cells" / "pbc" / label).glob("*.jpg"))[:50]
    firsts = [segment(read_picture(path)).objects[0] for path in paths]
    assert all(np.hypot(*centre(first) - 180) < 60 for first in firsts)
    assert sum(first.nucleated == (label != "platelet") for first in firsts) >= 45


def test_red_cells_alone_hold_no_cell(data):
    for path in sorted((data / "cells" / "pbc" / "platelet").glob("*.jpg"))[:25]:
        assert not cells(read_picture(path)[:130])


@pytest.mark.parametrize("zoom", [0.25, 0.5, 2])
def test_red_cells_tell_the_magnification(data, zoom):
    paths = sorted((data / "cells" / "pbc" / "neutrophil").glob("*.jpg"))[:20]
    images = [cv2.resize(read_picture(path), None, fx=zoom, fy=zoom) for path in paths]
    known = [size for image in images if (size := segment(image).red_cell_diameter_px)]
    assert len(known) >= 16
    assert known == pytest.approx([72 * zoom] * len(known), rel=0.25)

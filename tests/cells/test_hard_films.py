"""Other stains, eyepieces, lettering, marrow and sheets of cells."""

import tracemalloc

import cv2
import numpy as np
import pytest

from benchmarks import films, finding, miscounts
from parfocal.cells.segmentation import segment
from parfocal.images.picture import read_picture
from parfocal.synthetic.smear import CHROMATIN, GLASS, RED_CELL, draw_smear


def cells(image):
    return [found for found in segment(image).objects if found.nucleated]


def boxes(image):
    return [cell.box for cell in cells(image)]


def discs(image, centres, radius, density):
    """Lay discs of a density over a copy of an image."""
    layers = np.zeros(image.shape[:2], np.float32)
    for centre in centres:
        layers += cv2.circle(np.zeros_like(layers), centre, radius, 1, cv2.FILLED)
    return (image * np.exp(-cv2.GaussianBlur(layers, (0, 0), 1)[..., None] * density)).astype("u1")


@pytest.fixture(scope="module")
def field():
    drawn = draw_smear(640, 640, seed=3)
    centres = np.array([cell.centre for cell in drawn.cells], int)
    return finding.Field(drawn.image, np.hstack([centres - 45, centres + 45]).tolist(), [])


@pytest.mark.parametrize(("depth", "hue"), finding.STAINS)
def test_white_cells_and_no_red_cell_are_found_in_any_stain(field, depth, hue):
    score = finding.score_fields(boxes, [field.stained(depth, hue)])
    assert (score["found"], score["on white"], score["others"]) == (4, 4, 0)
    red_cells = discs(
        np.full((300, 300, 3), GLASS),
        [(x, y) for x in (50, 140, 240) for y in (60, 150, 230)],
        25,
        RED_CELL,
    )
    assert not cells(films.stained(red_cells, depth, hue))


@pytest.mark.parametrize("label", [False, True])
@pytest.mark.parametrize("ink", [(0, 0, 0), (255, 255, 255), (0, 0, 255), (255, 0, 255)])
def test_a_scale_bar_is_no_cell_and_no_glass(field, ink, label):
    image = films.with_scale_bar(field.image, ink, label=label)
    assert len(cells(image)) == 4
    assert segment(image).background == pytest.approx(GLASS, abs=3)


def test_an_eyepiece_hides_no_cell_and_cuts_off_the_one_on_its_edge():
    drawn = draw_smear(640, 640, seed=3)
    for cell in drawn.cells:
        for away, cut_off in ((60, False), (115, True)):
            x, y = np.array(cell.centre, int)
            image = np.roll(drawn.image, (120 - y, 120 + away - x), axis=(0, 1))[:240, :240]
            assert {found.cut_off for found in cells(films.through_eyepiece(image))} == {cut_off}


@pytest.mark.parametrize(("name", "share"), [("aslan", 0.96), ("bccd", 1), ("eyepiece", 0.9)])
def test_labelled_fields(data, name, share):
    score = finding.score_fields(boxes, finding.labelled_fields(name)[::2])
    assert score["found"] >= share * score["white"] and score["on white"] <= 1.1 * score["found"]
    # The others are smudges and precipitate; a film whose red cells pass for stain gives hundreds.
    assert score["on red"] == 0 and score["others"] < score["white"]


@pytest.mark.parametrize(("name", "share"), [("raabin", 0.95), ("lmu", 0.9), ("marrow", 0.85)])
def test_other_laboratories_crops_give_one_whole_central_cell(data, name, share):
    paths, size = finding.pictures(f"labs/{name}"), finding.PIXEL_SIZES_UM[f"labs/{name}"]
    images = map(read_picture, paths[:: len(paths) // 30])
    right = [finding.is_one_central_cell(boxes(image), image.shape, size) for image in images]
    assert np.mean(right) >= share


def test_a_smudge_is_one_cell_and_no_clump(data):
    for image in map(read_picture, finding.pictures("labs/lmu/smudge")):
        assert [cell.clump for cell in cells(image)] == [False]


def test_red_cells_that_overlap_or_are_cut_off_still_tell_their_size():
    centres = [(0, 60), (120, 80), (165, 95), (210, 70), (100, 235), (235, 190)]
    image = discs(np.full((240, 240, 3), GLASS), centres, 30, RED_CELL)
    assert segment(image).red_cell_diameter_px == pytest.approx(60, rel=0.06)


@pytest.mark.parametrize("name", ["labs/raabin", "labs/lmu"])
def test_red_cells_agree_between_laboratories(data, name):
    paths = finding.pictures(name)
    sizes = [
        segment(read_picture(path)).red_cell_diameter_px for path in paths[:: len(paths) // 20]
    ]
    known = finding.PIXEL_SIZES_UM[name] * np.array([size for size in sizes if size])
    assert len(known) >= 0.8 * len(sizes) and known == pytest.approx(7.4, rel=0.3)
    assert np.median(known) == pytest.approx(7.4, rel=0.07)


@pytest.mark.parametrize(
    ("name", "zoom"), [("drawn", 0.5), ("pbc", 1), ("pbc", 0.35), ("labs/raabin", 0.5)]
)
def test_overlapping_lymphocytes_and_touching_neutrophils_are_counted(request, name, zoom):
    if name != "drawn":
        request.getfixturevalue("data")
    sheets = (
        films.sheet(finding.cut_outs(name, kind, 8), count, spacing)
        for kind, count, spacing in (("lymphocyte", 40, 0.9), ("neutrophil", 20, 1))
    )
    image = cv2.resize(
        films.side_by_side(*sheets), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
    )
    assert len(cells(image)) == pytest.approx(60, rel=0.05)


def test_memory_grows_no_faster_than_a_sheet():
    lymphocytes, peaks = finding.cut_outs("drawn", "lymphocyte", 4), []
    for count in (16, 64):
        image = films.sheet(lymphocytes, count, 0.95)
        segment(image[:300, :300])
        tracemalloc.start()
        assert len(cells(image)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4 * peaks[0]


def test_nuclei_that_no_neck_parts_are_one_clump_and_other_cells_are_not(field):
    heap = np.zeros((640, 300), np.float32)
    for y in range(100, 500, 10):
        cv2.circle(heap, (150, y), 30, 1, cv2.FILLED)
    nuclei = (GLASS * np.exp(-heap[..., None] * CHROMATIN)).astype(np.uint8)
    found = cells(np.hstack([field.image, nuclei]))
    (clump,) = (cell for cell in found if cell.clump)
    assert len(found) == 5 and clump.box == pytest.approx((760, 70, 820, 520), abs=4)


def test_a_large_mass_of_nuclei_hides_no_other_cell():
    drawn = draw_smear(960, 960, seed=3)
    mass = np.zeros(drawn.image.shape[:2], np.float32)
    cv2.circle(mass, (480, 480), 150, 1, cv2.FILLED)
    nuclei = (GLASS * np.exp(-CHROMATIN)).astype(np.uint8)
    found = cells(np.where(mass[..., None] > 0, nuclei, drawn.image))
    clear = [one for one in drawn.cells if np.hypot(*np.subtract(one.centre, 480)) > 200]
    assert sum(cell.clump for cell in found) == 1 and len(found) >= len(clear) + 1 > 5


@pytest.mark.parametrize("name", ["EO_229348", "EO_402029", "EO_589907", "MO_432101"])
def test_a_burst_or_drawn_out_cell_is_one_object(data, name):
    (path,) = (path for path in finding.pictures("pbc") if path.stem == name)
    assert len(miscounts.nucleated(read_picture(path))) == 1


def test_a_very_sharp_neutrophil_without_red_cells_is_one_object(data):
    for cell in finding.cut_outs("pbc", "neutrophil", 20):
        image = films.sheet([cell], 1, 1)
        sharp = cv2.addWeighted(image, 2.5, cv2.GaussianBlur(image, (0, 0), 2), -1.5, 0)
        assert len(miscounts.nucleated(sharp)) == 1


@pytest.mark.parametrize(("count", "spacing"), miscounts.HEAPS)
def test_cells_that_lie_over_each_other_are_counted_or_undecided(data, count, spacing):
    lymphocytes = finding.cut_outs("pbc", "lymphocyte", 8)
    red_cells = films.on_sheet_glass(np.vstack(finding.red_cells_alone(3)))
    heaps = (films.sheet(lymphocytes, count, spacing, seed) for seed in range(6))
    fates = [miscounts.fate_of_heap(films.side_by_side(heap, red_cells), count) for heap in heaps]
    assert fates.count("wrong") <= 1


def test_large_cells_are_no_clumps(data):
    paths = finding.pictures("labs/lmu/blast") + finding.pictures("labs/lmu/monocyte")
    paths += [path for path in finding.pictures("pbc/ig") if path.stem.startswith("PMY")]
    assert not [path.name for path in paths if cells(read_picture(path))[0].clump]


@pytest.mark.parametrize(
    ("name", "kind", "depth"),
    [
        ("drawn", "lymphocyte", 0.35),
        ("drawn", "lymphocyte", 1.8),
        ("pbc", "lymphocyte", 0.6),
        ("labs/lmu", "blast", 1),
    ],
)
def test_a_sheet_without_red_cells_is_not_taken_for_them(request, name, kind, depth):
    if name != "drawn":
        request.getfixturevalue("data")
    sheet = films.sheet(finding.cut_outs(name, kind, 20), 30, 1.2 if name == "pbc" else 0.97)
    small = cv2.resize(sheet, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
    image = films.stained(cv2.GaussianBlur(small, (0, 0), 1.2), depth)
    assert len(cells(image)) == pytest.approx(30, abs=2)


def test_a_sheet_of_eosinophils_is_not_taken_for_red_cells(data):
    image = films.sheet(finding.cut_outs("labs/raabin", "eosinophil", 20), 20, 1.3)
    assert len(cells(image)) == 20


@pytest.mark.parametrize("number", [306910, 499907, 619569, 645664, 961946])
def test_a_giant_or_dense_platelet_has_no_nucleus(data, number):
    image = read_picture(finding.CELLS / f"pbc/platelet/PLATELET_{number}.jpg")
    assert not segment(image).objects[0].nucleated


def test_purple_red_cells_without_a_pallor_are_no_sheet(data):
    for field in finding.labelled_fields("eyepiece")[20:25:4]:
        assert len(field.white_cells) <= len(cells(miscounts.enlarged(field.image))) <= 4


def test_pale_nuclei_are_found_among_purple_red_cells(data):
    fields = [field.stained(1.5, "purple") for field in finding.labelled_fields("aslan")]
    assert finding.score_fields(boxes, fields)["found"] >= 45

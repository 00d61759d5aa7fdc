from functools import cache

import cv2
import numpy as np
import pytest

from benchmarks.fields import CONDITIONS, Condition, Specimen, camera_faults
from benchmarks.scanners import SCANNERS, fields_for_aperio
from benchmarks.specimens import empty_fields, look_alike, tissue
from parfocal.images.slide import Slide, open_slide
from parfocal.slides import indexing
from parfocal.slides.archive import Archive
from parfocal.slides.field import Field
from parfocal.slides.indexing import build_map, index_block, plan_blocks
from parfocal.slides.pose import similarity
from parfocal.slides.verification import verify
from parfocal.synthetic.smear import draw_smear


def map_of(slide):
    arrays = build_map(index_block(slide, block) for block in plan_blocks(slide))
    for array in arrays.values():
        array.flags.writeable = False
    return arrays


def archive_of(pictures, cap_bytes=1 << 30):
    slides = {name: Slide.of_picture(picture) for name, picture in pictures.items()}
    return Archive(cache(lambda name: map_of(slides[name])), slides.get, cap_bytes)


def section(seed, width=1600, height=1600):
    return tissue(width, height, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def real(data):
    slide = cache(lambda name: open_slide(data / "slides" / f"{name}.tiff"))
    return Archive(cache(lambda name: map_of(slide(name))), slide, 1 << 30)


@pytest.fixture(scope="module")
def specimen(data):
    return cache(lambda name: Specimen(data / "slides" / f"{name}.tiff"))


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", ["celiac", "cytology"])
def test_real_fields_are_found_in_every_condition(real, specimen, name, condition):
    for field in specimen(name).fields(condition, 1 if condition == "zoom 0.2" else 3):
        located = real.locate(field.image, ["celiac", "cytology"])
        assert located.slide_id == name
        assert field.error_px(located.matrix) < 1
        assert not located.ambiguous and not located.same_glass


def test_fields_of_another_slide_and_empty_ones_are_not_found(real, specimen):
    foreign = [field.image for field in specimen("cytology").fields("plain", 5)]
    for image in [*foreign, *empty_fields(9, seed=0)]:
        assert real.locate(image, ["celiac"]) is None


@pytest.mark.parametrize("scanner", SCANNERS)
def test_other_scanners_show_the_same_glass(real, data, scanner):
    scans = ["scanners/aperio", f"scanners/{scanner}"]
    for field in fields_for_aperio(data / "slides" / "scanners", scanner, "plain", 3):
        located = real.locate(field.image, ["cytology", *scans])
        (other,) = located.same_glass
        assert [other.slide_id, located.slide_id] == scans
        assert field.error_px(other.matrix) < 2


@pytest.mark.parametrize("zoom", [0.4, 1, 3])
def test_a_look_alike_section_is_not_the_same_glass(specimen, zoom):
    original = specimen("celiac").cut(similarity(1, 3000 + 2000j), (1900, 1900))
    archive = archive_of({"this": original, "next": look_alike(original, np.random.default_rng(0))})
    for field in Specimen(original).fields(Condition((560, 420), zoom), 3):
        assert archive.locate(field.image, ["next"]) is None
        located = archive.locate(field.image, ["next", "this"])
        assert (located.slide_id, located.same_glass) == ("this", ())


def test_a_few_cells_of_a_look_alike_section_do_not_confirm_a_place(specimen):
    """Offered the very place, so that only the pixels can refuse it."""
    original = specimen("celiac").cut(similarity(1, 3000 + 2000j), (1900, 1900))
    slide, small = Slide.of_picture(original), Condition((205, 154))

    def confirmed(picture, count, condition=small):
        fields = Specimen(picture).fields(condition, count)
        return sum(verify(Field(field.image), slide, field.matrix).confirmed for field in fields)

    next_section = look_alike(original, np.random.default_rng(0))
    assert confirmed(next_section, 240) == 0
    assert confirmed(next_section, 240, Condition((200, 200), gamma=10)) == 0
    assert confirmed(original, 40) == 40


def test_a_smear_of_near_identical_cells_is_told_from_another():
    smears = {str(seed): draw_smear(1500, 1500, seed).image for seed in (0, 1)}
    archive = archive_of(smears)
    for condition in ("plain", "zoom 2"):
        for field in Specimen(smears["0"]).fields(condition, 4, min_tissue=0):
            assert field.error_px(archive.locate(field.image, ["0"]).matrix) < 0.5
            assert archive.locate(field.image, ["1"]) is None


def test_two_places_that_fit_equally_are_said_to():
    piece = section(0, 901, 900)
    archive = archive_of({"twins": np.hstack([piece, section(1, 501, 900), piece])})
    located = archive.locate(
        camera_faults(piece[200:700, 100:800], np.random.default_rng(0)), ["twins"]
    )
    assert located.ambiguous
    lefts = sorted([located.matrix[0, 2], located.runners_up[0].matrix[0, 2]])
    assert lefts == pytest.approx([100, 1502], abs=0.5)


def test_a_scan_at_half_the_resolution_is_the_same_glass():
    glass = section(0, 2000, 2000)
    archive = archive_of({"20x": glass, "10x": cv2.resize(glass, None, fx=0.5, fy=0.5)})
    for field in Specimen(glass).fields("plain", 3):
        located = archive.locate(field.image, ["10x", "20x"])
        assert len(located.same_glass) == 1


def test_neither_the_memory_cap_nor_a_wrong_hint_changes_the_answer():
    pictures = {str(seed): section(seed, 1100, 1100) for seed in range(5)}
    field = next(Specimen(pictures["3"]).fields(Condition(zoom=2.5), 1))
    for cap_bytes in (1, 1 << 20, 1 << 30):
        located = archive_of(pictures, cap_bytes).locate(field.image, list(pictures))
        assert located.slide_id == "3" and field.error_px(located.matrix) < 0.2
    archive = archive_of(pictures)
    for zoom in (2.5, 0.3, 1e-9, 1e9, float("nan")):
        located = archive.locate(field.image, ["3"], zoom_hint={"3": zoom}, near=("3", -5e4, 0))
        assert field.error_px(located.matrix) < 0.2


def test_a_field_may_be_larger_than_the_slide():
    whole = section(0, 900, 700)
    located = archive_of({"small": whole[200:500, 300:700].copy()}).locate(whole, ["small"])
    assert located.matrix == pytest.approx(similarity(1, -300 - 200j), abs=0.5)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (40, 40), (700, 700)])
def test_degenerate_slides_and_fields_find_nothing(shape):
    blank, picture = np.full((*shape, 3), 240, np.uint8), section(0, 500, 500)
    archive = archive_of({"blank": blank, "tissue": picture})
    assert archive.locate(picture, ["blank"]) is None
    assert archive.locate(blank, ["blank", "tissue"]) is None
    assert archive.locate(picture, []) is None


def test_a_map_does_not_depend_on_the_order_of_its_blocks(monkeypatch):
    monkeypatch.setattr(indexing, "BLOCK_SIDE", 512)
    slide = Slide.of_picture(section(0))
    parts = [index_block(slide, block) for block in plan_blocks(slide)]
    forwards, backwards = build_map(parts), build_map(reversed(parts))
    assert all(np.array_equal(forwards[name], backwards[name]) for name in forwards)


def test_an_outsize_map_does_without_its_finest_octave(monkeypatch):
    picture = section(0)
    whole = len(map_of(Slide.of_picture(picture))["fine_codes"])
    monkeypatch.setattr(indexing, "MAX_ENTRIES", whole // 2)
    assert 0 < len(map_of(Slide.of_picture(picture))["fine_codes"]) < whole // 2
    field = next(Specimen(picture).fields("zoom 2", 1))
    assert field.error_px(archive_of({"big": picture}).locate(field.image, ["big"]).matrix) < 0.2

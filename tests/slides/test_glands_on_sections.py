import cv2
import numpy as np
import pytest

import parfocal
from benchmarks.fields import Condition, Specimen, camera_faults
from benchmarks.sections import Section, cut
from tests.specimens import write_slide

BOX = (9900, 10600, 12460, 13160)
ELSEWHERE = (900, 8600, 3460, 11160)
LOW_POWER = {"size": (512, 384), "zoom": 0.3}
FIELDS = {
    "low power": Condition(**LOW_POWER),
    "medium power": Condition(),
    "mirrored": Condition(**LOW_POWER, mirrored=True),
    "eyepiece": Condition(**LOW_POWER, eyepiece=True),
    "gamma 3": Condition(**LOW_POWER, gamma=3),
}


@pytest.fixture(scope="module")
def celiac(data):
    return data / "slides" / "celiac.tiff"


@pytest.fixture(scope="module")
def section(celiac):
    return Section(celiac, BOX)


@pytest.fixture(scope="module")
def lab(celiac, tmp_path_factory):
    """Shared, since mapping is slow and a search changes nothing."""
    home = tmp_path_factory.mktemp("sections")
    with parfocal.connect(home=home) as lab:
        lab.add_slide(write_slide(home / "biopsy.tiff", cut(celiac, BOX)))
        yield lab


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_found_on_the_next_section_and_not_taken_for_the_same_glass(lab, section, name):
    for field in section.fields(FIELDS[name], 2, seed=len(name)):
        fix = lab.locate_on_section(field.image, "biopsy")
        assert fix.relation == "neighbouring section"
        assert fix.mirrored == FIELDS[name].mirrored
        assert field.error_px(np.add(fix.matrix, [[0, 0, BOX[0]], [0, 0, BOX[1]]])) < 30
        assert lab.locate(field.image, "biopsy") is None


def test_other_glands_of_the_same_biopsy_are_not_found(lab, celiac):
    for field in Specimen(cut(celiac, ELSEWHERE)).fields(FIELDS["low power"], 6):
        assert lab.locate_on_section(field.image, "biopsy") is None


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_glass_noise_and_slivers_are_not_found(lab):
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 256, (600, 600, 3), np.uint8)
    glass = camera_faults(np.full((384, 512, 3), 240), rng)
    clouds = cv2.resize(noise[:30, :30], (500, 500), interpolation=cv2.INTER_CUBIC)
    for image in (glass, 0 * glass, noise, clouds, noise[:1, :1], noise[:40], noise[:32, :256]):
        assert lab.locate_on_section(image, "biopsy") is None


def test_of_two_equal_sections_on_one_slide_neither_is_chosen(laptop, celiac, section, tmp_path):
    laptop.add_slide(write_slide(tmp_path / "ribbon.tiff", np.hstack([cut(celiac, BOX)] * 2)))
    (field,) = section.fields(FIELDS["low power"], 1, seed=len("low power"))
    assert laptop.locate_on_section(field.image, "ribbon") is None


def test_the_simulated_section_keeps_the_glands_and_not_the_nuclei(celiac):
    box = (*BOX[:2], BOX[0] + 2000, BOX[1] + 2000)
    pictures = (cut(celiac, box), Section(celiac, box, deformed=False).image)

    def correlation(sigma):
        greens = [picture[..., 1].astype(np.float32) for picture in pictures]
        bands = [
            cv2.GaussianBlur(green, (0, 0), sigma) - cv2.GaussianBlur(green, (0, 0), 2 * sigma)
            for green in greens
        ]
        return np.corrcoef(bands[0].ravel(), bands[1].ravel())[0, 1]

    assert correlation(1.5) < 0.25
    assert correlation(16) > 0.8

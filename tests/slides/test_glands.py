import subprocess
import sys

import cv2
import numpy as np
import pytest

from parfocal.images.slide import Slide
from parfocal.slides.glands import indexing
from parfocal.slides.glands.landmarks import find_landmarks
from parfocal.slides.glands.segmentation import (
    LUMEN,
    NUCLEAR,
    STROMA,
    classify,
    cleaned,
    local_colours,
)
from parfocal.slides.glands.skeleton import find_junctions

CENTRE = 50.3 + 49.6j
Y, X = np.mgrid[:100, :100] + 0.5
POINTS = X + 1j * Y


def star(arms, angle_deg, length=30, half_width=5):
    mask = np.zeros(POINTS.shape, bool)
    for arm in range(arms):
        along = (POINTS - CENTRE) / np.exp(1j * (np.radians(angle_deg) + 2 * np.pi * arm / arms))
        mask |= abs(along - along.real.clip(0, length)) < half_width
    return mask.astype(np.uint8)


def mottled(seed, side):
    grains = np.random.default_rng(seed).integers(60, 250, (side // 8, side // 8, 1), np.uint8)
    return cv2.resize(grains.repeat(3, axis=2), (side, side), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 100])
def test_a_fork_has_one_junction_at_its_middle_however_it_is_turned(angle_deg):
    (junction,) = find_junctions(star(3, angle_deg)).inside
    assert abs(junction - CENTRE) < 0.7


def test_pruning_drops_the_branch_to_a_bump_and_keeps_that_to_a_bud():
    def with_bulge(radius):
        return star(2, 0) | (abs(POINTS - CENTRE - 5j) < radius)

    assert len(find_junctions(with_bulge(1.5)).inside) == 0
    assert len(find_junctions(with_bulge(5)).inside) == 1


def test_the_space_between_three_glands_has_a_junction():
    centres = CENTRE + 18 * np.exp(2j * np.pi * np.arange(3) / 3)
    mask = (abs(POINTS[..., None] - centres) < 9).any(axis=2).astype(np.uint8)
    (junction,) = find_junctions(mask).outside
    assert abs(junction - CENTRE) < 0.7


@pytest.mark.parametrize("gamma", [0.3, 1, 3])
def test_the_mixture_tells_nuclei_stroma_and_lumina_apart_in_any_light(gamma):
    truth = np.array([NUCLEAR, STROMA, LUMEN, STROMA])[X.astype(int) // 7 % 4]
    colours = np.array([(110, 70, 150), (200, 130, 190), (240, 238, 242)])[truth]
    lit = 255 * (colours / 255) ** gamma * np.linspace(0.7, 1, 100)[:, None, None]
    rgb = np.random.default_rng(0).normal(lit, 2).clip(0, 255).astype(np.uint8)
    middles = np.s_[:, 17:90:7]
    assert (classify(local_colours(rgb))[middles] == truth[middles]).mean() > 0.95


def test_cleaning_removes_specks_and_pinholes():
    clean = cleaned(star(3, 0))
    spoilt = clean.copy()
    spoilt[50, 50], spoilt[5, 5] = 0, 1
    assert np.array_equal(cleaned(spoilt), clean)


def test_landmarks_turn_with_the_picture():
    picture = mottled(0, 160)
    matrix = cv2.getRotationMatrix2D((79.5, 79.5), -30, 1)
    turned = find_landmarks(cv2.warpAffine(picture, matrix, (160, 160), flags=cv2.INTER_CUBIC))
    offsets = find_landmarks(picture).points - (80 + 80j)
    expected = offsets[abs(offsets) < 55] * np.exp(1j * np.radians(30)) + (80 + 80j)
    assert len(expected) > 40
    assert np.median(abs(expected[:, None] - turned.points).min(axis=1)) < 1


@pytest.mark.parametrize("level", [0, 240])
def test_a_blank_picture_has_no_landmarks(level):
    assert len(find_landmarks(np.full((60, 80, 3), level, np.uint8)).points) == 0


def test_the_map_does_not_depend_on_the_order_of_its_blocks(monkeypatch):
    monkeypatch.setattr(indexing, "BLOCK_SIDE", 600)
    slide = Slide.of_picture(cv2.resize(mottled(1, 128), (1024, 1024)))
    parts = [indexing.index_block(slide, block) for block in indexing.plan_blocks(slide)]
    forwards, backwards = indexing.build_map(parts), indexing.build_map(parts[::-1])
    assert len(parts) == 4
    assert len(forwards["codes"]) > 100
    assert all(np.array_equal(forwards[name], backwards[name]) for name in forwards)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (300, 300)])
def test_a_tiny_or_bare_slide_has_an_empty_map(size):
    slide = Slide.of_picture(np.full((*size, 3), 240, np.uint8))
    parts = (indexing.index_block(slide, block) for block in indexing.plan_blocks(slide))
    assert len(indexing.build_map(parts)["codes"]) == 0


def test_the_default_detector_does_not_import_this_one():
    program = (
        "import sys, parfocal_localizer, parfocal.slides.detectors as detectors;"
        "detectors.indexer_for('blobs');"
        "sys.exit('parfocal.slides.glands' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

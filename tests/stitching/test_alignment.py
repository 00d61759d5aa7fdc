"""Registration and placement, against tiles cut at known places."""

import cv2
import numpy as np
import pytest

from benchmarks.fields import Specimen
from benchmarks.tiles import Grid, errors_px
from parfocal.slides.stitching.correlation import correlate_overlaps
from parfocal.slides.stitching.layout import batches, neighbour_pairs
from parfocal.slides.stitching.placement import place_tiles
from parfocal.slides.stitching.registration import register_pairs
from parfocal.slides.stitching.texture import Texture, fixed_pattern

SIZE = (320, 240)
MIDDLE = (600, 500)


def align(tiles, stage):
    size, pattern = tiles[0].shape[1::-1], fixed_pattern(tiles)
    textures = {index: Texture.of(tile, pattern) for index, tile in enumerate(tiles)}
    found = register_pairs(textures, dict(enumerate(stage)), neighbour_pairs(stage, size))
    return place_tiles(stage, size, *found)


def scan(source, grid, centre=MIDDLE):
    truth, stage = grid.positions(centre)
    return align(list(grid.photograph(source, truth)), stage), truth, stage


def drawn(discs=(), lines=()):
    image = np.full((1000, 1200, 3), 235, np.uint8)
    for centre in discs:
        cv2.circle(image, tuple(map(int, centre)), 12, (210, 140, 150), cv2.FILLED, cv2.LINE_AA)
    for start, end in lines:
        cv2.line(image, start, end, (90, 90, 90), 5, cv2.LINE_AA)
    return Specimen(cv2.GaussianBlur(image, (0, 0), 1.2))


def assert_exact(placement, truth):
    errors = errors_px(placement.positions, truth, placement.groups)
    assert np.median(errors) < 0.15
    assert errors.max() < 0.6


@pytest.mark.parametrize(
    "grid",
    [
        Grid((3, 3), SIZE),
        Grid((2, 1), SIZE, dirty=True, overlap=0.3),
        Grid((1, 3), SIZE),
        Grid((3, 3), SIZE, overlap=0.1, stage_error=0.15),
        Grid((3, 3), SIZE, overlap=0.75, stage_error=0.15, dirty=True),
        Grid((3, 3), SIZE, overlap=0.3, angle_deg=33),
        Grid((2, 2), (771, 613), overlap=0.5),
    ],
    ids=["plain", "two", "column", "thin and rough", "dense and dirty", "turned", "odd size"],
)
def test_tissue_is_placed_to_a_fraction_of_a_pixel(section, grid):
    placement, truth, _ = scan(section, grid, centre=(1200, 1000))
    assert len(set(placement.groups)) == 1
    assert placement.positions.min(axis=0).tolist() == [0, 0]
    assert_exact(placement, truth)


def test_red_cells_that_look_alike_are_told_apart(smear):
    placement, truth, _ = scan(smear, Grid((4, 4), SIZE, stage_error=0.1))
    assert placement.matched.all()
    assert_exact(placement, truth)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_identical_cells_are_matched_rightly_or_not_at_all(seed):
    discs = np.random.default_rng(seed).uniform(0, 1200, (120, 2))
    placement, truth, _ = scan(drawn(discs), Grid((4, 4), SIZE, seed=seed))
    assert placement.matched.sum() >= 8
    assert_exact(placement, truth)


@pytest.mark.parametrize(
    ("source", "grid"),
    [
        (drawn(), Grid((3, 3), SIZE, dirty=True)),
        (drawn(), Grid((2, 1), SIZE, overlap=0.7, dirty=True)),
        (drawn(discs=np.indices((30, 25)).reshape(2, -1).T * 40), Grid((3, 3), SIZE, overlap=0.3)),
        (drawn(lines=[((0, 470), (1200, 540))]), Grid((3, 1), SIZE)),
    ],
    ids=["dirt on glass", "too few to learn the dirt", "lattice", "scratch"],
)
def test_without_evidence_the_stage_decides(source, grid):
    placement, _, stage = scan(source, grid)
    assert not placement.matched.any()
    assert placement.positions == pytest.approx(stage - stage.min(axis=0), abs=0.001)


def test_tiles_that_do_not_overlap_are_not_matched(smear):
    placement, _, _ = scan(smear, Grid((3, 3), SIZE, overlap=-0.05))
    assert not placement.matched.any()


def test_a_tile_from_elsewhere_is_left_to_the_stage(section):
    grid = Grid((3, 3), SIZE)
    truth, stage = grid.positions((1200, 1000))
    cut_at = truth + np.outer(np.arange(9) == 4, (0, 1000))
    placement = align(list(grid.photograph(section, cut_at)), stage)
    assert placement.matched.tolist() == [index != 4 for index in range(9)]
    assert_exact(placement, truth)


def perfect_matches(truth):
    pairs = neighbour_pairs(truth, SIZE)
    offsets = truth[pairs[:, 1]] - truth[pairs[:, 0]]
    return pairs, np.column_stack([offsets, np.tile((0.95, 100), (len(pairs), 1))])


def test_confident_wrong_matches_are_outvoted():
    truth, stage = Grid((5, 5), SIZE).positions(MIDDLE)
    pairs, matches = perfect_matches(truth)
    matches[5::9, :2] += 40
    placement = place_tiles(stage, SIZE, pairs, matches)
    assert placement.positions == pytest.approx(truth - truth.min(axis=0), abs=0.01)


def test_islands_and_lone_tiles_follow_a_stage_whose_scale_and_angle_are_off():
    island, _ = Grid((3, 3), SIZE).positions(MIDDLE)
    truth = np.vstack([island, island + np.array([3000, 0]), [(2000, 2000)]])
    stage = truth @ [[1.03, 0.02], [-0.02, 1.03]]
    placement = place_tiles(stage, SIZE, *perfect_matches(truth))
    assert placement.groups.tolist() == [0] * 9 + [1] * 9 + [2]
    assert placement.positions == pytest.approx(truth - truth.min(axis=0), abs=0.1)


def test_batches_hold_every_tile_and_pair_once():
    _, stage = Grid((9, 7), SIZE).positions(MIDDLE)
    tiles, pairs = map(np.concatenate, zip(*batches(stage, SIZE), strict=True))
    assert sorted(tiles) == list(range(63))
    assert sorted(pairs.tolist()) == neighbour_pairs(stage, SIZE).tolist()


@pytest.mark.parametrize(("left", "top"), [(-25, -6), (-4, 3), (14, -17)])
def test_correlation_is_that_of_each_overlap_alone(left, top):
    first, second = np.random.default_rng(0).standard_normal((2, 20, 30), np.float32)
    dx, dy = np.arange(left, left + 12), np.arange(top, top + 12)
    for (row, column), found in np.ndenumerate(correlate_overlaps(first, second, dx, dy)):
        x, y = dx[column], dy[row]
        a = first[max(y, 0) : 20 + min(y, 0), max(x, 0) : 30 + min(x, 0)]
        b = second[max(-y, 0) : 20 - max(y, 0), max(-x, 0) : 30 - max(x, 0)]
        assert found == pytest.approx(
            (a * b).sum() / np.sqrt((a**2).sum() * (b**2).sum()), abs=1e-4
        )

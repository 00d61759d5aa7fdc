"""Lighting, blending and the pyramid, against the picture that the tiles were cut from."""

import cv2
import numpy as np
import openslide
import pytest

from benchmarks.fields import Specimen
from benchmarks.tiles import Grid
from parfocal.images.pyramid import encode_tiles, write_pyramid
from parfocal.slides.stitching.blending import Layer, blend, canvas_size, tiles_by_block
from parfocal.slides.stitching.lighting import estimate_lighting, thumbnail
from parfocal.slides.stitching.placement import Placement
from parfocal.slides.stitching.shading import flat_field

SIZE = (320, 240)
EVEN = np.ones((240, 320, 3), np.float32)
GLASS = Specimen(np.full((1500, 1800, 3), 230, np.uint8))


def unevenness(source, tiles, truth, groups=None):
    """The range of the stitched picture's brightness over the true one's, as a share."""
    origin = truth.min(axis=0)
    placement = Placement(truth - origin, np.zeros(len(truth), int) if groups is None else groups)
    lighting = estimate_lighting(np.stack([*map(thumbnail, tiles)]), placement, SIZE)
    size = canvas_size(placement.positions, SIZE)
    layers = map(Layer, tiles, placement.positions, lighting.gains, placement.matched, strict=True)
    picture = blend(layers, flat_field(lighting.shading, SIZE), lighting.glass, (0, 0, *size))
    original = source.cut(np.column_stack([np.eye(2), origin]), size)
    found, true = (cv2.blur(each[10:-10, 10:-10] / 255, (40, 40)) for each in (picture, original))
    return np.ptp(np.log(found / true), axis=(0, 1)).max()


@pytest.mark.parametrize(("shape", "limit"), [((4, 4), 0.05), ((2, 2), 0.12), ((2, 1), 0.12)])
def test_vignette_and_exposures_are_evened_out_on_tissue(section, shape, limit):
    grid = Grid(shape, SIZE)
    truth, _ = grid.positions((1200, 1000))
    # Untreated, the range is 0.4. A slope across a few tiles cannot be told from exposures.
    assert unevenness(section, list(grid.photograph(section, truth)), truth) < limit


def test_bare_glass_comes_out_even_with_nothing_matched():
    grid = Grid((3, 3), SIZE)
    truth, _ = grid.positions((900, 750))
    assert unevenness(GLASS, list(grid.photograph(GLASS, truth)), truth, np.arange(9)) < 0.03


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (3, 3)])
def test_evenly_lit_tissue_is_left_alone(section, shape):
    truth, _ = Grid(shape, SIZE).positions((1200, 1000))
    tiles = [section.cut(np.column_stack([np.eye(2), corner]), SIZE) for corner in truth]
    assert unevenness(section, tiles, truth) < 0.03


def test_a_shadow_in_one_corner_is_mostly_removed(section):
    truth, _ = Grid((3, 3), SIZE, overlap=0.5).positions((1200, 1000))
    y, x = np.indices(SIZE[::-1])
    shadow = 1 - 0.3 * np.exp(-((x - 320) ** 2 + y**2) / 80**2)[..., None]
    tiles = [section.cut(np.column_stack([np.eye(2), corner]), SIZE) for corner in truth]
    assert unevenness(section, [np.uint8(tile * shadow) for tile in tiles], truth) < 0.1


def test_blocks_join_into_the_picture_that_the_tiles_came_from(smear):
    truth, _ = Grid((3, 3), SIZE).positions((600, 500))
    positions = truth - truth.min(axis=0)
    tiles = [smear.cut(np.column_stack([np.eye(2), corner]), SIZE) for corner in truth]
    layers = [Layer(*each, (1, 1, 1), True) for each in zip(tiles, positions, strict=True)]
    width, height = size = canvas_size(positions, SIZE)
    whole = blend(layers, EVEN, (255, 255, 255), (0, 0, *size))
    original = smear.cut(np.column_stack([np.eye(2), truth.min(axis=0)]), size)
    assert np.abs(whole - original.astype(int))[10:-10, 10:-10].mean() < 1
    for (x, y), touching in tiles_by_block(positions, SIZE, 256).items():
        box = (x, y, min(x + 256, width), min(y + 256, height))
        block = blend([layers[index] for index in touching], EVEN, (255, 255, 255), box)
        assert np.abs(block - whole[y : y + 256, x : x + 256].astype(int)).max() <= 1


def test_a_matched_tile_prevails_over_a_guessed_one_and_holes_are_glass():
    tissue, blank = np.full((2, 240, 320, 3), np.reshape([100, 230], (2, 1, 1, 1)), np.uint8)
    layers = [
        Layer(tissue, np.array([0.0, 0.0]), (1, 1, 1), matched=True),
        Layer(blank, np.array([220.0, 0.0]), (1, 1, 1), matched=False),
    ]
    picture = blend(layers, EVEN, (1, 2, 3), (0, 0, 600, 240))
    assert picture[120, [290, 400, 580]].tolist() == [[100] * 3, [230] * 3, [1, 2, 3]]


@pytest.mark.parametrize("pixel_size_um", [0.25, None])
def test_openslide_reads_every_level_of_the_pyramid(tmp_path, pixel_size_um):
    colours = np.random.default_rng(0).integers(0, 256, (12, 24, 3), np.uint8)
    picture = cv2.resize(colours, (4301, 2103))
    write_pyramid(tmp_path / "a.tiff", encode_tiles(picture), (4301, 2103), pixel_size_um)
    with openslide.OpenSlide(tmp_path / "a.tiff") as slide:
        assert slide.level_dimensions == ((4301, 2103), (1076, 526), (269, 132))
        stated = slide.properties.get("openslide.mpp-x")
        assert (stated and float(stated)) == pixel_size_um
        for level, size in enumerate(slide.level_dimensions):
            read = np.asarray(slide.read_region((0, 0), level, size).convert("RGB"))
            expected = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
            assert cv2.absdiff(read, expected).mean() < 5

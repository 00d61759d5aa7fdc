import cv2
import numpy as np
import pytest

from parfocal.cells.segmentation.luv import to_luv
from parfocal.cells.segmentation.meanshift import cluster_colours
from parfocal.cells.segmentation.regions import connected_regions

CENTRES = np.array([(90, 0, 0), (70, 20, -5), (30, 10, -60)])


def stripes(centres, spread):
    """A stripe of noisy colour around each centre, and each pixel's stripe."""
    truth = np.repeat(np.arange(len(centres)), 40)[:, None].repeat(100, axis=1)
    noise = np.random.default_rng(0).normal(0, spread, (*truth.shape, 3))
    return (np.array(centres)[truth] + noise).astype(np.float32), truth


def test_luv_is_in_true_units():
    image = np.random.default_rng(0).integers(0, 256, (30, 30, 3), np.uint8)
    image[0, :2] = [(0, 0, 0), (255, 255, 255)]
    expected = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Luv)
    assert to_luv(image) == pytest.approx(expected, abs=0.05)


def test_modes_and_clusters_of_a_known_mixture():
    colours, truth = stripes(CENTRES, 2.5)
    palette = cluster_colours(colours, radius=4.0, min_pixels=50)
    assert len(palette.modes) == 3
    assert np.abs(palette.modes[palette.cluster_map] - CENTRES[truth]).max() < 1


def test_seeds_are_spaced_and_avoid_sparse_colours():
    colours, _ = stripes(CENTRES, 2.5)
    colours[0, :10] = 50, -60, 60
    seeds = cluster_colours(colours, radius=4.0, min_pixels=50).seeds
    assert np.linalg.norm(seeds[:, None] - seeds, axis=2)[~np.eye(len(seeds), dtype=bool)].min() > 4
    assert np.linalg.norm(seeds[:, None] - CENTRES, axis=2).min(axis=1).max() < 15


def test_a_plateau_without_a_valley_is_one_cluster():
    ramp = np.zeros((100, 400, 3), np.float32)
    ramp[..., 0] = np.linspace(30, 80, 400)
    ramp += np.random.default_rng(0).normal(0, 1, ramp.shape)
    assert len(cluster_colours(ramp, radius=4.0, min_pixels=50).modes) == 1


@pytest.mark.parametrize(("radius", "clusters"), [(2.0, 2), (10.0, 1)])
def test_the_radius_sets_the_resolution(radius, clusters):
    colours, _ = stripes([(60, 0, 0), (67, 0, 0)], 1)
    assert len(cluster_colours(colours, radius=radius, min_pixels=50).modes) == clusters


def test_small_regions_go_to_their_neighbours():
    clusters = np.zeros((40, 60), np.int32)
    clusters[:, 20:40] = 1
    clusters[5:9, 5:9] = clusters[10:14, 38:42] = 2
    expected = np.tile(np.arange(60) // 20, (40, 1))
    regions = connected_regions(clusters, min_pixels=17)
    assert (regions != expected).sum() <= 2  # at most the ties
    assert connected_regions(clusters, min_pixels=16).max() == 4
    assert not connected_regions(clusters, min_pixels=10_000).any()

import cv2
import numpy as np
import pytest

from parfocal.cells import texture
from parfocal.cells.texture import FEATURES, RANK, TILE, pack_texture, window_features

EVERYWHERE = np.ones((90, 90), bool)


def grain(sigma, seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(90, 90)), (0, 0), sigma)
    return 120 + 20 * noise / noise.std()


def packed(sigma, seed=0):
    return pack_texture(window_features(grain(sigma, seed), EVERYWHERE))


def gaussian(packed):
    mean, axes, residual = texture.unpack_texture(packed)
    return mean, axes.T @ axes + residual * np.eye(FEATURES)


def test_a_window_holds_the_least_squares_weights_and_error_of_each_neighbourhood():
    grey, mask = grain(1.5), np.zeros((90, 90), bool)
    first = 2 * TILE - max(texture.REACHES)
    mask[first : first + 3 * TILE, first : first + 3 * TILE] = True  # exactly one window
    y, x = np.nonzero(mask)
    expected = []
    for reach in (2, 3, 4):
        steps = reach * np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
        pairs = [grey[y + dy, x + dx] + grey[y - dy, x - dx] for dy, dx in steps]
        weights, squares, *_ = np.linalg.lstsq(np.column_stack([*pairs, y * 0 + 1]), grey[mask])
        expected += [*weights[:4], np.sqrt(squares[0] / len(y)) / texture.ERROR_UNIT]
    assert np.abs(window_features(grey, mask) - expected).max(axis=1).min() < 1e-3


def test_features_ignore_brightness_and_only_the_errors_follow_contrast():
    plain = window_features(grain(1.5), EVERYWHERE)
    changed = window_features(2 * grain(1.5) - 90, EVERYWHERE)
    assert changed == pytest.approx(plain * np.tile([1, 1, 1, 1, 2], 3), abs=1e-3)


def test_packing_keeps_the_mean_the_main_axes_and_the_total_variance():
    features = window_features(grain(1.5), EVERYWHERE)
    mean, covariance = gaussian(pack_texture(features))
    kept = np.linalg.eigvalsh(covariance) - texture.LEAST_VARIANCE
    true = np.linalg.eigvalsh(np.cov(features, rowvar=False, bias=True))
    assert mean == pytest.approx(features.mean(axis=0))
    assert kept[-RANK:] == pytest.approx(true[-RANK:])
    assert kept.sum() == pytest.approx(true.sum())


def test_the_low_rank_distances_equal_their_dense_definitions():
    query, reference = packed(1), packed(2)
    (mean, covariance), (other_mean, other) = gaussian(query), gaussian(reference)
    gap, average = mean - other_mean, (covariance + other) / 2
    volumes = np.linalg.det(average) / np.sqrt(np.linalg.det(covariance) * np.linalg.det(other))
    assert texture.mahalanobis(query, reference[None])[0] == pytest.approx(
        np.sqrt(gap @ np.linalg.solve(other, gap))
    )
    assert texture.bhattacharyya(query, reference[None])[0] == pytest.approx(
        gap @ np.linalg.solve(average, gap) / 8 + np.log(volumes) / 2
    )


@pytest.mark.parametrize("distance", [texture.mahalanobis, texture.bhattacharyya])
def test_the_same_grain_is_nearer_than_a_finer_or_a_coarser_one(distance):
    references = np.array([packed(1.5), packed(1.5, 1), packed(1, 2), packed(2.5, 3)])
    itself, alike, *others = distance(packed(1.5), references)
    assert itself == pytest.approx(0, abs=1e-9)
    assert alike < min(others) / 2

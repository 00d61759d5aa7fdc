import numpy as np
import pytest

from parfocal.cells.fourier import elliptic_coefficients, normalised_shape, shape_invariants

ANGLES = np.linspace(0, 2 * np.pi, 400, endpoint=False)


def blob(seed):
    rng = np.random.default_rng(seed)
    waves = (rng.uniform(0.03, 0.15) * np.cos(n * ANGLES + rng.uniform(0, 6)) for n in (2, 3, 4))
    return (1 + sum(waves))[:, None] * np.column_stack([1.4 * np.cos(ANGLES), np.sin(ANGLES)])


def test_coefficients_are_the_fourier_integrals_along_the_contour():
    corners = np.array([[0.0, 0], [7, 1], [9, 6], [4, 3], [1, 8]])
    closed = np.vstack([corners, corners[:1]])
    travelled = np.append(0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1)))
    even = np.linspace(0, travelled[-1], 20_000, endpoint=False)
    for axis in (0, 1):
        spectrum = 2 * np.fft.rfft(np.interp(even, travelled, closed[:, axis]))[1:11] / len(even)
        expected = np.column_stack([spectrum.real, -spectrum.imag])
        assert elliptic_coefficients(corners)[:, axis] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_invariants_ignore_place_turn_size_start_and_direction(seed):
    rng = np.random.default_rng(seed)
    cos, sin = np.cos(turn := rng.uniform(0, 2 * np.pi)), np.sin(turn)
    moved = blob(seed) @ [[cos, sin], [-sin, cos]] * rng.uniform(5, 50) + rng.uniform(0, 99, 2)
    moved = np.roll(moved, rng.integers(400), axis=0)[:: rng.choice([1, -1])]
    assert len(shape_invariants(moved)) == 40
    assert shape_invariants(moved) == pytest.approx(shape_invariants(blob(seed)), abs=1e-9)


def test_different_shapes_have_different_invariants():
    assert np.linalg.norm(shape_invariants(blob(0)) - shape_invariants(blob(1))) > 0.05


def test_the_normalised_shape_is_the_contour_lying_along_x():
    upright_ellipse = np.column_stack([20 * np.cos(ANGLES), 40 * np.sin(ANGLES)]) + 70
    shape = normalised_shape(shape_invariants(upright_ellipse))
    width, height = np.ptp(shape, axis=0)
    assert width / height == pytest.approx(2, rel=0.01)
    assert np.hypot(shape[:, 0] / width, shape[:, 1] / height) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("contour", [[[3, 3]], [[3, 3], [4, 3]], [[0, 0], [0, 5], [0, 5]]])
def test_a_dot_or_a_line_has_finite_invariants(contour):
    assert np.isfinite(shape_invariants(np.array(contour))).all()

"""A closed contour as elliptic Fourier coefficients, invariant to place, turn and size.

Kuhl and Giardina, "Elliptic Fourier features of a closed contour", 1982.
"""

import numpy as np

HARMONICS = 10  # beyond these, Comaniciu and Meer found the coefficients to be mostly noise
ORDERS = np.arange(1, HARMONICS + 1)
DRAWN_POINTS = 96
DRAWING_PHASES = np.outer(np.linspace(0, 2 * np.pi, DRAWN_POINTS, endpoint=False), ORDERS)
DRAWING_WAVES = np.dstack([np.cos(DRAWING_PHASES), np.sin(DRAWING_PHASES)]).reshape(
    DRAWN_POINTS, -1
)
PIXEL_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def elliptic_coefficients(contour: np.ndarray) -> np.ndarray:
    """Compute the (HARMONICS, 2, 2) matrices [[a, b], [c, d]] of a polygon of (x, y) points.

    Harmonic n adds its matrix times (cos nt, sin nt), as t goes evenly along the polygon.
    """
    steps = np.diff(contour, axis=0, append=contour[:1])
    lengths = np.hypot(steps[:, 0], steps[:, 1])
    steps, lengths = steps[lengths > 0], lengths[lengths > 0]
    perimeter = lengths.sum()
    travelled = np.append(0, np.cumsum(lengths))
    turns = np.exp(2j * np.pi / perimeter * travelled)
    waves = np.diff(np.cumprod(np.broadcast_to(turns, (HARMONICS, len(turns))), axis=0))
    sums = waves @ (steps / lengths[:, None])
    sums *= perimeter / (2 * np.pi**2 * ORDERS[:, None] ** 2)
    return np.stack([sums.real, sums.imag], axis=-1)


def shape_invariants(contour: np.ndarray) -> np.ndarray:
    """Describe a polygon by 40 numbers that ignore its place, turn, size, start and direction."""
    if (contour == contour[0]).all():
        contour = contour[0] + PIXEL_CORNERS
    harmonics = elliptic_coefficients(contour.astype(np.float64))
    if np.linalg.det(harmonics[0]) < 0:
        harmonics[:, :, 1] *= -1  # go round the other way
    (a, b), (c, d) = harmonics[0]
    major_axis_phase = np.arctan2(2 * (a * b + c * d), a * a + c * c - b * b - d * d) / 2
    harmonics = harmonics @ _rotations(ORDERS * major_axis_phase)
    x, y = harmonics[0, :, 0]
    harmonics = _rotations(-np.arctan2(y, x)) @ harmonics / np.hypot(x, y)
    # Starting at the other end of the major axis negates the even harmonics: settle on one end.
    even = harmonics[1::2]
    if np.sum(even**3) < 0:
        even *= -1
    return harmonics.ravel()


def normalised_shape(invariants: np.ndarray) -> np.ndarray:
    """Rebuild the (n, 2) outline that the invariants stand for, its major semi-axis 1 along x."""
    return DRAWING_WAVES @ invariants.reshape(HARMONICS, 2, 2).mT.reshape(-1, 2)


def _rotations(angles: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.array([[cos, sin], [-sin, cos]]).T

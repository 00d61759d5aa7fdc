"""How well two band-passed pictures agree, and which small move would make them agree better.

They are compared in small cells, each with a gain of its own, so that a vignette does not matter
and ink spoils only the cells that it touches.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.compiled import kernel

CELL_SIDE = 16
BORDER = 2
AGREES = 0.7  # a cell with this correlation shows the same things in both pictures
FULL_WEIGHT = 0.25  # from this share of an agreeing cell's energy, a cell counts fully
# Ink is a square of this side, within so many grey levels, and below this share of the brightest.
COVER_SIDE, COVER_SPREAD, COVER_DARK = 9, 3, 0.5
OUTLIER_SHARE = 0.33  # the share of a field that dust, pen edges and folds may spoil
MAX_LOCAL_SHIFT = 1.0  # what lens distortion may do to a cell, in its pixels
MODEL_ERROR = 0.02  # the share of its energy that even a true match leaves unexplained
NOISE_ENERGY = 0.3 * CELL_SIDE**2
RIDGE = 0.05  # keeps a cell that shows one edge from sliding along it
# A derivative of fourth order. The usual one is too low at this band, and steps would overshoot.
NEAR, FAR = np.float32(8 / 12), np.float32(1 / 12)
TINY = 1e-6


class Agreement(NamedTuple):
    correlation: float  # the mean over the cells that show something
    floor: float  # all but OUTLIER_SHARE of them correlate at least this well
    weighted_floor: float  # the same, if each has a weight in proportion to what it shows
    cells: int  # how many agree


class Comparison:
    """Of a field, `seen`, with the slide under it, `scanned`."""

    def __init__(self, seen: np.ndarray, scanned: np.ndarray) -> None:
        sums = _cell_sums(seen, scanned)
        self._grid = sums.shape[1:]
        x, y, self._ff, self._ss, self._fs, *gradients = sums.reshape(len(sums), -1)
        self._xx, self._xy, self._yy, xf, yf, xs, ys = gradients
        self.centres = x + 1j * y
        self._gain = np.maximum(self._fs, TINY) / (self._ss + TINY)
        self._pull = np.stack([xf / self._gain - xs, yf / self._gain - ys])
        self.correlations = self._fs / np.sqrt((self._ff + TINY) * (self._ss + TINY))

    def correction(self, on_slide: np.ndarray) -> tuple[complex, complex]:
        """Take a Gauss-Newton step: z in the field shows the scan's `turn * z + shift`."""
        explained = np.maximum(self.correlations, 0) ** 2 * on_slide
        # The inverse of each cell's residual variance, kept finite for perfect and empty cells.
        weights = explained / (1 + MODEL_ERROR - explained) / (self._ss + NOISE_ENERGY)
        x, y = self.centres.real, self.centres.imag
        one, zero = np.ones_like(x), np.zeros_like(x)
        along_x, along_y = np.array([[x, -y, one, zero], [y, x, zero, one]])
        normal = (along_x * self._xx + along_y * self._xy) * weights @ along_x.T
        normal += (along_x * self._xy + along_y * self._yy) * weights @ along_y.T
        pull = along_x @ (weights * self._pull[0]) + along_y @ (weights * self._pull[1])
        stretch, twist, right, down = np.linalg.solve(normal + TINY * np.eye(4), pull)
        return complex(1 + stretch, twist), complex(right, down)

    def agreement(self, covered: np.ndarray, on_slide: np.ndarray) -> Agreement:
        """Judge the cells that are `on_slide` and not `covered` by the `occlusion_mask`."""
        correlations = self._after_local_shifts()
        agreeing = (correlations > AGREES) & on_slide
        if not agreeing.any():
            return Agreement(0, 0, 0, 0)
        energy = np.maximum(*(each / each[agreeing].mean() for each in (self._ff, self._ss)))
        excused = ~agreeing & covered[self.centres.imag.astype(int), self.centres.real.astype(int)]
        energy *= on_slide & ~excused
        weights = np.minimum(energy / FULL_WEIGHT, 1)
        return Agreement(
            correlation=float(weights @ correlations / weights.sum()),
            floor=_floor(correlations, weights),
            weighted_floor=_floor(correlations, energy),
            cells=int(agreeing.sum()),
        )

    def hopeless(self) -> bool:
        """Tell if not even the cells of the landmarks that suggested this pose look alike."""
        return bool(np.count_nonzero(self.correlations > AGREES / 2) < 2)

    def sharpness(self, cells: np.ndarray) -> float:
        """Give the log of the scan's mean squared frequency in these cells. Blur lowers it."""
        slopes = (self._xx + self._yy)[cells].sum()
        return math.log((slopes + TINY) / (self._ss[cells].sum() + TINY))

    def clearest(self) -> complex:
        """Find the centre of the cell round which the field shows the most that agrees."""
        shown = np.sqrt(self._ss) * (self.correlations > AGREES)
        around = cv2.blur(shown.reshape(self._grid), (3, 3), borderType=cv2.BORDER_CONSTANT)
        return complex(self.centres[around.argmax()])

    def _after_local_shifts(self) -> np.ndarray:
        """Give the correlations if each cell could move a little by itself, to first order."""
        ridge = RIDGE * (self._xx + self._yy) + TINY
        xx, yy, (x, y) = self._xx + ridge, self._yy + ridge, self._pull
        shift = np.stack([yy * x - self._xy * y, xx * y - self._xy * x]) / (xx * yy - self._xy**2)
        near = np.hypot(*shift) < MAX_LOCAL_SHIFT
        gained = near * (shift * self._pull).sum(axis=0) / (self._ss + TINY)
        return np.minimum(self.correlations * np.sqrt(1 + gained), 1)


def _floor(correlations: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(correlations)
    votes = np.cumsum(weights[order])
    return float(correlations[order[np.searchsorted(votes, OUTLIER_SHARE * votes[-1])]])


def occlusion_mask(grey: np.ndarray) -> np.ndarray:
    """Mark where a cell's centre would be spoilt by ink or the black round an eyepiece."""
    smooth = cv2.blur(cv2.convertScaleAbs(grey), (3, 3))
    spread = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((COVER_SIDE,) * 2, np.uint8))
    covered = (spread <= COVER_SPREAD) & (smooth < int(COVER_DARK * smooth.max()))
    reach = np.ones((2 * CELL_SIDE + COVER_SIDE,) * 2, np.uint8)
    return cv2.dilate(covered.view(np.uint8), reach).view(bool) if covered.any() else covered


@kernel("float32[:, :]", "float32[:, :]")
def _cell_sums(seen: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    """Give each cell's centre, and sums of products of field f, scan s, and s's gradient x, y."""
    height, width = seen.shape[0] - 2 * BORDER, seen.shape[1] - 2 * BORDER
    rows, columns = max(height // CELL_SIDE, 1), max(width // CELL_SIDE, 1)
    sums = np.zeros((12, rows, columns))
    for row in range(rows):
        top, bottom = BORDER + row * height // rows, BORDER + (row + 1) * height // rows
        for column in range(columns):
            left = BORDER + column * width // columns
            right = BORDER + (column + 1) * width // columns
            ff = ss = fs = xx = xy = yy = xf = yf = xs = ys = np.float32(0)
            for v in range(top, bottom):
                field, line = seen[v, left:right], scanned[v, left - 2 : right + 2]
                up, far_up = scanned[v - 1, left:right], scanned[v - 2, left:right]
                down, far_down = scanned[v + 1, left:right], scanned[v + 2, left:right]
                for u in range(len(field)):
                    f, s = field[u], line[u + 2]
                    x = NEAR * (line[u + 3] - line[u + 1]) - FAR * (line[u + 4] - line[u])
                    y = NEAR * (down[u] - up[u]) - FAR * (far_down[u] - far_up[u])
                    ff, ss, fs = ff + f * f, ss + s * s, fs + f * s
                    xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
                    xf, yf, xs, ys = xf + x * f, yf + y * f, xs + x * s, ys + y * s
            sums[0, row, column], sums[1, row, column] = (left + right) / 2, (top + bottom) / 2
            for index, total in enumerate((ff, ss, fs, xx, xy, yy, xf, yf, xs, ys)):
                sums[2 + index, row, column] = total
    return sums

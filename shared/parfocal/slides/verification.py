"""Confirm and refine a pose by comparing pixels. Matched points alone let wrong answers through.

Field and slide are band-passed and compared in small cells, each with a gain of its own, so that
neither a vignette nor a tone curve matters, and ink spoils only the cells that it touches.
"""

import math
from typing import NamedTuple

import numpy as np

from parfocal.compiled import kernel
from parfocal.images.slide import Slide
from parfocal.slides.field import Field
from parfocal.slides.landmarks import band_pass
from parfocal.slides.pose import compose, similarity, step_of

WORKING_SIDE = 280  # at most; the geometric mean of width and height
CELL = 16
SIGMAS = (0.8, 2.4)
MAX_STEPS = 8
SETTLED_PX = 0.15
HOPELESS = 0.25
FLAT = 0.2


class Match(NamedTuple):
    matrix: np.ndarray
    correlation: float
    cells: float


def verify(field: Field, slide: Slide, matrix: np.ndarray) -> Match:
    step = step_of(matrix)
    finest = max(1, step * 0.9, step * math.sqrt(math.prod(field.size)) / WORKING_SIDE)
    shrink = 2 ** math.ceil(math.log2(finest)) / step
    seen = band_pass(field.shrunk(shrink), *SIGMAS)
    size = seen.shape[::-1]
    matrix = compose(matrix, similarity(shrink, 0))
    for _ in range(MAX_STEPS):
        scanned = band_pass(slide.view(matrix, size, grey=True), *SIGMAS)
        cells = _compare_cells(seen, scanned)
        stretch, shift, correlation, count = _correction(cells)
        matrix = compose(matrix, similarity(1 + stretch, shift))
        middle = complex(*size) / 2
        if (
            abs(shift + stretch * middle) + abs(stretch * middle) < SETTLED_PX
            or correlation < HOPELESS
        ):
            break
    return Match(compose(matrix, similarity(1 / shrink, 0)), correlation, count)


def _correction(cells: np.ndarray) -> tuple[complex, complex, float, float]:
    x, y, ff, ss, fs, xx, xy, yy, xf, yf, xs, ys = cells.T
    gain = np.maximum(fs, 1e-6) / (ss + 1e-6)
    rho = fs / np.sqrt((ff + 1e-3) * (ss + 1e-3))
    weight = np.maximum(rho, 0) ** 2 / (1.02 - rho**2) / (ss + CELL**2 * 0.3)
    bx, by = xf / gain - xs, yf / gain - ys
    one, zero = np.ones_like(x), np.zeros_like(x)
    jx, jy = np.stack([x, -y, one, zero]), np.stack([y, x, zero, one])
    normal = (jx * xx + jy * xy) * weight @ jx.T + (jx * xy + jy * yy) * weight @ jy.T
    a = np.linalg.solve(normal + 1e-6 * np.eye(4), jx @ (weight * bx) + jy @ (weight * by))
    level = np.percentile(ss[ff > 0.05 * np.median(ff)], 80) if ff.any() else 1
    g2 = (weight @ fs / (weight @ ss + 1e-9)) ** 2
    say = np.minimum(ff / (g2 * level * FLAT + 1e-9), 1)
    order = np.argsort(rho)
    total = np.cumsum(say[order])
    return (
        complex(*a[:2]),
        complex(*a[2:]),
        float(rho[order][np.searchsorted(total, total[-1] / 2)]),
        float(say[rho > 0.7].sum()),
    )


@kernel
def _compare_cells(seen: np.ndarray, scanned: np.ndarray) -> np.ndarray:
    height, width = seen.shape
    rows, columns = max((height - 4) // CELL, 1), max((width - 4) // CELL, 1)
    cells = np.zeros((rows * columns, 12))
    for row in range(rows):
        y0, y1 = 2 + row * (height - 4) // rows, 2 + (row + 1) * (height - 4) // rows
        for column in range(columns):
            x0, x1 = 2 + column * (width - 4) // columns, 2 + (column + 1) * (width - 4) // columns
            ff = ss = fs = xx = xy = yy = xf = yf = xs = ys = np.float32(0)
            for y in range(y0, y1):
                for x in range(x0, x1):
                    f, s = seen[y, x], scanned[y, x]
                    dx = (scanned[y, x + 1] - scanned[y, x - 1]) * np.float32(0.5)
                    dy = (scanned[y + 1, x] - scanned[y - 1, x]) * np.float32(0.5)
                    ff, ss, fs = ff + f * f, ss + s * s, fs + f * s
                    xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
                    xf, yf, xs, ys = xf + dx * f, yf + dy * f, xs + dx * s, ys + dy * s
            cell = cells[row * columns + column]
            cell[0], cell[1] = (x0 + x1) / 2, (y0 + y1) / 2
            for index, value in enumerate((ff, ss, fs, xx, xy, yy, xf, yf, xs, ys)):
                cell[2 + index] = value
    return cells

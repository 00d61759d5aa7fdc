"""A drawn blood smear. It looks like one to the product, and is no model of real cells."""

from dataclasses import dataclass

import cv2
import numpy as np

from parfocal.contracts.base import Point

PIXEL_SIZE_UM = 0.2
CAMERA_PIXEL_SIZE_UM = 0.25
RED_CELL_RADIUS_PX = 18
CELL_IMAGE_SIDE = 192
WHITE_CELL_SPACING_PX = 320
GLASS = np.array([246, 238, 232], np.float32)

# Optical densities of red, green and blue.
RED_CELL = np.array([0.16, 0.42, 0.36], np.float32)
CHROMATIN = np.array([1.05, 1.85, 0.6], np.float32)

Blob = tuple[float, float, float]  # x, y and radius, in radii of the cell


@dataclass(frozen=True)
class Kind:
    radius_px: float
    cytoplasm: tuple[float, float, float]  # optical density
    grain: float  # of the cytoplasm
    chromatin: float  # relative density
    nucleus: tuple[Blob, ...]


KINDS = {
    "eosinophil": Kind(
        33, (0.2, 0.8, 0.62), 0.3, 1.0, ((-0.36, -0.15, 0.33), (0, -0.3, 0.14), (0.36, -0.15, 0.33))
    ),
    "lymphocyte": Kind(23, (0.5, 0.46, 0.14), 0.04, 1.15, ((0.08, 0, 0.76),)),
    "monocyte": Kind(
        41, (0.4, 0.46, 0.17), 0.08, 0.8, ((-0.3, 0.1, 0.4), (0, -0.2, 0.42), (0.3, 0.1, 0.4))
    ),
    "neutrophil": Kind(
        31,
        (0.2, 0.36, 0.17),
        0.15,
        1.1,
        ((-0.42, 0.22, 0.25), (-0.27, -0.22, 0.24), (0.16, -0.36, 0.25), (0.42, 0.04, 0.24)),
    ),
}


@dataclass(frozen=True)
class WhiteCell:
    label: str
    centre: Point


@dataclass(frozen=True)
class Smear:
    image: np.ndarray
    mask: np.ndarray  # 0, 128 for cytoplasm, 255 for nucleus
    cells: list[WhiteCell]


def draw_smear(width: int, height: int, seed: int) -> Smear:
    """Draw white cells of every kind in turn, well apart, among red cells."""
    rng = np.random.default_rng(seed)
    centres = _scattered(width, height, WHITE_CELL_SPACING_PX, 0.3, rng)
    labels = rng.permutation(np.resize(list(KINDS), len(centres))).tolist()
    cells = [
        WhiteCell(label, (x, y)) for label, (x, y) in zip(labels, centres.tolist(), strict=True)
    ]
    return _draw(width, height, cells, rng)


def draw_cell(label: str, seed: int) -> Smear:
    """Draw one white cell in the middle of a small image."""
    rng = np.random.default_rng([seed, list(KINDS).index(label)])
    middle = CELL_IMAGE_SIDE / 2
    return _draw(CELL_IMAGE_SIDE, CELL_IMAGE_SIDE, [WhiteCell(label, (middle, middle))], rng)


def photographed(image: np.ndarray, seed: int) -> np.ndarray:
    """Show a drawn cell as a camera at 40x would: turned, blurred and noisy.

    A library of faultless cells would know no camera's.
    """
    rng = np.random.default_rng(seed)
    middle, zoom = (CELL_IMAGE_SIDE / 2,) * 2, PIXEL_SIZE_UM / CAMERA_PIXEL_SIZE_UM
    turn = cv2.getRotationMatrix2D(middle, rng.uniform(0, 360), zoom)
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.1, 0.7))
    light = cv2.warpAffine(soft, turn, image.shape[1::-1], borderValue=GLASS.tolist())
    return (light + rng.normal(0, rng.uniform(0, 3), image.shape)).clip(0, 255).astype(np.uint8)


def _draw(width: int, height: int, cells: list[WhiteCell], rng: np.random.Generator) -> Smear:
    density = np.zeros((height, width, 3), np.float32)
    mask = np.zeros((height, width), np.uint8)
    reds = _scattered(width, height, 2.9 * RED_CELL_RADIUS_PX, 0.3, rng)
    reds = reds[rng.random(len(reds)) < 0.7]
    for cell in cells:
        room = KINDS[cell.label].radius_px * 1.1 + RED_CELL_RADIUS_PX * 1.2
        reds = reds[np.hypot(*(reds - cell.centre).T) > room]
        _draw_white_cell(density, mask, cell, rng)
    for x, y in reds:
        _draw_red_cell(density, (x, y), rng)
    light = GLASS * np.exp(-cv2.GaussianBlur(density, (0, 0), 0.7))
    light += rng.standard_normal(light.shape, np.float32) * 1.2
    return Smear(light.clip(0, 255).astype(np.uint8), mask, cells)


def _scattered(
    width: int, height: int, spacing: float, jitter: float, rng: np.random.Generator
) -> np.ndarray:
    xs, ys = (np.arange(spacing / 2, side - spacing / 3, spacing) for side in (width, height))
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    return grid + rng.uniform(-jitter, jitter, grid.shape) * spacing


def _around(
    shape: tuple[int, ...], centre: Point, radius: float, rng: np.random.Generator
) -> tuple[tuple[slice, slice], np.ndarray]:
    """Give a window, and its pixels as complex numbers in radii, turned and slightly squeezed."""
    (x, y), reach = centre, radius * 1.3
    rows = slice(max(int(y - reach), 0), min(int(y + reach) + 1, shape[0]))
    columns = slice(max(int(x - reach), 0), min(int(x + reach) + 1, shape[1]))
    ys, xs = np.ogrid[rows, columns]
    turned = (xs + 0.5 - x + 1j * (ys + 0.5 - y)) * np.exp(2j * np.pi * rng.random()) / radius
    squeeze = rng.uniform(0.94, 1.06)
    return (rows, columns), turned.real * squeeze + 1j * turned.imag / squeeze


def _draw_red_cell(density: np.ndarray, centre: Point, rng: np.random.Generator) -> None:
    window, place = _around(density.shape, centre, RED_CELL_RADIUS_PX * rng.normal(1, 0.05), rng)
    pallor = rng.uniform(0.3, 0.7) * np.exp(-((abs(place - rng.normal(0, 0.08)) / 0.45) ** 2))
    thickness = (abs(place) < 1) * (1 - pallor) * rng.uniform(0.85, 1.15)
    density[window] += thickness[..., None] * RED_CELL


def _draw_white_cell(
    density: np.ndarray, mask: np.ndarray, cell: WhiteCell, rng: np.random.Generator
) -> None:
    kind = KINDS[cell.label]
    window, place = _around(density.shape, cell.centre, kind.radius_px * rng.normal(1, 0.04), rng)

    def mottle(strength: float, size_px: float) -> np.ndarray:
        noise = cv2.GaussianBlur(rng.standard_normal(place.shape), (0, 0), size_px)
        return (1 + strength * noise / noise.std())[..., None] * rng.normal(1, 0.04)

    blobs = np.array(kind.nucleus) + rng.normal(0, 0.015, (len(kind.nucleus), 3))
    body = abs(place) < 1
    nucleus = body & np.any([abs(place - complex(x, y)) < radius for x, y, radius in blobs], axis=0)
    density[window][body] = (mottle(kind.grain, 0.9) * kind.cytoplasm)[body]
    density[window][nucleus] = (mottle(0.1, 1.5) * CHROMATIN * kind.chromatin)[nucleus]
    mask[window][body] = 128
    mask[window][nucleus] = 255

"""Hard films with known truth, made from easy ones: other stains, sheets of cells, lettering."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.cells.outline import Box

GLASS = np.array([245, 230, 215], np.float32)
SURROUND = 0.45  # of the glass; what is darker in every colour holds no dye
# Densities of red, green and blue, for each unit of a red cell's density in green.
HUES = {"blue": (1, 0.95, 0.35), "purple": (0.6, 1, 0.33), "magenta": (0.15, 1, 0.35)}


class CutOut(NamedTuple):
    light: np.ndarray  # the share that passes, in RGB
    mask: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, mask: np.ndarray, zoom: float = 1, *, glass: object) -> CutOut:
        light, mask = (
            cv2.resize(
                part.astype(np.float32), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
            )
            for part in (pixels / np.asarray(glass), mask > 0)
        )
        rows, columns = np.nonzero(mask > 0.5)
        tight = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        return cls(light[tight], mask[tight] > 0.5)

    @property
    def radius(self) -> float:
        return math.sqrt(self.mask.sum() / math.pi)


def glass_of(image: np.ndarray) -> np.ndarray:
    return np.percentile(image[::3, ::3], 97, axis=(0, 1))


def stained(
    image: np.ndarray, depth: float, hue: str | None = None, white_cells: Sequence[Box] = ()
) -> np.ndarray:
    """Multiply every density by `depth`, and give all but the white cells the hue."""
    glass = glass_of(image) + 1
    density = depth * np.log(glass / (image + 1.0))
    if hue:
        shifted = (image.max(axis=2) > SURROUND * glass.max()).astype(np.float32)
        for x0, y0, x1, y1 in white_cells:
            cv2.ellipse(shifted, (((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0), 0), 0, -1)
        shifted = cv2.GaussianBlur(shifted, (0, 0), 1)[..., None]
        density += shifted * (density[..., 1:2] * HUES[hue] - density)
    return (glass * np.exp(-density) - 1).clip(0, 255).astype(np.uint8)


def sheet(cells: Sequence[CutOut], count: int, spacing: float, seed: int = 0) -> np.ndarray:
    """Pack cells on glass, each as high as it fits. At a `spacing` under 1, they overlap."""
    rng = np.random.default_rng(seed)
    chosen = [cells[index] for index in rng.integers(len(cells), size=count)]
    margin = max(max(cell.mask.shape) for cell in chosen)
    xs = np.arange(0, 1.8 * spacing * np.mean([cell.radius for cell in chosen]) * count**0.5, 2)
    placed = np.empty((0, 3))
    for cell in chosen:
        x, y, radius = placed[-4 * math.isqrt(count) :].T[..., None]
        room = (spacing * (radius + cell.radius)) ** 2 - (xs - x) ** 2
        ys = np.where(room > 0, y + np.sqrt(abs(room)), 0).max(axis=0, initial=0)
        best = np.argmin(ys + rng.random(len(xs)))
        placed = np.vstack([placed, (xs[best], ys[best], cell.radius)])
    width, height = placed[:, :2].max(axis=0).astype(int) + 2 * margin
    light = np.ones((height, width, 3), np.float32)
    for cell, (x, y, _) in zip(chosen, placed + margin, strict=True):
        rows, columns = cell.mask.shape
        under = light[int(y - rows / 2) :, int(x - columns / 2) :][:rows, :columns]
        under += cv2.GaussianBlur(cell.mask.astype(np.float32), (0, 0), 0.8)[..., None] * (
            cell.light - under
        )
    return (light * GLASS).clip(0, 255).astype(np.uint8)


def side_by_side(*images: np.ndarray) -> np.ndarray:
    """Join images that share the sheets' glass."""
    height, glass = max(map(len, images)), GLASS.tolist()
    return np.hstack(
        [
            cv2.copyMakeBorder(each, 0, height - len(each), 0, 0, cv2.BORDER_CONSTANT, value=glass)
            for each in images
        ]
    )


def on_sheet_glass(image: np.ndarray) -> np.ndarray:
    return (image / glass_of(image) * GLASS).clip(0, 255).astype(np.uint8)


def with_scale_bar(image: np.ndarray, ink: tuple[int, int, int], *, label: bool) -> np.ndarray:
    """Draw a bar and its text over the bottom of a picture, on a white label or straight on it."""
    height, width = image.shape[:2]
    image, unit = image.copy(), min(height, width) // 40
    if label:
        image[-6 * unit :, : 16 * unit] = 255
    cv2.rectangle(image, (unit, height - 2 * unit), (14 * unit, height - unit), ink, cv2.FILLED)
    cv2.putText(image, "10 um", (unit, height - 3 * unit), 0, unit / 10, ink, unit // 4 + 1)
    return image


def through_eyepiece(image: np.ndarray) -> np.ndarray:
    """Show the largest circle of a picture, dimmer towards its edge, in a black frame."""
    height, width = image.shape[:2]
    ys, xs = np.ogrid[:height, :width]
    away = np.hypot(xs - width / 2, ys - height / 2) / (min(height, width) / 2)
    lit = np.clip((1 - away) * 60, 0, 1) * (1 - 0.2 * away**2)
    framed = np.pad(image * lit[..., None], ((height // 4,) * 2, (0, 0), (0, 0)))
    return np.maximum(framed, (10, 8, 16)).astype(np.uint8)

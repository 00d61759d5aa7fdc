"""Simulated camera fields with their true matrices, cut without the product's own reader.

A matrix is 2x3 and takes field (x, y, 1) to level-0 slide (x, y). Both are continuous, with the
origin at the top-left corner of the top-left pixel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import openslide
from PIL import Image

WRONG_PX = 10.0
CORNER_DARKENING = 0.24
NOISE_LEVELS = 2.0
JPEG_QUALITY = 88
INK_RGB = (20, 45, 35)
TISSUE_DARKER_BY = 20
MASK_SIDE = 2048
MAX_DRAWS = 100_000


@dataclass(frozen=True)
class Condition:
    size: tuple[int, int] = (1024, 768)
    zoom: float = 1.0  # camera pixels per slide pixel
    gamma: float = 1.0
    blur_px: float = 0.0
    ink: bool = False
    eyepiece: bool = False
    mirrored: bool = False


CONDITIONS = {
    "plain": Condition(),
    "gamma 0.1": Condition(gamma=0.1),
    "gamma 10": Condition(gamma=10),
    "blur 6": Condition(blur_px=6),
    "half ink": Condition(ink=True),
    "eyepiece": Condition(eyepiece=True),
    "zoom 0.2": Condition(zoom=0.2),
    "zoom 0.5": Condition(zoom=0.5),
    "zoom 2": Condition(zoom=2),
    "zoom 5": Condition(zoom=5),
    "200x200": Condition(size=(200, 200)),
    "mirrored": Condition(mirrored=True),
}


@dataclass(frozen=True)
class Field:
    image: np.ndarray
    matrix: np.ndarray

    def error_px(self, matrix: np.ndarray) -> float:
        """Mean distance of the four corners from their true places, in slide pixels."""
        height, width = self.image.shape[:2]
        offsets = (np.asarray(matrix) - self.matrix) @ corners((width, height))
        return float(np.hypot(*offsets).mean())


class Specimen:
    """A file that OpenSlide reads, or an RGB array, to cut fields from."""

    def __init__(self, source: Path | str | np.ndarray) -> None:
        self._slide = (
            openslide.ImageSlide(Image.fromarray(source))
            if isinstance(source, np.ndarray)
            else openslide.open_slide(source)
        )
        self.size = self._slide.dimensions
        grey = np.asarray(self._slide.get_thumbnail((MASK_SIDE, MASK_SIDE)).convert("L"))
        self._tissue = (grey < np.percentile(grey, 95) - TISSUE_DARKER_BY).astype(np.uint8)

    def fields(
        self,
        condition: Condition | str = "plain",
        count: int = 20,
        *,
        seed: int = 0,
        min_tissue: float = 1 / 3,
    ) -> Iterator[Field]:
        """Fields at random places and rotations, wholly on the slide."""
        if isinstance(condition, str):
            condition = CONDITIONS[condition]
        rng = np.random.default_rng(seed)
        for _ in range(count):
            matrix = self._place(condition, min_tissue, rng)
            yield Field(photograph(self.cut(matrix, condition.size), condition, rng), matrix)

    def cut(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The faultless picture under a matrix, always from level 0."""
        outline = matrix @ corners(size)
        low = np.floor(outline.min(axis=1)).astype(int) - 3
        extent = np.ceil(outline.max(axis=1)).astype(int) + 3 - low
        region = self._slide.read_region(low.tolist(), 0, extent.tolist())
        pixels = cv2.cvtColor(np.asarray(region), cv2.COLOR_RGBA2RGB)
        # A camera pixel averages the slide pixels that it covers.
        samples = math.ceil(np.hypot(*matrix[:, 0]) - 1e-6)
        linear = matrix[:, :2] / samples
        shift = matrix[:, 2] - low + linear @ (0.5, 0.5) - 0.5
        fine = cv2.warpAffine(
            pixels,
            np.column_stack([linear, shift]),
            (size[0] * samples, size[1] * samples),
            flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if samples == 1 else cv2.INTER_LINEAR),
        )
        return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)

    def _place(
        self, condition: Condition, min_tissue: float, rng: np.random.Generator
    ) -> np.ndarray:
        for _ in range(MAX_DRAWS):
            matrix = pose(rng.uniform(0, self.size), rng.uniform(0, 360), condition)
            outline = (matrix @ corners(condition.size)).T
            inside = (outline >= 0).all() and (outline < self.size).all()
            if inside and self._tissue_share(matrix, condition.size) >= min_tissue:
                return matrix
        raise ValueError(f"no place on this slide has enough tissue for {condition}")

    def _tissue_share(self, matrix: np.ndarray, size: tuple[int, int]) -> float:
        x, y = np.meshgrid(np.linspace(0, size[0], 32), np.linspace(0, size[1], 32))
        points = matrix @ np.stack([x.ravel(), y.ravel(), np.ones(x.size)])
        columns, rows = (points.T / self.size * self._tissue.shape[::-1]).astype(int).T
        return float(self._tissue[rows, columns].mean())


def corners(size: tuple[int, int]) -> np.ndarray:
    """A picture's corners, as columns (x, y, 1)."""
    width, height = size
    return np.array([[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]], float)


def pose(centre: np.ndarray, angle_deg: float, condition: Condition) -> np.ndarray:
    """The matrix of a field with this centre on the slide."""
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    linear = np.array([[cos, -sin], [sin, cos]]) / condition.zoom
    if condition.mirrored:
        linear[:, 0] *= -1
    return np.column_stack([linear, centre - linear @ condition.size / 2])


def photograph(image: np.ndarray, condition: Condition, rng: np.random.Generator) -> np.ndarray:
    """Apply a condition, and then the camera's faults, whose noise it therefore cannot soften."""
    height, width = image.shape[:2]
    y, x = np.ogrid[-height / 2 : height / 2, -width / 2 : width / 2]
    image = cv2.LUT(image, np.rint(255 * np.linspace(0, 1, 256) ** condition.gamma).astype("u1"))
    if condition.ink:
        direction = rng.uniform(0, 2 * np.pi)
        image[x * np.cos(direction) + y * np.sin(direction) > 0] = INK_RGB
    if condition.eyepiece:
        image[np.hypot(x, y) > min(width, height) / 2] = 0
    if condition.blur_px:
        image = cv2.GaussianBlur(image, (0, 0), condition.blur_px)
    return camera_faults(image, rng)


def camera_faults(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An RGB image after a vignette, a gain per channel, sensor noise and JPEG."""
    height, width = image.shape[:2]
    y, x = np.ogrid[-height / 2 : height / 2, -width / 2 : width / 2]
    vignette = 1 - CORNER_DARKENING * 4 * (x**2 + y**2) / (width**2 + height**2)
    lit = image * vignette[..., None].astype(np.float32) * rng.uniform(0.85, 1, 3).astype("f4")
    lit += NOISE_LEVELS * rng.standard_normal(image.shape, np.float32)
    bgr = cv2.cvtColor(np.rint(lit).clip(0, 255).astype(np.uint8), cv2.COLOR_RGB2BGR)
    _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)

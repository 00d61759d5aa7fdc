"""Simulated scans: overlapping tiles with known positions, and an unreliable stage."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from benchmarks.fields import camera_faults
from parfocal.tabular import to_csv

STAGE_ORIGIN = (-5000.0, 300.0)
SPECKS = 60


class Source(Protocol):
    def cut(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray: ...


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int] = (5, 4)  # columns, rows
    size: tuple[int, int] = (1024, 768)
    overlap: float = 0.15
    stage_error: float = 0.03  # the most, as a share of the tile's side
    angle_deg: float = 0.0  # of the grid against the tiles
    dirty: bool = False
    seed: int = 0

    def positions(self, centre: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
        """The tiles' true corners, row by row, and the corners that the stage reports."""
        rng = np.random.default_rng(self.seed)
        size = np.array(self.size)
        places = np.indices(self.shape[::-1]).reshape(2, -1).T[:, ::-1]
        cos, sin = math.cos(math.radians(self.angle_deg)), math.sin(math.radians(self.angle_deg))
        steps = (places - places.mean(axis=0)) * size * (1 - self.overlap)
        aimed = steps @ [[cos, sin], [-sin, cos]] + centre - size / 2
        truth = aimed + rng.uniform(-0.01, 0.01, aimed.shape) * size
        errors = rng.uniform(-self.stage_error, self.stage_error, aimed.shape) * size
        return truth, truth + errors + STAGE_ORIGIN

    def photograph(self, source: Source, truth: np.ndarray) -> Iterator[np.ndarray]:
        """Each tile has a vignette, a gain of its own for each channel, noise and JPEG."""
        rng = np.random.default_rng(self.seed)
        dirt = self._dirt(rng) if self.dirty else 1
        for corner in truth:
            tile = source.cut(np.column_stack([np.eye(2), corner]), self.size)
            yield camera_faults(tile * dirt, rng)

    def write(self, source: Source, centre: tuple[float, float], folder: Path) -> np.ndarray:
        """Fill the folder with tiles and positions.csv, and return the true corners."""
        truth, stage = self.positions(centre)
        folder.mkdir(parents=True)
        rows = [{"file": f"{i:04}.jpg", "x": x, "y": y} for i, (x, y) in enumerate(stage.tolist())]
        for row, tile in zip(rows, self.photograph(source, truth), strict=True):
            cv2.imwrite(str(folder / row["file"]), tile[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])
        (folder / "positions.csv").write_bytes(to_csv(["file", "x", "y"], rows))
        return truth

    def _dirt(self, rng: np.random.Generator) -> np.ndarray:
        """Specks and faint stripes, at the same place in every tile."""
        shade = np.ones(self.size[::-1], np.float32)
        for x, y in rng.integers(self.size, size=(SPECKS, 2)).tolist():
            cv2.circle(shade, (x, y), int(rng.integers(3, 10)), rng.uniform(0.5, 0.95), cv2.FILLED)
        stripes = rng.normal(1, 0.005, self.size[0])
        return (cv2.GaussianBlur(shade, (0, 0), 1.5) * stripes)[..., None]


def errors_px(found: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How far each matched tile is from its true place, with each island moved as a whole."""
    islands = [groups == group for group in np.unique(groups) if (groups == group).sum() > 1]
    misses = [(found - truth)[island] for island in islands]
    return np.array([np.hypot(*miss) for each in misses for miss in each - np.median(each, axis=0)])

"""How a slide lies on the stage, and the stops that show all of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from parfocal.contracts.base import Box, Point
from parfocal.contracts.microscope import Frame, Optics
from parfocal.errors import BadInput
from parfocal.smears.route import margin_px, seam_px


@dataclass(frozen=True)
class Bearings:
    slide_px_per_um: np.ndarray  # 2x2, of stage travel
    origin: np.ndarray  # the point of the slide that lies on the optical axis at stage (0, 0)

    @classmethod
    def of(cls, frame: Frame, optics: Optics, matrix: np.ndarray) -> Self:
        """Take bearings from a frame that was located: `matrix` takes it to the slide."""
        turned = cls(matrix[:, :2] @ np.linalg.inv(optics.matrix), np.zeros(2))
        return turned.shifted_to(frame, optics, matrix)

    def shifted_to(self, frame: Frame, optics: Optics, matrix: np.ndarray) -> Self:
        """Shift to a located frame. Keep the turn, which a small field tells less well."""
        error = (matrix - self.matrix(frame, optics)) @ (*np.divide(size_of(frame), 2), 1)
        return replace(self, origin=self.origin + error)

    def matrix(self, frame: Frame, optics: Optics) -> np.ndarray:
        """Give the matrix from the frame to the slide, by the stage alone."""
        stage_um = np.array([frame.position.x_um, frame.position.y_um]) - optics.offset_um[:2]
        centre = self.slide_px_per_um @ stage_um + self.origin
        return self.matrix_at(centre, optics, size_of(frame))

    def matrix_at(
        self, centre: Point | np.ndarray, optics: Optics, frame_size: tuple[int, int]
    ) -> np.ndarray:
        linear = self.slide_px_per_um @ optics.matrix
        return np.column_stack([linear, centre - linear @ frame_size / 2])

    def stage_um(self, point: Point, optics: Optics) -> Point:
        x, y = np.linalg.solve(self.slide_px_per_um, point - self.origin) + optics.offset_um[:2]
        return float(x), float(y)

    def stops(
        self, zones: Sequence[Box], optics: Optics, frame_size: tuple[int, int]
    ) -> Iterator[Point]:
        """Yield points of the slide, on one grid that is turned as the camera is, zone by zone."""
        border_px = margin_px(optics.pixel_size_um) + seam_px(optics.pixel_size_um)
        core_px = np.array(frame_size) - 2 * border_px
        if core_px.min() < border_px:
            raise BadInput("the camera's field is too small to screen with; use a weaker objective")
        grid = self.slide_px_per_um @ optics.matrix * core_px
        visited = set()
        for zone in zones:
            for node in _nodes_over(zone, grid):
                if node not in visited:
                    visited.add(node)
                    x, y = grid @ node
                    yield float(x), float(y)


def size_of(frame: Frame) -> tuple[int, int]:
    """Give a frame's (width, height) in pixels."""
    return frame.image.shape[1], frame.image.shape[0]


def _nodes_over(zone: Box, grid: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield, to and fro, the nodes whose cores reach into the zone."""
    x0, y0, x1, y1 = zone
    corners = np.linalg.solve(grid, [[x0, x1, x0, x1], [y0, y0, y1, y1]])
    columns, rows = (
        range(math.ceil(a.min() - 0.5), math.floor(a.max() + 0.5) + 1) for a in corners
    )
    reach_x, reach_y = abs(grid).sum(axis=1) / 2
    for row in rows:
        for column in columns[:: 1 if row % 2 else -1]:
            x, y = grid @ (column, row)
            if x0 - reach_x < x < x1 + reach_x and y0 - reach_y < y < y1 + reach_y:
                yield column, row

"""Outlined cells, and a cell beside its matches."""

from collections.abc import Sequence

import cv2
import numpy as np

from parfocal.contracts.base import Box
from parfocal.contracts.cells import Cell, Match, MeasuredCell, SearchResult
from parfocal.pictures import canvas

PANEL_SIDE = 150
MATCHES_A_ROW = 7


def draw_outlines(image: np.ndarray, cells: Sequence[Cell], scale: float = 1) -> np.ndarray:
    """Draw the cells' edges in green and their nuclei's in amber, on a scaled copy."""
    picture = canvas.fitted(image, scale)
    for cell in cells:
        for least, colour in ((128, canvas.GREEN), (255, canvas.AMBER)):
            part = (cell.mask >= least).astype(np.uint8)
            for ring in cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
                canvas.trace(picture, (ring[:, 0] + cell.box[:2] + 0.5) * scale, colour, 1)
    return picture


def draw_search(
    image: np.ndarray, result: SearchResult, matches: Sequence[np.ndarray]
) -> np.ndarray:
    """Draw the cell beside its matches, whose images are `matches`."""
    heading = canvas.caption(result.verdict, 18)
    if (cell := result.cell) is None:
        return canvas.stacked([heading, canvas.fitted(image, 2 * PANEL_SIDE / max(image.shape))])
    # One magnification for all, since size is part of the likeness.
    unit_um = next((match.pixel_size_um for match in result.matches if match.pixel_size_um), None)

    def scale(one: Match | MeasuredCell) -> float:
        size_um = one.pixel_size_um or (result.assumed_pixel_size_um if one is cell else None)
        return size_um / unit_um if size_um and unit_um else 1

    shown: list[Match | MeasuredCell] = [cell, *result.matches]
    extent = 1.15 * max(
        np.ptp(np.reshape(one.box, (2, 2)), axis=0).max() * scale(one) for one in shown if one.box
    )
    side = round(extent / scale(cell))
    close_up, (left, top) = _around(image, cell.box, side)
    x0, y0, x1, y1 = cell.box
    moved = cell.model_copy(update={"box": (x0 - left, y0 - top, x1 - left, y1 - top)})
    query = canvas.labelled(draw_outlines(close_up, [moved], PANEL_SIDE / side), "this cell")
    panels = [
        canvas.labelled(
            cv2.resize(
                _around(picture, match.box, round(extent / scale(match)))[0],
                (PANEL_SIDE,) * 2,
                interpolation=cv2.INTER_CUBIC,
            ),
            match.label,
            f"distance {match.distance:.2f}",
        )
        for match, picture in zip(result.matches, matches, strict=True)
        if match.box
    ]
    starts = range(0, len(panels), MATCHES_A_ROW)
    rows = [canvas.in_a_row(panels[start : start + MATCHES_A_ROW]) for start in starts]
    body = canvas.in_a_row([query, canvas.stacked(rows, margin=0)]) if rows else query
    return canvas.stacked([heading, body])


def _around(image: np.ndarray, box: Box, side: int) -> tuple[np.ndarray, tuple[int, int]]:
    """Cut out a square centred on the box, and give its corner too."""
    left, top = (box[0] + box[2] - side) // 2, (box[1] + box[3] - side) // 2
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])
    return cv2.warpAffine(image, shift, (side, side), borderValue=canvas.PAPER), (left, top)

"""Laying out panels and words."""

from collections.abc import Sequence

import cv2
import numpy as np

from parfocal.contracts.base import Point

PAPER, INK, MUTED = (255, 255, 255), (30, 34, 40), (110, 116, 125)
GREEN, AMBER = (0, 170, 90), (255, 190, 0)
GAP = 14
Colour = tuple[int, int, int]

_FONT = cv2.FontFace("sans")


def blank(width: int, height: int) -> np.ndarray:
    """Make a white RGB picture."""
    return np.full((height, width, 3), PAPER, np.uint8)


def text_width(text: str, size: int) -> int:
    """Measure the width of a line of text, in pixels."""
    return cv2.getTextSize((0, 0), text, (0, 0), _FONT, size)[2]


def write(image: np.ndarray, text: str, centre: Point, size: int, colour: Colour = INK) -> None:
    """Draw a line of text centred on a point, in place."""
    origin = (round(centre[0] - text_width(text, size) / 2), round(centre[1] + size * 0.36))
    cv2.putText(image, text, origin, colour, _FONT, size)


def caption(text: str, size: int = 16, colour: Colour = INK) -> np.ndarray:
    """Draw a strip that holds one line of text."""
    strip = blank(text_width(text, size) + 4, round(size * 1.4))
    write(strip, text, (strip.shape[1] / 2, strip.shape[0] / 2), size, colour)
    return strip


def fitted(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize an image by a factor."""
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def trace(image: np.ndarray, points: np.ndarray, colour: Colour, thickness: int = 2) -> None:
    """Draw a closed line through continuous (x, y) points, in place."""
    sixteenths = np.rint((np.asarray(points) - 0.5) * 16).astype(np.int32)
    cv2.polylines(image, [sixteenths], True, colour, thickness, cv2.LINE_AA, 4)


def stacked(panels: Sequence[np.ndarray], gap: int = GAP, margin: int = GAP) -> np.ndarray:
    """Join panels from top to bottom, aligned on the left."""
    width = max(panel.shape[1] for panel in panels)
    page = blank(width + 2 * margin, sum(len(p) + gap for p in panels) - gap + 2 * margin)
    top = margin
    for panel in panels:
        page[top : top + len(panel), margin : margin + panel.shape[1]] = panel
        top += len(panel) + gap
    return page


def in_a_row(panels: Sequence[np.ndarray]) -> np.ndarray:
    """Join panels from left to right, aligned at the top."""
    return stacked([panel.swapaxes(0, 1) for panel in panels], margin=0).swapaxes(0, 1)


def labelled(panel: np.ndarray, title: str, *notes: str) -> np.ndarray:
    """Put a title and smaller notes below a panel."""
    lines = [caption(title), *(caption(note, 14, MUTED) for note in notes)]
    return stacked([panel, *lines], gap=2, margin=0)

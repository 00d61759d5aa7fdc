"""Drawing any part of the stitched picture from the tiles that touch it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.slides.stitching.layout import Size, crop

LOBES = 3  # of the Lanczos filter, which moves a tile by part of a pixel without blurring it
# A tile's weight is a power of the distance from its edges. A high one keeps the cross-fade
# short, so most pixels come from one tile, and from the part of it where the lens is best.
SHARPNESS = 6
WEIGHT_SCALE = 30  # keeps that power within the range of float32
UNMATCHED_WEIGHT = 1e-5  # so that misplaced glass does not cover a neighbour's tissue


class Layer(NamedTuple):
    pixels: np.ndarray
    position: np.ndarray
    gain: Sequence[float]
    matched: bool


def canvas_size(positions: np.ndarray, size: Size) -> Size:
    """Give the (width, height) that holds tiles of `size` at these positions."""
    width, height = np.rint(positions.max(axis=0)).astype(int) + size
    return int(width), int(height)


def tiles_by_block(
    positions: np.ndarray, size: Size, side: int
) -> dict[tuple[int, int], list[int]]:
    """List the tiles that touch each square block of the canvas, by its corner, if any do."""
    blocks = defaultdict(list)
    for tile, (x, y) in enumerate(np.rint(positions).astype(int)):
        for top in range(y - y % side, y + size[1], side):
            for left in range(x - x % side, x + size[0], side):
                blocks[left, top].append(tile)
    return {(int(left), int(top)): tiles for (left, top), tiles in blocks.items()}


def blend(
    layers: Iterable[Layer],
    flat_field: np.ndarray,
    glass: Sequence[int],
    box: tuple[int, int, int, int],
) -> np.ndarray:
    """Draw `box` (x0, y0, x1, y1) of the canvas in RGB. Where no tile lies is `glass`."""
    origin, end = np.array(box[:2]), np.array(box[2:])
    size = np.array(flat_field.shape[1::-1])
    weights = np.outer(_ramp(size[1]), _ramp(size[0]))
    total = np.zeros((end - origin)[::-1], np.float32)
    picture = np.empty((*total.shape, 3), np.uint8)
    cv2.rectangle(picture, (0, 0), total.shape[::-1], tuple(glass), cv2.FILLED)
    for layer in layers:
        corner = np.rint(layer.position).astype(int)
        low, high = np.maximum(corner, origin), np.minimum(corner + size, end)
        if (low < high).all():
            inside = (low - corner, high - corner)
            weight = crop(weights, *inside) * (1 if layer.matched else UNMATCHED_WEIGHT)
            drawn, so_far = (crop(each, low - origin, high - origin) for each in (picture, total))
            drawn[:] = _mix(drawn, _corrected(layer, flat_field, *inside), weight, so_far)
            so_far += weight
    return picture


def _mix(old: np.ndarray, new: np.ndarray, weight: np.ndarray, so_far: np.ndarray) -> np.ndarray:
    share = weight / (so_far + weight)
    return cv2.blendLinear(new, old, share, 1 - share)


def _corrected(
    layer: Layer, flat_field: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Give the part between two corners, evenly lit, and moved by the fraction of its position."""
    start = np.maximum(low - LOBES, 0)
    across, down = map(_lanczos, layer.position - np.rint(layer.position))
    around = crop(layer.pixels, start, high + LOBES)
    moved = cv2.sepFilter2D(around, cv2.CV_32F, across, down, borderType=cv2.BORDER_REPLICATE)
    factors = cv2.transform(crop(flat_field, low, high), np.eye(3) * layer.gain)
    return cv2.multiply(crop(moved, low - start, high - start), factors, dtype=cv2.CV_8U)


def _lanczos(nudge: float) -> np.ndarray:
    distances = np.arange(-LOBES, LOBES + 1) + nudge
    taps = np.sinc(distances) * np.sinc(distances / LOBES) * (np.abs(distances) < LOBES)
    return taps / taps.sum()


def _ramp(length: int) -> np.ndarray:
    depth = 1 - np.abs(2 * (np.arange(length) + 0.5) / length - 1)
    return ((WEIGHT_SCALE * depth) ** SHARPNESS).astype(np.float32)

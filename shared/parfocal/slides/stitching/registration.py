"""The offset between two tiles: a wide search at a coarse scale, confirmed at full size."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.slides.stitching.correlation import correlate_overlaps, cosine, subpixel_peak
from parfocal.slides.stitching.layout import REACH, crop, overlap
from parfocal.slides.stitching.texture import Texture

MIN_OVERLAP_PX = 8  # coarse ones, across
STILL_PX = 4  # coarse ones. Near no offset at all, the camera's pattern matches itself.
CANDIDATES = 3
MIN_COARSE_CORRELATION = 0.2
RUNNER_UP_SHARE = 0.6  # of the best candidate's score, from which another is examined too
WINDOW_PX = 512
SUPPORTS = (8, 40)
CORRELATIONS_NEEDED = (0.95, 0.5)  # at those supports: a few details may agree by chance
CLEAR_LEAD = 2.0  # a runner-up must leave this many times as much unexplained
MIN_MISFIT = 0.01  # resampling alone may leave as much
MIN_ROUNDNESS = 0.1  # of the peak; a straight edge fixes only one coordinate
MAX_STILL_SHARE = 0.6
DETAIL_PX = 15


class PairOffset(NamedTuple):
    dx: float  # where the second tile's corner lies in the first
    dy: float
    correlation: float
    support: float  # about how many separate details agree


class _Fit(NamedTuple):
    match: PairOffset
    roundness: float
    windows: tuple[np.ndarray, np.ndarray]  # the corners of what was compared, in either tile
    interest: np.ndarray  # the weight of each pixel in them


def register_pairs(
    textures: Mapping[int, Texture],
    stage: Mapping[int, np.ndarray],
    pairs: Iterable[tuple[int, int]],
) -> tuple[np.ndarray, np.ndarray]:
    """Find the pairs of tiles that match, and in the same order their `PairOffset`s, as rows."""
    found = {
        (i, j): match
        for i, j in pairs
        if (match := _register_pair(textures[i], textures[j], stage[j] - stage[i]))
    }
    matches = np.array([*found.values()], float).reshape(-1, len(PairOffset._fields))
    return np.array([*found], int).reshape(-1, 2), matches


def _register_pair(first: Texture, second: Texture, expected: np.ndarray) -> PairOffset | None:
    """Find the offset near `expected` that fits well and clearly better than any other, if any."""
    fits = (_align(first, second, offset) for offset in _candidates(first, second, expected))
    if (best := next(fits, None)) is None or not _is_reliable(best, first, second):
        return None
    misfit = max(1 - best.match.correlation, MIN_MISFIT)
    ambiguous = any(1 - other.match.correlation < CLEAR_LEAD * misfit for other in fits if other)
    return None if ambiguous else best.match


def _candidates(first: Texture, second: Texture, expected: np.ndarray) -> list[np.ndarray]:
    """List the coarse offsets worth examining, the likeliest first."""
    size = np.array(first.coarse.shape[::-1])
    centre, farthest = expected / first.shrink, size - MIN_OVERLAP_PX
    low = np.maximum(np.floor(centre - REACH * size).astype(int), -farthest)
    high = np.minimum(np.ceil(centre + REACH * size).astype(int), farthest)
    if (low > high).any():
        return []
    dx, dy = np.arange(low[0], high[0] + 1), np.arange(low[1], high[1] + 1)
    correlation = correlate_overlaps(first.coarse, second.coarse, dx, dy)
    correlation[np.ix_(np.abs(dy) <= STILL_PX, np.abs(dx) <= STILL_PX)] = 0
    peaks = correlation == cv2.dilate(correlation, np.ones((5, 5), np.uint8))
    rows, columns = np.nonzero(peaks & (correlation > MIN_COARSE_CORRELATION))
    offsets = np.column_stack([dx[columns], dy[rows]])
    # A small overlap correlates by chance more easily than a large one.
    area = (size - np.abs(offsets)).prod(axis=1)
    scores = np.arctanh(correlation[rows, columns].clip(max=0.95)) * area**0.25
    ranked = np.argsort(-scores, kind="stable")[:CANDIDATES]
    return [offsets[index] for index in ranked if scores[index] >= RUNNER_UP_SHARE * scores.max()]


def _align(first: Texture, second: Texture, coarse_offset: np.ndarray) -> _Fit | None:
    """Find the best fit at full size near a coarse offset, if there is one."""
    corners = _richest_window(first, second, coarse_offset)
    offset, slack = coarse_offset * first.shrink, first.shrink + 1
    inner = corners + np.array([[slack], [-slack]])
    # Both are filtered within the same window, so that its edges affect them alike.
    here, there = first.fine(*corners), second.fine(*corners - offset)[slack:-slack, slack:-slack]
    if (peak := subpixel_peak(cv2.matchTemplate(here, there, cv2.TM_CCORR_NORMED))) is None:
        return None
    nudge = peak.place - slack
    centre = (np.array(here.shape[::-1]) - 1) / 2 + nudge
    here = cv2.getRectSubPix(here, there.shape[::-1], tuple(centre))
    # Glass has nothing to agree on, so judge by the places where either tile shows something.
    interest = cv2.blur(here**2 + there**2, (DETAIL_PX, DETAIL_PX))
    support = float(interest.sum() ** 2 / (interest**2).sum()) / (DETAIL_PX * first.scale) ** 2
    dx, dy = offset + nudge
    match = PairOffset(dx, dy, cosine(here, there, interest), support)
    return _Fit(match, peak.roundness, (inner, inner - offset), interest)


def _is_reliable(fit: _Fit, first: Texture, second: Texture) -> bool:
    needed = np.interp(fit.match.support, SUPPORTS, CORRELATIONS_NEEDED)
    if fit.match.correlation < needed or fit.roundness < MIN_ROUNDNESS:
        return False
    # Dirt on the camera shows in both tiles at the same place; the slide does not.
    still = (cosine(first.fine(*box), second.fine(*box), fit.interest) for box in fit.windows)
    return max(still) < MAX_STILL_SHARE * fit.match.correlation


def _richest_window(first: Texture, second: Texture, offset: np.ndarray) -> np.ndarray:
    """Find the corners, in the first tile, of the part of the overlap that has the most detail."""
    low, high = overlap(offset, first.coarse.shape[::-1])
    detail = crop(first.coarse, low, high) ** 2
    detail += crop(second.coarse, low - offset, high - offset) ** 2
    width, height = extent = np.minimum(high - low, WINDOW_PX // first.shrink)
    sums = cv2.integral(detail)
    totals = sums[height:, width:] - sums[:-height, width:]
    totals -= sums[height:, :-width] - sums[:-height, :-width]
    corner = low + cv2.minMaxLoc(totals)[3]
    return np.array([corner, corner + extent]) * first.shrink

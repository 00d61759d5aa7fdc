"""Geometric hashing: landmarks to codes that do not change with position, rotation or zoom.

Begelman, Lifshits and Rivlin hash every point in the frame of every pair, at a cost of n³. Here
a landmark and one of its near neighbours are the basis, and its nearest neighbour is hashed, so
the cost is linear. From the top, a 64-bit code holds:

- the key: that neighbour's (α, β) in the basis, the three classes, and the sign of the relief at
  a few places fixed in the basis;
- the signature: its sign at further places, which weeds out nearly all chance hits;
- one bit that says whether the basis was flipped to make β positive. A mirrored field thus has
  the same keys, and that bit reversed.
"""

from typing import NamedTuple

import numpy as np

from parfocal.compiled import kernel, subroutine
from parfocal.slides.landmarks import Landmarks
from parfocal.slides.neighbours import nearest_neighbours

KEY_BITS = 24
KEY_SHIFT = 64 - KEY_BITS
KEY_SIGNS = 14
SIGNS = KEY_SIGNS + KEY_SHIFT - 1
MAP_NEIGHBOURS = 3
FIELD_NEIGHBOURS = 4  # one more, since a field may have a landmark that the map lacks
CELL = 0.3  # of (α, β)
CELL_SLACK = 0.04  # this near a cell's edge, a field also probes the next cell
RANK_SLACK = 1.1  # noise can swap two neighbours whose distances differ by less
DOUBTFUL_SIGNS = 2  # a field probes both values of the key's faintest signs
FAINT = 0.4  # a sign is not trusted below this share of the mean relief round its basis
SPREAD = 0.33  # of the places, in lengths of the basis


def _places() -> np.ndarray:
    """Choose where the relief is read in the basis 0 -> 1: a sunflower spiral round its middle."""
    turns = np.arange(2 * SIGNS)
    places = 0.5 + SPREAD * np.sqrt(turns + 0.5) * np.exp(1j * np.pi * (3 - 5**0.5) * turns)
    # Beside the basis points the signs only repeat their classes.
    return places[np.minimum(abs(places), abs(places - 1)) > 0.3][:SIGNS]


ALONG, ACROSS = np.array([_places().real, _places().imag], np.float32)


class Entries(NamedTuple):
    """A map's codes, each with its basis on the slide."""

    codes: np.ndarray  # uint64
    origins: np.ndarray  # complex64: the first point
    spans: np.ndarray  # (n, 2) float16: from there to the second


class Probes(NamedTuple):
    """A field's codes, each with its basis in the field."""

    codes: np.ndarray
    trusted: np.ndarray  # uint64: the bits of the signature that are worth comparing
    origins: np.ndarray
    spans: np.ndarray  # complex64


def hash_map(landmarks: Landmarks, scale: float = 1, shift: complex = 0) -> Entries:
    """Make entries for landmarks whose point z lies at `scale * z + shift` on the slide."""
    codes, _, origins, spans = _hash(landmarks, MAP_NEIGHBOURS, scale, probing=False)
    pairs = spans.view(np.float32).reshape(-1, 2)
    fits = np.finfo(np.float16).max
    return Entries(codes, origins + np.complex64(shift), pairs.clip(-fits, fits).astype(np.float16))


def hash_field(landmarks: Landmarks, scale: float = 1) -> Probes:
    """Make probes for landmarks whose point z lies at `scale * z` in the field."""
    return _hash(landmarks, FIELD_NEIGHBOURS, scale, probing=True)


def _hash(landmarks: Landmarks, neighbours: int, scale: float, *, probing: bool) -> Probes:
    nearest = nearest_neighbours(landmarks.points, neighbours)
    codes, trusted, origins, spans = _codes(*landmarks, nearest, probing)
    return Probes(codes, trusted, origins * np.float32(scale), spans * np.float32(scale))


@kernel("complex64[:]", "uint8[:]", "float32[:, :]", "int64[:, :]", "bool_")
def _codes(
    points: np.ndarray, classes: np.ndarray, relief: np.ndarray, nearest: np.ndarray, probing: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    thirds, slack = (min(2, nearest.shape[1]), CELL_SLACK) if probing else (1, 0.0)
    room = nearest.size * thirds * (4 << DOUBTFUL_SIGNS if probing else 1)
    codes, trusted = np.empty(room, np.uint64), np.empty(room, np.uint64)
    origins, spans = np.empty(room, np.complex64), np.empty(room, np.complex64)
    pixels, samples = np.empty(SIGNS, np.int32), np.empty(SIGNS, np.float32)
    count = 0
    for first, origin in enumerate(points):
        for second in nearest[first]:
            span = points[second] - origin
            for third in nearest[first, :thirds]:
                if second == third or span == 0:
                    continue
                place = (points[third] - origin) / span
                if place.real**2 + place.imag**2 > RANK_SLACK**2:
                    continue
                kinds = classes[first] << 16 | classes[second] << 8 | classes[third]
                for flipped in (False, True):
                    beta = -place.imag if flipped else place.imag
                    if beta < -slack or (flipped and beta == -slack):
                        continue
                    signs = _read_relief(relief, origin, span, flipped, pixels, samples)
                    clear, doubtful = _judge_signs(samples) if probing else (0, 0)
                    shape = (kinds, 2 + place.real, beta)
                    end = _write_codes(codes, count, shape, slack, signs, doubtful, flipped)
                    for code in range(count, end):
                        trusted[code], origins[code], spans[code] = clear, origin, span
                    count = end
    return codes[:count], trusted[:count], origins[:count], spans[:count]


@subroutine
def _read_relief(
    relief: np.ndarray,
    origin: complex,
    span: complex,
    flipped: bool,
    pixels: np.ndarray,
    samples: np.ndarray,
) -> int:
    """Read the relief's signs round a basis, as bits, and leave its magnitudes in `samples`."""
    height, width = relief.shape
    across_x, across_y = (span.imag, -span.real) if flipped else (-span.imag, span.real)
    for bit in range(SIGNS):  # apart from the reading, so that it is vectorised
        x = origin.real + span.real * ALONG[bit] + across_x * ACROSS[bit]
        y = origin.imag + span.imag * ALONG[bit] + across_y * ACROSS[bit]
        inside = (x >= 0) & (x < np.float32(width)) & (y >= 0) & (y < np.float32(height))
        pixels[bit] = np.int32(y) * np.int32(width) + np.int32(x) if inside else -1
    signs = 0
    for bit in range(SIGNS):
        value = relief.flat[pixels[bit]] if pixels[bit] >= 0 else np.float32(0)
        signs |= int(value > 0) << bit
        samples[bit] = abs(value)
    return signs


@subroutine
def _judge_signs(magnitudes: np.ndarray) -> tuple[int, int]:
    """Give the signature's clear bits, in their place in a code, and the key's doubtful signs."""
    faint = FAINT * magnitudes.sum() / SIGNS
    clear = doubtful = 0
    for bit in range(KEY_SIGNS, SIGNS):
        clear |= (magnitudes[bit] > faint) << bit - KEY_SIGNS + 1
    for _ in range(DOUBTFUL_SIGNS if faint else 0):
        faintest = 0
        for bit in range(KEY_SIGNS):
            faintest = bit if magnitudes[bit] < magnitudes[faintest] else faintest
        magnitudes[faintest] = np.inf
        doubtful |= 1 << faintest
    return clear, doubtful


@subroutine
def _write_codes(
    codes: np.ndarray,
    count: int,
    shape: tuple[int, float, float],
    slack: float,
    signs: int,
    doubtful: int,
    flipped: bool,
) -> int:
    """Append a code for every cell within `slack` and every value of the doubtful signs."""
    kinds, alpha, beta = shape
    signature = np.uint64(signs >> KEY_SIGNS << 1 | flipped)
    for column in range(int((alpha - slack) / CELL), int((alpha + slack) / CELL) + 1):
        for row in range(int((beta - slack) / CELL), int((beta + slack) / CELL) + 1):
            flips = doubtful
            while True:
                key = (kinds << 16 | column << 8 | row) << KEY_SIGNS
                key |= (signs ^ flips) & (1 << KEY_SIGNS) - 1
                mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
                codes[count] = mixed >> np.uint64(KEY_SHIFT) << np.uint64(KEY_SHIFT) | signature
                count += 1
                if not flips:
                    break
                flips = (flips - 1) & doubtful
    return count

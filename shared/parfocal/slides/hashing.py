"""Geometric hashing: landmarks to codes that do not change with position, rotation or zoom.

Begelman, Lifshits and Rivlin hash every point in the frame of every pair, at a cost of n³. Here
a landmark and one of its nearest neighbours are the basis, and a nearer neighbour is hashed, so
the cost is linear. A 64-bit code holds:

- the key: that neighbour's (α, β) in the basis, the three classes, and the sign of the relief at
  a few places fixed in the basis;
- the signature: its sign at further places, which weeds out nearly all chance hits;
- one bit that says whether the basis was flipped to make β positive. A mirrored field thus has
  the same keys, and that bit reversed.
"""

from typing import NamedTuple

import numpy as np

from parfocal.compiled import kernel
from parfocal.slides.landmarks import Landmarks

KEY_BITS = 24
KEY_SHIFT = 64 - KEY_BITS
SIGNATURE_BITS = KEY_SHIFT - 1
KEY_SIGNS = 12
MAP_NEIGHBOURS = 3
FIELD_NEIGHBOURS = 4  # more, since either picture may have landmarks that the other lacks
CELL = 0.3  # of (α, β)
CELL_SLACK = 0.07  # this near a cell's edge, a field also probes the next cell
RANK_SLACK = 1.15  # noise can swap two neighbours whose distances differ by less
DOUBTFUL_SIGNS = 2  # a field probes both values of the key's faintest signs
FAINT = 0.4  # a sign is not trusted below this share of the mean relief round its basis
SPREAD = 0.25


def _sunflower(count: int) -> np.ndarray:
    """Evenly spread places round the middle of the basis 0 -> 1, from the inside out."""
    turns = np.arange(count)
    return 0.5 + SPREAD * np.sqrt(turns + 0.5) * np.exp(1j * np.pi * (3 - 5**0.5) * turns)


def _places() -> np.ndarray:
    places = _sunflower(2 * (KEY_SIGNS + SIGNATURE_BITS))
    # Beside the basis points the signs only repeat their classes.
    informative = np.minimum(abs(places), abs(places - 1)) > 0.3
    return places[informative][: KEY_SIGNS + SIGNATURE_BITS].astype(np.complex64)


PLACES = _places()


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
    """Entries for landmarks whose point z lies at `scale * z + shift` on the slide."""
    codes, _, origins, spans = _hash(landmarks, MAP_NEIGHBOURS, scale, probing=False)
    pairs = spans.view(np.float32).reshape(-1, 2).astype(np.float16)
    return Entries(codes, origins + np.complex64(shift), pairs)


def hash_field(landmarks: Landmarks, scale: float = 1) -> Probes:
    """Probes for landmarks whose point z lies at `scale * z` in the field."""
    return _hash(landmarks, FIELD_NEIGHBOURS, scale, probing=True)


def _hash(landmarks: Landmarks, neighbours: int, scale: float, *, probing: bool) -> Probes:
    nearest = _nearest(landmarks.points, neighbours)
    codes, trusted, origins, spans = _codes(*landmarks, nearest, probing)
    return Probes(codes, trusted, origins * np.float32(scale), spans * np.float32(scale))


def _nearest(points: np.ndarray, count: int) -> np.ndarray:
    """Each point's nearest others, nearest first."""
    order = np.argsort(points.imag, kind="stable")
    return _sweep(points[order], order, max(min(count, len(points) - 1), 0))


@kernel
def _sweep(points: np.ndarray, names: np.ndarray, count: int) -> np.ndarray:
    """Points are sorted by y, so the search stops once y alone is too far."""
    neighbours = np.zeros((len(points), count), np.int64)
    distances = np.empty(count, np.float32)
    for i in range(len(points) if count else 0):
        distances[:] = np.inf
        found = neighbours[names[i]]
        for reach in range(1, len(points)):
            searching = False
            for j in (i - reach, i + reach):
                if not 0 <= j < len(points):
                    continue
                offset = points[j] - points[i]
                searching |= offset.imag**2 < distances[-1]
                distance = offset.real**2 + offset.imag**2
                rank = count - 1
                if distance < distances[rank]:
                    while rank and distance < distances[rank - 1]:
                        distances[rank], found[rank] = distances[rank - 1], found[rank - 1]
                        rank -= 1
                    distances[rank], found[rank] = distance, names[j]
            if not searching:
                break
    return neighbours


@kernel
def _codes(
    points: np.ndarray, classes: np.ndarray, relief: np.ndarray, nearest: np.ndarray, probing: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    thirds, slack = (2, CELL_SLACK) if probing else (1, 0.0)
    room = nearest.size * thirds * (4 << DOUBTFUL_SIGNS if probing else 1)
    codes, trusted = np.empty(room, np.uint64), np.empty(room, np.uint64)
    origins, spans = np.empty(room, np.complex64), np.empty(room, np.complex64)
    samples = np.empty(len(PLACES), np.float32)
    count = 0
    for first, origin in enumerate(points):
        for third in nearest[first, :thirds]:
            for second in nearest[first]:
                span = points[second] - origin
                if second == third or span == 0:
                    continue
                place = (points[third] - origin) / span
                if place.real**2 + place.imag**2 > RANK_SLACK**2:
                    continue
                kinds = classes[first] << 16 | classes[second] << 8 | classes[third]
                for flipped in (False, True):
                    alpha, beta = 2 + place.real, -place.imag if flipped else place.imag
                    if beta < -slack:
                        continue
                    signs, clear = _read_signs(relief, origin, span, flipped, samples)
                    doubtful = _faintest(samples) if probing else 0
                    start = count
                    for column in range(
                        int((alpha - slack) / CELL), int((alpha + slack) / CELL) + 1
                    ):
                        for row in range(
                            int((beta - slack) / CELL), int((beta + slack) / CELL) + 1
                        ):
                            flips = doubtful
                            while True:  # through every subset of the doubtful signs
                                shape = kinds << 16 | column << 8 | row
                                codes[count] = _code(shape, signs ^ flips, flipped)
                                count += 1
                                if not flips:
                                    break
                                flips = (flips - 1) & doubtful
                    for code in range(start, count):
                        trusted[code] = clear >> KEY_SIGNS << 1
                        origins[code], spans[code] = origin, span
    return codes[:count], trusted[:count], origins[:count], spans[:count]


@kernel
def _read_signs(
    relief: np.ndarray, origin: complex, span: complex, flipped: bool, samples: np.ndarray
) -> tuple[int, int]:
    """The relief's signs round a basis, and which are clear. Leaves its magnitudes in `samples`."""
    height, width = relief.shape
    signs, total = 0, 0.0
    for bit in range(len(PLACES)):
        place = origin + span * (PLACES[bit].conjugate() if flipped else PLACES[bit])
        inside = 0 <= place.real < width and 0 <= place.imag < height
        value = relief[np.uint32(place.imag), np.uint32(place.real)] if inside else np.float32(0)
        signs |= (value > 0) << bit
        samples[bit] = abs(value)
        total += abs(value)
    faint = FAINT * total / len(PLACES)
    clear = 0
    for bit in range(len(PLACES)):
        clear |= (samples[bit] > faint) << bit
    return signs, clear


@kernel
def _faintest(samples: np.ndarray) -> int:
    chosen = 0
    for _ in range(DOUBTFUL_SIGNS):
        faintest, lowest = 0, np.inf
        for bit in range(KEY_SIGNS):
            if samples[bit] < lowest and not chosen >> bit & 1:
                faintest, lowest = bit, samples[bit]
        chosen |= 1 << faintest
    return chosen


@kernel
def _code(shape: int, signs: int, flipped: bool) -> np.uint64:
    key = np.uint64(shape << KEY_SIGNS | signs & (1 << KEY_SIGNS) - 1)
    key *= np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing: the top bits depend on all
    low = np.uint64(KEY_SHIFT)
    return key >> low << low | np.uint64(signs >> KEY_SIGNS << 1 | flipped)

"""The hash table of one slide or of several: flat arrays in the order of their keys."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parfocal.compiled import kernel, subroutine
from parfocal.slides.hashing import KEY_BITS, KEY_SHIFT, Entries, Probes

SURE_BITS = 16  # of a signature must agree, and two more for each that does not
SURE_AMONG_ENTRIES = 1_500_000
BITS_A_DOUBLING = 0.7
MIN_SURE_BITS = 11
MAX_HITS_PER_PROBE = 256  # a code that is commoner says nothing about the place
MAX_HITS = 50_000


class Hits(NamedTuple):
    """Pairs of bases that have the same code. Each implies a pose, and so is a vote for it."""

    slides: np.ndarray  # int64
    mirrored: np.ndarray
    field_origins: np.ndarray  # complex64, as are the rest
    field_spans: np.ndarray
    slide_origins: np.ndarray
    slide_spans: np.ndarray


def joined[Columns: (Entries, Probes, Hits)](parts: Sequence[Columns]) -> Columns:
    """Concatenate parts, column by column."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def sure_bits_for(entries: int) -> int:
    """Say how many bits of a signature must agree, in a table of so many entries.

    A small table has few chance hits, and can afford to be lenient.
    """
    doublings = math.log2(max(entries, 1) / SURE_AMONG_ENTRIES)
    return max(round(SURE_BITS + BITS_A_DOUBLING * doublings), MIN_SURE_BITS)


def sort_entries(parts: Sequence[Entries]) -> tuple[Entries, np.ndarray]:
    """Join entries in the order of their keys. Also gives where in the parts each came from."""
    # Sorting keys with their positions packed beside them is stable, and far quicker than argsort.
    order = np.concatenate([part.codes for part in parts])
    order &= np.uint64((1 << KEY_BITS) - 1 << KEY_SHIFT)
    order |= np.arange(len(order), dtype=np.uint32)
    order.sort()
    order = order.astype(np.uint32)
    columns = (np.concatenate(column).take(order, axis=0) for column in zip(*parts, strict=True))
    return Entries(*columns), order


class Table:
    def __init__(self, maps: Sequence[Entries]) -> None:
        """Merge `maps`, one for each slide, as `sort_entries` leaves them."""
        self.entries, self._slides = maps[0], np.zeros(0, np.uint16)
        if len(maps) > 1:
            self.entries, order = sort_entries(maps)
            counts = [len(entries.codes) for entries in maps]
            self._slides = np.repeat(np.arange(len(maps), dtype=np.uint16), counts)[order]
        self._codes = self.entries.codes
        bucket_bits = min(max(len(self._codes).bit_length() - 1, 1), KEY_BITS)
        self._shift = np.uint64(64 - bucket_bits)
        self._starts = _bucket_starts(self._codes, self._shift, 1 << bucket_bits)
        self.nbytes = sum(array.nbytes for array in (*self.entries, self._slides, self._starts))

    def look_up(self, probes: Probes, sure_bits: int = SURE_BITS) -> Hits:
        asked, found = _look_up(
            self._codes, self._starts, self._shift, probes.codes, probes.trusted, sure_bits
        )
        return Hits(
            self._slides[found].astype(np.int64) if len(self._slides) else np.zeros_like(found),
            (probes.codes[asked] ^ self._codes[found]) % 2 == 1,
            probes.origins[asked],
            probes.spans[asked],
            self.entries.origins[found],
            self.entries.spans[found].astype(np.float32).view(np.complex64).ravel(),
        )


@kernel("uint64[:]", "uint64", "int64")
def _bucket_starts(codes: np.ndarray, shift: np.uint64, buckets: int) -> np.ndarray:
    starts = np.zeros(buckets + 1, np.uint32)
    for code in codes:
        starts[np.int64(code >> shift) + 1] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    return starts


@kernel("uint64[:]", "uint32[:]", "uint64", "uint64[:]", "uint64[:]", "int64")
def _look_up(
    codes: np.ndarray,
    starts: np.ndarray,
    shift: np.uint64,
    probes: np.ndarray,
    trusted: np.ndarray,
    sure_bits: int,
) -> tuple[np.ndarray, np.ndarray]:
    asked, found = np.empty(MAX_HITS, np.int64), np.empty(MAX_HITS, np.int64)
    # A loop of its own lets the processor wait for many of these scattered reads at once.
    bounds = np.empty((len(probes), 2), np.uint32)
    for probe in range(len(probes)):
        bucket = np.int64(probes[probe] >> shift)
        bounds[probe, 0], bounds[probe, 1] = starts[bucket], starts[bucket + 1]
    count = 0
    for probe in range(len(probes)):
        clear = _count_bits(trusted[probe])
        allowed = (clear - sure_bits) // 3 if clear else 0
        before = count
        for entry in range(bounds[probe, 0], bounds[probe, 1]):
            difference = codes[entry] ^ probes[probe]
            same_key = difference >> np.uint64(KEY_SHIFT) == 0
            if same_key & (_count_bits(difference & trusted[probe]) <= allowed):
                if count - before == MAX_HITS_PER_PROBE or count == MAX_HITS:
                    count = before
                    break
                asked[count], found[count] = probe, entry
                count += 1
    return asked[:count], found[:count]


@subroutine
def _count_bits(bits: np.uint64) -> int:
    # The compiler knows this idiom, and makes one instruction of it.
    count = 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count

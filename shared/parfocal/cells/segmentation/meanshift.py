"""Colour clusters by mean shift in L*u*v*.

Comaniciu and Meer, "Cell image segmentation for diagnostic pathology", section 2.3.

It differs from the paper in two ways. The windows move over the occupied bins of a histogram, not
over pixels. And nothing is random: the fullest bins are tried as seeds first.
"""

from dataclasses import dataclass

import numpy as np

from parfocal.compiled import kernel, subroutine

BINS_PER_RADIUS = 2
MAX_SHIFTS = 40
AT_REST = 0.1  # a shift shorter than this many radii ends the climb
NUDGE = 0.25  # radii; the push that gets a window off a plateau
VALLEY_DEPTH = 0.8  # two modes are distinct if the density between falls below this share of both

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Palette:
    """The colours of an image, finely as seeds and coarsely as clusters."""

    seeds: np.ndarray  # (m, 3) L*u*v*, at least a radius apart
    modes: np.ndarray  # (p, 3) L*u*v*, the centres of the clusters, densest first
    seed_map: np.ndarray  # int32, image-sized: each pixel's nearest seed
    cluster_map: np.ndarray  # int32, image-sized: each pixel's cluster


def cluster_colours(colours: np.ndarray, *, radius: float, min_pixels: int) -> Palette:
    """Cluster an L*u*v* image. `radius` is the paper's h and `min_pixels` its T1."""
    bins, counts, bin_of_pixel = _histogram(colours.reshape(-1, 3), radius / BINS_PER_RADIUS)
    seeds = bins[
        _spaced_seeds(bins, counts, np.argsort(-counts, kind="stable"), radius, min_pixels)
    ]
    peaks, densities = _seek_modes(seeds, bins, counts, radius)
    densest_first = np.argsort(-densities, kind="stable")
    modes, cluster_of_seed = _prune(peaks, densest_first, bins, counts, radius)
    seed_of_bin, cluster_of_bin = _delineate(bins, seeds, cluster_of_seed)
    bin_map = bin_of_pixel.reshape(colours.shape[:2])
    return Palette(seeds, modes, seed_of_bin.take(bin_map), cluster_of_bin.take(bin_map))


def _histogram(colours: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each occupied bin's mean colour and count, by lightness, and each pixel's bin."""
    totals, bin_of_pixel = _fill_bins(colours, side)
    order = np.argsort(totals[:, 0] / totals[:, 3], kind="stable")
    totals = totals[order]
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return totals[:, :3] / totals[:, 3:], totals[:, 3].copy(), rank.take(bin_of_pixel)


@kernel("float32[:, :]", "float64")
def _fill_bins(colours: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """Sum L*, u*, v* and a count for each bin, found through a hash table with linear probing."""
    size = 1
    while size <= len(colours):
        size *= 2
    table = np.zeros(size, np.int32)  # a bin's number plus one
    keys = np.empty(len(colours), np.int64)
    totals = np.empty((len(colours), 4))
    bin_of_pixel = np.empty(len(colours), np.int32)
    used = 0
    for pixel in range(len(colours)):
        key = 0
        for axis in range(3):
            key = key * 10007 + int((colours[pixel, axis] + 200) * (1 / side))
        slot = (key * 2654435761 >> 12) & (size - 1)
        while table[slot] and keys[table[slot] - 1] != key:
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            keys[used] = key
            totals[used] = 0
            used += 1
            table[slot] = used
        found = bin_of_pixel[pixel] = table[slot] - 1
        for axis in range(3):
            totals[found, axis] += colours[pixel, axis]
        totals[found, 3] += 1
    return totals[:used], bin_of_pixel


@subroutine
def _row(colours: np.ndarray, index: int) -> Colour:
    return colours[index, 0], colours[index, 1], colours[index, 2]


@subroutine
def _squared_distance(one: Colour, other: Colour) -> float:
    return (one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2 + (one[2] - other[2]) ** 2


@subroutine
def _sphere(
    centre: Colour, bins: np.ndarray, counts: np.ndarray, radius: float
) -> tuple[Colour, float, float]:
    """Give the mean colour, number and density of the pixels within a radius of `centre`.

    The density is Epanechnikov's estimate, which is what mean shift climbs.
    """
    first, last = 0, len(bins)
    while first < last:  # bins are sorted by lightness, so only a slab of them can be in reach
        middle = (first + last) // 2
        if bins[middle, 0] < centre[0] - radius:
            first = middle + 1
        else:
            last = middle
    lightness = u = v = pixels = density = 0.0
    for index in range(first, len(bins)):
        colour = _row(bins, index)
        if colour[0] > centre[0] + radius:
            break
        closeness = radius * radius - _squared_distance(colour, centre)
        count = counts[index] * (closeness >= 0)
        lightness += count * colour[0]
        u += count * colour[1]
        v += count * colour[2]
        pixels += count
        density += count * closeness
    return ((lightness / pixels, u / pixels, v / pixels) if pixels else centre), pixels, density


@kernel("float64[:, :]", "float64[:]", "int64[:]", "float64", "int64")
def _spaced_seeds(
    bins: np.ndarray, counts: np.ndarray, order: np.ndarray, radius: float, min_pixels: int
) -> np.ndarray:
    """Sample bins over a radius apart, none (but the first) where colours are sparse."""
    seeds = np.empty(len(bins), np.int64)
    used = 0
    for index in order:
        colour = _row(bins, index)
        for seed in range(used):
            if _squared_distance(colour, _row(bins, seeds[seed])) <= radius * radius:
                break
        else:
            if used == 0 or _sphere(colour, bins, counts, radius)[1] >= min_pixels:
                seeds[used] = index
                used += 1
    return seeds[:used]


@subroutine
def _climb(
    colour: Colour, bins: np.ndarray, counts: np.ndarray, radius: float
) -> tuple[Colour, float]:
    for _ in range(MAX_SHIFTS):
        start = colour
        colour, _pixels, density = _sphere(start, bins, counts, radius)
        if _squared_distance(colour, start) < (AT_REST * radius) ** 2:
            break
    return colour, density


@kernel("float64[:, :]", "float64[:, :]", "float64[:]", "float64")
def _seek_modes(
    seeds: np.ndarray, bins: np.ndarray, counts: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find where each seed's window comes to rest, after a nudge in case of a plateau."""
    peaks = np.empty_like(seeds)
    densities = np.empty(len(seeds))
    push = NUDGE * radius / np.sqrt(3)
    for seed in range(len(seeds)):
        (lightness, u, v), _ = _climb(_row(seeds, seed), bins, counts, radius)
        peak, densities[seed] = _climb((lightness + push, u + push, v + push), bins, counts, radius)
        peaks[seed, 0], peaks[seed, 1], peaks[seed, 2] = peak
    return peaks, densities


@subroutine
def _valley_between(
    peak: Colour, denser: Colour, bins: np.ndarray, counts: np.ndarray, radius: float
) -> bool:
    floor = VALLEY_DEPTH * _sphere(peak, bins, counts, radius)[2]
    steps = int(2 * np.sqrt(_squared_distance(peak, denser)) / radius)
    for step in range(1, steps):
        along = step / steps
        between = (
            peak[0] + along * (denser[0] - peak[0]),
            peak[1] + along * (denser[1] - peak[1]),
            peak[2] + along * (denser[2] - peak[2]),
        )
        if _sphere(between, bins, counts, radius)[2] < floor:
            return True
    return False


@kernel("float64[:, :]", "int64[:]", "float64[:, :]", "float64[:]", "float64")
def _prune(
    peaks: np.ndarray, order: np.ndarray, bins: np.ndarray, counts: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each peak the cluster of the nearest denser one, unless a valley parts them."""
    modes = np.empty_like(peaks)
    cluster_of_seed = np.empty(len(peaks), np.int32)
    clusters = 0
    for rank, seed in enumerate(order):
        peak = _row(peaks, seed)
        nearest, gap = seed, np.inf
        for denser in order[:rank]:
            distance = _squared_distance(peak, _row(peaks, denser))
            if distance < gap:
                nearest, gap = denser, distance
        if gap < radius * radius or (
            rank and not _valley_between(peak, _row(peaks, nearest), bins, counts, radius)
        ):
            cluster_of_seed[seed] = cluster_of_seed[nearest]
        else:
            modes[clusters, 0], modes[clusters, 1], modes[clusters, 2] = peak
            cluster_of_seed[seed] = clusters
            clusters += 1
    return modes[:clusters], cluster_of_seed


@kernel("float64[:, :]", "float64[:, :]", "int32[:]")
def _delineate(
    bins: np.ndarray, seeds: np.ndarray, cluster_of_seed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find each bin's nearest seed, and the cluster of the majority of its three nearest."""
    seed_of_bin = np.empty(len(bins), np.int32)
    cluster_of_bin = np.empty(len(bins), np.int32)
    for index in range(len(bins)):
        colour = _row(bins, index)
        first = second = third = (np.inf, 0)
        for seed in range(len(seeds)):
            distance = _squared_distance(colour, _row(seeds, seed))
            if distance >= third[0]:
                continue
            if distance < first[0]:
                first, second, third = (distance, seed), first, second
            elif distance < second[0]:
                second, third = (distance, seed), second
            else:
                third = (distance, seed)
        # A seed much farther than the nearest has no vote, or a one-seed cluster would never win.
        outvoted = (
            third[0] < 4 * first[0] and cluster_of_seed[second[1]] == cluster_of_seed[third[1]]
        )
        seed_of_bin[index] = first[1]
        cluster_of_bin[index] = cluster_of_seed[second[1] if outvoted else first[1]]
    return seed_of_bin, cluster_of_bin

"""A slide's map of glands: the hashes of its junctions, at scales a quarter of an octave apart."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise, product

import numpy as np

from parfocal.images.slide import Slide
from parfocal.slides import indexing as blob_indexing
from parfocal.slides.glands.landmarks import FINEST_SHRINK, find_landmarks
from parfocal.slides.hashing import Entries, hash_map
from parfocal.slides.landmarks import Landmarks
from parfocal.slides.pose import similarity
from parfocal.slides.table import sort_entries

VERSION = 1000 + blob_indexing.VERSION  # the hashing is shared, so its changes count here too
SHRINKS = tuple(FINEST_SHRINK * 2 ** (quarter / 4) for quarter in range(17))
BLOCK_SIDE = 8192
PATCH_SIDE = 256  # at most, of what one mixture is fitted to, in its own pixels
MARGIN = 24  # round a patch, so that the junctions at its edge have their neighbours
GLASS_RANGE = 12  # grey levels

Box = tuple[int, int, int, int]
Arrays = dict[str, np.ndarray]


def plan_blocks(slide: Slide) -> list[Box]:
    """List boxes (x0, y0, x1, y1) that cover the slide."""
    return _divided((0, 0, slide.width, slide.height), BLOCK_SIDE)


def index_block(slide: Slide, block: Box) -> Arrays:
    """Compute one block's part of the map."""
    patches = [
        _index_patch(slide, box, shrink)
        for shrink in SHRINKS
        for box in _divided(block, PATCH_SIDE * shrink)
    ]
    return {"block": np.array(block, np.int64), **_joined(patches)}


def build_map(parts: Iterable[Mapping[str, np.ndarray]]) -> Arrays:
    """Join the blocks' parts, in any order, into the finished map."""
    blocks = {tuple(part["block"]): entries_of(part) for part in parts}
    return _joined([blocks[block] for block in sorted(blocks)])


def entries_of(arrays: Mapping[str, np.ndarray]) -> Entries:
    """Give the entries of a map, or of a part."""
    return Entries(*(arrays[column] for column in Entries._fields))


def _joined(pieces: list[Entries]) -> Arrays:
    return sort_entries(pieces)[0]._asdict()


def _divided(box: Box, longest_side: float) -> list[Box]:
    """Divide into equal boxes, since a sliver would be too little to fit a mixture to."""
    xs, ys = (
        np.linspace(low, high, math.ceil((high - low) / longest_side) + 1, dtype=int).tolist()
        for low, high in (box[::2], box[1::2])
    )
    return [(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(pairwise(ys), pairwise(xs))]


def _index_patch(slide: Slide, box: Box, shrink: float) -> Entries:
    """Compute the entries whose origins lie in a box."""
    x0, y0, x1, y1 = box
    corner = complex(x0 - MARGIN * shrink, y0 - MARGIN * shrink)
    width, height = (math.ceil(side / shrink) + 2 * MARGIN for side in (x1 - x0, y1 - y0))
    rgb = slide.view(similarity(shrink, corner), (width, height))
    if np.ptp(rgb[MARGIN:-MARGIN, MARGIN:-MARGIN, 1]) < GLASS_RANGE:
        return hash_map(Landmarks(np.zeros(0, np.complex64), np.zeros(0, np.uint8)))
    entries = hash_map(find_landmarks(rgb), shrink, corner)
    x, y = entries.origins.real, entries.origins.imag
    inside = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
    return Entries(*(column[inside] for column in entries))

"""A slide's map: the hashes of its landmarks at every octave from half resolution.

Blocks are indexed independently, for the fine octaves. Each also hands over its piece of an
overview, from which `build_map` indexes the coarse ones.
"""

import math
from collections.abc import Iterable, Iterator, Mapping

import cv2
import numpy as np

from parfocal.images.slide import Slide
from parfocal.slides.hashing import Entries, hash_map
from parfocal.slides.landmarks import Landmarks, find_blobs
from parfocal.slides.pose import similarity
from parfocal.slides.table import joined, sort_entries

VERSION = 2
BLOCK_SIDE = 8192
BLOCK_SHRINKS = (2, 4, 8)
OVERVIEW_SHRINK = 16
COARSEST_SHRINK = 512
# The coarse tier is a sixteenth of a map and finds most fields, so an archive looks there first.
COARSE, FINE = "coarse", "fine"
PATCH_SIDE = 512  # of what is searched for landmarks at once, in its own pixels
MARGIN = 24  # round a patch, so that the landmarks at its edge have their neighbours
MIN_CONTRAST = 1.0
GLASS_RANGE = 6  # grey levels, in the overview
MAX_ENTRIES = 24_000_000  # a map that would be larger does without its finest octave

Block = tuple[int, int, int, int]
Arrays = dict[str, np.ndarray]


def plan_blocks(slide: Slide) -> list[Block]:
    """List boxes (x0, y0, x1, y1) that cover the slide, each at most about a second's work."""
    return list(_grid((0, 0, slide.width, slide.height), BLOCK_SIDE))


def index_block(slide: Slide, block: Block) -> Arrays:
    """Compute one block's part of the map."""
    x0, y0, x1, y1 = block
    size = (math.ceil((x1 - x0) / OVERVIEW_SHRINK), math.ceil((y1 - y0) / OVERVIEW_SHRINK))
    overview = slide.view(similarity(OVERVIEW_SHRINK, complex(x0, y0)), size, grey=True)
    detail = cv2.morphologyEx(overview, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    tissue = (detail > GLASS_RANGE).astype(np.uint8)
    part = {"block": np.array(block, np.int64), "overview": overview}
    for shrink in BLOCK_SHRINKS:
        patches = _tissue_patches(tissue, block, PATCH_SIDE * shrink)
        part |= _named(str(shrink), _joined(_index_patch(slide, box, shrink) for box in patches))
    return part


def build_map(parts: Iterable[Mapping[str, np.ndarray]]) -> Arrays:
    """Join the blocks' parts, in any order, into the finished map."""
    overviews: dict[tuple[int, ...], np.ndarray] = {}
    octaves: dict[int, dict[tuple[int, ...], Entries]] = {shrink: {} for shrink in BLOCK_SHRINKS}
    for part in parts:
        block = tuple(part["block"].tolist())
        overviews[block] = part["overview"].copy()
        for shrink, blocks in octaves.items():
            blocks[block] = Entries(*(array.copy() for array in entries_of(part, str(shrink))))
        if sum(len(e.codes) for blocks in octaves.values() for e in blocks.values()) > MAX_ENTRIES:
            del octaves[min(octaves)]
    tiers = {COARSE: [_index_overview(overviews)], FINE: [_joined([])]}
    for shrink in list(octaves):
        tier = COARSE if shrink == BLOCK_SHRINKS[-1] else FINE
        tiers[tier] += [entries for _, entries in sorted(octaves.pop(shrink).items())]
    coarse, fine = (sort_entries(tiers.pop(tier))[0] for tier in (COARSE, FINE))
    return _named(COARSE, coarse) | _named(FINE, fine)


def entries_of(arrays: Mapping[str, np.ndarray], name: str) -> Entries:
    """Give the entries of one tier of a map, or of one octave of a part."""
    return Entries(*(arrays[f"{name}_{column}"] for column in Entries._fields))


def _named(name: str, entries: Entries) -> Arrays:
    return {f"{name}_{column}": array for column, array in entries._asdict().items()}


def _joined(pieces: Iterable[Entries]) -> Entries:
    nothing = hash_map(Landmarks(np.zeros(0, np.complex64), np.zeros(0, np.uint8)))
    return joined([nothing, *pieces])


def _grid(box: Block, side: int) -> Iterator[Block]:
    x0, y0, x1, y1 = box
    for y in range(y0, y1, side):
        for x in range(x0, x1, side):
            yield x, y, min(x + side, x1), min(y + side, y1)


def _tissue_patches(tissue: np.ndarray, block: Block, side: int) -> Iterator[Block]:
    """Yield the block's patches, each trimmed to the tissue in it."""
    for x0, y0, x1, y1 in _grid((0, 0, tissue.shape[1], tissue.shape[0]), side // OVERVIEW_SHRINK):
        x, y, width, height = cv2.boundingRect(tissue[y0:y1, x0:x1])
        if width:
            left, top = block[0] + (x0 + x) * OVERVIEW_SHRINK, block[1] + (y0 + y) * OVERVIEW_SHRINK
            yield left, top, left + width * OVERVIEW_SHRINK, top + height * OVERVIEW_SHRINK


def _index_patch(slide: Slide, box: Block, shrink: int, slide_scale: int = 1) -> Entries:
    """Compute the entries whose origins lie in a box. `slide_scale` takes `slide` to level 0."""
    x0, y0, x1, y1 = box
    left, top = max(x0 - MARGIN * shrink, 0), max(y0 - MARGIN * shrink, 0)
    right, bottom = min(x1 + MARGIN * shrink, slide.width), min(y1 + MARGIN * shrink, slide.height)
    size = (max((right - left) // shrink, 1), max((bottom - top) // shrink, 1))
    corner = complex(left, top)
    landmarks = find_blobs(slide.view(similarity(shrink, corner), size, grey=True), MIN_CONTRAST)
    entries = hash_map(landmarks, shrink * slide_scale, corner * slide_scale)
    x, y = entries.origins.real / slide_scale, entries.origins.imag / slide_scale
    inside = np.flatnonzero((x0 <= x) & (x < x1) & (y0 <= y) & (y < y1))
    return Entries(*(column.take(inside, axis=0) for column in entries))


def _index_overview(pieces: Mapping[tuple[int, ...], np.ndarray]) -> Entries:
    width, height = (math.ceil(max(box[end] for box in pieces) / OVERVIEW_SHRINK) for end in (2, 3))
    pixels = np.full((height, width, 1), 255, np.uint8)
    for (x, y, _, _), piece in pieces.items():
        rest = pixels[y // OVERVIEW_SHRINK :, x // OVERVIEW_SHRINK :, 0]
        rest[: piece.shape[0], : piece.shape[1]] = piece
    overview = Slide.of_picture(pixels)
    octaves = range((COARSEST_SHRINK // OVERVIEW_SHRINK).bit_length())
    return _joined(
        _index_patch(overview, box, 1 << octave, OVERVIEW_SHRINK)
        for octave in octaves
        for box in _grid((0, 0, width, height), PATCH_SIDE << octave)
    )

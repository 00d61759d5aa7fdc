"""The order in which a field of unknown zoom is tried.

A map holds every octave, so some scale in any octave of the field's sizes meets one of them.
Small scales are cheap and are enough for most fields; large ones rescue the sparse and the inked.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from parfocal.slides.field import Field
from parfocal.slides.indexing import BLOCK_SHRINKS, COARSE, FINE

SCALES_AN_OCTAVE = 4
SCALE_0_SIDE = 80
SMALL_SCALES = (0, 2, 1, 3, -1, -2, -3)  # halving the gaps, since a near scale often does
LARGE_SCALES = (4, 6, 5, 7)
STAGES = 4  # at most, without a likely zoom
MAX_ENLARGEMENT = 2.5
MIN_SIDE = 12


class Stage(NamedTuple):
    """Look-ups whose votes are pooled."""

    tier: str
    shrinks: list[float]  # of the field


def stages(field: Field, zooms: Iterable[float] = ()) -> Iterator[Stage]:
    """Plan the look-ups for a field, the likeliest first.

    Scales that suit one of the likely `zooms` come first; nothing is left out for them.
    """
    for zoom in zooms:
        slide_shrink = 2 ** math.floor(math.log2(field.side / SCALE_0_SIDE / zoom))
        slide_shrink = max(slide_shrink, BLOCK_SHRINKS[0])
        tier = COARSE if slide_shrink >= BLOCK_SHRINKS[-1] else FINE
        yield from _stage(field, tier, [slide_shrink * zoom])
    for scales in (SMALL_SCALES, LARGE_SCALES):
        shrinks = [field.side / SCALE_0_SIDE / 2 ** (scale / SCALES_AN_OCTAVE) for scale in scales]
        for tier in (COARSE, FINE):
            yield from _stage(field, tier, shrinks)


def _stage(field: Field, tier: str, shrinks: list[float]) -> Iterator[Stage]:
    usable = [each for each in shrinks if 1 / MAX_ENLARGEMENT <= each <= min(field.size) / MIN_SIDE]
    if usable:
        yield Stage(tier, usable)

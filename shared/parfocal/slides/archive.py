"""Where on which slide a field lies."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parfocal.images.slide import Slide
from parfocal.images.slide_cache import ByteCache
from parfocal.slides.field import Field
from parfocal.slides.indexing import COARSE, FINE, entries_of
from parfocal.slides.pose import separation
from parfocal.slides.table import Table
from parfocal.slides.verification import Match, verify
from parfocal.slides.voting import Candidate, elect


class Place(NamedTuple):
    slide_id: str
    matrix: np.ndarray
    score: float  # the correlation of the pixels there


@dataclass(frozen=True)
class Located:
    slide_id: str
    matrix: np.ndarray  # 2x3: field (x, y, 1) -> level-0 slide (x, y)
    votes: int
    inliers: int
    correlation: float
    runners_up: tuple[Place, ...]  # other places that were compared, the best first
    ambiguous: bool  # another place on this slide fits equally
    same_glass: tuple[Place, ...]  # other scans that show this field


class Archive:
    def __init__(
        self,
        load_map: Callable[[str], dict[str, np.ndarray]],
        open_pixels: Callable[[str], Slide],
        memory_cap_bytes: int,
    ) -> None:
        self._load_map = load_map
        self._open_pixels = open_pixels
        self._tables: ByteCache[Table] = ByteCache(memory_cap_bytes)
        self._slides: dict[str, Slide] = {}

    def locate(
        self,
        field_rgb: np.ndarray,
        slide_ids: Sequence[str],
        *,
        zoom_hint: Mapping[str, float] | None = None,
        near: tuple[str, float, float] | None = None,
    ) -> Located | None:
        field = Field(field_rgb)
        ids = tuple(sorted(set(slide_ids)))
        if not ids or min(field.size) < 32:
            return None
        for shrink, retoned, tier in _attempts(field):
            table = self._table(tier, ids)
            found: list[tuple[str, Candidate, Match]] = []
            for candidate in elect(table.look_up(field.probes(shrink, retoned)), field.size, 8):
                if candidate.inliers < 6:
                    break
                name = ids[candidate.slide]
                if any(
                    n == name and separation(m.matrix, candidate.matrix, field.size) < 0.1
                    for n, _, m in found
                ):
                    continue
                if name not in self._slides:
                    self._slides[name] = self._open_pixels(name)
                match = verify(field, self._slides[name], candidate.matrix)
                if match.correlation > 0.75 and match.cells >= 5:
                    found.append((name, candidate, match))
            if found:
                found.sort(key=lambda each: -each[2].correlation)
                name, candidate, match = found[0]
                others = tuple(Place(n, m.matrix, m.correlation) for n, _, m in found[1:])
                here = tuple(place for place in others if place.slide_id == name)
                elsewhere = tuple(place for place in others if place.slide_id != name)
                return Located(
                    name,
                    match.matrix,
                    candidate.votes,
                    candidate.inliers,
                    match.correlation,
                    here,
                    bool(here),
                    elsewhere,
                )
        return None

    def _table(self, tier: str, ids: tuple[str, ...]) -> Table:
        return self._tables.get(
            (tier, ids), lambda: Table([entries_of(self._load_map(i), tier) for i in ids])
        )


def _attempts(field: Field) -> Iterator[tuple[float, bool, str]]:
    side = math.sqrt(math.prod(field.size))
    for retoned in (False, True):
        for rungs in ((0, 2, 1, 3), (4, 6, 5, 7)):
            for tier in (COARSE, FINE):
                for rung in rungs:
                    yield side / 80 / 2 ** (rung / 4), retoned, tier

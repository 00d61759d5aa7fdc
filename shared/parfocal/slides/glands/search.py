"""Where on a neighbouring section the glands of a field lie."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from parfocal.images.slide import Slide
from parfocal.images.slide_cache import ByteCache
from parfocal.slides.archive import Located, Place
from parfocal.slides.glands.indexing import Arrays, entries_of
from parfocal.slides.glands.landmarks import find_landmarks
from parfocal.slides.glands.verification import MIN_SIDE, Match, shrunk, side_of, verify
from parfocal.slides.hashing import Probes, hash_field
from parfocal.slides.pose import separation
from parfocal.slides.table import Hits, Table
from parfocal.slides.voting import Candidate, elect

# The zoom is unknown, so the field is searched at these sizes, a quarter of an octave apart.
FIELD_SIDES = tuple(68 * 2 ** (quarter / 4) for quarter in range(7))
CANDIDATES = 8
SAME_PLACE = 0.1  # of the field's diagonal
MIN_CORRELATION = 0.45
MIN_SIGNIFICANCE = 45.0  # correlation times the root of the area, since small areas agree by chance
EQUAL_FIT = 0.1  # in correlation


class Finding(NamedTuple):
    candidate: Candidate
    match: Match


class Sections:
    """Searches maps of glands, as `Archive` searches maps of blobs."""

    def __init__(
        self,
        load_map: Callable[[str], Arrays],
        pixels: Callable[[str], Slide],
        memory_cap_bytes: int,
    ) -> None:
        self._load_map = load_map
        self._pixels = pixels
        self._tables: ByteCache[Table] = ByteCache(memory_cap_bytes)

    def locate(self, field_rgb: np.ndarray, slide_ids: Sequence[str]) -> Located | None:
        ids = tuple(sorted(set(slide_ids)))
        if not ids:
            return None
        table = self._tables.get(ids, lambda: Table([entries_of(self._load_map(i)) for i in ids]))
        hits = [table.look_up(probes) for probes in probes_of(field_rgb)]
        if not hits:
            return None
        findings = self._compare(
            field_rgb, ids, Hits(*map(np.concatenate, zip(*hits, strict=True)))
        )
        if not findings or not is_convincing(findings[0].match):
            return None
        (candidate, best), *others = findings
        return Located(
            slide_id=ids[candidate.slide],
            matrix=best.matrix,
            votes=candidate.votes,
            inliers=candidate.inliers,
            correlation=best.correlation,
            runners_up=tuple(Place(ids[c.slide], m.matrix, m.correlation) for c, m in others),
            ambiguous=any(m.correlation > best.correlation - EQUAL_FIT for _, m in others),
            same_glass=(),
        )

    def _compare(self, field_rgb: np.ndarray, ids: Sequence[str], hits: Hits) -> list[Finding]:
        """The distinct places that the hits suggest, the best fit first."""
        size = (field_rgb.shape[1], field_rgb.shape[0])
        findings: list[Finding] = []

        def is_new(slide: int, matrix: np.ndarray) -> bool:
            return all(
                candidate.slide != slide or separation(match.matrix, matrix, size) > SAME_PLACE
                for candidate, match in findings
            )

        for candidate in elect(hits, size, CANDIDATES):
            if is_new(candidate.slide, candidate.matrix):
                match = verify(field_rgb, self._pixels(ids[candidate.slide]), candidate.matrix)
                if match and is_new(candidate.slide, match.matrix):
                    findings.append(Finding(candidate, match))
        return sorted(findings, key=lambda finding: -finding.match.correlation)


def probes_of(field_rgb: np.ndarray) -> Iterator[Probes]:
    """The field's hashes at each of its sizes."""
    for side in FIELD_SIDES:
        shrink = side_of(field_rgb) / side
        if min(field_rgb.shape[:2]) >= MIN_SIDE * max(shrink, 1):
            yield hash_field(find_landmarks(shrunk(field_rgb, shrink)), shrink)


def is_convincing(match: Match) -> bool:
    significance = match.correlation * math.sqrt(match.area)
    return match.correlation >= MIN_CORRELATION and significance >= MIN_SIGNIFICANCE

"""Where on a neighbouring section the glands of a field lie."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from parfocal.images.slide import Slide
from parfocal.images.slide_cache import ByteCache
from parfocal.slides.archive import Located, Place
from parfocal.slides.glands.field import Field
from parfocal.slides.glands.indexing import entries_of
from parfocal.slides.glands.landmarks import find_landmarks
from parfocal.slides.glands.verification import GlandVerification, verify
from parfocal.slides.hashing import hash_field
from parfocal.slides.pose import separation
from parfocal.slides.table import Table, joined
from parfocal.slides.voting import Candidate, find_candidates

# The zoom is unknown, so the field is searched at these sizes, a sixth of an octave apart.
FIELD_SIDES = tuple(40 * 2 ** (step / 6) for step in range(13))
MIN_FIELD_PX = 32
MAX_ASPECT = 8
MAX_CANDIDATES = 12
RUNNER_UP_SHARE = 0.15  # of a confirmed place's inliers; with fewer, another cannot fit equally
SAME_PLACE = 0.1  # of the field's diagonal
EQUAL_FIT = 0.1  # in correlation


class _Trial(NamedTuple):
    slide_id: str
    candidate: Candidate
    match: GlandVerification


class Sections:
    """Searches maps of glands, as `Archive` searches maps of blobs."""

    def __init__(
        self,
        load_map: Callable[[str], Mapping[str, np.ndarray]],
        pixels: Callable[[str], Slide],
        memory_cap_bytes: int,
    ) -> None:
        self._load_map = load_map
        self._pixels = pixels
        self._tables: ByteCache[Table] = ByteCache(memory_cap_bytes)

    def locate(self, field_rgb: np.ndarray, slide_ids: Sequence[str]) -> Located | None:
        """Find the place on these slides that matches a field of another section, if any."""
        ids = tuple(sorted(set(slide_ids)))
        short_side, long_side = sorted(field_rgb.shape[:2])
        if not ids or short_side < MIN_FIELD_PX or long_side > MAX_ASPECT * short_side:
            return None
        field = Field(field_rgb)
        table = self._tables.get(ids, lambda: Table([entries_of(self._load_map(i)) for i in ids]))
        shrinks = [field.side / side for side in FIELD_SIDES]
        probes = [hash_field(find_landmarks(field.shrunk(shrink)), shrink) for shrink in shrinks]
        hits = joined([table.look_up(batch) for batch in probes])
        return _verdict(
            self._try(field, ids, find_candidates(hits, field.size, MAX_CANDIDATES)), field
        )

    def _try(self, field: Field, ids: Sequence[str], candidates: list[Candidate]) -> list[_Trial]:
        trials: list[_Trial] = []
        for candidate in candidates:
            slide_id = ids[candidate.slide]
            confirmed = [trial for trial in trials if trial.match.confirmed]
            if confirmed and candidate.inliers < RUNNER_UP_SHARE * confirmed[0].candidate.inliers:
                break
            if _is_among(confirmed, slide_id, candidate.matrix, field):
                continue
            if match := verify(field, self._pixels(slide_id), candidate.matrix):
                trials.append(_Trial(slide_id, candidate, match))
        return trials


def _is_among(trials: list[_Trial], slide_id: str, matrix: np.ndarray, field: Field) -> bool:
    return any(
        trial.slide_id == slide_id
        and separation(trial.match.matrix, matrix, field.size) < SAME_PLACE
        for trial in trials
    )


def _verdict(trials: list[_Trial], field: Field) -> Located | None:
    if not any(trial.match.confirmed for trial in trials):
        return None
    distinct: list[_Trial] = []
    for trial in sorted(trials, key=lambda t: (not t.match.confirmed, -t.match.correlation)):
        if not _is_among(distinct, trial.slide_id, trial.match.matrix, field):
            distinct.append(trial)
    best, *others = distinct
    places = [Place(t.slide_id, t.match.matrix, t.match.correlation) for t in others]
    return Located(
        slide_id=best.slide_id,
        matrix=best.match.matrix,
        votes=best.candidate.votes,
        inliers=best.candidate.inliers,
        correlation=best.match.correlation,
        runners_up=tuple(places),
        ambiguous=any(place.score > best.match.correlation - EQUAL_FIT for place in places),
        same_glass=(),
    )

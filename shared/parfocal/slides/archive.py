"""Where on which slide a field lies."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from parfocal.images.slide import Slide
from parfocal.slides.field import Field
from parfocal.slides.pose import pose_of, separation, step_of
from parfocal.slides.search import Stage, stages
from parfocal.slides.shards import ShardedTable
from parfocal.slides.table import Hits, joined
from parfocal.slides.verification import Verification, verify
from parfocal.slides.voting import Candidate, find_candidates

OPEN_SLIDES = 8
MAX_CANDIDATES = 12
# Inliers: with so many, a twin of the place could not have gone unseen, and the search may stop;
DECISIVE = 14
WORTH_VERIFYING = 7  # so many are always worth comparing pixels for;
LONG_SHOT = 3  # and so many, when a stage has nothing better.
MAX_LONG_SHOTS = 3
SAME_PLACE = 0.04  # of the field's diagonal
# A place fits equally unless it leaves this many times as much of the field unexplained.
CLEARLY_WORSE = 3.0
NOISE_FLOOR = 0.004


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
    runners_up: tuple[Place, ...]  # the other places that were worth comparing, the best first
    ambiguous: bool  # another place on this slide fits equally
    same_glass: tuple[Place, ...]  # other scans that show this field


class _Trial(NamedTuple):
    slide_id: str
    candidate: Candidate
    match: Verification

    @property
    def place(self) -> Place:
        return Place(self.slide_id, self.match.matrix, self.match.correlation)


class Archive:
    """Keeps maps under the cap, and a few slides open. A slide id's map never changes."""

    def __init__(
        self,
        load_map: Callable[[str], Mapping[str, np.ndarray]],
        open_pixels: Callable[[str], Slide],
        memory_cap_bytes: int,
    ) -> None:
        self._table = ShardedTable(load_map, memory_cap_bytes)
        self._pixels = lru_cache(OPEN_SLIDES)(open_pixels)

    def locate(
        self,
        field_rgb: np.ndarray,
        slide_ids: Sequence[str],
        *,
        zoom_hint: Mapping[str, float] | None = None,
        near: tuple[str, float, float] | None = None,
        only_stage: int | None = None,
    ) -> Located | None:
        """Find a field on any of these slides, or nowhere.

        The hints only reorder the search: `zoom_hint` gives camera pixels per slide pixel by
        slide id, and `near` the slide id and (x, y) of the last position.
        """
        field, ids = Field(field_rgb), sorted(set(slide_ids))
        # Among several slides a zoom could only favour some, and hide other scans of the glass.
        zoom = (zoom_hint or {}).get(ids[0], 0) if len(ids) == 1 else 0
        trials: list[_Trial] = []
        planned = list(stages(field, [zoom] if 0 < zoom < math.inf else [])) if ids else []
        for stage in planned if only_stage is None else planned[only_stage : only_stage + 1]:
            for candidates in self._candidate_rounds(field, ids, stage, near):
                self._try(field, ids, candidates, trials)
                if any(trial.match.confirmed for trial in trials):
                    return _verdict(trials, field.size)
        return None

    def _candidate_rounds(
        self, field: Field, ids: list[str], stage: Stage, near: tuple[str, float, float] | None
    ) -> Iterator[list[Candidate]]:
        """Yield the candidates as a stage's votes come in, whenever they are worth trying."""
        # One slide may answer early. Among several, another scan may need any of the scales.
        batches = [[shrink] for shrink in stage.shrinks] if len(ids) == 1 else [stage.shrinks]
        hits: list[Hits] = []
        for batch in batches:
            probes = joined([field.probes(shrink) for shrink in batch])
            hits.append(self._table.look_up(probes, stage.tier, ids))
            candidates = find_candidates(joined(hits), field.size, MAX_CANDIDATES)
            if not candidates:
                continue
            best = candidates[0]
            expected = near and near[0] == ids[best.slide] and _covers(best, near[1:], field)
            if batch is batches[-1] or best.inliers >= (WORTH_VERIFYING if expected else DECISIVE):
                yield candidates

    def _try(
        self, field: Field, ids: list[str], candidates: list[Candidate], trials: list[_Trial]
    ) -> None:
        """Compare the pixels of the candidates that deserve it, and add them to `trials`."""
        for rank, candidate in enumerate(candidates):
            settled = candidates[0].inliers >= DECISIVE or rank >= MAX_LONG_SHOTS
            if candidate.inliers < (WORTH_VERIFYING if settled else LONG_SHOT):
                break
            slide_id = ids[candidate.slide]
            if not any(
                trial.slide_id == slide_id
                and separation(trial.match.matrix, candidate.matrix, field.size) < SAME_PLACE
                and (trial.match.confirmed or candidate.inliers < 2 * trial.candidate.inliers)
                for trial in trials
            ):
                match = verify(field, self._pixels(slide_id), candidate.matrix)
                trials.append(_Trial(slide_id, candidate, match))


def _covers(candidate: Candidate, point: tuple[float, float], field: Field) -> bool:
    centre = pose_of(candidate.matrix, field.size).centre
    return math.dist(centre, point) < field.side * step_of(candidate.matrix)


def _verdict(trials: list[_Trial], size: tuple[int, int]) -> Located:
    distinct: list[_Trial] = []
    for trial in sorted(trials, key=lambda t: (not t.match.confirmed, -t.match.correlation)):
        if not any(
            better.slide_id == trial.slide_id
            and separation(better.match.matrix, trial.match.matrix, size) < SAME_PLACE
            for better in distinct
        ):
            distinct.append(trial)
    best, *others = distinct
    tolerated = CLEARLY_WORSE * (1 - best.match.correlation + NOISE_FLOOR)
    ambiguous = False
    scans: dict[str, Place] = {}
    runners_up = []
    for trial in others:
        if trial.match.confirmed and trial.slide_id not in (best.slide_id, *scans):
            scans[trial.slide_id] = trial.place
        else:
            runners_up.append(trial.place)
            ambiguous |= trial.slide_id == best.slide_id and 1 - trial.match.correlation < tolerated
    return Located(
        slide_id=best.slide_id,
        matrix=best.match.matrix,
        votes=best.candidate.votes,
        inliers=best.candidate.inliers,
        correlation=best.match.correlation,
        runners_up=tuple(sorted(runners_up, key=lambda place: -place.score)),
        ambiguous=ambiguous,
        same_glass=tuple(scans.values()),
    )

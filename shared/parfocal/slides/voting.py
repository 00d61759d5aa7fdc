"""From hits in a table to the poses that many of them agree on."""

from typing import NamedTuple

import numpy as np

from parfocal.compiled import kernel, subroutine
from parfocal.slides.pose import similarity
from parfocal.slides.table import Hits

TURN_TOLERANCE = 0.2  # one basis gives rotation (in radians) and zoom no better than this
PLACE_TOLERANCE = 0.25  # of a basis's length
MIN_INLIERS = 3


class Candidate(NamedTuple):
    slide: int
    matrix: np.ndarray
    votes: int
    inliers: int  # the field's landmarks among those votes


def find_candidates(hits: Hits, size: tuple[int, int], count: int) -> list[Candidate]:
    """Find up to `count` poses for a field of `size` (width, height), best supported first."""
    # Taking the field's x + iy as x - iy makes a mirrored pose a plain one.
    origins, spans, middles = (
        np.where(hits.mirrored, np.conj(z), z)
        for z in (hits.field_origins, hits.field_spans, complex(*size) / 2)
    )
    centres = hits.slide_origins + hits.slide_spans / spans * (middles - origins)
    groups = 2 * hits.slides + hits.mirrored
    order = np.lexsort((centres.real, groups))
    bases = np.stack([origins, spans, hits.slide_origins, hits.slide_spans], axis=1, dtype=complex)
    radius = abs(complex(*size)) / 2
    poses, tallies = _clusters(groups[order], centres[order], bases[order], radius, count)
    candidates = [
        Candidate(group // 2, similarity(turn, shift, group % 2 == 1), votes, inliers)
        for (turn, shift), (group, votes, inliers) in zip(poses, tallies.tolist(), strict=True)
        if inliers >= MIN_INLIERS
    ]
    return sorted(candidates, key=lambda candidate: -candidate.inliers)


@kernel("int64[:]", "complex128[:]", "complex128[:, :]", "float64", "int64")
def _clusters(
    groups: np.ndarray, centres: np.ndarray, bases: np.ndarray, radius: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take the vote that most others support, fit a pose to them, strike them out, and repeat."""
    free = np.ones(len(bases), np.bool_)
    members = np.empty(len(bases), np.int64)
    support = np.zeros(len(bases), np.int64)
    for vote in range(len(bases)):
        if not support[vote]:  # a cluster is counted once, and not once for each of its members
            size = _supporters(vote, groups, centres, bases, radius, free, members)
            for member in members[:size]:
                support[member] = max(support[member], 1)
            support[vote] = size
    poses, tallies = np.zeros((count, 2), np.complex128), np.zeros((count, 3), np.int64)
    for rank in range(count if len(bases) else 0):
        seed = int(np.argmax(support))
        if not support[seed]:
            break
        cluster = members[: _supporters(seed, groups, centres, bases, radius, free, members)]
        poses[rank, 0], poses[rank, 1], votes = _fit(bases, cluster)
        tallies[rank, 0], tallies[rank, 1] = groups[seed], votes
        tallies[rank, 2] = _distinct_points(bases, cluster[:votes])
        support[seed] = 0
        for member in cluster:
            free[member], support[member] = False, 0
    return poses, tallies


@subroutine
def _supporters(
    vote: int,
    groups: np.ndarray,
    centres: np.ndarray,
    bases: np.ndarray,
    radius: float,
    free: np.ndarray,
    members: np.ndarray,
) -> int:
    """List in `members` the free votes for much the same pose. Votes are sorted by centre x."""
    turn = bases[vote, 3] / bases[vote, 1]
    reach = 2 * TURN_TOLERANCE * radius * abs(turn)
    size = 0
    for other, direction in ((vote, 1), (vote - 1, -1)):
        while 0 <= other < len(bases) and groups[other] == groups[vote]:
            offset = centres[other] - centres[vote]
            if abs(offset.real) > reach:
                break
            if abs(offset.imag) <= reach and free[other]:
                span, way = bases[other, 3], bases[other, 2] - bases[vote, 2]
                turn_error = _square(turn * bases[other, 1] - span)
                place_error = _square(turn * (bases[other, 0] - bases[vote, 0]) - way)
                if turn_error <= TURN_TOLERANCE**2 * _square(span) and (
                    place_error <= TURN_TOLERANCE**2 * (_square(way) + _square(span))
                ):
                    members[size] = other
                    size += 1
            other += direction
    return size


@subroutine
def _fit(bases: np.ndarray, cluster: np.ndarray) -> tuple[complex, complex, int]:
    """Fit by least squares, dropping the worst votes until the rest fit; move those in front."""
    size = len(cluster)
    errors = np.empty(size)
    while True:
        field_sum = slide_sum = product = 0j
        spread = 0.0
        for vote in cluster[:size]:
            for end in range(2):
                in_field = bases[vote, 0] + end * bases[vote, 1]
                on_slide = bases[vote, 2] + end * bases[vote, 3]
                field_sum += in_field
                slide_sum += on_slide
                product += on_slide * in_field.conjugate()
                spread += _square(in_field)
        share = 0.5 / size
        turn = product - slide_sum * field_sum.conjugate() * share
        turn *= 1 / (spread - _square(field_sum) * share)
        shift = (slide_sum - turn * field_sum) * share
        worst = 0.0
        for rank, vote in enumerate(cluster[:size]):
            miss = turn * bases[vote, 0] + shift - bases[vote, 2]
            errors[rank] = _square(miss) / _square(bases[vote, 3])
            worst = max(worst, errors[rank])
        kept = 0
        for rank in range(size):
            if errors[rank] <= max(PLACE_TOLERANCE**2, worst / 2):
                cluster[kept], cluster[rank] = cluster[rank], cluster[kept]
                kept += 1
        if kept in (0, size):
            return turn, shift, kept
        size = kept


@subroutine
def _distinct_points(bases: np.ndarray, votes: np.ndarray) -> int:
    points = np.empty(2 * len(votes), np.complex128)
    count = 0
    for vote in votes:
        for end in range(2):
            point = bases[vote, 2] + end * bases[vote, 3]
            for known in points[:count]:
                if _square(point - known) < 0.01 * _square(bases[vote, 3]):
                    break
            else:
                points[count] = point
                count += 1
    return count


@subroutine
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag

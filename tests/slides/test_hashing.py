import numpy as np
import pytest

from parfocal.slides.hashing import hash_field, hash_map
from parfocal.slides.landmarks import BRIGHT, DARK, Landmarks, find_blobs
from parfocal.slides.neighbours import nearest_neighbours
from parfocal.slides.pose import pose_of, separation, similarity
from parfocal.slides.table import Table, sort_entries
from parfocal.slides.voting import find_candidates


def scatter(rng, count, side):
    return (rng.uniform(0, side, (count, 2)) @ (1, 1j)).astype(np.complex64)


def test_blobs_are_found_to_a_fraction_of_a_pixel():
    y, x = np.mgrid[:60, :80] + 0.5
    spots = {DARK: 20.3 + 30.8j, BRIGHT: 55.6 + 25.1j}
    dark, bright = (np.exp(-(abs(x + 1j * y - centre) ** 2) / 12) for centre in spots.values())
    blobs = find_blobs(128 + 90 * (bright - dark), min_contrast=6)
    assert dict(zip(blobs.classes, blobs.points, strict=True)) == pytest.approx(spots, abs=0.05)


@pytest.mark.parametrize("count", [0, 1, 3, 400])
def test_neighbours_are_those_of_a_full_search(count):
    points = scatter(np.random.default_rng(0), count, 100)
    points[: count // 10] *= 30  # some far from the crowd
    expected = np.argsort(abs(points[:, None] - points), axis=1)[:, 1:5]
    assert nearest_neighbours(points, 4).tolist() == expected.tolist()


@pytest.mark.parametrize("mirrored", [False, True])
def test_bare_points_with_classes_vote_for_their_pose(mirrored):
    rng = np.random.default_rng(1)
    points, classes = scatter(rng, 3000, 3000), rng.integers(0, 3, 3000, np.uint8)
    table = Table([sort_entries([hash_map(Landmarks(points, classes))])[0]])

    turn, shift = 0.8 * np.exp(2.1j), 1700 + 1400j
    seen = (points - shift) / turn
    seen = (seen.conj() if mirrored else seen) + rng.normal(0, 1, (3000, 2)) @ (1, 1j)
    kept = (abs(seen - (400 + 400j)) < 400) & (rng.random(3000) < 0.85)
    field = Landmarks(seen[kept].astype(np.complex64), classes[kept])

    best, second, *_ = find_candidates(table.look_up(hash_field(field)), (800, 800), 8)
    assert separation(best.matrix, similarity(turn, shift, mirrored), (800, 800)) < 0.005
    assert best.inliers > 4 * second.inliers


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_pose_describes_its_matrix(mirrored):
    turn, middle = 0.25 * np.exp(1j * np.radians(200)), 40 + 30j
    signed = -turn if mirrored else turn  # -conj(z) is the flip from left to right
    shift = 500 + 600j - signed * (middle.conjugate() if mirrored else middle)
    pose = pose_of(similarity(signed, shift, mirrored), (80, 60))
    assert (*pose.centre, pose.angle_deg, pose.zoom) == pytest.approx((500, 600, 200, 4))
    assert pose.mirrored == mirrored

import numpy as np
import pytest

from parfocal.cells import layout
from parfocal.cells.attributes import ATTRIBUTES
from parfocal.cells.neighbours import Index, attribute_distances, paper_distances
from tests.cells.made_up import LYMPHOID, Library, cells


def by_full_scan(points, point, k):
    return np.argsort(np.linalg.norm(points - point, axis=1), kind="stable")[:k]


@pytest.fixture(scope="module")
def library():
    return Library(*cells(LYMPHOID, 20))


@pytest.fixture(scope="module")
def many():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20_001, 10)).astype(np.float32)
    return points, Index(points)


def test_a_small_index_is_exact():
    points = np.random.default_rng(0).normal(size=(500, 9)).astype(np.float32)
    points.flags.writeable = False
    rows, distances = Index(points).nearest(points[3], 7)
    assert rows.tolist() == by_full_scan(points, points[3], 7).tolist()
    assert distances == pytest.approx(np.linalg.norm(points[rows] - points[3], axis=1))


def test_ties_go_by_row_and_excluded_rows_are_passed_over():
    index = Index(np.ones((10, 3)))
    assert index.nearest(np.zeros(3), 3)[0].tolist() == [0, 1, 2]
    assert index.nearest(np.zeros(3), 3, np.arange(10) % 2 == 0)[0].tolist() == [1, 3, 5]


def test_there_may_be_fewer_than_k():
    assert len(Index(np.ones((2, 3))).nearest(np.zeros(3), 7)[0]) == 2
    assert len(Index(np.ones((2, 3))).nearest(np.zeros(3), 7, np.ones(2, bool))[0]) == 0
    assert len(Index(np.ones((0, 3))).nearest(np.zeros(3), 7)[0]) == 0


def test_a_large_index_is_exact(many):
    points, index = many
    for query in np.random.default_rng(1).normal(size=(30, 10)).astype(np.float32):
        assert index.nearest(query, 7)[0].tolist() == by_full_scan(points, query, 7).tolist()
    assert np.array_equal(index.points(), points)


def test_ties_go_by_row_across_leaves_and_the_reach_includes_its_end():
    points = np.random.default_rng(0).integers(3, size=(3000, 3)).astype(np.float32)
    index, point = Index(points), np.float32([1, 1, 0.5])
    assert index.nearest(point, 300)[0].tolist() == by_full_scan(points, point, 300).tolist()
    within = np.flatnonzero(np.linalg.norm(points - point, axis=1) == 0.5)
    assert index.nearest(point, 3000, reach=0.5)[0].tolist() == within.tolist()


def test_a_large_index_looks_on_when_all_that_is_near_is_excluded(many):
    points, index = many
    point, excluded = np.float32([3] + [0] * 9), points[:, 0] > -2
    allowed = np.flatnonzero(~excluded)
    expected = allowed[by_full_scan(points[allowed], point, 7)]
    assert index.nearest(point, 7, excluded)[0].tolist() == expected.tolist()


@pytest.mark.parametrize("texture", ["mahalanobis", "bhattacharyya"])
def test_the_papers_distance_is_the_weighted_sum_of_the_attributes(library, texture):
    model, vectors = library.model, library.vectors
    apart = attribute_distances(model, vectors[0], vectors, texture)
    weights = model.paper.weights_for(["area", "texture"])
    assert paper_distances(model, vectors[0], vectors, ["area", "texture"], texture) == (
        pytest.approx(weights["area"] * apart["area"] + weights["texture"] * apart["texture"])
    )


def test_attribute_distances_are_0_for_the_same_and_about_1_for_strangers(library):
    vectors = library.vectors
    tables = [attribute_distances(library.model, vector, vectors) for vector in vectors]
    for name in ATTRIBUTES:
        distances = np.array([table[name] for table in tables])
        assert np.diag(distances) == pytest.approx(0)
        assert np.median(distances) == pytest.approx(1, abs=0.2)
    gaps = np.abs(vectors[1:, layout.AREA] - vectors[0, layout.AREA])
    assert np.ptp(tables[0]["area"][1:] / gaps) < 1e-6


@pytest.mark.parametrize(
    ("attributes", "texture"),
    [([], "mahalanobis"), (["area", "smell"], "mahalanobis"), (["texture"], "euclid")],
)
def test_unknown_names_are_refused(library, attributes, texture):
    with pytest.raises(ValueError):
        paper_distances(library.model, library.vectors[0], library.vectors, attributes, texture)

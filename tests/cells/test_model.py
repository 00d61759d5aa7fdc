import io

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from parfocal.cells import layout
from parfocal.cells.attributes import ATTRIBUTES, CHOICES
from parfocal.cells.fitting import FIT_CELLS_PER_CLASS, fit
from parfocal.cells.model import Model
from parfocal.cells.simplex import downhill_simplex
from tests.cells.made_up import LYMPHOID, Library, cells, elsewhere, no_cases

VECTORS, LABELS = cells(LYMPHOID, 30)


@pytest.fixture(scope="module")
def model():
    return fit(VECTORS, LABELS, no_cases(LABELS))


def test_a_model_survives_storage_without_pickling(model):
    np.savez(file := io.BytesIO(), allow_pickle=False, **model.to_arrays())
    restored = Model.from_arrays(np.load(io.BytesIO(file.getvalue())))
    assert (restored.classes, restored.opinion(VECTORS[0])) == (LYMPHOID, model.opinion(VECTORS[0]))
    assert np.array_equal(restored.embed(VECTORS), model.embed(VECTORS))


def test_the_number_of_threads_changes_nothing(model):
    for threads in (1, 2):
        with threadpool_limits(threads):
            again = fit(VECTORS, LABELS, no_cases(LABELS)).to_arrays()
        assert all(np.array_equal(again[name], array) for name, array in model.to_arrays().items())


def test_a_point_does_not_depend_on_its_company(model):
    together = model.embed(np.tile(VECTORS, (6, 1)))
    assert together.dtype == np.float32
    assert together[-1:] == pytest.approx(model.embed(VECTORS[-1:]), abs=1e-5)
    assert model.embed(VECTORS[:0]).shape == (0, together.shape[1])


@pytest.mark.parametrize("case", ["", "one case"])
@pytest.mark.parametrize("duplicates", [False, True])
@pytest.mark.parametrize(("classes", "each"), [(1, 1), (1, 20), (2, 1), (2, 9), (50, 1), (50, 3)])
def test_any_library_can_be_fitted(classes, each, duplicates, case):
    vectors, labels = cells([f"class {number}" for number in range(classes)], each)
    if duplicates:
        vectors[:] = vectors[0]
    model = fit(vectors, labels, np.full(len(labels), case))
    numbers = [array for name, array in model.to_arrays().items() if name != "classes"]
    assert all(np.isfinite(array).all() for array in [*numbers, model.embed(VECTORS)])


def test_a_large_class_does_not_crowd_out_a_small_one():
    vectors, labels = cells(["common", "rare"], [FIT_CELLS_PER_CLASS + 50, 10])
    library = Library(vectors, labels)
    assert library.model.counts.tolist() == [FIT_CELLS_PER_CLASS, 10]
    suggestions = [library.search(vector).suggestion for vector in cells(["rare"], 20, seed=1)[0]]
    assert suggestions.count("rare") >= 17 and "common" not in suggestions


def test_a_few_local_cells_are_fitted_beside_any_number_of_public_ones():
    public, labels = cells(["A", "B"], FIT_CELLS_PER_CLASS + 50)
    local, local_labels = cells(["A", "B"], 6, seed=1)
    labels = np.append(labels, local_labels)
    model = fit(np.vstack([public, elsewhere(local)]), labels, no_cases(labels))
    assert model.opinion(elsewhere(public)[0]).unfamiliarity == 0


def test_confidence_is_not_learned_from_cells_of_the_same_case():
    """Cases differ and classes do not, so a new case cannot be classed."""
    vectors, cases = cells([f"case {number:02}" for number in range(24)], 6)
    labels = np.repeat(["A", "B"], 72)
    honest, fooled = (fit(vectors, labels, given) for given in (cases, no_cases(labels)))
    assert honest.calibration.steepness < fooled.calibration.steepness / 4


def test_copies_of_its_cells_do_not_make_a_library_refuse_new_ones():
    vectors = np.repeat(VECTORS, 3, axis=0)
    features = vectors[:, layout.FEATURES]
    features += np.random.default_rng(0).normal(0, 0.2, features.shape)
    library = Library(vectors, np.repeat(LABELS, 3))
    queries, truth = cells(LYMPHOID, 10, seed=1)
    assert np.mean([library.search(vector).suggestion for vector in queries] == truth) >= 0.9


def test_the_simplex_weights_favour_the_attribute_that_tells_classes_apart():
    vectors, labels = cells(LYMPHOID, 30, apart=0.2)  # so close that even weights will not do
    model = fit(vectors, labels, no_cases(labels))
    for choice in CHOICES:
        weights = model.paper.weights_for(choice)
        assert tuple(weights) == choice and sum(weights.values()) == pytest.approx(1)
    weights = model.paper.weights_for(ATTRIBUTES)
    assert max(weights, key=weights.get) == "area"


def test_the_simplex_finds_the_bottom_of_a_bowl():
    found = downhill_simplex(lambda point: (point - (2, -1)) ** 2 @ (1, 5), np.zeros(2))
    assert found == pytest.approx([2, -1], abs=0.05)

import numpy as np
import pytest

from parfocal.cells import layout
from parfocal.cells.vote import Reason, decide
from tests.cells.made_up import LYMPHOID, Library, cells

QUERIES, TRUTH = cells(LYMPHOID, 25, seed=1)
CLL = QUERIES[0]


@pytest.fixture(scope="module")
def library():
    return Library(*cells(LYMPHOID, 40))


def changed(column, value):
    vector = CLL.copy()
    vector[column] = value
    return vector


@pytest.mark.parametrize("k", [1, 7, 20])
def test_the_suggestion_is_the_vote(library, k):
    decision = library.search(CLL, k)
    assert (decision.suggestion, decision.votes, decision.reason) == ("CLL", {"CLL": k}, None)
    assert decision.confidence > 0.95


def test_ten_cells_a_class_are_enough():
    library = Library(*cells(LYMPHOID, 10))
    suggestions = np.array([library.search(vector).suggestion for vector in QUERIES])
    assert (suggestions == TRUTH).mean() >= 0.95


def test_confidence_is_the_chance_of_being_right():
    library = Library(*cells(LYMPHOID, 100, apart=0.25))
    queries, truth = cells(LYMPHOID, 150, seed=1, apart=0.25)
    answers = [
        (library.search(vector), label) for vector, label in zip(queries, truth, strict=True)
    ]
    right, confidence = np.array(
        [
            (answer.suggestion == label, answer.confidence)
            for answer, label in answers
            if answer.suggestion
        ]
    ).T
    assert right.mean() < 0.9
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.07)


def test_a_vote_that_the_learned_metric_disbelieves_has_little_confidence(library):
    decision = decide(library.model, CLL, ["MCL", "MCL", "CLL"], np.full(3, 0.2))
    assert decision.suggestion == "MCL" and decision.confidence < 0.05


def test_a_tie_is_no_decision(library):
    decision = decide(library.model, CLL, ["CLL", "MCL", "FCC", "MCL", "CLL"], np.full(5, 0.2))
    assert (decision.suggestion, decision.reason) == (None, Reason.TIE)
    assert decision.votes == {"CLL": 2, "MCL": 2, "FCC": 1}


def test_a_class_that_the_library_lacks_is_no_decision(library):
    reasons = [library.search(vector).reason for vector in cells(["blast"], 50)[0]]
    assert reasons.count(Reason.UNLIKE_LIBRARY) >= 48


def test_a_cell_whose_class_is_all_excluded_does_not_get_another(library):
    assert library.search(CLL, excluded=library.labels == "CLL").reason == Reason.UNLIKE_LIBRARY


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        (layout.SHARPNESS, 0.1, Reason.BLURRED),
        (layout.SCALE, 4, Reason.COARSE),
        (layout.SCALE, 0.25, None),
        (layout.RED_CELL_DIAMETER, 70 / 4, Reason.WRONG_SCALE),
        (layout.RED_CELL_DIAMETER, 70 / 2, Reason.WRONG_SCALE),
        (layout.RED_CELL_DIAMETER, 70 * 2, Reason.WRONG_SCALE),
        (layout.RED_CELL_DIAMETER, 60, None),
        (layout.RED_CELL_DIAMETER, 0, None),
    ],
)
def test_a_poor_image_is_no_decision(library, column, value, reason):
    decision = library.search(changed(column, value))
    assert (decision.reason, decision.suggestion) == (reason, None if reason else "CLL")


@pytest.mark.parametrize(
    ("names", "each"), [(["CLL"], 30), (LYMPHOID, 2), (LYMPHOID, [4, 30, 30, 30])]
)
def test_too_small_a_library_is_no_decision(names, each):
    assert Library(*cells(names, each)).search(CLL).reason == Reason.SMALL_LIBRARY


def test_no_neighbours_are_no_decision(library):
    assert decide(library.model, CLL, [], np.array([])).reason == Reason.SMALL_LIBRARY


def test_every_reason_has_a_sentence():
    assert all(reason.sentence.endswith(".") for reason in Reason)

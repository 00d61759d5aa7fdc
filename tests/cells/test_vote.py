import numpy as np
import pytest

from parfocal.cells import layout
from parfocal.cells.names import is_abnormal, is_normal
from parfocal.cells.vote import Reason, decide
from tests.cells.made_up import LYMPHOID, Library, cells, elsewhere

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


def test_a_vote_that_the_model_disbelieves_is_no_suggestion(library):
    decision = decide(library.model, CLL, ["MCL", "MCL", "CLL"])
    assert (decision.suggestion, decision.reason) == (None, Reason.DISPUTED)
    assert decision.votes == {"MCL": 2, "CLL": 1} and list(decision.likeliest) == ["CLL"]


def test_the_model_breaks_a_tied_vote(library):
    decision = decide(library.model, CLL, ["MCL", "CLL", "FCC", "MCL", "CLL"])
    assert decision.suggestion == "CLL" and list(decision.votes) == ["CLL", "MCL", "FCC"]


def test_an_unfamiliar_microscope_still_gets_suggestions_but_less_confidence(library):
    at_home, away = ([*map(library.search, some)] for some in (QUERIES, elsewhere(QUERIES, 0.7)))
    assert np.mean([decision.suggestion for decision in away] == TRUTH) >= 0.8
    assert all(one.unfamiliar for one in away) and not any(one.unfamiliar for one in at_home)
    assert np.median([one.confidence for one in away]) < np.median([o.confidence for o in at_home])


def test_an_assumed_pixel_size_costs_confidence_only_on_an_unfamiliar_microscope(library):
    def chance(vector, to_scale):
        return library.model.opinion(vector, to_scale=to_scale).chances["CLL"]

    away = elsewhere(QUERIES)[0]
    assert (
        chance(CLL, False) == chance(CLL, True) and chance(away, False) < chance(away, True) - 0.1
    )


def test_doubt_counts_against_a_normal_class_only_if_the_rival_is_abnormal():
    def called_lymphocytes(rival):
        vectors, labels = cells(["lymphocyte", "other"], 100, apart=0.25)
        library = Library(vectors, np.where(labels == "other", rival, labels))
        answers = list(map(library.search, elsewhere(cells(["other"], 200, 1, apart=0.25)[0])))
        assert all(answer.likeliest for answer in answers)
        return [answer.suggestion for answer in answers].count("lymphocyte")

    assert called_lymphocytes("blast") < called_lymphocytes("monocyte") / 2


@pytest.mark.parametrize(
    ("labels", "normal", "abnormal"),
    [
        (["Neutrophils", "band_neutrophil", "SegmentedNeutrophil", "1 lymph"], True, False),
        (["Lymphozyt", "linfocito", "eos", "basophil", "monocytes", "normal"], True, False),
        (["NE", "LY", "MO", "SNE", "PMN", "éosinophile", "neutrophil band form"], True, False),
        (["large cell", "monocytoid", "lymphocytoid"], False, True),
        (["blast", "lymphoblast", "monoblast", "reactive lymphocyte", "ig", "CLL"], False, True),
        (["prolymphocyte", "lymphoma", "atypical lymphocyte", "plasma cell"], False, True),
        (["platelet", "erythroblast", "smudge cell", "artefact"], False, False),
    ],
)
def test_a_class_is_known_as_normal_or_abnormal_by_its_name(labels, normal, abnormal):
    assert {(is_normal(label), is_abnormal(label)) for label in labels} == {(normal, abnormal)}


def test_a_class_that_the_library_lacks_is_mostly_no_decision(library):
    reasons = [library.search(vector).reason for vector in cells(["blast"], 50)[0]]
    assert reasons.count(Reason.UNLIKE_LIBRARY) >= 44


def test_a_cell_whose_class_is_all_excluded_does_not_get_another(library):
    assert library.search(CLL, excluded=library.labels == "CLL").reason == Reason.DISPUTED


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        (layout.SHARPNESS, 0.25, Reason.BLURRED),
        (layout.PIXEL_SIZE, 0.4, Reason.COARSE),
        (layout.PIXEL_SIZE, 0.025, None),
        (layout.RED_CELL_DIAMETER, 7.4 / 2, Reason.WRONG_SCALE),
        (layout.RED_CELL_DIAMETER, 7.4 * 2, Reason.WRONG_SCALE),
        (layout.RED_CELL_DIAMETER, 6, None),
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
    assert decide(library.model, CLL, []).reason == Reason.SMALL_LIBRARY


def test_every_reason_has_a_sentence():
    assert all(reason.sentence.endswith(".") for reason in Reason)

import numpy as np
import pytest

from parfocal import BadInput
from parfocal.cells.description import describe
from parfocal.cells.evaluation import judge_fold, plan_folds, summarise
from parfocal.cells.folds import assign_folds, case_groups
from parfocal.cells.segmentation import segment
from parfocal.images.picture import read_picture
from tests.cells.made_up import LYMPHOID, Library, cells, no_cases


def evaluate(vectors, labels, cases, folds=10):
    fold_of = plan_folds(labels, cases, folds)
    judged = [judge_fold(vectors, labels, cases, fold_of == fold) for fold in np.unique(fold_of)]
    return summarise(labels, judged)


def test_folds_keep_cases_whole_and_share_out_each_class():
    classes = np.repeat([0, 1], 40)
    cases = np.array([f"case {row // 4}" if row < 60 else "" for row in range(80)])
    fold_of = assign_folds(classes, case_groups(cases), 5)
    assert (fold_of[:60].reshape(-1, 4) == fold_of[:60:4, None]).all()
    assert np.bincount(2 * fold_of + classes).tolist() == [8] * 10


def test_evaluation_scores_both_metrics_and_finds_the_mislabelled_cell():
    vectors, labels = cells(LYMPHOID, 20)
    labels[3] = "MCL"
    result = evaluate(vectors, labels, no_cases(labels), folds=4)
    assert result.classes == LYMPHOID
    for score in (result.default, result.paper):
        assert score.confusion.shape == (4, 5)
        assert score.confusion.sum(axis=1).tolist() == [19, 20, 21, 20]
        assert score.j == pytest.approx(4 * score.accuracy, abs=0.05)
    assert result.default.accuracy > 0.9
    likeliest = result.suspects[0]
    assert (likeliest.row, likeliest.label, likeliest.looks_like) == (3, "MCL", "CLL")


def test_knowing_a_case_does_not_pass_for_knowing_a_class():
    vectors, cases = cells([f"case {number:02}" for number in range(16)], 8)
    labels = np.repeat(["A", "B"], 64)
    assert evaluate(vectors, labels, no_cases(labels), folds=4).default.accuracy > 0.9
    assert evaluate(vectors, labels, cases, folds=4).default.accuracy < 0.6


def test_there_are_no_more_folds_than_cases_and_never_one():
    vectors, labels = cells(LYMPHOID, 6)
    assert evaluate(vectors, labels, np.tile(["a", "b", "c"], 8)).folds == 3
    with pytest.raises(BadInput, match="two cases"):
        evaluate(vectors, labels, np.full(24, "a"))


def test_ten_real_cells_a_class_name_most_others_and_few_wrongly(data):
    vectors, labels = [], []
    for file in sorted(data.glob("cells/pbc/*/*.jpg"))[::8]:
        found = segment(image := read_picture(file))
        for outline in found.objects[:1]:
            vectors.append(describe(image, outline, found, 0.1).vector)
            labels.append(file.parent.name)
    vectors, labels = np.array(vectors), np.array(labels)
    known = np.arange(len(labels)) % 5 < 2
    library = Library(vectors[known], labels[known])
    answers = np.array([library.search(vector).suggestion or "" for vector in vectors[~known]])
    assert (answers == labels[~known]).mean() >= 0.82
    assert ((answers != labels[~known]) & (answers != "")).mean() <= 0.12

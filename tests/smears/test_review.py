from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from parfocal import BadInput, Conflict, Unknown
from parfocal.images.picture import read_picture


def counts(screen):
    return {share.label: share.count for share in screen.differential.classes}


def suggested(screen):
    return next(cell for cell in screen.cells if cell.label)


def cell_of(screen, cell):
    return next(one for one in screen.cells if one.id == cell.id)


def test_the_differential_follows_each_change_and_the_suggestion_stays(ann, screen):
    cell, white_cells = suggested(screen), screen.differential.white_cells
    screen = ann.reclassify(screen.id, [cell.id], "Hairy  cell")
    assert counts(screen)["Hairy cell"] == 1 and screen.differential.white_cells == white_cells
    screen = ann.reclassify(screen.id, [cell.id], "Smudge cells")
    assert screen.differential.classes[-1].percent == 100 / (white_cells - 1)
    assert screen.counting.per_100 == ["Smudge cells"]
    screen = ann.reject_cells(screen.id, [cell.id])
    assert (screen.differential.white_cells, screen.differential.rejected) == (white_cells - 1, 1)
    now = cell_of(ann.reclassify(screen.id, [cell.id], "HAIRY CELL"), cell)
    assert (now.label, now.decision.by, now.suggestion) == ("Hairy cell", "ann", cell.suggestion)
    assert [one.label for one in now.overruled] == ["Hairy cell", "Smudge cells", None]


def test_a_class_is_counted_one_way(ann, screen):
    first, second, *_ = (cell.id for cell in screen.cells)
    changed = ann.reclassify(screen.id, [first], "Gumi", role="not counted")
    assert changed.differential.white_cells == screen.differential.white_cells - 1
    with pytest.raises(Conflict, match="include them all"):
        ann.reclassify(screen.id, [second], "gumi", role="white cell")
    assert ann.reclassify(screen.id, [second], "gumi").differential.classes[-1].count == 2
    changed = ann.reclassify(screen.id, [first, second], "gumi", role="white cell")
    assert changed.differential.white_cells == screen.differential.white_cells


def test_a_missed_cell_gets_its_picture_and_cannot_be_added_twice(ann, screen, film):
    cell = suggested(screen)
    with pytest.raises(Conflict, match="already there"):
        ann.add_missed_cell(screen.id, cell.centre, "blast")
    added = ann.add_missed_cell(screen.id, (320, 330), "blast").cells[-1]
    assert (added.suggestion, added.label, added.decision.by) == (None, "blast", "ann")
    assert np.array_equal(read_picture(ann.file(added.picture)), film.image[270:390, 260:380])
    with pytest.raises(Conflict, match="already there"):
        ann.add_missed_cell(screen.id, (325, 330), "blast")


def test_a_bad_change_changes_nothing(ann, screen):
    cell = suggested(screen).id
    for change, error in [
        (lambda: ann.get_screen("none"), Unknown),
        (lambda: ann.reclassify(screen.id, [cell, "none"], "blast"), Unknown),
        (lambda: ann.reclassify(screen.id, [cell], "Undecided"), BadInput),
        (lambda: ann.reclassify(screen.id, [cell], " "), BadInput),
        (lambda: ann.reclassify(screen.id, [cell], None), BadInput),
        (lambda: ann.reject_cells(screen.id, []), BadInput),
        (lambda: ann.add_missed_cell(screen.id, (-5, 9), "blast"), BadInput),
        (lambda: ann.add_missed_cell(screen.id, (9, 9), "blast", picture=np.zeros(3)), BadInput),
        (lambda: ann.comment(screen.id, " \n"), BadInput),
        (lambda: ann.note_viewed(screen.id, "blast"), Unknown),
        (lambda: ann.set_screen_case(screen.id, "none"), Unknown),
        (lambda: ann.amend(screen.id, "It is not signed."), Conflict),
        (lambda: ann.report(screen.id), Unknown),
    ]:
        with pytest.raises(error):
            change()
    assert ann.get_screen(screen.id) == screen


def test_a_reviewer_overrules_only_what_they_have_seen(ann, bob, screen):
    first, second, *_ = screen.cells
    theirs = ann.reclassify(screen.id, [first.id], "blast", revision=screen.revision)
    bob.reclassify(screen.id, [second.id], "blast", revision=screen.revision)
    bob.reclassify(screen.id, [first.id], "blast", revision=screen.revision)  # they agree
    for revision in (None, screen.revision, 999):
        with pytest.raises(Conflict, match="ann decided"):
            bob.reject_cells(screen.id, [first.id], revision=revision)
    now = cell_of(bob.reject_cells(screen.id, [first.id], revision=theirs.revision), first)
    assert (now.decision.by, now.overruled[0].by) == ("bob", "ann")


def test_changes_at_the_same_moment_are_all_kept(ann, bob, screen):
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda n: (ann, bob)[n % 2].comment(screen.id, str(n)), range(20)))
    assert sorted(int(one.text) for one in ann.get_screen(screen.id).comments) == list(range(20))


def test_signing_needs_a_case_every_class_viewed_and_no_undecided_cell(ann, screen, ready):
    case, undecided, unviewed = screen.obstacles
    assert "no case" in case and "undecided" in undecided
    assert all(label in unviewed for label in counts(screen))
    with pytest.raises(Conflict, match="no case"):
        ann.sign(screen.id)
    assert ready(ann, screen).obstacles == []
    assert ann.reclassify(screen.id, [suggested(screen).id], "blast").obstacles == [
        "Not viewed yet: blast."
    ]
    ann.note_viewed(screen.id, "Blast")
    assert ann.sign(screen.id).state == ann.screens(case="a-1")[0].state == "signed"


def test_nobody_signs_what_they_have_not_seen(ann, bob, screen, ready):
    seen = ready(ann, screen)
    now = bob.comment(screen.id, "Look at the monocytes again.")
    for revision in (None, seen.revision):
        with pytest.raises(Conflict, match="by bob"):
            ann.sign(screen.id, revision=revision)
    ann.sign(screen.id, revision=now.revision)
    assert ann.report(screen.id).signed_by == "ann"


def test_a_signed_report_changes_only_by_amendment(ann, screen, ready):
    cell = suggested(ready(ann, screen))
    ann.sign(screen.id, conclusion="Normal.")
    first = ann.report(screen.id)
    assert (first.version, first.patient, first.conclusion) == (1, "P-7", "Normal.")
    for change in (ann.sign, lambda key: ann.reject_cells(key, [cell.id])):
        with pytest.raises(Conflict, match="amend it"):
            change(screen.id)
    with pytest.raises(BadInput, match="reason"):
        ann.amend(screen.id, "")
    assert ann.amend(screen.id, "It is debris.").state == "amending"
    ann.reject_cells(screen.id, [cell.id])
    assert ann.report(screen.id) == first
    ann.sign(screen.id)
    second = ann.report(screen.id)
    assert (second.version, second.screen.amendments[0].reason) == (2, "It is debris.")
    assert cell_of(second.screen, cell).standing == "rejected"
    assert ann.report(screen.id, 1) == first.model_copy(update={"superseded": True})
    with pytest.raises(Unknown, match="the last is 2"):
        ann.report(screen.id, 0)


def test_the_signer_must_have_seen_every_class_and_every_change(ann, bob, screen, ready):
    ready(ann, screen)
    screen = bob.comment(screen.id, "Fine.")
    with pytest.raises(Conflict, match="give revision"):
        bob.sign(screen.id)
    with pytest.raises(Conflict, match="whoever signs must have viewed"):
        bob.sign(screen.id, revision=screen.revision)
    assert bob.sign(screen.id, revision=ready(bob, screen).revision).state == "signed"


def test_a_screen_follows_its_slide_to_the_right_patient(laptop, cell_folder, scrap_file, ready):
    laptop.add_cells(cell_folder, "blood")
    laptop.add_case("A-1", patient="wrong"), laptop.add_case("B-2", patient="rigth")
    laptop.add_slide(scrap_file, "scrap", case="A-1")
    screen = laptop.sign(ready(laptop, laptop.screen("scrap", "blood")).id)
    with pytest.raises(Conflict, match="amend it first"):
        laptop.set_slide_case("scrap", "B-2", replace=True)
    laptop.amend(screen.id, "The slide was mislabelled.")
    laptop.set_slide_case("scrap", "B-2", replace=True)
    laptop.add_case("B-2", patient="right", replace=True)
    assert laptop.sign(screen.id).case == "B-2"
    assert [laptop.report(screen.id, version).patient for version in (1, 2)] == ["wrong", "right"]

"""Libraries that learn from signed reports, and the count of agreement with them."""

import threading
import time
from contextlib import closing

import pytest

import parfocal
from parfocal.contracts.cells import Search
from parfocal.contracts.message import Account
from parfocal.store.libraries import KEPT_MODELS
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_cell, draw_smear
from parfocal_indexer import learning
from parfocal_records.database import Database
from parfocal_records.migrations import migrate
from tests.commands import run
from tests.specimens import write_slide


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    image = draw_smear(1200, 800, seed=3).image
    return write_slide(tmp_path_factory.mktemp("film") / "film.tiff", image, PIXEL_SIZE_UM)


@pytest.fixture
def furnish(cell_folder, film):
    def furnish(lab):
        lab.add_cells(cell_folder, "blood", pixel_size_um=PIXEL_SIZE_UM)
        lab.add_case("A-1", patient="Ada")
        lab.add_slide(film, "film")
        lab.set_learning("own")
        return lab

    return furnish


@pytest.fixture
def clinic(laptop, furnish):
    return furnish(laptop)


def whole(screen):
    return [cell for cell in screen.cells if cell.suggestion and cell.suggestion.label]


def screened(lab, *labels, case="A-1"):
    """Screen the film, and label its first cells; the rest stay as they were suggested."""
    screen = lab.screen("film", "blood", case=case)
    for cell, label in zip(whole(screen)[: len(labels)], labels, strict=True):
        screen = lab.reclassify(screen.id, [cell.id], label)
    return screen


def view(lab, screen):
    screen = lab.get_screen(screen.id)
    if undecided := [cell.id for cell in screen.cells if cell.standing == "undecided"]:
        screen = lab.reject_cells(screen.id, undecided)
    for count in screen.differential.classes:
        lab.note_viewed(screen.id, count.label)


def sign(lab, screen):
    view(lab, screen)
    return lab.sign(screen.id)


def learned(lab):
    return sorted((cell.label, cell.case) for cell in lab.cells("own"))


def test_a_class_is_counted_as_the_reports_that_taught_it_did(clinic):
    screen = clinic.screen("film", "blood", case="A-1")
    clinic.reclassify(screen.id, [whole(screen)[0].id], "ERY", role="per 100 white cells")
    sign(clinic, screen)
    assert clinic.screen("film", "own").counting.per_100 == ["ERY"]
    assert clinic.screen("film", "own", not_counted=["ery"]).counting.per_100 == []


def test_an_erasure_takes_the_copies_of_models_that_knew_the_case(clinic):
    sign(clinic, screened(clinic, "blast", "myelocyte"))
    clinic.screen("film", "own")
    copies = [clinic.file(file) for file in clinic.node.store.keys(KEPT_MODELS)]
    clinic.erase_case("A-1")
    assert len(copies) == 2 and not any(copy.exists() for copy in copies)


def test_a_signature_gives_a_persons_labels_until_it_is_amended_or_erased(lab, furnish):
    screen = screened(furnish(lab), "blast", "myelocyte")
    first, second, third, *_ = whole(screen)
    lab.reject_cells(screen.id, [third.id])
    assert learned(lab) == []
    sign(lab, screen)
    cells = {cell.origin.cell: cell for cell in lab.cells("own")}
    assert {key: cell.label for key, cell in cells.items()} == {
        first.id: "blast",
        second.id: "myelocyte",
    }
    cell = cells[first.id]
    assert (cell.case, cell.truth, cell.pixel_size_um) == ("A-1", "signed report", PIXEL_SIZE_UM)
    assert (cell.origin.screen, cell.origin.report) == (screen.id, 1)
    assert lab.search(lab.file(first.picture), "own").matches[0].id == cell.id
    assert not any(one.origin for one in lab.cells("blood"))

    lab.amend(screen.id, "a second opinion")
    assert learned(lab) == []
    lab.reclassify(screen.id, [first.id], "myelocyte")
    sign(lab, screen)
    assert learned(lab) == [("myelocyte", "A-1")] * 2
    assert lab.erase_case("A-1").cells == 2
    assert lab.library("own").size == 0 and lab.agreement("blood").months == {}
    with pytest.raises(parfocal.Unavailable):
        lab.file(first.picture)


def test_the_switch_is_audited_and_an_empty_library_works(laptop, embedded, tmp_path):
    with pytest.raises(parfocal.Unknown):
        laptop.set_learning("own", False)
    assert "learns from each report" in run(embedded, "cells", "learn", "--library", "own")
    assert laptop.library("own").learning and not laptop.set_learning("OWN", False).learning
    entries = laptop.audit_trail(containing="learning o").entries
    assert [entry.what.split()[2] for entry in entries] == ["off", "on"]
    assert laptop.search(draw_cell("monocyte", 0).image, "own").suggestion is None
    assert laptop.export_cells("own", tmp_path / "out") == laptop.agreement("own").suggested == 0
    with pytest.raises(parfocal.BadInput, match="no cells to evaluate"):
        laptop.evaluate("own")
    laptop.back_up(tmp_path / "backups")
    with parfocal.connect(home=tmp_path / "other") as other:
        other.restore(tmp_path / "backups")
        assert other.libraries() == laptop.libraries()


def test_only_reports_signed_while_it_is_on_are_learned_and_any_is_taken_back(clinic):
    first = sign(clinic, screened(clinic, "blast"))
    clinic.set_learning("own", False)
    clinic.set_learning("later")
    second = sign(clinic, screened(clinic, "atypical", "atypical"))
    assert learned(clinic) == [("blast", "A-1")]
    assert clinic.library("later").classes == {"atypical": 2}
    clinic.amend(second.id, "look again"), clinic.amend(first.id, "look again")
    assert clinic.library("own").size == clinic.library("later").size == 0


def test_a_cell_of_two_screens_is_stored_once_and_stays_while_either_gives_it(clinic):
    first = sign(clinic, screened(clinic, "blast", "blast"))
    second = screened(clinic, "myelocyte")
    again = whole(second)[1]  # as if it had been missed, and added by hand a little to one side
    clinic.reject_cells(second.id, [again.id])
    clinic.add_missed_cell(second.id, (again.centre[0] + 5, again.centre[1]), "blast")
    sign(clinic, second)
    assert learned(clinic) == [("blast", "A-1"), ("myelocyte", "A-1")]
    assert {(cell.origin.screen, bool(cell.box)) for cell in clinic.cells("own")} == {
        (second.id, True)
    }
    clinic.amend(second.id, "look again")
    assert [(one.label, one.origin.screen) for one in clinic.cells("own")] == [
        ("blast", first.id)
    ] * 2


def test_edits_in_the_library_outlast_an_amendment_that_moves_the_case(clinic):
    screen = sign(clinic, screened(clinic, "blast", "myelocyte", "atypical"))
    ids = {cell.label: cell.id for cell in clinic.cells("own")}
    clinic.remove_cells([ids["blast"]], "own")
    clinic.relabel_cells([ids["myelocyte"]], "own", label="MCL", truth="flow")
    clinic.amend(screen.id, "the wrong case")
    clinic.add_case("B-2")
    clinic.set_screen_case(screen.id, "B-2")
    assert learned(clinic) == []
    sign(clinic, screen)
    assert learned(clinic) == [("MCL", "B-2"), ("atypical", "B-2")]
    assert clinic.cell(ids["myelocyte"], "own").truth == "flow"
    before = clinic.agreement("blood")
    assert clinic.erase_case("A-1").cells == 0 and clinic.agreement("blood") == before
    clinic.erase_case("B-2")
    assert clinic.node.store.keys(f"edits/{clinic.library('own').id}") == []


def test_the_sign_command_gives_whole_cells_before_it_ends(clinic, embedded, tmp_path):
    smear = draw_smear(2400, 1800, seed=11)
    edge = next(int(x) for x, y in (cell.centre for cell in smear.cells) if x > 900 and y < 320)
    clinic.add_slide(
        write_slide(tmp_path / "a.tiff", smear.image[:640, :edge], PIXEL_SIZE_UM), "scrap"
    )
    screen = clinic.screen("scrap", "blood", case="A-1")
    halved = {cell.id for cell in screen.cells if cell.suggestion.reason == "cut_off"}
    view(clinic, clinic.reclassify(screen.id, [cell.id for cell in screen.cells], "blast"))
    clinic.close()
    run(embedded, "smears", "sign", screen.id)
    with parfocal.connect(**embedded) as lab:
        given = {cell.origin.cell for cell in lab.cells("own")}
        assert halved and given == {cell.id for cell in screen.cells} - halved
        counts = lab.agreement("blood")
        assert counts.suggested + counts.no_decision == len(given)


def test_a_viewer_learns_nothing_of_the_patient(clinic):
    screen = sign(clinic, screened(clinic, "blast"))
    query = Search(image=draw_cell("monocyte", 0).image, library="own")
    result = clinic._ask(query.narrowed_to(Account(name="guest", roles=["viewer"]), "own"))
    shown = result.model_dump_json() + clinic.library("own").model_dump_json()
    assert len(result.matches) == 1
    assert not any(word in shown for word in ("A-1", "Ada", "film", screen.id, screen.slide_id))


def test_a_crash_after_the_signature_loses_nothing(embedded, furnish, monkeypatch):
    with parfocal.connect(**embedded) as lab, monkeypatch.context() as crash:
        crash.setattr("parfocal_records.learning._job_for", lambda *_: 1 / 0)
        assert sign(lab, screened(furnish(lab), "blast")).state == "signed"
        assert learned(lab) == []
    monkeypatch.setattr("parfocal.runtime.node.RECOVER_EVERY_S", 0.05)
    with parfocal.connect(**embedded) as lab:
        deadline = time.monotonic() + 60
        while not learned(lab) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert learned(lab) == [("blast", "A-1")]


def test_a_signature_does_not_wait_for_an_indexer_that_is_away(hospital, serve, furnish):
    serve(hospital, "case-records", "segmentation-worker", "retrieval")
    indexer = serve(hospital, "feature-indexer")
    with parfocal.connect(**hospital) as lab:
        screen = screened(furnish(lab), "blast")
        indexer.close()
        began = time.monotonic()
        assert sign(lab, screen).state == "signed" and time.monotonic() - began < 20
        serve(hospital, "feature-indexer")
        lab.wait(next(job.id for job in lab.jobs() if job.title == "learn from reports"))
        assert learned(lab) == [("blast", "A-1")]


@pytest.mark.parametrize("meanwhile", ["signed again", "erased"])
def test_a_change_just_before_the_cells_are_stored_ends_right(clinic, monkeypatch, meanwhile):
    screen, reached, go_on = screened(clinic, "blast"), threading.Event(), threading.Event()
    learners = learning._learners

    def held_up(context):
        calls.append(1)
        if len(calls) == 2:  # in the last step, which has read the report
            reached.set(), go_on.wait(60)
        return learners(context)

    calls = []
    monkeypatch.setattr(learning, "_learners", held_up)
    with monkeypatch.context() as hurry:
        hurry.setattr("parfocal.client.link.LEARNING_S", 0)
        sign(clinic, screen)
        assert reached.wait(60)
        if meanwhile == "erased":
            clinic.erase_case("A-1")
        else:
            clinic.amend(screen.id, "at once")
            clinic.reclassify(screen.id, [whole(screen)[0].id], "myelocyte")
            sign(clinic, screen)
    go_on.set()
    clinic._await_learning()
    assert learned(clinic) == ([] if meanwhile == "erased" else [("myelocyte", "A-1")])
    assert clinic.dead_letters() == []


def test_a_backup_made_before_the_library_followed_is_restored_whole(clinic, monkeypatch, tmp_path):
    screen, snapshot = screened(clinic, "blast"), clinic.node.store.snapshot

    def then_sign():  # the store is copied first, and the database afterwards
        yield from snapshot()
        sign(clinic, screen)

    monkeypatch.setattr(clinic.node.store, "snapshot", then_sign)
    clinic.back_up(tmp_path / "backups")
    with parfocal.connect(home=tmp_path / "other") as other:
        for _ in range(2):
            other.restore(tmp_path / "backups")
            assert learned(other) == [("blast", "A-1")]
            assert other.agreement("blood") == clinic.agreement("blood")


def test_agreement_counts_standing_reports_by_class_and_month(clinic, embedded, monkeypatch):
    screen = screened(clinic, "blast")
    changed, rejected, *rest = (cell.suggestion.label for cell in whole(screen))
    clinic.reject_cells(screen.id, [whole(screen)[1].id])
    assert clinic.agreement("blood").suggested == 0
    sign(clinic, screen)
    first = clinic.agreement("blood")
    assert (first.suggested, first.kept) == (len(rest) + 2, len(rest))
    assert {one.label: one.changed for one in first.classes if one.changed} == {
        changed: {"blast": 1}
    }
    assert [one.label for one in first.classes if one.rejected] == [rejected]
    assert list(first.months) == [f"{screen.screened:%Y-%m}"]

    clinic.amend(screen.id, "it was right")
    clinic.reclassify(screen.id, [whole(screen)[0].id], changed)
    assert clinic.agreement("blood") == first
    sign(clinic, screen)
    monkeypatch.setattr(
        "parfocal_records.screening.now", lambda: screen.screened.replace(2020, 5, 1)
    )
    sign(clinic, screened(clinic))
    both = clinic.agreement("blood")
    assert [(month, one.suggested - one.kept) for month, one in both.months.items()] == [
        ("2020-05", 0),
        (f"{screen.screened:%Y-%m}", 1),
    ]
    assert both.suggested == 2 * first.suggested and clinic.agreement("own").months == {}

    assert "2020-05" in run(embedded, "cells", "agreement", "--library", "blood")


def test_a_migration_counts_the_reports_that_are_there(lab, furnish, request):
    screen = sign(lab, screened(furnish(lab), "blast"))
    lab.amend(screen.id, "so that one report is replaced")
    sign(lab, screen)
    counts, location = lab.agreement("blood"), lab.settings.home / "records.sqlite"
    if not lab.settings.embedded:
        location = request.getfixturevalue("database_url")
    with closing(Database(location)) as database, database.writing() as transaction:
        run_sql = transaction.connection.exec_driver_sql
        run_sql("DROP TABLE agreement"), run_sql("DROP TABLE unlearned")
        run_sql("UPDATE alembic_version SET version_num = '1'")
        migrate(transaction.connection)
    assert lab.agreement("blood") == counts and counts.suggested == counts.kept + 1

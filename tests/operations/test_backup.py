import fcntl
import shutil
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import parfocal
from parfocal.contracts.slides import AddSlide
from parfocal.images.picture import write_picture
from parfocal.operations import restore
from parfocal.operations.backup_folder import SUBFOLDER, BackupFolder
from parfocal.synthetic.smear import draw_cell
from parfocal_indexer import stitching
from tests.commands import run
from tests.servers import until
from tests.specimens import cut


@pytest.fixture
def other(tmp_path):
    with parfocal.connect(home=tmp_path / "other", user="tester") as lab:
        yield lab


def test_work_moves_from_a_laptop_into_a_running_hospital_and_back(
    other, hospital, serve, work_on, contents, other_smear_file, tmp_path
):
    film = work_on(other, "L-1", "Lena", 1)
    other.add_user("owner", None, ["administrator"])
    other.back_up(tmp_path / "stick")
    serve(hospital)
    with parfocal.connect(**hospital) as ward:
        ward.add_user("it", None, ["administrator"])
        ward.add_slide(other_smear_file, "theirs")
        field, cell = cut(film, (500, 350), 20, (480, 360))[0], draw_cell("lymphocyte", 77).image
        assert ward.locate(field) is None
        for _ in range(2):
            ward.restore(tmp_path / "stick")
        moved = contents(ward)
        assert moved["slides"].pop("theirs") and moved == contents(other)
        assert ward.locate(field).slide == "film of Lena"
        assert ward.search(cell, "blood") == other.search(cell, "blood")
        assert {user.name: user.disabled for user in ward.users()} == {"it": False, "owner": True}
        assert len(ward.audit_trail(containing="added the user owner").entries) == 1
        ward.back_up(tmp_path / "tape")
        fresh = {"home": tmp_path / "fresh", "user": "tester"}
        assert "Restored" in run(fresh, "restore", tmp_path / "tape")
        with parfocal.connect(**fresh) as laptop:
            assert contents(laptop) == contents(ward) and laptop.users() == ward.users()
            assert laptop.locate(field).slide == "film of Lena"


def test_a_job_under_way_goes_on_after_a_restore(
    hospital, database_url, other, smear_file, tmp_path
):
    with parfocal.connect(**hospital, database_url=database_url) as ward:
        job = ward.acting_as("ann")._submit(
            AddSlide(slide="a", file=ward.keep(smear_file.read_bytes()))
        )
        ward.back_up(tmp_path / "tape")
    other.restore(tmp_path / "tape")
    assert other.wait(job.id).result["name"] == "a"


def test_a_backup_made_during_edits_is_whole(lab, smear_file, tmp_path):
    def edit():
        while not done.is_set():
            lab.edit_mark(mark.id, description=str(lab.mark_history(mark)[-1].revision))

    lab.add_slide(smear_file, "smear")
    mark, done = lab.add_mark("smear", point=(1, 1)), threading.Event()
    (editor := threading.Thread(target=edit)).start()
    backups = [lab.back_up(tmp_path / "tape", keep=3) for _ in range(4)]
    done.set()
    editor.join()
    assert BackupFolder(tmp_path / "tape").backups() == backups[1:]
    with parfocal.connect(home=tmp_path / "fresh") as fresh:
        fresh.restore(tmp_path / "tape", backups[2].name)
        history = fresh.mark_history(mark.id)
    assert history == lab.mark_history(mark)[: len(history)] and len(history) > 1


def test_a_restore_that_would_overwrite_changes_nothing(
    laptop, other, smear_file, other_smear_file, tmp_path
):
    for lab, file, patient in ((laptop, smear_file, "P"), (other, other_smear_file, "Q")):
        lab.add_slide(file, "Biopsy")
        lab.add_case("A-1", patient=patient)
    laptop.add_case("A-2")
    laptop.back_up(tmp_path / "tape")
    with pytest.raises(parfocal.Conflict, match="case 'A-1', slide 'biopsy'"):
        other.restore(tmp_path / "tape")
    assert len(other.cases()) == len(list(other.settings.home.glob("files/*/*"))) == 1


def test_an_interrupted_restore_is_noticed_and_finished(
    laptop, other, smear_file, cell_folder, tmp_path, monkeypatch
):
    laptop.add_slide(smear_file, "smear")
    laptop.add_cells(cell_folder, "blood")
    laptop.back_up(tmp_path / "tape")
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(restore, "_show_library", lambda *_: 1 / 0)
        other.restore(tmp_path / "tape")
    assert "restore has not finished" in other.overview().findings[0].what
    other.rename_slide("smear", "worked on")
    other.restore(tmp_path / "tape")
    assert [slide.name for slide in other.slides()] == ["worked on"]
    assert list(other.cells("blood")) == list(laptop.cells("blood"))
    assert "restore" not in str(other.overview().findings)


def test_a_new_installation_cannot_push_out_the_backups_it_needs(laptop, other, tmp_path):
    laptop.add_case("A-1")
    laptop.back_up(tmp_path / "tape")
    with pytest.raises(parfocal.Conflict, match="another installation's"):
        other.back_up(tmp_path / "tape", keep=1)
    other.restore(tmp_path / "tape")
    assert other.back_up(tmp_path / "tape", keep=1)


def copy_in(folder, digest):
    return next((folder / SUBFOLDER).rglob(digest))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda sound: sound[::-1]], ids=["empty", "rot"])
def test_a_backup_mends_its_own_copies(laptop, other, smear_file, tmp_path, damage):
    slide = laptop.add_slide(smear_file, "smear")
    first = laptop.back_up(tmp_path / "tape")
    copy = copy_in(tmp_path / "tape", slide.file)
    copy.write_bytes(damage(copy.read_bytes()))
    laptop.back_up(tmp_path / "tape")
    assert other.restore(tmp_path / "tape", first.name).problems == []
    assert other.file(slide.file).read_bytes() == smear_file.read_bytes()


def test_a_restore_brings_back_all_that_is_sound_and_names_the_rest(
    laptop, work_on, contents, tmp_path
):
    work_on(laptop, "A-1", "Ada", 1)
    screen = laptop.get_screen(laptop.screens()[0].id)
    laptop.back_up(tmp_path / "tape")
    copy_in(tmp_path / "tape", screen.cells[0].picture).write_bytes(b"")
    fresh = {"home": tmp_path / "fresh", "user": "tester"}
    complaint = run(fresh, "restore", tmp_path / "tape", status=2)
    assert f"a picture of screen {screen.id}: {screen.cells[0].picture}" in complaint
    with parfocal.connect(**fresh) as other:
        assert contents(other) == contents(laptop)


def test_a_restore_mends_the_volume_and_keeps_what_was_done_since(
    laptop, work_on, contents, tmp_path
):
    work_on(laptop, "A-1", "Ada", 1)
    laptop.add_user("vic", None, ["viewer"]), laptop.share("vic", case="A-1")
    laptop.back_up(tmp_path / "tape")
    slide, cell = laptop.rename_slide("film of Ada", "film"), next(laptop.cells("blood"))
    laptop.edit_mark(laptop.marks("film")[0], label="later")
    laptop.remove_cells([cell.id], "blood"), laptop.share("vic", case="A-1", shared=False)
    sound, before = laptop.file(slide.file).read_bytes(), contents(laptop)
    laptop.file(slide.file).write_bytes(b"rot")
    assert laptop.restore(tmp_path / "tape").problems == []
    assert laptop.file(slide.file).read_bytes() == sound
    assert contents(laptop) == before and laptop.users()[0].shared_cases == []


def test_a_file_that_is_damaged_in_the_volume_fails_the_backup(laptop, smear_file, tmp_path):
    good = laptop.back_up(tmp_path / "tape")
    laptop.file(laptop.add_slide(smear_file, "smear").file).write_bytes(b"rot")
    with pytest.raises(parfocal.Unavailable, match="missing or damaged"):
        laptop.back_up(tmp_path / "tape", keep=1)
    assert laptop.overview().last_backup == good.made
    with pytest.raises(parfocal.Unknown, match="holds no backup"):
        laptop.restore(tmp_path)


@pytest.mark.parametrize("part", ["description", "records", "clinical_records", "listing"])
def test_one_damaged_backup_spoils_no_other(laptop, other, smear_file, tmp_path, part):
    laptop.add_slide(smear_file, "smear")
    first = laptop.back_up(tmp_path / "tape")
    laptop.add_case("A-1"), laptop.rename_slide("smear", "renamed")
    laptop.add_mark("renamed", field=laptop.view("renamed", np.eye(2, 3), (800, 600)))
    second = laptop.back_up(tmp_path / "tape")
    damaged = f"{second.name}.*" if part == "description" else getattr(second, part)
    copy_in(tmp_path / "tape", damaged).write_bytes(b"rot")
    assert other.restore(tmp_path / "tape", first.name).problems == []
    assert [slide.name for slide in other.slides()] == ["smear"]
    assert laptop.back_up(tmp_path / "tape", keep=2).files == 2


def test_old_backups_go_with_the_files_that_only_they_had(
    laptop, smear_file, other_smear_file, tmp_path
):
    gone, kept = laptop.add_slide(smear_file, "a"), laptop.add_slide(other_smear_file, "b")
    laptop.back_up(tmp_path / "tape")
    laptop.remove_slide("a")
    last = laptop.back_up(tmp_path / "tape", keep=1)
    stored = {path.name for path in (tmp_path / "tape").glob("*/files/*/*")}
    assert stored == {kept.file, last.records, last.clinical_records, last.listing} - {gone.file}


def test_nothing_in_the_folder_is_locked_or_opened_as_a_database(
    laptop, other, tmp_path, monkeypatch
):
    def spied(real, path_of):
        return lambda first, *rest, **more: (
            used.append(str(path_of(first))) or real(first, *rest, **more)
        )

    used = []
    monkeypatch.setattr(sqlite3, "connect", spied(sqlite3.connect, str))
    monkeypatch.setattr(sqlite3.dbapi2, "connect", spied(sqlite3.dbapi2.connect, str))
    monkeypatch.setattr(
        fcntl, "flock", spied(fcntl.flock, lambda file: Path(f"/dev/fd/{file}").resolve())
    )
    laptop.add_case("A-1")
    laptop.back_up(tmp_path / "share")
    other.restore(tmp_path / "share")
    assert other.case("A-1") and any("records.sqlite" in path for path in used)
    assert not [path for path in used if path.startswith(str(tmp_path / "share"))]


def test_no_restore_brings_an_erased_case_back(lab, other, work_on, contents, tmp_path):
    work_on(lab, "E-9", "Erasmus", 1), work_on(lab, "K-1", "Keith", 2)
    file = lab.slide("film of Erasmus").file
    lab.back_up(tmp_path / "tape")
    shutil.copytree(tmp_path / "tape", tmp_path / "off site")
    lab.erase_case("E-9")
    after = contents(lab)
    # The installation remembers for a folder that it could not tell, and the folder for others.
    for site, folder in ((lab, "off site"), (other, "tape")):
        assert site.restore(tmp_path / folder).erased_cases == 1
        assert contents(site) == after and not list(site.settings.home.rglob(file))
        assert "Erasmus" not in str(site.jobs()) + str(site.audit_trail())


def test_a_case_that_was_opened_again_after_its_erasure_is_restored(laptop, other, tmp_path):
    laptop.add_case("A-1", patient="first"), laptop.back_up(tmp_path / "tape")
    laptop.erase_case("A-1"), laptop.add_case("A-1", patient="second")
    laptop.back_up(tmp_path / "tape")
    assert (
        other.restore(tmp_path / "tape").erased_cases == 0 and other.case("A-1").patient == "second"
    )


def test_an_erasure_here_spares_another_installations_case_of_that_number(laptop, other, tmp_path):
    laptop.add_case("A-1", patient="theirs"), laptop.back_up(tmp_path / "stick")
    other.add_case("A-1", patient="ours"), other.erase_case("A-1")
    assert other.restore(tmp_path / "stick").erased_cases == 0 and other.case("A-1")


def test_the_doctor_says_when_the_folder_has_missed_an_erasure(laptop, tmp_path):
    laptop.add_case("A-1"), laptop.back_up(tmp_path / "tape")
    (tmp_path / "tape").rename(tmp_path / "unplugged")
    laptop.erase_case("A-1")
    assert "last erasure" in str(laptop.overview().findings)
    laptop.note_erasures(tmp_path / "unplugged")
    assert "last erasure" not in str(laptop.overview().findings)


def test_nothing_is_deleted_during_a_backup(laptop, tmp_path, monkeypatch):
    def sweep_meanwhile(progress):
        if progress.title == "copy the records":
            with pytest.raises(parfocal.Conflict, match="backup"):
                laptop.sweep()
            tried.append(True)

    tried = []
    monkeypatch.setattr("parfocal.images.volume.PATIENCE_S", 0.1)
    laptop.acting_as("it", sweep_meanwhile).back_up(tmp_path / "tape")
    assert tried and laptop.sweep().files == 0


def test_a_dead_letter_that_lacks_its_file_does_not_spoil_backups(laptop, tmp_path, monkeypatch):
    monkeypatch.setattr("parfocal.jobs.worker.RETRY_PAUSE_S", 0)
    with pytest.raises(parfocal.Unavailable):
        laptop._run(AddSlide(slide="a", file="0" * 64))
    assert laptop.dead_letters() and laptop.back_up(tmp_path / "tape").lost_files == []


def test_a_scan_that_is_being_drawn_goes_on_after_a_restore(
    laptop, other, smear_image, tmp_path, monkeypatch
):
    def back_up_first(context, step):
        if context.volume is laptop.node.volume:
            laptop.back_up(tmp_path / "tape")
        return write_scan(context, step)

    write_scan = stitching.write_scan
    monkeypatch.setattr(stitching, "write_scan", back_up_first)
    for x in (0, 500):
        write_picture(tmp_path / f"{x}.png", smear_image[:500, x : x + 640])
    (tmp_path / "tiles.csv").write_text("file,x,y\n0.png,0,0\n500.png,500,0")
    scan = laptop.stitch(tmp_path, tmp_path / "tiles.csv", "scan")
    other.restore(tmp_path / "tape")
    assert until(other.slides)[0].file == scan.slide.file


def test_a_restore_needs_no_service_to_be_running(other, hospital, database_url, tmp_path):
    other.add_case("A-1")
    other.back_up(tmp_path / "tape")
    assert "Restored" in run(
        hospital | {"database_url": database_url}, "restore", tmp_path / "tape"
    )

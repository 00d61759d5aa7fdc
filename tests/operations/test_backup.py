import threading
from contextlib import suppress

import pytest

import parfocal
from parfocal.contracts.slides import AddSlide
from parfocal.images.picture import write_picture
from parfocal.operations import restore
from parfocal.operations.backup import SUBFOLDER, backups_in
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
    other.audit("saw", "something on the laptop")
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
        assert len(ward.audit_trail(containing="laptop").entries) == 1
        ward.back_up(tmp_path / "tape")
        fresh = {"home": tmp_path / "fresh", "user": "tester"}
        assert "Restored" in run(fresh, "restore", tmp_path / "tape")
        with parfocal.connect(**fresh) as laptop:
            assert contents(laptop) == contents(ward) and laptop.users() == ward.users()
            assert laptop.locate(field).slide == "film of Lena"


def test_a_job_under_way_goes_on_after_a_restore(hospital, other, smear_file, tmp_path):
    with parfocal.connect(**hospital) as ward:
        job = ward.acting_as("ann")._submit(AddSlide(slide="a", file=ward.keep(smear_file.read_bytes())))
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
    assert backups_in(tmp_path / "tape") == backups[1:]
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
    assert len(other.cases()) == len(other.node.volume.digests()) == 1


def test_an_interrupted_restore_is_noticed_and_finished(
    laptop, other, smear_file, tmp_path, monkeypatch
):
    laptop.add_slide(smear_file, "smear")
    laptop.back_up(tmp_path / "tape")
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        patch.setattr(restore, "_add_accounts", lambda *_: 1 / 0)
        other.restore(tmp_path / "tape")
    assert "restore has not finished" in other.overview().findings[0].what
    other.rename_slide("smear", "worked on")
    other.restore(tmp_path / "tape")
    assert [slide.name for slide in other.slides()] == ["worked on"]
    assert "restore" not in str(other.overview().findings)


def test_a_new_installation_cannot_push_out_the_backups_it_needs(laptop, other, tmp_path):
    laptop.add_case("A-1")
    laptop.back_up(tmp_path / "tape")
    with pytest.raises(parfocal.Conflict, match="another installation's"):
        other.back_up(tmp_path / "tape", keep=1)
    other.restore(tmp_path / "tape")
    assert other.back_up(tmp_path / "tape", keep=1)


def test_damage_on_either_side_is_named(laptop, other, smear_file, other_smear_file, tmp_path):
    slide = laptop.add_slide(smear_file, "smear")
    good = laptop.back_up(tmp_path / "tape")
    next((tmp_path / "tape" / SUBFOLDER).rglob(slide.file)).write_bytes(b"rot")
    with pytest.raises(parfocal.BadInput, match=f"damaged files .* {slide.file}"):
        other.restore(tmp_path / "tape")
    assert other.slides() == []
    laptop.file(laptop.add_slide(other_smear_file, "second").file).write_bytes(b"rot")
    with pytest.raises(parfocal.Unavailable, match="missing or damaged"):
        laptop.back_up(tmp_path / "tape", keep=1)
    assert laptop.overview().last_backup == good.made
    with pytest.raises(parfocal.Unknown, match="holds no backup"):
        other.restore(tmp_path)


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


def test_a_restore_needs_no_service_to_be_running(other, hospital, tmp_path):
    other.add_case("A-1")
    other.back_up(tmp_path / "tape")
    assert "Restored" in run(hospital, "restore", tmp_path / "tape")

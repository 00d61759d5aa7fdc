import re
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest
import redis
from sqlalchemy import select

import parfocal
from parfocal.cells.description import VERSION
from parfocal.contracts.results import Examination
from parfocal.contracts.slides import AddSlide
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal.store.libraries import LIBRARIES, vectors_of
from parfocal.store.transaction import transact
from parfocal.synthetic.smear import draw_cell
from parfocal_indexer import erasing, retiring
from parfocal_records import trail
from parfocal_records.database import Database
from parfocal_records.schema import metadata
from tests.servers import until
from tests.specimens import cut


def stored(lab):
    return {path.name for path in lab.settings.home.glob("files/*/*")}


def in_database(lab, request):
    """Every value of every row, inflated."""

    def plain(value):
        with suppress(TypeError, zlib.error):
            return zlib.decompress(value)
        return str(value).encode()

    embedded = lab.settings.embedded
    location = (
        lab.settings.home / "records.sqlite"
        if embedded
        else request.getfixturevalue("database_url")
    )
    with closing(Database(location)) as database, database.reading() as transaction:
        rows = [
            row for table in metadata.tables.values() for row in transaction.rows(select(table))
        ]
    return b" ".join(plain(value) for row in rows for value in row).lower()


def on_disk(mode):
    """Every byte of the store's own files, and with no servers of the database's."""
    if "store_url" not in mode:
        return b"".join(path.read_bytes() for path in mode["home"].glob("*.sqlite*"))
    with redis.Redis.from_url(mode["store_url"]) as server:
        until(lambda: not server.info("persistence")["aof_rewrite_in_progress"])
        folder = Path(server.config_get("dir")["dir"], "appendonlydir")
        return b"".join(path.read_bytes() for path in folder.iterdir() if path.exists())


def test_erasing_a_case_leaves_nothing_of_it_and_all_of_the_others(
    lab, mode, work_on, contents, request
):
    film = work_on(lab, "E-9", "Erasmus", 1)
    (cell,) = (cell for cell in lab.cells("blood") if cell.case)
    vector = vectors_of(lab.node.store, lab.library("blood"), [cell]).tobytes()
    files = {cell.image.file, lab.slide("film of Erasmus").file}
    files |= {one.picture for one in lab.get_screen(lab.screens()[0].id).cells}
    work_on(lab, "K-1", "Keith", 2)
    lab.add_user("vic", None, ["viewer"])
    lab.share("vic", case="E-9")
    field, before = cut(film, (500, 350), 20, (480, 360))[0], contents(lab)
    assert lab.locate(field) and b"Erasmus" in on_disk(mode) and vector in on_disk(mode)
    assert "E-9" in {match.case for match in before["results"][1].result.matches}

    lab.rename_slide("film of Erasmus", "first film of Erasmus")
    assert b"erasmus" in in_database(lab, request) and "Erasmus" in str(lab.audit_trail())
    assert "neutrophil" in str(lab.audit_trail(containing="E-9"))

    erased = lab.erase_case("e-9")

    assert (erased.slides, erased.screens, erased.saved_results, erased.cells) == (1, 1, 1, 1)
    assert erased.files == len(files) and files.isdisjoint(stored(lab))
    everything = b"".join(
        value or b"" for batch in lab.node.store.snapshot() for value in batch.writes.values()
    )
    assert b"Erasmus" not in everything and b'"E-9"' not in everything and vector not in everything
    assert b"Erasmus" not in on_disk(mode) and vector not in on_disk(mode)
    assert not re.search(rb"erasmus|\be-9\b", in_database(lab, request))
    assert lab.locate(field) is None and lab.users()[0].shared_cases == []
    assert lab.search(draw_cell("monocyte", 101).image, "blood").matches[0].distance > 0
    after = contents(lab)
    assert after["reports"] == before["reports"][:1] and after["cases"] == before["cases"][:1]
    assert after["slides"] == {"film of Keith": before["slides"]["film of Keith"]}
    assert after["cells"] == [one for one in before["cells"] if one != cell]
    assert lab.export_report(after["reports"][0].screen.id, "html")
    assert "Erasmus" not in (trail := str(lab.audit_trail())) and "E-9" not in trail
    assert "neutrophil" not in str(lab.audit_trail(containing="E-9"))
    erasure = lab.audit_trail(containing="E-9").entries[0]
    assert (erasure.action, erasure.what) == ("changed", "erased: case E-9")
    with pytest.raises(parfocal.Unknown, match="no case"):
        lab.erase_case("E-9")


def test_a_file_that_another_case_shares_stays(laptop):
    image = draw_cell("monocyte", 1).image
    for library, case in (("one", "A-1"), ("two", "A-2")):
        laptop.add_cell(image, library, label="monocyte", case=case)
    assert laptop.erase_case("A-1").files == 0
    assert laptop.file(next(laptop.cells("two")).image.file).exists()
    assert laptop.erase_case("A-2").files == 1


def test_an_erasure_cut_short_still_deletes_the_files(laptop, smear_file, monkeypatch):
    laptop.add_case("A-1")
    laptop.add_slide(smear_file, "smear", case="A-1")
    real, attempts = erasing.clear_store, iter([0, 1])
    monkeypatch.setattr(erasing, "clear_store", lambda *given: 1 / next(attempts) and real(*given))
    assert laptop.erase_case("A-1").slides == 1 and not stored(laptop)


def test_it_waits_for_no_job_that_would_bring_the_case_back(hospital, serve):
    serve(hospital, "feature-indexer", "case-records")
    with parfocal.connect(**hospital) as lab:
        lab.add_case("A-1")
        stuck = AddSlide(slide="a", file="0" * 64, case="A-1", actor="ann")

        def record_but_never_send(transaction):
            jobs.submit(transaction, stuck)
            for table, key in list(transaction.batch.writes):
                if table == jobs.OUTBOX.name:
                    transaction.put(table, key, None)

        transact(lab.node.store, record_but_never_send)
        with pytest.raises(parfocal.Conflict, match=f"job {stuck.id} is still at work"):
            lab.erase_case("A-1")
        assert lab.case("A-1")


def test_a_report_goes_with_the_case_that_it_was_signed_under(laptop, work_on):
    work_on(laptop, "E-9", "Erasmus", 1)
    (screen,) = laptop.screens()
    laptop.amend(screen.id, "the wrong patient")
    laptop.add_case("K-1", patient="Keith")
    laptop.set_slide_case("film of Erasmus", "K-1", replace=True)
    assert laptop.report(screen.id, 1).patient == "Erasmus"
    assert laptop.erase_case("E-9").screens == 0
    with pytest.raises(parfocal.Unknown):
        laptop.report(screen.id, 1)


def test_an_erasure_and_its_entry_are_one_transaction(laptop, monkeypatch):
    laptop.add_case("A-1")
    monkeypatch.setattr("parfocal.jobs.worker.RETRY_PAUSE_S", 0)
    with monkeypatch.context() as patch, pytest.raises(parfocal.Unavailable):
        patch.setattr(trail, "write", lambda *_: 1 / 0)
        laptop.erase_case("A-1")
    assert laptop.case("A-1")


def test_an_erasure_that_fails_late_is_in_the_trail_and_is_finished_unasked(
    laptop, smear_file, monkeypatch
):
    laptop.add_case("A-1"), laptop.add_slide(smear_file, "smear", case="A-1")
    monkeypatch.setattr("parfocal.jobs.worker.RETRY_PAUSE_S", 0)
    with monkeypatch.context() as patch, pytest.raises(parfocal.Unavailable):
        patch.setattr(erasing, "clear_store", lambda *_: 1 / 0)
        laptop.erase_case("A-1")
    entries = laptop.audit_trail(containing="A-1").entries
    assert [one.what for one in entries].count("erased: case A-1") == 1 and stored(laptop)
    node = laptop.node
    erasing.finish_erasures(Context(node.settings, node.store, node.volume, "test", node.ask, None))
    assert not stored(laptop) and laptop.cases() == []


def test_a_cell_in_a_library_of_an_older_version_is_erased(laptop, work_on):
    work_on(laptop, "E-9", "Erasmus", 1)
    old = laptop.library("blood").model_copy(update={"version": VERSION - 1})
    transact(laptop.node.store, lambda transaction: LIBRARIES.put(transaction, old.id, old))
    assert laptop.erase_case("E-9").cells == 1
    result = laptop.search(draw_cell("monocyte", 101).image, "blood", k=50)
    assert len(result.matches) == old.size - 1 and not any(one.case for one in result.matches)


def test_no_process_keeps_an_erased_slide_open(lab, smear_file, smear_image, monkeypatch):
    def open_files():
        with suppress(FileNotFoundError):  # one was closed meanwhile
            links = [str(path.resolve()) for path in Path("/proc/self/fd").iterdir()]
            return " ".join(links) + Path("/proc/self/maps").read_text()
        return open_files()

    monkeypatch.setattr(retiring, "SHARE_OF_CAP", 0)
    lab.add_case("A-1"), lab.add_slide(smear_file, "smear", case="A-1")
    node = lab.node
    retiring.retire_maps(Context(node.settings, node.store, node.volume, "test", node.ask, None))
    assert lab.locate(cut(smear_image, (900, 700), 30)[0])
    files = (lab.slide("smear").file, lab.slide("smear").maps["blobs"].file)
    assert all(file in open_files() for file in files)
    lab.erase_case("A-1")
    until(lambda: not any(file in open_files() for file in files), 10)


def test_a_result_that_is_saved_again_during_an_erasure_is_kept(laptop, work_on, monkeypatch):
    def save_again(*given):
        saved = laptop.saved_results()[-1]
        laptop.remove_result(saved.number)
        laptop.save_result(Examination(image=saved.image, case="K-1"), saved.number)
        real(*given)

    work_on(laptop, "E-9", "Erasmus", 1), work_on(laptop, "K-1", "Keith", 2)
    real = erasing.clear_store
    monkeypatch.setattr(erasing, "clear_store", save_again)
    laptop.erase_case("E-9")
    assert [(one.case, one.result) for one in laptop.saved_results()] == [("K-1", None)]

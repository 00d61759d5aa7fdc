from pathlib import Path

import pytest
import redis

import parfocal
from parfocal.contracts.slides import AddSlide
from parfocal.store import jobs
from parfocal.store.libraries import vectors_of
from parfocal.store.transaction import transact
from parfocal.synthetic.smear import draw_cell
from parfocal_indexer import erasing
from tests.servers import until
from tests.specimens import cut


def on_disk(mode):
    """Every byte of the store's own files."""
    if "store_url" not in mode:
        return b"".join(path.read_bytes() for path in mode["home"].glob("store.sqlite*"))
    with redis.Redis.from_url(mode["store_url"]) as server:
        until(lambda: not server.info("persistence")["aof_rewrite_in_progress"])
        folder = Path(server.config_get("dir")["dir"], "appendonlydir")
        return b"".join(path.read_bytes() for path in folder.iterdir() if path.exists())


def test_erasing_a_case_leaves_nothing_of_it_and_all_of_the_others(lab, mode, work_on, contents):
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

    erased = lab.erase_case("e-9")

    assert (erased.slides, erased.screens, erased.saved_results, erased.cells) == (1, 1, 1, 1)
    assert erased.files == len(files) and files.isdisjoint(lab.node.volume.digests())
    everything = b"".join(
        value or b"" for batch in lab.node.store.snapshot() for value in batch.writes.values()
    )
    assert b"Erasmus" not in everything and b'"E-9"' not in everything and vector not in everything
    assert b"Erasmus" not in on_disk(mode) and vector not in on_disk(mode)
    assert lab.locate(field) is None and lab.users()[0].shared_cases == []
    assert lab.search(draw_cell("monocyte", 101).image, "blood").matches[0].distance > 0
    after = contents(lab)
    assert after["reports"] == before["reports"][:1] and after["cases"] == before["cases"][:1]
    assert after["slides"] == {"film of Keith": before["slides"]["film of Keith"]}
    assert after["cells"] == [one for one in before["cells"] if one != cell]
    assert lab.export_report(after["reports"][0].screen.id, "html")
    assert lab.audit_trail().entries[0].what == "erased case e-9"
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
    real, attempts = erasing.files_in_use, iter([0, 1])
    monkeypatch.setattr(erasing, "files_in_use", lambda store: 1 / next(attempts) and real(store))
    assert laptop.erase_case("A-1").slides == 1 and not laptop.node.volume.digests()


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

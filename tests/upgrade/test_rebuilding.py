"""What older code made is made again from its originals, unasked."""

import pytest

import parfocal
from parfocal.cells import description
from parfocal.runtime.service import Context
from parfocal.slides import indexing
from parfocal.store.libraries import LIBRARIES, arrays_of
from parfocal.store.maps import drop_map
from parfocal.store.port import Batch
from parfocal.store.transaction import transact
from parfocal.synthetic.smear import draw_cell
from parfocal_indexer import housekeeping, rebuilding
from tests.servers import until
from tests.specimens import cut


def age_library(lab):
    """As older code would have left it: with vectors that today's cannot use."""
    old = lab.library("blood").model_copy(update={"version": description.VERSION - 1})
    lab.node.store.commit(
        Batch(writes={(arrays_of(old), key): b"old" for key in (*old.chunks, old.model)})
    )
    transact(lab.node.store, lambda transaction: LIBRARIES.put(transaction, old.id, old))


def add_old_slide(lab, monkeypatch, file, name):
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "VERSION", indexing.VERSION - 1)
        return lab.add_slide(file, name)


@pytest.mark.parametrize("first", ["search", "add", "screen"])
def test_a_library_is_rebuilt_under_its_ids_and_shares(
    lab, cell_folder, smear_file, monkeypatch, first
):
    monkeypatch.setattr(rebuilding, "MAX_CELLS_A_JOB", 15)
    lab.add_cells(cell_folder, "blood"), lab.add_user("vic", None, ["viewer"])
    lab.share("vic", library="blood")
    image = draw_cell("monocyte", 99).image
    library, cells, answer = (
        lab.library("blood"),
        list(lab.cells("blood")),
        lab.search(image, "blood"),
    )
    age_library(lab)
    if first == "add":
        assert lab.add_cells(cell_folder, "blood").already_there == len(cells)
    if first == "screen":
        assert lab.screen(lab.add_slide(smear_file, pixel_size_um=0.2).name, "blood", count=3).cells
    assert lab.acting_as("vic").search(image, "blood").suggestion == answer.suggestion
    assert lab.search(image, "blood") == answer and lab.library("blood") == library
    assert list(lab.cells("blood")) == cells


def test_one_old_map_fails_no_search_and_is_rebuilt(
    lab, smear_file, other_smear_file, smear_image, monkeypatch
):
    old = add_old_slide(lab, monkeypatch, smear_file, "old")
    mark = lab.add_mark("old", point=(1, 2))
    lab.add_slide(other_smear_file, "new")
    elsewhere = lab.locate(lab.view("new", cut(smear_image, (900, 700), 0)[1], (800, 600)))
    assert (elsewhere.slide, elsewhere.unsearched_slides) == ("new", 1)
    assert lab.locate(cut(smear_image, (900, 700), 30)[0]).slide_id == old.id
    assert lab.marks("old") == [mark] and lab.slide("old").maps["blobs"].version == indexing.VERSION


def test_a_lost_map_is_rebuilt(laptop, smear_file, smear_image):
    made = laptop.add_slide(smear_file, "smear").maps["blobs"]
    transact(laptop.node.store, lambda transaction: drop_map(transaction, made.id))
    assert laptop.locate(cut(smear_image, (900, 700), 30)[0]).slide == "smear"


def test_housekeeping_rebuilds_what_nobody_has_asked_for(
    laptop, cell_folder, smear_file, monkeypatch
):
    laptop.add_cells(cell_folder, "blood"), age_library(laptop)
    add_old_slide(laptop, monkeypatch, smear_file, "old")
    node = laptop.node
    housekeeping.keep_house(
        Context(node.settings, node.store, node.volume, "test", node.ask, node.submit)
    )
    until(lambda: not laptop.jobs(unfinished=True))
    assert laptop.library("blood").version == description.VERSION
    assert laptop.slide("old").maps["blobs"].version == indexing.VERSION


def test_a_rebuild_that_cannot_succeed_says_why(laptop, smear_file, smear_image, monkeypatch):
    monkeypatch.setattr("parfocal.jobs.worker.RETRY_PAUSE_S", 0)
    laptop.file(add_old_slide(laptop, monkeypatch, smear_file, "old").file).unlink()
    with pytest.raises(parfocal.Unavailable, match=r"made again, which failed: file \w+ is not in"):
        laptop.locate(smear_image[:500, :500])

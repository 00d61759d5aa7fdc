"""A job's change is made and recorded once, though it spans the store and the database."""

import pytest

import parfocal
from parfocal.contracts.slides import RenameSlide
from parfocal.errors import Outage
from parfocal.runtime.service import Context
from parfocal_records import trail


@pytest.fixture
def after_commit(monkeypatch):
    def patch(action):
        def commit(context, step, change):
            reply = real(context, step, change)
            action(step)
            return reply

        real = Context.commit
        monkeypatch.setattr(Context, "commit", commit)

    return patch


def changes(lab):
    return [one.what for one in reversed(lab.audit_trail().entries) if one.action != "saw"]


def test_a_step_that_fails_after_its_commit_changes_nothing_twice(
    lab, cell_folder, smear_file, after_commit
):
    def fail_once(step):
        if step.id not in failed:
            failed.add(step.id)
            raise RuntimeError

    failed = set()
    after_commit(fail_once)
    lab.add_cells(cell_folder, "blood"), lab.add_slide(smear_file, "a", pixel_size_um=0.2)
    assert lab.rename_slide("a", "b").name == "b"
    lab.screen("b", "blood", count=3), lab.remove_slide("b", with_marks=True)
    assert len(failed) == 4 and len(lab.screens()) == 1
    assert [what.partition(":")[0] for what in changes(lab)] == [
        *("added cells to the library blood", "added a slide", "renamed a slide"),
        *("screened", "removed a slide"),
    ]


def test_a_job_that_has_made_its_change_cannot_be_cancelled(laptop, smear_file, after_commit):
    laptop.add_slide(smear_file, "a")
    after_commit(lambda step: laptop.cancel(step.job_id))
    assert laptop.wait(laptop._submit(RenameSlide(slide="a", name="b")).id).state == "done"


def test_a_change_to_a_library_is_not_done_until_the_trail_has_it(laptop, cell_folder, monkeypatch):
    def away_at_first(*given):
        if len(outages := laptop.jobs(unfinished=True)) and not waited:
            waited.append(outages[0].committing)
            raise Outage("the database is away")
        write(*given)

    waited, write = [], trail.write
    monkeypatch.setattr(trail, "write", away_at_first)
    laptop.add_cells(cell_folder, "blood")
    assert waited == [True] and changes(laptop) == ["added cells to the library blood"]


def test_a_job_that_fails_is_in_the_trail_as_that(laptop, smear_file, other_smear_file):
    laptop.add_slide(smear_file, "a")
    with pytest.raises(parfocal.Conflict):
        laptop.add_slide(other_smear_file, "a")
    assert changes(laptop) == ["added a slide: slide a", "add slide (conflict): slide a"]


def test_the_trail_is_read_whole_a_page_at_a_time(laptop, monkeypatch):
    def whole(containing):
        page = laptop.audit_trail(containing=containing)
        entries = page.entries
        while page.earlier:
            page = laptop.audit_trail(containing=containing, before=page.earlier)
            entries += page.entries
        return [one.what for one in entries if one.action == "changed"]

    monkeypatch.setattr(trail, "PAGE", 3), monkeypatch.setattr(trail, "SEARCHED_AT_ONCE", 5)
    for number in range(11):
        laptop.add_case(f"A-{number}"), laptop.add_case("B", patient=str(number), replace=True)
    assert (
        whole("opened") == whole("a-") == [f"opened a case: case A-{n}" for n in range(10, -1, -1)]
    )
    assert whole("b") == ["set the patient: case B"] * 11 and len(whole("")) == 22

"""A signature covers the patient, the case and the cells that its signer saw."""

import json
from contextlib import closing
from itertools import count

import pytest

import parfocal
from parfocal import Conflict, Forbidden, Unknown
from parfocal.contracts.screening import Findings, Plan, StoreLiveScreen
from parfocal_records import screening, trail
from tests.commands import run
from tests.workstation.site import Site

numbers = count(1)


@pytest.fixture
def case(ann):
    return ann.add_case(f"S-{next(numbers)}", patient="Ada").accession


@pytest.fixture
def seen(ann, screen, case):
    """Ann has named every cell and viewed both classes."""
    first, *others = (cell.id for cell in screen.cells)
    ann.set_screen_case(screen.id, case)
    ann.reclassify(screen.id, [first], "blast"), ann.reclassify(screen.id, others, "neutrophil")
    return view(ann, screen, "blast", "neutrophil")


def view(lab, screen, *labels):
    return [lab.note_viewed(screen.id, label) for label in labels][-1]


def signatures(lab, case):
    entries = lab.audit_trail(containing=case).entries
    return [
        (one.action, one.what)
        for one in entries
        if one.action == "signed" or one.what.startswith("sign ")
    ]


def test_nobody_signs_for_a_patient_whom_they_never_saw(ann, bob, seen, case):
    bob.add_case(case, patient="Bea", replace=True)
    for revision in (seen.revision, None):
        with pytest.raises(Conflict, match="patient Bea"):
            ann.sign(seen.id, revision=revision)
    # Nor by taking the revision from the reply to a viewing that was under way.
    adopted = ann.note_viewed(seen.id, "blast", revision=seen.revision)
    with pytest.raises(Conflict, match=r"patient Bea; not yet: neutrophil, blast"):
        ann.sign(seen.id, revision=adopted.revision)
    ann.sign(seen.id, revision=view(ann, seen, "blast", "neutrophil").revision)
    assert ann.report(seen.id).patient == "Bea"


def test_cells_that_another_has_moved_or_rejected_must_be_seen_again(ann, bob, seen):
    _, moved, rejected, *_ = (cell.id for cell in seen.cells)
    bob.reclassify(seen.id, [moved], "blast", revision=seen.revision)
    bob.reject_cells(seen.id, [rejected], revision=seen.revision)
    late = ann.note_viewed(seen.id, "blast", revision=seen.revision)
    with pytest.raises(Conflict, match=r"not yet: blast, rejected$"):
        ann.sign(seen.id, revision=late.revision)
    assert (
        ann.sign(seen.id, revision=view(ann, seen, "blast", "Rejected").revision).state == "signed"
    )


def test_a_signers_own_changes_need_no_second_look(ann, seen, case):
    (
        ann.reclassify(seen.id, [seen.cells[1].id], "blast"),
        ann.reject_cells(seen.id, [seen.cells[2].id]),
    )
    ann.add_case(case, patient="Bea", replace=True)
    assert ann.sign(seen.id).patient == "Bea"


def test_a_patient_who_is_corrected_after_signing_needs_an_amendment(ann, bob, seen, case):
    ann.sign(seen.id, conclusion="Refer.")
    signed = ann.report(seen.id)
    assert bob.add_case(case, patient="Bea", replace=True).former_patients == ["Ada"]
    assert ann.report(seen.id) == signed.model_copy(update={"needs_amendment": True})
    assert ann.find_screens(limit=1).screens[0].needs_amendment and ann.find_cases("ada").total
    for kind in ("html", "csv", "fhir"):
        assert (
            b"needs amendment" in (export := ann.export_report(seen.id, kind)) and b"Ada" in export
        )
    assert ann.amend(seen.id, "The wrong patient.").conclusion == "Refer."
    again = ann.sign(seen.id, revision=view(ann, seen, "blast", "neutrophil").revision)
    assert not again.needs_amendment and "amendment" not in str(again.warnings)
    first, second = (json.loads(ann.export_report(seen.id, "fhir", version)) for version in (1, 2))
    assert (first["status"], second["status"]) == ("entered-in-error", "amended")
    assert (ann.report(seen.id).conclusion, ann.report(seen.id).patient) == ("Refer.", "Bea")


def test_the_trail_has_each_signature_and_each_refusal_as_that(ann, bob, seen, case, home):
    with pytest.raises(Conflict):
        bob.sign(seen.id)
    run({"home": home, "user": "ann"}, "smears", "sign", seen.id)
    report = f"report 1 of screen {seen.id} of slide scrap of case {case}"
    assert signatures(ann, case) == [
        ("signed", report),
        ("was refused", f"sign (conflict): {report}"),
    ]
    assert "Ada" not in str(ann.audit_trail())


def test_nothing_is_signed_that_the_trail_lacks(ann, seen, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(parfocal.Unavailable):
        patch.setattr(trail, "write", lambda *_: 1 / 0)
        ann.sign(seen.id)
    assert ann.get_screen(seen.id) == seen


def test_a_viewer_gets_signed_reports_only(ann, seen, case):
    def shown():
        lists = [
            viewer.get("/api/screens").json()["screens"],
            viewer.get("/api/cases").json()["rows"][0]["screens"],
        ]
        assert lists[0] == lists[1]
        picture = viewer.get(f"/api/screens/{seen.id}/pictures/{seen.cells[0].picture}")
        return lists[0], viewer.get(f"/api/screens/{seen.id}"), picture.status_code

    with closing(Site(ann)) as site:
        viewer = site.program("viewer", "vic")
        ann.share("vic", case=case, slide_id=seen.slide_id)
        listed, screen, picture = shown()
        assert (listed, screen.status_code, picture) == ([], 403, 403)
        assert ann.marks("scrap") and viewer.get(f"/api/slides/{seen.slide_id}/marks").json() == []
        ann.sign(seen.id)
        listed, signed, picture = shown()
        assert (len(listed), signed.json()["state"], picture) == (1, "signed", 200)
        ann.amend(seen.id, "A draft reason."), ann.comment(seen.id, "A draft comment.")
        ann.reject_cells(seen.id, [seen.cells[0].id])
        assert (shown()[0], shown()[1].json()) == (listed, signed.json())
        with pytest.raises(Forbidden):
            ann.acting_as("vic").report(seen.id, 2)


def test_a_screen_is_stored_under_the_case_that_its_slide_has_by_then(
    laptop, cell_folder, scrap_file, monkeypatch
):
    def move_first(*given):
        laptop.set_slide_case("scrap", "right", replace=True)
        return findings_of(*given)

    laptop.add_cells(cell_folder, "blood"), laptop.add_case("wrong"), laptop.add_case("right")
    laptop.add_slide(scrap_file, "scrap", case="wrong")
    findings_of = screening.findings_of
    monkeypatch.setattr(screening, "findings_of", move_first)
    assert laptop.screen("scrap", "blood").case == "right"
    assert laptop.erase_case("right").screens == 1 and laptop.screens() == []


def test_a_screen_cannot_be_stored_under_a_case_that_is_not_there(ann, screen):
    facts = {
        "count": 1,
        "mark_classes": [],
        "counting": screen.counting,
        "library_pixel_size_um": None,
    }
    plan = Plan(slide_id=screen.slide_id, case="none", provenance=screen.provenance, **facts)
    with pytest.raises(Unknown, match="no case 'none'"):
        ann._ask(StoreLiveScreen(plan=plan, fields=[Findings(layer="one")]))

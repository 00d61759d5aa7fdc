"""The administrator's view and remedies, what is counted and logged, and long lists."""

import logging

import pytest

import parfocal
from parfocal.images.picture import encode_png
from parfocal.synthetic.smear import draw_cell
from parfocal_workstation.routes import cases, review, slides
from tests.servers import until
from tests.workstation.archive import add_dead_letter, add_waiting_job, fill_archive
from tests.workstation.site import Site


@pytest.fixture
def site(laptop):
    yield (site := Site(laptop))
    site.close()


def ended(client, reply):
    def outcome():
        activity = client.get(f"/api/activities/{reply.json()['id']}").json()
        return activity["state"] != "running" and activity

    return until(outcome)


def test_an_administrator_cancels_a_job_without_seeing_what_it_is_about(site):
    admin, job = site.program("administrator"), add_waiting_job(site.lab)
    (shown,) = admin.get("/api/operations").json()["jobs"]
    assert (shown["id"], shown["title"], shown["actor"]) == (job.id, "add a slide", "ben")
    assert {"result", "failure", "files", "fingerprint"}.isdisjoint(shown)
    assert admin.post(f"/api/operations/jobs/{job.id}/cancel").json() == "cancelled"
    assert site.trail()[0] == ("administrator", "changed", f"cancelled job {job.id}")
    assert admin.get("/api/operations").json()["jobs"] == []


def test_dead_letters_are_retried_and_dropped(site):
    admin = site.program("administrator")
    retried, dropped = add_dead_letter(site.lab), add_dead_letter(site.lab)
    shown = admin.get("/api/operations").json()
    assert [letter["id"] for letter in shown["dead_letters"]] == [dropped.id, retried.id]
    assert any("Dead letters" in finding["what"] for finding in shown["overview"]["findings"])
    admin.post(f"/api/operations/dead-letters/{retried.id}/retry").raise_for_status()
    assert site.lab.wait(retried.job).state == "done"
    for status in (200, 404):
        assert admin.delete(f"/api/operations/dead-letters/{dropped.id}").status_code == status
    assert site.lab.dead_letters() == []


@pytest.mark.parametrize("here", [True, False], ids=["here", "by another process"])
def test_an_erased_case_is_no_longer_served(site, here):
    staff, admin = site.program("technologist"), site.program("administrator")
    staff.post("/api/cases", json={"accession": "H-1", "patient": "Miller"})
    staff.patch("/api/cases", json={"accession": "H-1", "patient": "Millar"})
    raw = {"content-type": "application/octet-stream"}
    png = encode_png(draw_cell("monocyte", 0).image)
    image = staff.post("/api/images", content=png, headers=raw).json()["image"]
    cell = {"image": image, "case": "H-1", "library": "blood", "label": "monocyte"}
    added = staff.post("/api/libraries/cells", json=cell)
    assert ended(staff, added)["result"]["added"] == 1
    assert staff.get(f"/api/images/{image['file']}").status_code == 200
    assert staff.get("/api/cases").json()["total"] == 1
    if here:
        typo = admin.post("/api/operations/erase", json={"accession": "H-1", "again": "H-2"})
        assert typo.status_code == 400
        unknown = admin.post("/api/operations/erase", json={"accession": "H-2", "again": "H-2"})
        assert "no case 'H-2'" in str(ended(admin, unknown))
        erasing = admin.post("/api/operations/erase", json={"accession": "h-1", "again": "H-1"})
        assert ended(admin, erasing)["result"]["cells"] == 1
        assert ended(staff, added)["result"] is None
        assert staff.get("/api/cases").json()["total"] == 0
    else:
        site.lab.erase_case("H-1")
    assert staff.get(f"/api/images/{image['file']}").status_code == 404
    assert "Mill" not in str(site.trail())


def test_requests_are_counted_and_bugs_logged_without_a_patients_words(site, monkeypatch, caplog):
    def bug(_, accession):
        raise KeyError(accession)

    client, counted = site.program("technologist"), []
    site.lab.meter.listeners.append(lambda *seen: seen[1] == "http" and counted.append(seen))
    monkeypatch.setattr(parfocal.Lab, "case", bug)
    with caplog.at_level(logging.INFO, "parfocal"):
        for path in ("cases?search=H-77", "slides/H-77/marks", "cases/one?accession=H-77", "H-77"):
            client.get(f"/api/{path}")
        site.stranger().get("/api/slides/H-77")
    assert [(route, outcome) for _, _, route, _, outcome in counted] == [
        ("/api/cases", "ok"),
        ("/api/slides/{slide_id}/marks", "refused"),
        ("/api/cases/one", "failed"),
        ("no route", "refused"),
        ("no route", "refused"),
    ]
    assert "KeyError in workstation" in caplog.text and "H-77" not in caplog.text


def test_long_lists_are_cut_short_and_searched_whole(site, monkeypatch):
    for module in (cases, slides, review):
        monkeypatch.setattr(module, "SHOWN", 2)
    fill_archive(site.lab, 12)
    client = site.program("technologist")

    def listed(what, search):
        reply = client.get(f"/api/{what}", params={"search": search}).json()
        rows = reply.get(what) or [row["slides"][0] for row in reply["rows"]]
        return [row["case"] for row in rows], reply["total"]

    assert listed("cases", "") == (["H-11", "H-10"], 12)
    assert listed("cases", " h-1") == (["H-1", "H-11"], 3)
    assert listed("cases", "p7") == listed("cases", "SMEAR 7") == (["H-7"], 1)
    assert listed("slides", "Smear 1") == (["H-1", "H-10"], 3)
    assert listed("screens", "") == (["H-0", "H-11"], 12)  # the old unsigned one is not buried
    assert listed("screens", "h-5") == (["H-5"], 1)
    site.lab.rename_slide("smear 5", "marrow")
    site.lab.add_case("H-12")
    assert listed("screens", "marrow") == listed("cases", "marrow") == (["H-5"], 1)
    assert site.lab.find_cases().rows[0].case.accession == "H-12"

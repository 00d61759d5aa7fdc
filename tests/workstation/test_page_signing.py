"""The page in Chromium, while others change or erase what it shows."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

import parfocal
from parfocal.images.picture import write_picture
from parfocal.synthetic.scene import write_cells
from parfocal.synthetic.smear import draw_cell, draw_smear, photographed
from tests.conftest import missing
from tests.servers import until
from tests.specimens import write_slide
from tests.workstation.browser import PASSWORD, find_chromium, launch, serving, signing_in

CASE = "H27-1"
NEWS = "[aria-label='What has changed']"
REPORT = "[aria-label=Report]"
TALL = {"width": 1366, "height": 1400}  # every cell is on the screen at once
LOW = {"width": 1366, "height": 400}  # one class is
SEEING_MS = 800  # longer than the page takes to count a cell as seen


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def link(folder):
    with serving({"home": folder / "home"}, folder / "log") as link:
        yield link


@pytest.fixture(scope="module")
def lab(link, folder):
    """Ben, a technologist, in another process than the workstation's."""
    with parfocal.connect(home=folder / "home", user="ben") as lab:
        for name, role in (("ann", "pathologist"), ("ben", "technologist"), ("vic", "viewer")):
            lab.add_user(name, PASSWORD, [role])
        lab.add_cells(write_cells(folder / "cells"), "blood", pixel_size_um=0.25)
        add_smear(lab, folder, CASE, seed=5)
        lab.share("vic", case=CASE)
        yield lab


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def person(browser, link, lab):
    with signing_in(browser, link) as sign_in:
        yield sign_in


@pytest.fixture
def screen(lab):
    """Of patient P-1, with a cell or more in each of three classes."""
    lab.add_case(CASE, patient="P-1", replace=True)
    screen = lab.screen(f"smear of {CASE}", "blood", count=None)
    ids = [cell.id for cell in screen.cells]
    lab.reclassify(screen.id, ids[:2], "eosinophil")
    lab.reclassify(screen.id, ids[2:3], "lymphocyte")
    return lab.reclassify(screen.id, ids[3:], "neutrophil")


def add_smear(lab, folder, case, seed):
    lab.add_case(case, patient="P-1")
    file = write_slide(folder / f"{seed}.tiff", draw_smear(1600, 1200, seed=seed).image, 0.2)
    return lab.add_slide(file, f"smear of {case}", case=case)


def reviewing(person, name, screen, viewport=TALL):
    one = person(name, viewport=viewport)
    one.go(f"review/{screen.id}")
    return one


def group(one, name):
    return one.page.get_by_role("region", name=name, exact=True)


def viewed(lab, screen):
    return {one.label for one in lab.get_screen(screen.id).viewed if one.by == "ann"}


def conclusion(one):
    return one.page.get_by_label("Conclusion")


def signed(lab, screen, words):
    ann = lab.acting_as("ann")
    for one in screen.differential.classes:
        screen = ann.note_viewed(screen.id, one.label)
    return ann.sign(screen.id, conclusion=words, revision=screen.revision)


def test_a_corrected_patient_stops_a_signature_and_keeps_its_conclusion(person, lab, screen):
    ann, ben = reviewing(person, "ann", screen), person("ben")
    ann.press("Sign")
    ann.sees(f"case {CASE}, patient P-1", "dialog")
    ben.press(CASE)
    ben.press("Edit")
    ben.fill(patient="P-2")
    lab.comment(screen.id, "The tube was mislabelled.")

    ann.fill(conclusion="Normal.")
    ann.sees("Not signed", ".status")
    ann.sees("Patient P-2", ".toolbar")
    ann.sees(f"is of case {CASE}, patient P-2. It was of case {CASE}, patient P-1.", NEWS)
    ann.sees("ben commented: The tube was mislabelled.", NEWS)
    assert lab.get_screen(screen.id).state == "open"

    ann.press("Sign")
    ann.sees("patient P-2", "dialog")
    expect(conclusion(ann)).to_have_value("Normal.")
    ann.fill()
    expect(ann.page.locator(NEWS)).to_be_hidden()
    report = lab.report(screen.id)
    assert (report.patient, report.conclusion) == ("P-2", "Normal.")


def test_what_another_has_changed_must_be_seen_again(person, lab, screen):
    def look_through(name):
        for tile in group(ann, name).locator(".tile").all():
            tile.evaluate("tile => tile.scrollIntoView({block: 'end'})")
            expect(tile).not_to_have_class(re.compile("unseen"))

    ann = reviewing(person, "ann", screen, LOW)
    until(lambda: viewed(lab, screen) == {"eosinophil"})
    moved, rejected = (cell.id for cell in screen.cells[-2:])
    lab.reclassify(screen.id, [moved], "eosinophil")
    lab.reject_cells(screen.id, [rejected])

    look_through("lymphocyte")
    ann.sees("ben moved 1 cell from neutrophil to eosinophil.", NEWS)
    ann.sees("ben rejected 1 cell from neutrophil.", NEWS)
    ann.page.wait_for_timeout(SEEING_MS)
    assert viewed(lab, screen) == {"lymphocyte"}
    expect(group(ann, "eosinophil")).to_contain_text("3 still to see")
    ann.press("Dismiss")
    for name in ("eosinophil", "neutrophil"):
        look_through(name)
        until(lambda name=name: name in viewed(lab, screen))
    ann.sees("view these yourself: rejected.", REPORT)
    expect(ann.button("Sign")).to_be_disabled()
    look_through("Rejected")
    ann.press("Sign")
    ann.fill()
    ann.sees("The report is signed.", ".status")


def test_a_decision_does_not_overrule_one_that_was_not_on_show(person, lab, screen):
    ann = reviewing(person, "ann", screen)
    expect(ann.button("Sign")).to_be_enabled()
    lab.reject_cells(screen.id, [screen.cells[2].id])
    group(ann, "lymphocyte").locator(".tile").click()
    ann.press("monocyte")
    ann.sees("Not saved, since someone else changed this smear first.", ".status")
    ann.sees("ben rejected 1 cell from lymphocyte.", NEWS)


def test_a_cell_whose_picture_failed_has_not_been_seen(person, lab, screen):
    ann = person("ann", viewport=TALL)
    ann.page.route("**/pictures/*", lambda route: route.abort())
    ann.go(f"review/{screen.id}")
    ann.sees(f"{len(screen.cells)} pictures could not be loaded.")
    ann.sees("No picture", ".tile")
    ann.page.wait_for_timeout(SEEING_MS)
    assert viewed(lab, screen) == set()
    expect(ann.button("Sign")).to_be_disabled()
    ann.page.unroute("**/pictures/*")
    ann.press("Try again")
    expect(ann.button("Sign")).to_be_enabled()


def test_a_correction_after_signing_needs_an_amendment_which_a_viewer_waits_for(
    person, lab, screen
):
    vic = reviewing(person, "vic", screen)
    vic.sees("No signed report")
    signed(lab, screen, "Normal.")
    lab.add_case(CASE, patient="P-3", replace=True)

    ann = person("ann", viewport=TALL)
    ann.sees("needs amendment", ".list")
    ann.press(CASE)
    ann.sees(re.compile("earlier recorded as .*P-1"), "aside")
    ann.open("Review")
    expect(ann.page.locator(f"tr:has([href$='{screen.id}'])")).to_contain_text("needs amendment")
    ann.go(f"review/{screen.id}")
    ann.sees("needs amendment", ".toolbar")
    ann.sees(re.compile(f"not signed for case {CASE}, patient P-3. .*P-1"), REPORT)
    ann.press("Amend")
    ann.fill(text="The wrong patient.")
    lab.comment(screen.id, "A draft.")

    vic.page.reload()
    vic.sees("Patient P-1", ".toolbar")
    vic.sees(f"It was signed for case {CASE}, patient P-1", REPORT)
    vic.page.wait_for_function("() => document.querySelector('.tile img').naturalWidth")
    expect(vic.page.locator("body")).not_to_contain_text("A draft.")

    ann.page.reload()
    ann.press("Sign")
    expect(conclusion(ann)).to_have_value("Normal.")
    conclusion(ann).press("End")
    conclusion(ann).press_sequentially(" Relabelled.")
    ann.fill()
    report = lab.report(screen.id)
    assert (report.version, report.patient, report.conclusion) == (2, "P-3", "Normal. Relabelled.")


def test_an_erased_case_goes_from_every_page_and_nothing_else_does(person, lab, folder, screen):
    doomed, cell = "H27-9", folder / "cell.png"
    slide = add_smear(lab, folder, doomed, seed=6)
    its_screen = lab.screen(slide.name, "blood", count=1)
    write_picture(cell, monocyte := photographed(draw_cell("monocyte", 99).image, 99))
    lab.add_cell(monocyte[::-1], "blood", label="doomed", case=doomed)
    lab.share("vic", case=doomed)

    worklist = person("ben")
    worklist.press(doomed)
    worklist.press("Open a case")
    worklist.page.get_by_label("Accession number").fill("H27-55")
    viewer = person("vic")
    viewer.go(f"slides/{slide.id}")
    viewer.sees(doomed, ".toolbar")
    review, other_review = (reviewing(person, "ann", one) for one in (its_screen, screen))
    for one in (review, other_review):
        one.press("Comment")
        one.page.locator("textarea").fill("Half a thought")
    examining, matching = person("ben"), person("ben")
    for one in (examining, matching):
        one.open("Cells")
        one.choose("Open an image", cell)
        one.sees("doomed", ".matches")
    examining.press("cell.png")
    examining.fill(accession=doomed)
    matching.page.locator(".matches button", has_text="doomed").click()
    matching.sees(doomed, "dialog")

    requests = []
    viewer.page.on("request", lambda one: one.resource_type == "fetch" and requests.append(one))
    lab.erase_case(doomed)

    review.sees("This smear has been erased")
    examining.sees("Drop a picture")
    expect(matching.page.locator(".matches")).not_to_contain_text("doomed")
    for one in (worklist, viewer, review, examining, matching):
        expect(one.page.locator("body")).not_to_contain_text(doomed)
    for one in (review, matching):
        expect(one.page.locator("dialog")).to_be_hidden()
    expect(viewer.page.locator(".deep-zoom")).to_be_hidden()
    matching.sees("cell.png", ".toolbar")
    expect(other_review.page.locator("textarea")).to_have_value("Half a thought")
    expect(worklist.page.get_by_label("Accession number")).to_have_value("H27-55")
    assert requests and [one.url for one in requests if "x-background" not in one.headers] == []
    worklist.press("Cancel")
    worklist.open("Slides")
    worklist.choose("Add a slide", cell)
    expect(worklist.page.get_by_label("Case", exact=True)).to_have_value("")


def test_with_no_library_a_group_is_named_but_for_its_odd_one(person, lab):
    ann = person("ann", viewport=TALL)
    ann.open("Review")
    ann.press("Screen a smear")
    ann.fill(slide=f"smear of {CASE}", library="None: only group like cells")
    ann.sees("Screened with no library")
    screen = lab.get_screen(ann.page.url.rpartition("/")[2])
    odd, *others = screen.groups[1]
    group = ann.page.get_by_role("region", name="Group 1", exact=True)
    group.get_by_label("In the group").first.uncheck()
    group.get_by_role("button", name="Name this group").click()
    ann.fill(label="monocyte")
    expect(group.locator(".tile")).to_have_count(1)
    group.locator(".tile").click()
    ann.page.keyboard.press("2")
    expect(group).to_have_count(0)
    labels = {cell.id: cell.label for cell in lab.get_screen(screen.id).cells if cell.label}
    assert labels == dict.fromkeys(others, "monocyte") | {odd: "lymphocyte"}

"""The page in Chromium, on `parfocal up` with a simulated microscope."""

import json
import math
import re
import socket
import urllib.request

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import parfocal
from parfocal.images.picture import write_picture
from parfocal.synthetic.scene import CELLS_PER_KIND, write_cells
from parfocal.synthetic.smear import draw_cell, draw_smear, photographed
from parfocal.voice.speech import speak
from tests.conftest import missing
from tests.servers import until
from tests.specimens import cut, write_slide
from tests.workstation.archive import add_dead_letter, add_waiting_job
from tests.workstation.browser import PASSWORD, Person, find_chromium, launch, serving, signing_in
from tests.workstation.issuer import CLIENT, serving_issuer

HOSTILE = "<img src=x onerror=alert(1)>"
SMEAR = draw_smear(2400, 1800, seed=5)
MONOCYTE = photographed(draw_cell("monocyte", 99).image, 99)
NEAR_THE_MARK = np.array([[1.0, 0, 40], [0, 1, 100]])
PICTURE = ".picture > svg"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def settings(folder):
    slide = write_slide(folder / "smear.tiff", SMEAR.image, 0.2)
    return {"home": folder / "home", "simulated_slide": slide, "user": "operator"}


@pytest.fixture(scope="module")
def issuer():
    with serving_issuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def link(settings, issuer, folder):
    oidc = {f"oidc_{name}": value for name, value in (CLIENT | {"issuer": issuer.url}).items()}
    with serving(settings | oidc, folder / "log") as link:
        assert urllib.request.urlopen(link.split("#")[0] + "healthz").status == 200
        yield link


@pytest.fixture(scope="module")
def lab(settings, link, folder):
    """A second process on the same home, which reaches the microscope through the first."""
    (folder / "clip.webm").write_bytes(b"moving pictures")
    with parfocal.connect(**settings) as lab:
        lab.add_cells(write_cells(folder / "cells"), "blood", pixel_size_um=0.25)
        facts = {
            "clinical": {"Finding": HOSTILE},
            "videos": [folder / "clip.webm"],
            "truth": "flow",
        }
        lab.add_cell(MONOCYTE, "blood", label="monocyte", **facts)
        lab.add_case("H27-100", patient="P-7")
        lab.add_slide(settings["simulated_slide"], "smear", case="H27-100")
        lab.calibrate(["20x", "40x"])
        lab.release_controls()
        yield lab


@pytest.fixture(scope="module")
def browser(folder):
    if not find_chromium():
        missing("Chromium is not installed")
    (said := folder / "said.wav").write_bytes(speak("segment the image"))
    microphone = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={said}%noloop",
    ]
    with sync_playwright() as playwright:
        yield launch(playwright, *microphone)


@pytest.fixture(scope="module")
def accounts(browser, link, lab):
    """Made as a new installation's are: from the printed link, and then on the Users view."""
    first = Person(browser, link)
    first.fill(name="ann", password=PASSWORD, roles=["technologist", "pathologist"])
    first.open("Users")
    for name, role in (("ben", "technologist"), ("vic", "viewer")):
        first.press("Add a user")
        first.fill(name=name, password=PASSWORD, roles=[role])
    first.sees("added the user ann as administrator")
    first.context.close()


@pytest.fixture
def person(browser, link, accounts, lab):
    with signing_in(browser, link) as sign_in:
        yield sign_in
    until(lambda: lab.microscope().lease.holder is None)


def test_a_barcode_opens_its_case_and_names_stay_text(person):
    ann = person("ann")
    expect(ann.page.get_by_label("Search cases")).to_be_focused()
    ann.page.keyboard.type("h27-100\n")
    ann.sees("Patient P-7", "aside")
    ann.page.keyboard.type("H27-10\n")
    ann.fill(patient=HOSTILE)
    ann.sees(f"H27-10Patient {HOSTILE}", "aside")
    ann.press("ann")
    ann.press("Sign out")
    expect(ann.button("Sign in")).to_be_visible()


def test_driving_the_microscope_and_transferring_a_cell(person, lab):
    ann = person("ann")
    ann.open("Microscope")
    ann.press("40x")
    ann.sees("Objective 40x", ".status")
    ann.page.keyboard.press("a")
    ann.sees("In focus", ".status")
    ann.type_command("Set Light forty five")
    until(lambda: lab.microscope().lamp_percent == 45)

    cell = min(SMEAR.cells, key=lambda cell: math.dist(cell.centre, (1500, 700)))
    ann.page.mouse.click(*ann.on_screen(".panorama", *cell.centre))
    until(lambda: math.dist(lab.by_hand().centre, cell.centre) < 15 and not lab.microscope().busy)
    expect(ann.page.locator(".activity")).to_have_count(0)
    ann.sees("H27-100", ".toolbar")
    ann.press("Transfer")
    ann.sees(cell.label, ".verdict")
    ann.sees("H27-100", ".toolbar")

    ann.open("Microscope")
    target = lab.by_hand().matrix @ (700, 300, 1)
    ann.page.mouse.click(*ann.on_screen(PICTURE, 700, 300))
    until(lambda: math.dist(lab.by_hand().centre, target) < 5)
    ann.press("100x")
    ann.sees("put oil on the slide", "dialog")
    ann.press("Stop")
    expect(ann.page.locator("dialog")).to_be_hidden()
    assert lab.microscope().objective == "40x"
    ann.type_command("set focus 50")
    ann.sees("Focus 50", ".status")


def test_following_scanning_and_going_to_the_next_mark(person, lab):
    mark = lab.add_mark("smear", point=(300, 300), label="far away")
    lab.by_hand(stage_um=(300, 220), defocus_um=0)
    ann = person("ann")
    ann.open("Microscope")
    ann.press("Follow")
    ann.sees("far away", ".arrow")
    until(lambda: lab.coverage("smear", user="ann").seen.any())
    ann.page.keyboard.press("m")
    ann.sees("At the far away mark", ".status")
    assert math.dist(lab.by_hand().centre, (300, 300)) * 0.2 < 0.5
    ann.sees("far away", ".mark")
    lab.remove_mark(mark)
    ann.press("Scan")
    ann.fill(name="rescan", around="0.1")
    ann.sees("rescan is scanned and mapped", ".status")
    assert lab.slide("rescan").added_by == "ann"

    # With two scans of the glass, the page keeps to the one whose mark it drove to.
    for name in ("rescan", "smear"):
        mark = lab.add_mark(name, field=lab.view("smear", NEAR_THE_MARK, (640, 480)), label=name)
        ann.go(f"slides/{mark.slide_id}")
        ann.page.get_by_role("button", name=name).last.click()
        ann.press("Drive there")
        ann.sees(f"At the {name} mark", ".status")
        ann.sees(name, ".mark")
        ann.page.get_by_role("button", name="Mark", exact=True).click()
        ann.fill(label="beside it")
        assert {one.label for one in lab.marks(name)} == {name, "beside it"}
    for mark in lab.marks("smear"):
        lab.remove_mark(mark)
    lab.remove_slide("rescan", with_marks=True)


def test_two_users_share_the_microscope(person, lab):
    lab.by_hand(stage_um=(240, 180), defocus_um=0)
    ann, ben = person("ann"), person("ben")
    ann.open("Microscope")
    ann.press("Take")
    ben.open("Microscope")
    ben.press("Ask to join")
    ann.sees("asks to join")
    ann.press("Admit")
    pixel = "document.querySelector('.picture canvas')?.getContext('2d').getImageData(500, 9, 1, 1)"
    ben.page.wait_for_function(f"() => {pixel}?.data[3]")
    expect(ben.button("Autofocus")).to_be_disabled()
    ann.page.mouse.move(*ann.on_screen(PICTURE, 256, 192))
    expect(ben.page.locator(".pointer")).to_have_attribute(
        "transform", re.compile(r"\(25\d\S* 19\d")
    )
    ben.press("Ask for control")
    ann.press("Hand over")
    ben.sees("You hold the controls")
    before = lab.microscope().x_um
    ben.page.keyboard.press("ArrowRight")
    until(lambda: lab.microscope().x_um > before + 50)
    ben.page.close()
    ann.sees("The controls are free")


def test_examining_correcting_saving_and_confirming_a_cell(person, lab, folder):
    field = draw_smear(960, 640, seed=3)
    write_picture(folder / "field.png", field.image)
    ben = person("ben")
    ben.open("Cells")
    ben.choose("Open an image", folder / "field.png")
    ben.press("field.png")
    ben.fill(accession="h27-100", pixel="0.2")
    ben.sees("Patient P-7", ".toolbar")
    expect(ben.page.locator(".outline")).to_have_count(len(field.cells))
    cell = next(cell for cell in field.cells if cell.label == "lymphocyte")
    x, y = cell.centre
    ben.drag(ben.on_screen(PICTURE, x - 80, y - 80), ben.on_screen(PICTURE, x + 80, y + 80))
    expect(ben.page.locator(".outline")).to_have_count(1)
    ben.sees("lymphocyte", ".verdict")

    area = ben.page.locator("dt:text-is('cell area') + dd")
    expect(ben.page.locator("[aria-busy=true]")).to_have_count(0)
    before = area.inner_text()
    ben.press("Correct")
    handle = ben.page.locator(".handle.cell").first.bounding_box()
    start = (handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2)
    ben.drag(start, (start[0], start[1] - 40))
    expect(area).not_to_have_text(before)
    corrected = area.inner_text()

    ben.type_command("show 4 retrievals")
    ben.sees("Retrievals 1–4")
    ben.page.keyboard.press("n")
    ben.sees("Retrievals 5–8")
    ben.press("area")
    expect(ben.button("area")).to_have_attribute("aria-pressed", "true")
    ben.type_command("save image 12")
    ben.sees("Image 12 saved", ".status")
    ben.type_command("save image 12")
    ben.sees("already saved an image 12", ".status")
    ben.press("Add to a library")
    ben.fill(label="CLL", truth="immunophenotyping", library="lymphoma")
    (added,) = lab.cells("lymphoma")
    assert (added.label, added.added_by, added.image.name) == ("CLL", "ben", "field.png")
    assert added.pick.contour.cell
    lab.remove_library("lymphoma")
    ben.page.reload()
    ben.type_command("open image 12")
    expect(area).to_have_text(corrected)


def test_a_retrievals_clinical_data_and_video_and_a_spoken_command(person, folder):
    write_picture(folder / "cell.png", MONOCYTE)
    ben = person("ben")
    ben.open("Cells")
    ben.choose("Open an image", folder / "cell.png")
    ben.sees("monocyte", ".matches")
    with ben.page.expect_response("**/api/videos/**") as clip:
        ben.type_command("clinical data 1")
    assert clip.value.headers["content-type"] == "video/webm"
    ben.sees(HOSTILE, "dialog")
    ben.press("Close")

    ben.page.keyboard.down("F2")
    expect(ben.button("Listening")).to_be_visible()
    ben.page.wait_for_timeout(2500)
    with ben.page.expect_response("**/api/voice/speak") as feedback:
        ben.page.keyboard.up("F2")
    ben.sees("Segmentation completed: 1 cell", ".status")
    assert feedback.value.headers["content-type"] == "audio/wav"


def test_browsing_relabelling_and_evaluating_a_library(person, lab):
    ben = person("ben")
    ben.open("Libraries")
    ben.page.locator("aside").get_by_role("button", name="eosinophil").click()
    ben.sees(f"{CELLS_PER_KIND} cells", ".toolbar")
    ben.page.locator(".gallery .tile").first.click()
    ben.press("Relabel")
    ben.fill(label="lymphocyte")
    ben.press("Evaluate")
    ben.page.get_by_role("button", name="looks like eosinophil").click()
    ben.fill(label="eosinophil")
    assert lab.library("blood").classes["eosinophil"] == CELLS_PER_KIND


def test_starting_a_library_that_learns_and_switching_it_off(person, lab):
    ben = person("ben")
    ben.open("Libraries")
    ben.press("New")
    ben.fill(name="own")
    ben.sees("0 cells", ".toolbar")
    ben.sees("No signed report has its suggestions yet.", "aside")
    assert lab.library("own").learning
    ben.page.get_by_label("Learn from signed reports").click()
    until(lambda: not lab.library("own").learning)
    lab.remove_library("own")


def test_an_uploaded_image_is_measured_at_its_files_pixel_size(person, folder):
    ben = person("ben")
    ben.open("Cells")
    ben.choose("Open an image", write_slide(folder / "sized.tiff", MONOCYTE, 0.25))
    ben.sees("µm²", "aside")


def test_uploading_marking_finding_a_photo_and_sharing(
    person, lab, other_smear_file, other_smear_image, folder
):
    ann, vic = person("ann"), person("vic")
    ann.open("Slides")
    ann.choose("Add a slide", other_smear_file)
    ann.fill(name="teaching")
    ann.page.get_by_role("link", name="teaching").click()
    ann.sees("µm", ".scale")
    ann.press("Box")
    ann.drag((400, 300), (500, 380))
    ann.fill(label="box", description=HOSTILE)
    ann.press("Polygon")
    for corner in ((300, 500), (400, 500), (350, 600), (300, 500)):
        ann.page.mouse.click(*corner)
    ann.fill(label="polygon")
    ann.press("Remove the mark")
    ann.press("Undo")
    ann.sees("2 marks")
    box, polygon = lab.marks("teaching")
    (x0, y0), _, (x1, y1), _ = box.figure.points
    assert (x1 - x0) / (y1 - y0) == pytest.approx(100 / 80) and len(polygon.figure.points) == 3

    write_picture(folder / "photo.jpg", cut(other_smear_image, (900, 700), 40)[0])
    ann.open("Slides")
    ann.choose("Find a photo", folder / "photo.jpg")
    ann.sees("teaching at 900, 700", "aside")
    ann.press("Share")
    ann.fill(users=["vic"])
    until(
        lambda: vic.context.request.get(vic.page.url.split("#")[0] + "api/slides").json()["total"]
    )
    vic.open("Slides")
    expect(vic.page.locator(".tile")).to_have_count(1)
    vic.page.locator(".tile").click()
    vic.sees(HOSTILE, "aside")
    expect(vic.button("Box")).to_have_count(0)


def test_reviewing_signing_and_amending_a_smear(person, lab):
    ann = person("ann", viewport={"width": 1366, "height": 1400})
    ann.open("Review")
    ann.press("Screen a smear")
    ann.fill(slide="smear", library="blood", count="12", marked=["eosinophil"])
    ann.sees("Differential")
    screen_id = ann.page.url.rpartition("/")[2]
    assert {cell.label for cell in lab.get_screen(screen_id).cells if cell.mark} - {None} == {
        "eosinophil"
    }

    def group(name):
        return ann.page.get_by_role("region", name=name, exact=True).locator(".tile")

    def standings():
        return [(cell.standing, cell.label) for cell in lab.get_screen(screen_id).cells]

    group("monocyte").first.click()
    ann.page.keyboard.press("x")
    expect(group("Rejected")).to_have_count(1)
    group("lymphocyte").first.drag_to(group("neutrophil").first)
    until(lambda: ("decided", "neutrophil") in standings())
    group("eosinophil").first.click()
    ann.press("Other…")
    ann.fill(label="blast")
    ann.sees("blast", ".differential")
    ann.press("Add a missed cell")
    ann.sees("µm", ".scale")
    ann.page.mouse.click(500, 700)
    ann.fill(label="monocyte")
    ann.press("Add a missed cell")
    ann.press("Comment")
    ann.fill(text=HOSTILE)
    for _ in range(undecided := standings().count(("undecided", None))):
        group("Undecided").first.click()
        ann.page.keyboard.press("2")
        expect(group("Undecided")).to_have_count(undecided := undecided - 1)

    ann.press("Sign")
    ann.fill(conclusion="One blast.")
    ann.sees("signed", ".toolbar")
    with ann.page.expect_download() as download:
        ann.page.get_by_role("link", name="FHIR").click()
    assert json.loads(download.value.path().read_text())["resourceType"] == "DiagnosticReport"
    with ann.context.expect_page() as printable:
        ann.page.get_by_role("link", name="Print").click()
    expect(printable.value.locator("body")).to_contain_text(HOSTILE)
    ann.press("Amend")
    ann.fill(text="A second look.")
    ann.sees("being amended", ".toolbar")

    blast = next(cell for cell in lab.get_screen(screen_id).cells if cell.label == "blast")
    group("blast").click()
    ann.press("Drive to the cell")
    until(lambda: math.dist(lab.by_hand().centre, blast.centre) * 0.2 < 0.5)
    expect(ann.page.locator(".activity")).to_have_count(0)


def test_signing_in_through_the_hospitals_provider(person, browser, link, issuer):
    issuer.people["7"] = {"preferred_username": "dora"}
    dora = Person(browser, link.split("#")[0], elsewhere=[issuer.url])

    def go_by_the_provider():
        dora.press("Sign in with your hospital account")
        dora.page.locator("[name=sub]").fill("7")
        dora.press("Continue")

    go_by_the_provider()
    dora.sees("The hospital knows you as dora, but no account")
    ann = person("ann")
    ann.open("Users")
    ann.sees("through the provider as 'dora'")
    ann.press("Add a user")
    ann.fill(name="dora", roles=["pathologist"])
    go_by_the_provider()
    dora.press("dora")
    dora.sees("Signed in as pathologist")
    expect(dora.button("Change password")).to_be_hidden()
    assert dora.page.url == link.split("#")[0] and dora.faults == []
    dora.context.close()


def test_a_token_is_shown_once_and_a_library_shared_with_it(person, lab):
    lab.add_user("clinic", None, ["viewer"])
    ann = person("ann")
    ann.open("Libraries")
    ann.press("Share")
    ann.fill(users=["clinic"])
    ann.open("Users")
    button = ann.page.locator(".user", has_text="clinic").get_by_role("button", name="Token")
    button.click()
    ann.fill(days="30")
    token = ann.page.locator(".secret").inner_text()
    clinic = lab.account_of_token(token)
    assert (clinic.shared_libraries, clinic.libraries_with_facts) == ([lab.library("blood").id], [])
    ann.press("Close")
    ann.open("Libraries")
    ann.press("Share")
    ann.fill(clinical=["clinic"])
    assert lab.account_of_token(token).libraries_with_facts == clinic.shared_libraries
    ann.open("Users")
    ann.sees("token until", "aside")
    button.click()
    ann.press("Revoke")
    ann.sees("is revoked")
    assert lab.account_of_token(token) is None


def test_an_administrator_clears_stuck_work_and_erases_a_case(person, lab):
    lab.add_user("it", PASSWORD, ["administrator"])
    lab.add_case("H27-900", patient="P-9")
    letter, job = add_dead_letter(lab, HOSTILE), add_waiting_job(lab)
    admin = person("it")
    admin.page.clock.install()
    admin.open("Operations")
    admin.sees(HOSTILE, "[aria-label='Dead letters']")
    admin.sees("Dead letters", ".findings")
    admin.sees(re.compile(r"database[\d.]+ [KM]iB"), "[aria-label=Storage]")
    with admin.page.expect_request("**/api/operations") as refresh:
        admin.page.clock.fast_forward(6000)
    assert "x-background" in refresh.value.headers
    admin.page.get_by_role("row").filter(has_text="add a slide").get_by_role("button").click()
    admin.fill()
    admin.sees("The job is cancelled.")
    assert job.id not in [one.id for one in lab.jobs(unfinished=True)]
    admin.press("Retry")
    admin.sees("queued again")
    assert lab.wait(letter.job).state == "done"
    admin.press("Erase a case")
    admin.fill(accession="H27-900", again="H27-900")
    admin.sees("The case is erased")
    assert "H27-900" not in [case.accession for case in lab.cases()]


def test_the_servers_own_log_is_json_and_names_no_case(link, folder):
    port = int(re.search(r":(\d+)", link)[1])
    for request in (b"GET /api/cases?search=H27-100 HTTP/1.0", b"H27-100 is no request"):
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(request + b"\r\n\r\n")
            connection.recv(99)
    log = (folder / "log").read_text()
    assert "uvicorn.error" in {json.loads(line)["logger"] for line in log.splitlines()}
    assert "H27-" not in log

"""The client and the command line through a workstation, and a gateway that only dials out."""

import subprocess
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest

import parfocal
from parfocal.bus import claim_check
from parfocal.client import controls
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_cell
from tests.commands import run, start
from tests.proxy import Proxy
from tests.servers import as_login, free_port, until
from tests.specimens import cut


@pytest.fixture
def server(embedded, smear_file):
    with parfocal.connect(**embedded, simulated_slide=smear_file) as lab:
        yield lab


@pytest.fixture
def remote(server, workstation):
    url = workstation(server)
    with ExitStack() as stack:

        def connect(name, *roles):
            server.add_user(name, None, roles)
            return stack.enter_context(parfocal.connect(url, token=server.new_token(name)))

        yield connect


def test_a_technologist_works_remotely(
    server, remote, cell_folder, smear_file, smear_image, tmp_path
):
    ann = remote("Ann", "technologist")
    assert ann.add_cells(cell_folder, "blood", pixel_size_um=PIXEL_SIZE_UM).added == 40
    image = draw_cell("eosinophil", 99).image
    assert ann.search(image, "blood") == server.search(image, "blood")
    assert ann.export_cells("blood", tmp_path / "out") == 40
    ann.add_case("A-1", patient="P-77")
    assert ann.add_slide(smear_file, "smear", case="A-1", pixel_size_um=0.2).added_by == "Ann"
    field, truth = cut(smear_image, (900, 700), 30)
    np.testing.assert_allclose(ann.locate(field).matrix, truth, atol=0.3)
    assert ann.add_mark("smear", point=(5, 6)).author == "Ann"
    assert ann.screen("smear", "blood").cells
    assert ann.move(10, 20).x_um == pytest.approx(10, abs=1) and ann.capture().image.ndim == 3
    trail = [f"{entry.user} {entry.action} {entry.what}" for entry in server.audit_trail().entries]
    for entry in (
        "saw searched the library blood",
        "changed added marks: slide smear",
        "moved the stage to",
    ):
        assert any(f"Ann {entry}" in line for line in trail)
    assert "P-77" not in str(trail)


def test_a_small_hospital_searches_only_the_library_shared_with_it(
    server, remote, cell_folder, smear_file
):
    server.add_cells(cell_folder, "blood")
    slide, guest = server.add_slide(smear_file, "smear"), remote("district", "viewer")
    image = draw_cell("monocyte", 99).image
    with pytest.raises(parfocal.Forbidden, match="shared with you"):
        guest.search(image, "blood")
    server.share("district", library="blood")
    result = guest.search(image, "blood")
    assert result.suggestion == "monocyte"
    np.testing.assert_array_equal(
        guest.picture_of_search(image, result), server.picture_of_search(image, result)
    )
    unmatched = next(iter(server.cells("blood", label="eosinophil"))).image.file
    for forbidden in (
        guest.cases,
        guest.slides,
        guest.stop,
        guest.users,
        lambda: list(guest.cells("blood")),
        lambda: guest.remove_library("blood"),
        lambda: guest.locate(image),
        lambda: guest.marks("smear"),
        lambda: guest.file(slide.file),
        lambda: guest.file(unmatched),
        lambda: guest.keep(b"anything"),
        lambda: guest.acting_as("tester").search(image, "blood"),
    ):
        with pytest.raises(parfocal.Forbidden):
            forbidden()
    server.share("district", slide_id=slide.id)
    assert guest.marks("smear") == []
    assert "was refused" in {entry.action for entry in server.audit_trail().entries}


def test_an_administrator_manages_but_sees_no_patients(server, remote, smear_file):
    server.add_slide(smear_file, "smear")
    admin = remote("root", "administrator")
    assert admin.add_user("ben", None, ["viewer"]).name == "ben" and admin.overview().embedded
    (job,) = admin.jobs()
    assert job.result is None
    for forbidden in (admin.slides, lambda: admin.wait(job.id), lambda: admin.credentials("ben")):
        with pytest.raises(parfocal.BadInput):
            forbidden()
    with pytest.raises(parfocal.BadInput, match="only on the server itself"):
        admin.back_up("anywhere")


def test_a_token_ends_when_replaced_revoked_expired_or_disabled(server):
    server.add_user("ann", None, ["viewer"])
    first, second = server.new_token("ann"), server.new_token("ann")
    assert server.account_of_token(first) is None and server.account_of_token(second).name == "ann"
    server.revoke_token("ann")
    assert server.account_of_token(second) is None
    assert server.account_of_token(server.new_token("ann", days=1e-9)) is None
    server.change_user("ann", disabled=True)
    assert server.account_of_token(server.new_token("ann")) is None
    assert server.verify_password("ann", "") is None


def test_the_command_line_works_remotely_and_names_what_is_wrong(server, workstation, tmp_path):
    server.add_user("ann", None, ["technologist"])
    settings = {
        "home": tmp_path / "unused",
        "url": workstation(server),
        "token": server.new_token("ann"),
    }
    run(settings, "cases", "add", "A-1")
    assert server.case("A-1").opened_by == "ann" and not settings["home"].exists()
    assert "refused the token" in run(settings | {"token": "wrong"}, "cases", "list", status=2)
    for url, kind, cause in [
        ("http://parfocal.example", parfocal.BadInput, "https://"),
        (f"http://127.0.0.1:{free_port()}", parfocal.Unavailable, "cannot use"),
    ]:
        with pytest.raises(kind, match=cause):
            parfocal.connect(url, token="any")


def test_a_large_reply_travels_as_a_parcel_through_the_workstation(server, remote):
    gateway, body = remote("bench", "microscope"), bytes(16 << 20)
    assert (
        claim_check.unwrap(server.node.volume, claim_check.wrap(gateway._node.volume, body)) == body
    )
    with pytest.raises(parfocal.Forbidden):
        gateway.slides()


def test_a_gateway_that_only_dials_out_holds_a_scan_through_an_outage(
    hospital,
    serve,
    workstation,
    microscope_file,
    tmp_path,
):
    def cut_everything(progress):
        if progress.title == "scan" and not outages:
            for proxy in proxies:
                proxy.down = True
                proxy.cut()
            outages.append(time.monotonic())
        if progress.waiting_for and time.monotonic() - outages[0] > 3:
            outages.append("broker back")
            proxies[0].down = False
        if progress.title == "store the tiles" and "broker back" in outages:
            proxies[1].down = False

    outages = []
    serve(hospital, "case-records", "feature-indexer")
    with ExitStack() as stack:
        lab = parfocal.connect(**hospital, microscope="bench", progress=cut_everything, prompt=bool)
        stack.enter_context(lab).add_user("bench", None, ["microscope"])
        urls = (as_login(hospital["broker_url"], "bench"), workstation(lab))
        proxies = [stack.enter_context(closing(Proxy(url))) for url in urls]
        settings = {"home": tmp_path / "beside", "microscope_file": microscope_file()}
        settings |= {"broker_url": proxies[0].url, "services_login": "guest"}
        settings |= {"url": proxies[1].url, "token": lab.new_token("bench")}
        gateway = start(settings, "serve", "microscope-gateway", stderr=subprocess.DEVNULL)
        stack.enter_context(gateway)
        stack.callback(gateway.terminate)
        assert until(lambda: lab.overview().microscopes, 120)[0].up
        lab.calibrate(["10x", "20x"])
        scan = lab.scan("smear", objective="20x", region_um=(0, 0, 1100, 800))
        assert "broker back" in outages and scan.resumed == 0 and not scan.unmatched
        assert not (settings["home"] / "files").exists()
        gateway.terminate()
        until(lambda: not lab.overview().microscopes[0].up)


def test_an_account_stays_one_persons_until_it_is_unbound(server):
    server.add_user("ann", None, ["viewer"])
    server.sign_in_through_provider("ann", "old issuer 1")
    with pytest.raises(parfocal.Conflict, match="another person"):
        server.sign_in_through_provider("ann", "new issuer 7")
    server.change_user("ann", unbind=True)
    assert server.sign_in_through_provider("ann", "new issuer 7").subject == "new issuer 7"


def test_a_shared_library_shows_clinical_facts_only_if_its_sharer_chooses(
    server, remote, cell_folder
):
    image, guest = draw_cell("monocyte", 99).image, remote("district", "viewer")
    server.add_cells(cell_folder, "blood")
    server.add_cell(
        image, "blood", label="monocyte", case="H-7", clinical={"age": "71"}, name="Ada.png"
    )
    server.share("district", library="blood")
    result = guest.search(image, "blood", further=5, exclude_case="H-7")
    assert result.matches[0].distance < 1e-3 and not result.left_out
    assert not any(sign in repr(result.matches) for sign in ("H-7", "'71'", "Ada"))
    server.share("district", library="blood", clinical=True)
    assert guest.search(image, "blood") == server.search(image, "blood")


def test_an_administrator_is_never_told_which_cases_are_shared(server, remote):
    admin = remote("root", "administrator")
    (
        server.add_case("H-7"),
        server.add_user("vic", None, ["viewer"]),
        server.share("vic", case="H-7"),
    )
    replies = [admin.users(), admin.change_user("vic", disabled=True), admin.revoke_token("vic")]
    assert "H-7" not in str(replies) and "H-7" in str(remote("ann", "technologist").users())


def test_originals_and_the_controls_are_in_the_trail(server, remote, smear_file):
    ann, ben = remote("ann", "technologist"), remote("ben", "technologist")
    server.add_case("H-7")
    ann.file(server.add_slide(smear_file, "smear", case="H-7").file)
    ann.take_controls(), ann.take_controls(), ann.hand_over("ben"), ben.take_controls()
    assert [(one.user, one.what) for one in server.audit_trail().entries[:3]] == [
        ("ann", "the controls of simulator: hand over ben"),
        ("ann", "the controls of simulator: take"),
        ("ann", "original files: slide smear of case H-7"),
    ]


def test_the_controls_go_only_to_someone_who_may_drive(remote):
    ann, _ = remote("ann", "technologist"), remote("vic", "viewer")
    ann.take_controls()
    for name, cause in (("vic", "would need the role"), ("nobody", "has no account")):
        with pytest.raises(parfocal.Forbidden, match=cause):
            ann.hand_over(name)
    assert ann.admit("vic").watchers == ["vic"]


def test_only_the_staff_are_told_why_a_job_failed(server, remote, smear_file, other_smear_file):
    server.add_slide(smear_file, "Ada")
    with pytest.raises(parfocal.Conflict, match="Ada"):
        server.add_slide(other_smear_file, "Ada")
    admin = remote("root", "administrator")
    failed, _ = jobs = admin.jobs()
    assert failed.failure.error == "Conflict" and "Ada" not in str([jobs, admin.cancel(failed.id)])
    assert "Ada" in remote("ann", "technologist").jobs()[0].failure.message


def test_a_viewer_is_not_told_of_a_former_patient(server, remote):
    vic = remote("vic", "viewer")
    server.add_case("H-7", patient="Ada"), server.add_case("H-7", patient="Bea", replace=True)
    server.share("vic", case="H-7")
    replies = str([vic.case("H-7"), vic.find_cases()])
    assert "Bea" in replies and "Ada" not in replies


def test_stop_halts_the_stage_whatever_the_clocks_say(server, monkeypatch):
    server.microscope()
    monkeypatch.setattr(controls, "time", SimpleNamespace(time=lambda: time.time() - 6))
    with pytest.raises(parfocal.Unavailable, match="expired"):
        server.microscope()
    server.stop()
    monkeypatch.undo()
    assert server.microscope().lease.stops == 1

"""Who gets in, and what they may see and do, over HTTP and the socket."""

from contextlib import closing

import pytest
from starlette.websockets import WebSocketDisconnect

import parfocal
from parfocal.contracts import wire
from parfocal.contracts.access import IDLE_S
from parfocal.contracts.marks import FOUND_BY_SCREENING, MarkElsewhere, MarkInField
from parfocal.contracts.microscope import GetStatus, Stop
from parfocal.errors import Outage
from parfocal.images.picture import encode_png
from parfocal.synthetic.smear import draw_cell
from parfocal_records.database import Database
from parfocal_workstation import guard, server, sessions
from parfocal_workstation.tracking import Whereabouts
from tests.servers import until
from tests.workstation.site import PASSWORD, Site, sign_in

ROLES = ("viewer", "technologist", "pathologist", "administrator")
LINK = "/api/link"  # which has tests of its own
LIVE = "ws://127.0.0.1/api/microscope/live"

# Everything else needs a technologist or a pathologist.
FOR_ANYONE = {
    "POST /api/password",
    "POST /api/operations/jobs/{job_id}/cancel",
    "GET /api/cases",
    "GET /api/cases/one",
    "GET /api/cases/erasures",
    "GET /api/slides/{slide_id}/marks.{kind}",
    "GET /api/slides",
    "GET /api/slides/{slide_id}",
    "GET /api/slides/{slide_id}/tiles/{halvings}/{column}/{row}",
    "GET /api/slides/{slide_id}/coverage",
    "GET /api/slides/{slide_id}/marks",
    "GET /api/marks/{mark_id}/history",
    "POST /api/microscope/controls",
    "GET /api/microscope/scene",
    "GET /api/screens",
    "GET /api/screens/{screen_id}",
    "GET /api/screens/{screen_id}/pictures/{file}",
    "GET /api/screens/{screen_id}/reports/{version}.{kind}",
    "GET /api/voice/commands",
    "POST /api/voice/parse",
}
FOR_PATHOLOGISTS = {"POST /api/screens/{screen_id}/sign", "POST /api/screens/{screen_id}/amend"}
FOR_ADMINISTRATORS = {
    "POST /api/users",
    "PATCH /api/users",
    "POST /api/tokens",
    "DELETE /api/tokens",
    "GET /api/audit",
    "POST /api/operations/erase",
    "POST /api/operations/dead-letters/{letter_id}/retry",
    "DELETE /api/operations/dead-letters/{letter_id}",
}
FOR_ALL_BUT_VIEWERS = {
    "GET /api/users",
    "GET /api/operations",
    "GET /api/activities",
    "GET /api/activities/{activity_id}",
    "POST /api/activities/{activity_id}/cancel",
}


@pytest.fixture
def site(embedded, smear_file):
    with parfocal.connect(**embedded, simulated_slide=smear_file) as lab:
        yield (site := Site(lab))
        site.close()


def test_a_stranger_gets_401_from_every_route_but_the_open_ones(site):
    stranger = site.stranger()
    for _, method, path in [*site.routes(), (None, "get", "/docs")]:
        if not path.startswith(("/auth/", "/healthz")):
            assert stranger.request(method, path).status_code == 401, path
    for path in ("/", "/healthz", "/openapi.json", "/static/main.js"):
        assert stranger.get(path).status_code == 200
    assert stranger.get("/static/%2e%2e/app.py").status_code == 404
    with pytest.raises(WebSocketDisconnect), stranger.websocket_connect(LIVE):
        pass


@pytest.mark.parametrize(
    ("role", "signed_in"), [*((role, Site.user) for role in ROLES), ("technologist", Site.program)]
)
def test_every_route_checks_the_role(site, role, signed_in):
    client = signed_in(site, role)
    for route, method, path in site.routes():
        if not path.startswith("/api/") or path.startswith(LINK) or route in FOR_ANYONE:
            continue
        if route in FOR_ADMINISTRATORS:
            allowed = role == "administrator"
        elif route in FOR_PATHOLOGISTS:
            allowed = role == "pathologist"
        elif route in FOR_ALL_BUT_VIEWERS:
            allowed = role != "viewer"
        else:
            allowed = role in ("technologist", "pathologist")
        status = client.request(method, path).status_code
        assert status not in (401, 500) and (status != 403) == allowed, route


def test_a_microscopes_account_opens_nothing_but_the_link(site):
    gateway = site.program("microscope")
    assert gateway.get(f"{LINK}/greeting").json()["user"] == "microscope"
    for route, method, path in site.routes():
        if path.startswith("/api/") and not path.startswith(LINK):
            assert gateway.request(method, path).status_code == 403, route
    with pytest.raises(WebSocketDisconnect), gateway.websocket_connect(LIVE):
        pass


@pytest.mark.parametrize("end", ["replace", "revoke", "disable"])
def test_a_token_acts_as_its_account_until_it_is_ended(site, end):
    admin = site.user("administrator")
    admin.post("/api/users", json={"name": "lis", "roles": ["technologist"]})
    token = admin.post("/api/tokens", json={"name": "lis", "days": 2}).json()
    program = site.bearing(token)
    opened = program.post("/api/cases", json={"accession": "X"})
    assert opened.json()["opened_by"] == "lis" and "set-cookie" not in opened.headers
    assert ("administrator", "changed", "made a token for lis, good for 2 days") in site.trail()
    assert token not in admin.get("/api/users").text + admin.get("/api/audit").text
    assert sign_in(site.stranger(), "lis", "").status_code == 401
    with program.websocket_connect(LIVE) as socket:
        socket.receive_text()
        match end:
            case "replace":
                admin.post("/api/tokens", json={"name": "lis"})
            case "revoke":
                admin.delete("/api/tokens?name=lis")
            case "disable":
                admin.patch("/api/users", json={"name": "lis", "disabled": True})
        site.now += 2 * sessions.RECHECK_S
        with pytest.raises(WebSocketDisconnect):
            while True:
                socket.receive_text()
    assert program.get("/api/cases").status_code == 401


@pytest.mark.parametrize("token", ["", "wrong", "x" * 9999, "é"], ids=len)
def test_a_bad_token_is_refused_whatever_cookie_comes_with_it(site, token):
    headers = {"authorization": f"Bearer {token}".encode()}
    refusal = site.user("viewer").get("/api/cases", headers=headers)
    assert refusal.status_code == 401 and "token" in refusal.text


def test_the_first_run_link_makes_one_account_once(site):
    form = {"name": "first", "password": PASSWORD, "roles": ["pathologist"]}
    client, token = site.stranger(), site.sessions.invite(None)
    assert client.post("/auth/first-account", json=form | {"token": "guess"}).status_code == 401
    weak = client.post("/auth/first-account", json=form | {"token": token, "password": "short"})
    assert weak.status_code == 400 and "12" in weak.json()["detail"]
    made = client.post("/auth/first-account", json=form | {"token": token})
    assert made.json()["account"]["roles"] == ["administrator", "pathologist"]
    assert {"httponly", "samesite=strict"} <= set(made.headers["set-cookie"].lower().split("; "))
    again = form | {"token": token, "name": "second"}
    assert site.stranger().post("/auth/first-account", json=again).status_code == 401
    demotion = client.patch("/api/users", json={"name": "first", "roles": ["viewer"]})
    assert demotion.status_code == 409 and "last administrator" in demotion.text
    assert "argon2" not in client.get("/api/users").text


def test_a_viewer_sees_only_what_is_shared(site, smear_file, other_smear_file, cell_folder):
    lab, viewer, staff = site.lab, site.user("viewer"), site.user("technologist")
    lab.add_case("A/1", patient="P"), lab.add_case("B"), lab.add_cells(cell_folder, "blood")
    slide = lab.add_slide(smear_file, case="A/1", pixel_size_um=0.2)
    other = lab.add_slide(other_smear_file, case="B")
    screen = lab.screen("smear", "blood", count=3)
    lab.reclassify(screen.id, [cell.id for cell in screen.cells], "blast")
    lab.sign(lab.note_viewed(screen.id, "blast").id)
    paths = [
        "/api/cases/one?accession=A/1",
        f"/api/slides/{slide.id}",
        f"/api/slides/{slide.id}/tiles/0/1/1",
        f"/api/slides/{slide.id}/marks",
        f"/api/slides/{slide.id}/coverage",
        f"/api/marks/{lab.add_mark('smear', point=(1, 1)).id}/history",
        f"/api/screens/{screen.id}",
        f"/api/screens/{screen.id}/pictures/{screen.cells[0].picture}",
    ]

    def after_sharing(shared):
        staff.post("/api/shares", json={"user": "viewer", "case": "a/1", "shared": shared})
        site.now += 2 * sessions.RECHECK_S
        listed = [viewer.get("/api/cases").json()["rows"]]
        listed += [viewer.get(f"/api/{what}").json()[what] for what in ("slides", "screens")]
        return {viewer.get(path).status_code for path in paths}, set(map(len, listed))

    assert after_sharing(False) == ({403}, {0})
    assert after_sharing(True) == ({200}, {1})
    assert viewer.get(f"/api/slides/{other.id}/tiles/0/0/0").status_code == 403
    assert viewer.get(f"/api/screens/{screen.id}/pictures/{other.file}").status_code == 403
    assert viewer.get(f"/api/images/{slide.file}").status_code == 403
    assert after_sharing(False) == ({403}, {0})


def test_idle_users_are_signed_out_whatever_the_page_polls(site):
    client = site.user("viewer")
    for headers, statuses in (({}, [200, 200]), ({"x-background": "1"}, [200, 401])):
        for status in statuses:
            site.now += 0.6 * IDLE_S
            assert client.get("/api/slides", headers=headers).status_code == status


@pytest.mark.parametrize(
    "change", [{"disabled": True}, {"password": "another long password"}, None]
)
def test_a_session_ends_for_good_and_its_socket_with_it(site, change):
    client = site.user("technologist")
    cookies = dict(client.cookies)
    with client.websocket_connect(LIVE) as socket:
        socket.receive_text()
        site.lab.change_user("technologist", **change) if change else client.post("/auth/sign-out")
        site.now += 2 * sessions.RECHECK_S
        with pytest.raises(WebSocketDisconnect) as closed:
            while True:
                socket.receive_text()
    assert closed.value.code == 4401
    client.cookies = cookies
    assert client.get("/api/slides").status_code == 401


def test_guessing_is_slowed_alike_for_real_and_unknown_names(site):
    site.lab.add_user("ann", PASSWORD, ["viewer"])
    client = site.stranger()
    for name in ("ann", "my secret password"):
        statuses = [sign_in(client, name, "wrong").status_code for _ in range(6)]
        assert statuses == [401] * 5 + [429]
    assert sign_in(client, "ANN").status_code == 429
    site.now += 16
    assert sign_in(client, "ANN").status_code == 200
    assert "secret" not in site.lab.audit_trail().model_dump_json()


@pytest.mark.parametrize(
    "headers",
    [{"origin": "http://127.0.0.1:9"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}],
)
def test_another_sites_requests_are_refused(site, headers):
    client = site.user("technologist")
    assert client.post("/api/cases", json={"accession": "X"}, headers=headers).status_code == 403
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(LIVE, headers=dict(headers)):
        pass
    assert site.lab.cases() == []
    assert client.get("/api/cases", headers={"host": "rebound.example"}).status_code == 421


def test_it_does_not_listen_to_the_network_without_tls(site):
    with pytest.raises(parfocal.BadInput, match="unencrypted"):
        server.run(site.lab, print, port=0, host="0.0.0.0")


def test_uploads_are_limited_and_bad_ones_are_named(site, monkeypatch):
    client = site.user("technologist")
    raw = {"content-type": "application/octet-stream"}
    png = encode_png(draw_cell("monocyte", 0).image)
    refusal = client.post("/api/images?name=cut.png", content=png[:999], headers=raw).json()[
        "detail"
    ]
    assert refusal.startswith("cut.png: the image is truncated")
    activity = client.post("/api/slides?name=a&file_name=a.svs", content=b"words").json()
    error = until(lambda: client.get(f"/api/activities/{activity['id']}").json()["error"])
    assert error.startswith("a.svs: not an image")
    monkeypatch.setitem(guard.BODY_LIMITS, "/api/slides", 999)
    for content in (png, iter([png])):
        assert client.post("/api/slides?name=a&file_name=a.png", content=content).status_code == 413
    home = site.lab._node.settings.home
    assert not [path for name in ("files", "transit") for path in (home / name).iterdir()]


def test_only_the_admitted_get_the_picture_and_a_vanished_holder_loses_the_controls(site):
    def scene_where(socket, condition):
        while not condition(scene := socket.receive_json()):
            pass
        return scene

    holder, viewer = site.user("pathologist"), site.user("viewer")
    with viewer.websocket_connect(LIVE) as watching:
        watching.send_json({"watching": True})
        with holder.websocket_connect(LIVE) as driving:
            holder.post("/api/microscope/controls", json={"action": "take"})
            scene = scene_where(watching, lambda scene: scene["holder"])
            assert (scene["may_watch"], scene["status"]) == (False, None)
            assert (
                viewer.post("/api/microscope/controls", json={"action": "take"}).status_code == 403
            )
            assert viewer.post("/api/microscope/stop").status_code == 403
            holder.post("/api/microscope/controls", json={"action": "admit", "user": "Viewer"})
            driving.send_json({"pointer": [0.25, 0.5]})
            until(lambda: watching.receive().get("bytes", b"").startswith(b"\xff\xd8"))
            assert until(lambda: viewer.get("/api/microscope/scene").json()["pointer"]) == [
                0.25,
                0.5,
            ]
        until(lambda: not viewer.get("/api/microscope/scene").json()["holder"])
        assert not viewer.get("/api/microscope/scene").json()["may_watch"]


def test_the_trail_says_who_saw_changed_and_moved_what(site, smear_file):
    site.lab.add_case("H-1")
    slide = site.lab.add_slide(smear_file, case="H-1")
    ann, viewer, admin = (
        site.user("pathologist", "ann"),
        site.user("viewer"),
        site.user("administrator"),
    )
    for column in range(3):
        ann.get(f"/api/slides/{slide.id}/tiles/0/{column}/0")
    assert (
        ann.post(f"/api/slides/{slide.id}/marks", json={"point": [5, 5]}).json()["author"] == "ann"
    )
    ann.post("/api/microscope/lamp", json={"percent": 40})
    viewer.get(f"/api/slides/{slide.id}/marks")
    ann.post("/auth/sign-out")
    on_slide = "slide smear of case H-1"
    expected = [
        ("ann", "saw", on_slide),
        ("ann", "changed", f"added marks: {on_slide}"),
        ("ann", "moved", "the lamp to 40%"),
        ("viewer", "was refused", f"get slide by id (forbidden): {on_slide}"),
        ("ann", "signed out", ""),
    ]
    assert [entry for entry in reversed(site.trail()) if entry in expected] == expected
    found = admin.get("/api/audit?containing=h-1").json()["entries"]
    assert [entry["user"] for entry in found] == ["viewer", "ann", "ann", *["tester"] * 3]


def test_a_restart_signs_nobody_out(site):
    client = site.user("technologist")
    with closing(Site(site.lab)) as restarted:
        again = restarted.stranger()
        again.cookies = dict(client.cookies)
        assert again.get("/auth/me").json()["account"]["name"] == "technologist"
        restarted.now += IDLE_S + 1
        assert again.get("/api/cases").status_code == 401


@pytest.mark.parametrize("way", ["user", "program"])
def test_stop_needs_no_other_service(site, monkeypatch, way):
    def away(*_):
        raise Outage("case-records is not running")

    client = getattr(site, way)("technologist")
    client.get("/api/slides").raise_for_status()
    site.now += 2 * sessions.RECHECK_S
    monkeypatch.setattr(Database, "_transaction", away)
    assert client.get("/api/slides").status_code == 503
    assert client.post("/api/microscope/stop").status_code == 200
    facts = {"actor": "technologist", "microscope": site.lab.node.microscope}
    client.post("/api/link/stop", content=wire.encode_message(Stop(**facts)))
    assert site.lab.microscope().lease.stops == 2
    other = wire.encode_message(GetStatus(**facts, deadline=1e12))
    assert client.post("/api/link/stop", content=other).status_code == 400


def test_typos_do_not_add_up_against_an_address(site, monkeypatch):
    monkeypatch.setitem(sessions.FREE_GUESSES, "address", 2)
    site.lab.add_user("ann", PASSWORD, ["viewer"])
    for _ in range(3):
        statuses = [sign_in(site.stranger(), "ann", word).status_code for word in ("x", PASSWORD)]
        assert statuses == [401, 200]


def test_a_watching_viewer_is_not_told_of_an_unshared_slide(site, smear_file):
    viewer, slide = site.user("viewer"), site.lab.add_slide(smear_file)
    site.lab.admit("VIEWER")
    site.app.state.station.live.tracker.whereabouts = Whereabouts(slide=slide)
    assert viewer.get("/api/microscope/scene").json()["whereabouts"]["slide"] is None
    site.lab.share("viewer", slide_id=slide.id)
    site.now += 2 * sessions.RECHECK_S
    assert viewer.get("/api/microscope/scene").json()["whereabouts"]["slide"]["id"] == slide.id
    assert site.trail()[0] == ("viewer", "saw", "the live view: slide smear")


def test_a_watching_viewer_is_not_shown_the_machines_marks(site, smear_file):
    viewer, slide = site.user("viewer"), site.lab.add_slide(smear_file)
    site.lab.admit("viewer"), site.lab.share("viewer", slide_id=slide.id)
    site.now += 2 * sessions.RECHECK_S
    machines, persons = (
        site.lab.add_mark("smear", point=(5, 5), label="blast", description=words)
        for words in (FOUND_BY_SCREENING, "Look here.")
    )
    site.app.state.station.live.tracker.whereabouts = Whereabouts(
        slide=slide,
        inside=[MarkInField(mark=one, figure=one.figure) for one in (machines, persons)],
        next_mark=MarkElsewhere(mark=machines, direction_deg=0, distance_px=9, distance_um=None),
    )
    reply = viewer.get("/api/microscope/scene").text
    assert persons.id in reply and machines.id not in reply

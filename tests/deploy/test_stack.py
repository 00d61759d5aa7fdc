"""The whole deployment at work, as plain processes. Grafana and Alertmanager are stand-ins."""

import configparser
import json
import re
import shutil
import ssl
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit
from urllib.request import urlopen

import httpx2
import numpy as np
import pika
import psycopg
import pytest
import redis
import yaml
from pika.adapters.thread_safe_connection import Connection
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError
from websockets.sync.client import connect as open_socket

import parfocal
from parfocal.contracts.jobs import ADMINISTRATION
from parfocal.contracts.microscope import gateway_address
from tests.deploy.site import ROOT, Site, first_release, program, run, succeed
from tests.deploy.stack import Stack, listening_ports
from tests.servers import Process, empty_database, free_port, until
from tests.specimens import cut

CONFIG = ROOT / "deploy" / "config"
ADA = {"name": "ada", "password": "correct horse battery"}
REFUSED = (AMQPError, AMQPConnectorException)
FILL = """
import sys, parfocal
from parfocal.bus.node import Node
from parfocal.settings import load_settings
node = Node(load_settings())
node.serve("case-records")
with parfocal.connect() as lab:
    lab.add_user(sys.argv[1], password=sys.argv[2], roles=["pathologist"])
    lab.add_case("H26-1")
node.close()
"""


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        if "broken" not in self.path:
            self._answer({"path": self.path, "cookie": self.headers["cookie"]})

    def do_POST(self):
        self.server.alerts += json.loads(self.rfile.read(int(self.headers["content-length"])))
        self._answer({})

    def log_message(self, *_):
        pass

    def _answer(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


@contextmanager
def standing_in(port):
    with ThreadingHTTPServer(("127.0.0.1", port), StandIn) as server:
        server.alerts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    site, address = Site(tmp_path_factory.mktemp("site")), f"localhost:{free_port()}"
    options = [*site.options(address), "--authority", site.ca_file, "--open-broker"]
    assert site.configure(*options).returncode == 0
    site.set(AMQPS_PORT=free_port())
    with ExitStack() as cleanup:
        stack = Stack(site, cleanup)
        stack.url, stack.trust = (
            f"https://{address}",
            ssl.create_default_context(cafile=site.ca_file),
        )
        stack.stand_in = cleanup.enter_context(standing_in(stack["grafana"].ports["3000"]))
        (site.deploy / "site" / "prometheus" / "alertmanager.yml").write_text(
            f'- targets: ["127.0.0.1:{stack.stand_in.server_port}"]'
        )
        stack.up([name for name in stack.copies if name != "grafana"])
        yield stack


@pytest.fixture(scope="module")
def browser(stack):
    """Signed in, through the link that `make deploy` shows."""
    link = re.search(r"(https://\S+)/#token=(\S+)", stack["workstation"].log())
    with httpx2.Client(base_url=link[1], verify=stack.trust, timeout=60) as browser:
        first = ADA | {"token": link[2], "roles": ["pathologist"]}
        browser.post("/auth/first-account", json=first).raise_for_status()
        yield browser


@pytest.fixture(scope="module")
def lab(stack, browser):
    token = stack["workstation"].run("parfocal", "users", "token", "ada").stdout.strip()
    with parfocal.connect(stack.url, token=token, ca_file=stack.site.ca_file) as lab:
        yield lab


def accounts(stack, *arguments):
    script = stack.site.deploy / "accounts.py"
    return run("python", script, *arguments, environment=stack.with_docker_exec())


def add_account(stack, *arguments):
    added = accounts(stack, *arguments)
    assert added.returncode == 0, added.stderr
    return dict(line.split("=", 1) for line in added.stdout.splitlines())


@pytest.fixture(scope="module")
def submitter(stack, browser):
    return add_account(stack, "add-submitter", "lis")


@pytest.fixture(scope="module")
def gateway_settings(stack, browser):
    return add_account(stack, "add-gateway", "bench")


@pytest.fixture(scope="module")
def gateway(stack, gateway_settings, smear_file, tmp_path_factory):
    """As its systemd unit starts it, with nothing of the server's but what the script printed."""
    unit = configparser.ConfigParser()
    unit.read(ROOT / "deploy" / "parfocal-gateway.service")
    _, *arguments = unit["Service"]["ExecStart"].split()
    folder = tmp_path_factory.mktemp("gateway")
    environment = gateway_settings | {
        "PARFOCAL_HOME": str(folder),
        "PARFOCAL_CA_FILE": str(stack.site.ca_file),
        "PARFOCAL_SIMULATED_SLIDE": str(smear_file),
    }
    process = Process([program("parfocal"), *arguments], folder, environment)

    def is_ready():
        log = (folder / "output.log").read_text()
        assert process.process.poll() is None, log
        return "is ready" in log

    try:
        until(is_ready, 120)
        yield process
    finally:
        process.stop()


def to_broker(stack, url):
    parameters = pika.URLParameters(url)
    if parameters.ssl_options:
        parameters.ssl_options = pika.SSLOptions(stack.trust, "localhost")
    return Connection(parameters, timeout=20)


def ask_broker(stack, settings, queue, body):
    login, replies = urlsplit(url := settings["PARFOCAL_BROKER_URL"]).username, []
    with to_broker(stack, url) as connection:
        channel, back = connection.channel(), "amq.rabbitmq.reply-to"
        channel.basic_consume(back, lambda *message: replies.append(message[-1]), auto_ack=True)
        channel.basic_publish("", queue, body, pika.BasicProperties(user_id=login, reply_to=back))
        return json.loads(until(lambda: replies)[0])


def prometheus(stack, expression):
    url = f"http://127.0.0.1:{stack['prometheus'].ports['9090']}/api/v1/query"
    answer = json.load(urlopen(f"{url}?{urlencode({'query': expression})}"))
    time.sleep(0.05)  # it is asked in loops
    return [one for one in answer["data"]["result"] if one["value"][1] != "NaN"]


def test_the_page_its_socket_and_an_upload_pass_the_proxy(stack, browser, other_smear_file):
    assert "max-age" in browser.get("/").raise_for_status().headers["strict-transport-security"]
    with other_smear_file.open("rb") as file:
        names = {"name": "uploaded", "file_name": "other.tiff"}
        browser.post("/api/slides", params=names, content=file).raise_for_status()
    until(lambda: "uploaded" in browser.get("/api/slides").text, 120)

    url = f"{stack.url.replace('https', 'wss')}/api/microscope/live"
    cookie = {"cookie": f"parfocal={browser.cookies['parfocal']}"}
    with open_socket(url, ssl=stack.trust, origin=stack.url, additional_headers=cookie) as socket:
        assert json.loads(socket.recv(30))


def test_the_audit_trail_has_the_clients_true_address(stack, lab):
    elsewhere = httpx2.HTTPTransport(verify=stack.trust, local_address="127.0.0.7")
    with httpx2.Client(transport=elsewhere, headers={"x-forwarded-for": "127.0.0.9"}) as client:
        client.post(f"{stack.url}/auth/sign-in", json=ADA, timeout=60).raise_for_status()
    entries = lab.audit_trail(containing="127.0.0.").entries
    assert (entries[0].action, entries[0].what) == ("signed in", "from 127.0.0.7")


def test_the_proxy_gives_away_no_session_address_or_metric(stack, browser):
    cookies = f"grafana_session=a; parfocal={browser.cookies['parfocal']}; theme=b"
    seen = browser.get("/grafana/login", headers={"cookie": cookies}).json()
    assert seen == {"path": "/grafana/login", "cookie": "grafana_session=a; theme=b"}

    assert browser.get("/grafana/broken/H27-14").status_code == 502
    until(lambda: '"status":502' in stack["proxy"].log())
    assert "H27-14" not in stack["proxy"].log()
    assert "parfocal_" not in browser.get("/metrics").text
    assert listening_ports(stack["proxy"].process) == set(stack["proxy"].ports.values())


def test_cells_and_slides_work_from_afar(lab, cell_folder, smear_file, smear_image):
    lab.add_cells(cell_folder, library="blood")
    cell = min(cell_folder.glob("*/*.png"))
    assert lab.search(cell, library="blood").suggestion == cell.parent.name
    lab.add_slide(smear_file, name="smear")
    field, truth = cut(smear_image, (1200, 900), 30)
    np.testing.assert_allclose(lab.locate(field, slide="smear").matrix, truth, atol=0.5)


def test_the_store_is_locked_durable_and_never_evicts(stack):
    url = stack["workstation"].environment["PARFOCAL_STORE_URL"]
    with redis.Redis.from_url(url) as store:
        settings = store.config_get("append*", "maxmemory*")
    assert (settings["appendonly"], settings["appendfsync"]) == ("yes", "always")
    assert settings["maxmemory-policy"] == "noeviction"
    assert 2 * int(settings["maxmemory"]) == int(stack["redis"].service["mem_limit"])
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(re.sub("//.*@", "//", url)).ping()


def test_the_database_is_locked_and_durable(stack):
    url = stack["case-records"].environment["PARFOCAL_DATABASE_URL"]
    with psycopg.connect(url) as database:
        for setting in ("fsync", "synchronous_commit", "full_page_writes", "data_checksums"):
            assert database.execute(f"SHOW {setting}").fetchone() == ("on",)
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(url, password="wrong")


def test_the_databases_log_quotes_no_value(stack):
    url = stack["case-records"].environment["PARFOCAL_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("CREATE TEMPORARY TABLE patients (name text PRIMARY KEY)")
        for statement, *values in (
            ("INSERT INTO patients VALUES ('Lovelace'), ('Lovelace')",),
            ("SELECT %s::integer", ["Lovelace"]),
            ("SELECT Lovelace Lovelace Lovelace",),
            ("SELECT pg_terminate_backend(pg_backend_pid()), 'Lovelace', %s", ["Lovelace"]),
        ):
            with pytest.raises(psycopg.Error):
                database.execute(statement, *values)
    until(lambda: "terminating connection" in stack["postgres"].log())
    assert "lovelace" not in stack["postgres"].log().lower()


def test_the_open_broker_wants_tls_and_an_account(stack, submitter):
    url = submitter["PARFOCAL_BROKER_URL"]
    to_broker(stack, url).close()
    for wrong in (url.replace("amqps:", "amqp:"), re.sub("//.*@", "//guest:guest@", url)):
        with pytest.raises(REFUSED):
            to_broker(stack, wrong)


def test_each_account_may_do_only_its_own_work(stack, submitter, gateway_settings):
    jobs, stage = "parfocal.jobs.feature-indexer", f"parfocal.queries.{gateway_address('other')}"
    forged = pika.BasicProperties(user_id="parfocal")
    attempts = {
        "read jobs": lambda channel: channel.basic_get(jobs),
        "delete jobs": lambda channel: channel.queue_delete(jobs),
        "make a queue": lambda channel: channel.queue_declare("mine", exclusive=True),
        "broadcast": lambda channel: channel.basic_publish("amq.fanout", "", b""),
        "be a service": lambda channel: channel.basic_publish("", "nowhere", b"", forged),
        "send": lambda channel: channel.basic_publish("", "nowhere", b""),
        "be a gateway": lambda channel: channel.queue_declare(stage, exclusive=True),
    }

    def allowed(settings, attempt):
        with to_broker(stack, settings["PARFOCAL_BROKER_URL"]) as connection:
            try:
                attempt(channel := connection.channel())
                channel.basic_qos(prefetch_count=1)  # its answer comes after any refusal
            except AMQPError:
                return False
            return True

    for settings, expected in ((submitter, {"send"}), (gateway_settings, {"send", "be a gateway"})):
        assert {name for name, one in attempts.items() if allowed(settings, one)} == expected


def test_a_submitter_is_answered_and_its_dead_letter_reaches_alertmanager(stack, submitter):
    query = json.dumps({"type": "ListJobs", "id": "first", "actor": "lis"})
    assert "result" in ask_broker(stack, submitter, f"parfocal.queries.{ADMINISTRATION}", query)
    assert "result" not in ask_broker(stack, submitter, "parfocal.jobs.feature-indexer", "nonsense")
    until(
        lambda: "DeadLetters" in {one["labels"]["alertname"] for one in stack.stand_in.alerts}, 60
    )


def test_a_gateway_scans_with_only_outbound_connections(lab, gateway, smear_image):
    lab.move(600, 450)
    lab.calibrate(["10x"])
    scan = lab.scan("scan", objective="10x", region_um=(100, 100, 1100, 800))
    assert scan.slide.pixel_size_um == pytest.approx(1, rel=0.01)
    assert lab.locate(cut(smear_image, (1200, 900), 0, zoom=0.5)[0], slide="scan")
    assert listening_ports(gateway) == set()


def test_every_copy_is_scraped_and_a_backup_is_made(stack):
    expected = {
        name: str(len(copies)) for name, copies in stack.copies.items() if "9100" in copies[0].ports
    }
    assert expected["segmentation-worker"] == "2"

    def scraped():
        return {
            one["metric"]["job"]: one["value"][1] for one in prometheus(stack, "sum by (job) (up)")
        }

    until(lambda: scraped() == expected)
    until(lambda: prometheus(stack, "parfocal_last_backup_timestamp_seconds > 0"))
    assert any(stack.site.backups.iterdir())


def test_every_dashboard_query_and_alert_finds_its_data(stack):
    """It looks for the work of the tests above."""
    dashboard = json.loads((CONFIG / "grafana" / "dashboards" / "parfocal.json").read_text())
    sources = yaml.safe_load((CONFIG / "grafana" / "datasources" / "prometheus.yml").read_text())
    (source,) = sources["datasources"]
    assert source["url"] == "http://prometheus:9090"
    assert {panel["datasource"]["uid"] for panel in dashboard["panels"]} == {source["uid"]}
    queries = [
        target["expr"].replace("$__rate_interval", "10m")
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]
    rules = yaml.safe_load((CONFIG / "prometheus" / "alerts.yml").read_text())["groups"][0]["rules"]
    queries += [re.fullmatch(r"(?s)(.*) (==|<|>) [\d.]+", rule["expr"])[1] for rule in rules]
    for query in queries:
        print(query)  # shown on failure
        until(partial(prometheus, stack, query))


def test_no_log_holds_a_password(stack, submitter):
    secrets = re.findall(r"PASSWORD='(\w+)'", (stack.site.deploy / ".env").read_text())
    secrets += [urlsplit(submitter["PARFOCAL_BROKER_URL"]).password, ADA["password"]]
    for name in set(stack.copies) - {"grafana"}:
        assert (log := stack[name].log()) and not any(secret in log for secret in secrets)


@pytest.mark.parametrize(("name", "server"), [("redis", "store"), ("postgres", "database")])
def test_a_killed_server_is_noticed_and_comes_back_whole(stack, lab, name, server):
    lab.add_case(accession := f"H27-{name}")
    libraries = lab.libraries()
    stack[name].process.stop()
    try:
        until(lambda: prometheus(stack, f'ALERTS{{alertname="ServerIsDown", server="{server}"}}'))
    finally:
        stack[name].process.start()
    until(lambda: prometheus(stack, f'parfocal_server_up{{server="{server}"}} == 1'))
    assert lab.case(accession).accession == accession
    assert lab.libraries() == libraries


def test_a_restart_signs_nobody_out(stack, browser):
    stack.stop(["case-records"])
    until(lambda: prometheus(stack, 'parfocal_workers{service="case-records"} == 0'))
    stack.stop(["workstation"])
    stack.up(["case-records", "workstation"])
    browser.get("/api/slides").raise_for_status()


def test_a_persons_name_is_not_given_to_a_program(stack, browser):
    assert accounts(stack, "add-submitter", "ada").returncode
    assert "reserved" in accounts(stack, "remove", "parfocal").stderr
    assert "ada" not in stack["rabbitmq"].run("rabbitmqctl", "list_users").stdout


def test_a_removed_account_is_cut_off(stack, submitter):
    with to_broker(stack, submitter["PARFOCAL_BROKER_URL"]) as connection:
        assert accounts(stack, "remove", "lis").returncode == 0
        until(lambda: not connection.is_open)
    with pytest.raises(REFUSED):
        to_broker(stack, submitter["PARFOCAL_BROKER_URL"])
    with pytest.raises(parfocal.Forbidden):
        parfocal.connect(stack.url, token=submitter["PARFOCAL_TOKEN"], ca_file=stack.site.ca_file)


def test_the_first_releases_records_are_upgraded(stack, tmp_path):
    """It empties the installation, so it comes last."""
    records = stack["case-records"]
    earlier = records.environment | first_release(tmp_path / "release")
    stack.stop([name for name in stack.copies if stack[name].service["image"] == "parfocal:local"])
    empty_database(earlier.pop("PARFOCAL_DATABASE_URL"))
    with redis.Redis.from_url(earlier["PARFOCAL_STORE_URL"]) as store:
        store.flushall()
    shutil.rmtree(earlier["PARFOCAL_HOME"])
    succeed("python", "-c", FILL, *ADA.values(), environment=earlier, cwd=tmp_path)

    stack.up(["case-records", "workstation"])
    assert "upgrading the records" in records.log()
    with httpx2.Client(base_url=stack.url, verify=stack.trust, timeout=60) as browser:
        browser.post("/auth/sign-in", json=ADA).raise_for_status()
        assert "H26-1" in browser.get("/api/cases").raise_for_status().text

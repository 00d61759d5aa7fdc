"""Submitters that have only a login at the broker."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import pika
import pytest
from pika.adapters.thread_safe_connection import Connection

import parfocal
from examples.submit_to_queue import ADMINISTRATION, INDEXER, Parfocal
from parfocal.contracts import wire
from parfocal.contracts.microscope import GetStatus, gateway_address
from parfocal.operations.asyncapi import asyncapi
from tests.servers import as_login, until

EXAMPLE = Path(__file__).parents[2] / "examples" / "submit_to_queue.py"
RECORDS = "parfocal.queries.case-records"


@pytest.fixture
def lab(hospital, serve):
    serve(hospital, "case-records", "feature-indexer", "segmentation-worker")
    with parfocal.connect(**hospital) as lab:
        lab.add_user("lis", None, ["technologist"])
        yield lab


@pytest.fixture
def lis(hospital):
    with ExitStack() as stack:
        url = as_login(hospital["broker_url"], "lis")
        yield Parfocal(stack.enter_context(Connection(pika.URLParameters(url))), "lis")


def exchange(client, to, message, user_id="lis"):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    request = pika.BasicProperties(user_id=user_id, reply_to="amq.rabbitmq.reply-to")
    client.channel.basic_publish("", to, body, request)
    return json.loads(client.replies.get(timeout=30)[1])


def test_the_example_adds_a_cell_with_nothing_of_ours(lab, hospital, cell_folder):
    assert (
        "import parfocal" not in EXAMPLE.read_text() and "from parfocal" not in EXAMPLE.read_text()
    )
    image = cell_folder / "monocyte" / "monocyte0.png"
    url = as_login(hospital["broker_url"], "lis")
    done = subprocess.run(
        [sys.executable, EXAMPLE, url, image, "blood", "monocyte"], capture_output=True, text=True
    )
    assert json.loads(done.stdout)["added"] == 1 and "steps" in done.stderr
    (cell,) = lab.cells("blood")
    assert cell.added_by == "lis" and lab.file(cell.image.file).read_bytes() == image.read_bytes()
    assert "added cells to the library blood" in [entry.what for entry in lab.audit_trail().entries]


def test_real_messages_and_replies_fit_the_description(lab, lis, smear_file):
    described = asyncapi()

    def check(name, content):
        schema = {
            "components": described["components"],
            "$ref": f"#/components/messages/{name}/payload",
        }
        jsonschema.validate(content, schema)

    def send(message):
        message = message | {"actor": "lis"}
        check(message["type"], message)
        channel = described["operations"][message["type"]]["channel"]["$ref"].rpartition("/")[2]
        reply = exchange(lis, described["channels"][channel]["address"], message)
        check("Failure" if "error" in reply else f"{message['type']}Reply", reply)
        return reply.get("result")

    send({"type": "AddCase", "accession": "A-1"})
    job = send({"type": "AddSlide", "slide": "smear", "file": lab.keep(smear_file.read_bytes())})
    lab.wait(job["id"])
    result = send({"type": "GetJob", "job": job["id"]})["result"]
    shape = described["operations"]["AddSlide"]["x-result"]
    jsonschema.validate(result, {"components": described["components"], **shape})
    assert send({"type": "GetSlide", "slide": "absent"}) is None
    with pytest.raises(jsonschema.ValidationError):
        check("AddSlide", {"type": "AddSlide", "actor": "lis", "slide": "a", "file": "/etc/passwd"})


REFUSED = [
    (b"{", "lis", "malformed message"),
    ({"type": "Launch", "actor": "lis"}, "lis", "its type must be one of"),
    (
        {"type": "AddSlide", "actor": "lis", "slide": "a", "file": "../../etc/passwd"},
        "lis",
        "file:",
    ),
    ({"type": "RemoveSlide", "actor": "tester", "slide": "a"}, "lis", "cannot act as another"),
    ({"type": "RemoveSlide", "actor": "lis", "slide": "a"}, None, "user_id"),
    ({"type": "EraseCase", "actor": "lis", "accession": "A-1"}, "lis", "the role administrator"),
    ({"type": "StoreMap", "actor": "lis", "job": "a"}, "lis", "its type must be one of"),
    ({"type": "ListSlides", "actor": "lis"}, "lis", "is no job"),
    ({"type": "AddSlide", "actor": "lis", "slide": "a", "file": "0" * 64}, "lis", "no file"),
]


def test_a_bad_job_is_answered_with_its_reason_and_dead_lettered(lab, lis):
    for message, user_id, reason in REFUSED:
        assert reason in exchange(lis, INDEXER, message, user_id)["message"]
    until(
        lambda: (
            lis.channel.queue_declare("parfocal.dead-letters", passive=True).method.message_count
            == len(REFUSED)
        )
    )
    reasons = [letter.reason for letter in reversed(lab.dead_letters())]
    assert all(wanted in found for (*_, wanted), found in zip(REFUSED, reasons, strict=True))
    assert lab.jobs() == []


def test_a_refused_job_can_be_retried_once_its_sender_has_the_role(lab, lis, smear_file):
    lab.change_user("lis", roles=["viewer"])
    adding = {
        "type": "AddSlide",
        "actor": "lis",
        "slide": "a",
        "file": lab.keep(smear_file.read_bytes()),
    }
    assert exchange(lis, INDEXER, adding)["error"] == "Forbidden"
    (letter,) = lab.dead_letters()
    with pytest.raises(parfocal.Forbidden):
        lab.retry_dead_letter(letter.id)
    lab.change_user("lis", roles=["technologist"])
    lab.wait(lab.retry_dead_letter(letter.id).id)
    assert lab.slide("a").added_by == "lis" and lab.dead_letters() == []


def test_an_id_runs_once_and_cannot_reach_anothers_job(lab, lis, smear_file):
    lab.add_slide(smear_file, "first")
    (theirs,) = lab.jobs()
    rename = {
        "type": "RenameSlide",
        "id": theirs.id,
        "job": theirs.id,
        "slide": "first",
        "name": "b",
    }
    ids = {lab.wait(lis.send(INDEXER, rename)["id"]).id for _ in range(3)}
    assert len(ids) == 1 and theirs.id not in ids and lab.slide("b")
    with pytest.raises(SystemExit, match="another job under this id"):
        lis.send(INDEXER, rename | {"name": "c"})


def test_queries_are_under_the_same_rules(lab, lis, hospital, serve, smear_file):
    assert lis.send(ADMINISTRATION, {"type": "ListJobs"}) == []
    for message, reason in [
        ({"type": "GetCredentials", "actor": "lis", "name": "lis"}, "its type must be one of"),
        ({"type": "AddCase", "actor": "tester", "accession": "A"}, "cannot act as another"),
        ({"type": "Sign", "actor": "lis", "screen": "a"}, "the role pathologist"),
        (b"parcel " + b"a" * 32, "malformed message"),
    ]:
        assert reason in exchange(lis, RECORDS, message)["message"]
    serve(hospital | {"simulated_slide": smear_file}, "microscope-gateway")
    status = wire.encode_message(GetStatus(actor="lis", microscope="simulator", deadline=1e12))
    queue = f"parfocal.queries.{gateway_address('simulator')}"
    assert exchange(lis, queue, status)["error"] == "Forbidden"
    lab.change_user("lis", disabled=True)
    assert "disabled" in exchange(lis, RECORDS, {"type": "ListCases", "actor": "lis"})["message"]


def test_the_catalogue_also_answers_at_the_indexers_queue(lab, lis, smear_file):
    lab.add_slide(smear_file, "smear")
    (slide,) = lis.send("parfocal.queries.feature-indexer", {"type": "ListSlides"})
    assert slide["name"] == "smear"

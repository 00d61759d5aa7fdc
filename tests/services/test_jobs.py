"""The worker loop, through a small service whose behaviour each test scripts."""

import json
import logging
import threading
import time
from collections import Counter
from typing import ClassVar

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import parfocal
from parfocal.contracts import wire
from parfocal.contracts.base import Model, Rgb
from parfocal.contracts.message import JobCommand, Query, Step
from parfocal.jobs import outbox, worker
from parfocal.jobs.outcomes import Finish, Part, Split
from parfocal.runtime import node
from parfocal.runtime.service import Service, load_service
from parfocal.store import jobs
from parfocal.store.transaction import transact
from tests.proxy import Proxy
from tests.servers import until


class Total(Model):
    total: int


class Add(JobCommand):
    service: ClassVar = "test"
    title: ClassVar = "add up"
    reply: ClassVar = Total
    numbers: list[int]


class Square(Step):
    service: ClassVar = "test"
    number: int


class Gather(Step):
    service: ClassVar = "test"


class Echo(Query):
    service: ClassVar = "test"
    image: Rgb


Echo.reply = Echo


class Script:
    def __init__(self):
        self.runs = Counter()
        self.before = lambda step: None

    def service(self, name, context):
        if name != "test":
            return load_service(name, context)

        def square(step):
            self.runs[step.number] += 1
            self.before(step)
            return Part(step.number, {"square": np.array(step.number**2)})

        def gather(step):
            total = sum(int(part["square"]) for part in jobs.parts(context.store, step.job_id))
            return Finish(lambda t: t.append("totals", b"%d" % total) or Total(total=total))

        def plan(command):
            return Split([Square(number=number) for number in command.numbers], Gather())

        return Service({Echo: lambda query: query}, {Add: plan, Square: square, Gather: gather})


@pytest.fixture
def script(monkeypatch):
    script = Script()
    monkeypatch.setattr(node, "load_service", script.service)
    monkeypatch.setattr(node, "RECOVER_EVERY_S", 0.05)
    monkeypatch.setattr(outbox, "STALE_AFTER_S", 0.5)
    monkeypatch.setattr(worker, "RETRY_PAUSE_S", 0)
    return script


@pytest.fixture
def lab(script, mode, serve):
    if "broker_url" in mode:
        serve(mode, "case-records")
    with parfocal.connect(**mode, progress=(heard := []).append) as lab:
        lab.heard = heard
        lab._node.serve("test", threads=2)
        yield lab


def leftovers(lab, job_id):
    tables = (f"steps/{job_id}", f"parts/{job_id}", "outbox", "jobs under way", "job command")
    return [key for table in tables for key in lab._node.store.keys(table)]


def test_a_job_is_split_gathered_and_shows_progress(lab, script):
    script.before = lambda step: time.sleep(0.02)
    assert lab._run(Add(numbers=range(20))).total == 2470
    done = [progress.done for progress in lab.heard]
    assert done == sorted(done) and len(set(done)) > 2
    assert lab.heard[-1].done == lab.heard[-1].total
    (job,) = lab.jobs()
    assert (job.state, job.actor, job.title) == ("done", "tester", "add up")
    until(lambda: not leftovers(lab, job.id))


def test_steps_are_taken_in_their_order(script, mode):
    with parfocal.connect(**mode) as lab:
        lab.node.serve("test")
        lab._run(Add(numbers=range(30)))
    assert list(script.runs) == list(range(30))


def test_a_job_with_nothing_to_split_still_ends(lab):
    assert lab._run(Add(numbers=[])).total == 0


def test_a_message_delivered_again_counts_once(lab, script):
    send = lab._node.bus.send
    script.before = lambda step: script.runs[step.number] == 1 and send("test", [encoded(step)])
    send("test", [encoded(Add(id="mine", actor="outsider", numbers=[1, 2, 3]))] * 3)
    until(lab.jobs)
    assert lab.wait("mine").result == {"total": 14}
    send("test", [encoded(Add(id="mine", actor="outsider", numbers=[1, 2, 3]))])
    assert lab._run(Add(numbers=[5])).total == 25
    assert lab._node.store.log("totals") == [b"14", b"25"]


def encoded(message):
    return wire.encode_message(message)


def test_asking_again_joins_the_job_under_way(lab, script):
    release = threading.Event()
    script.before = lambda step: release.wait(30)
    first, second = (lab._submit(Add(numbers=[4])) for _ in range(2))
    release.set()
    assert first.id == second.id
    assert lab.wait(first.id).result == {"total": 16}


def test_a_passing_fault_is_retried(lab, script):
    script.before = lambda step: 1 / (script.runs[step.number] > 2)
    assert lab._run(Add(numbers=[3])).total == 9
    assert script.runs[3] == 3


def test_a_lasting_fault_makes_a_dead_letter_and_its_words_stay_out_of_the_log(lab, script, caplog):
    def fault(step):
        raise RuntimeError("Jane" + " Doe")

    script.before = fault
    with caplog.at_level(logging.INFO), pytest.raises(parfocal.Unavailable, match="RuntimeError"):
        lab._run(Add(numbers=[3]))
    assert script.runs[3] == worker.MAX_ATTEMPTS
    (letter,) = lab.dead_letters()
    assert "RuntimeError" in caplog.text and "Jane Doe" not in caplog.text
    script.before = lambda step: None
    assert lab.wait(lab.retry_dead_letter(letter.id).id).result == {"total": 9}
    assert [job.id for job in lab.jobs()] == [letter.job] and lab.dead_letters() == []


def test_bad_input_fails_the_job_at_once_and_keeps_nothing(lab, script):
    def refuse(step):
        if step.number == 2:
            raise parfocal.Conflict("two is taken")

    script.before = refuse
    with pytest.raises(parfocal.Conflict, match="two is taken"):
        lab._run(Add(numbers=[1, 2, 3]))
    assert script.runs[2] == 1 and lab._node.store.log("totals") == []
    until(lambda: not leftovers(lab, lab.jobs()[0].id))


def test_a_cancelled_job_stops_and_keeps_nothing(lab, script):
    release = threading.Event()
    script.before = lambda step: release.wait(30)
    job = lab._submit(Add(numbers=range(50)))
    until(lambda: script.runs)
    assert lab.cancel(job.id).state == "cancelled"
    release.set()
    with pytest.raises(parfocal.Cancelled):
        lab.wait(job.id)
    assert lab._run(Add(numbers=[])).total == 0
    assert script.runs.total() <= 2 and lab._node.store.log("totals") == [b"0"]
    until(lambda: not leftovers(lab, job.id))


def test_what_was_stored_but_never_sent_is_sent(lab):
    command = Add(numbers=[2, 3], actor="someone who crashed")
    job = transact(lab._node.store, lambda transaction: jobs.submit(transaction, command))
    assert lab.wait(job.id).result == {"total": 13}


MALFORMED = {
    b"": "malformed message",
    b"\xff\xfe\x00": "malformed message",
    b"[1]": "must be a JSON object",
    b"[" * 100_000: "malformed message",
    b'{"type": "Launch", "actor": "a"}': "its type must be one of",
    b'{"type": "Echo"}': "must name its actor",
    b'{"type": "Echo", "actor": "a"}': "image: Field required",
    b'{"type": "Echo", "actor": "a", "image": {"$pixels": [9, 9, 3]}}\0abc': "malformed message",
    b'{"type": "Add", "actor": "a", "numbers": "many"}': "malformed message",
    b'{"type": "Square", "actor": "a", "number": 1}': "malformed message",
}


def test_malformed_queries_are_answered_with_the_reason(lab):
    for body, reason in MALFORMED.items():
        reply = json.loads(lab._node.bus.ask("test", body, 30))
        assert reply["error"] == "BadInput" and reason in reply["message"], body[:60]


def test_malformed_jobs_are_dead_lettered_and_the_rest_go_on(lab):
    lab._node.bus.send("test", list(MALFORMED))
    assert lab._run(Add(numbers=[2])).total == 4
    until(lambda: len(lab.dead_letters()) == len(MALFORMED))
    for letter in lab.dead_letters():
        assert letter.reason.startswith("malformed message")
        lab.drop_dead_letter(letter.id)
    assert len(lab.jobs()) == 1


def test_an_expired_query_is_not_run(lab):
    with pytest.raises(parfocal.Unavailable, match="expired"):
        lab._ask(Echo(image=np.zeros((1, 1, 3), np.uint8), deadline=time.time() - 1))


@pytest.mark.parametrize("side", [64, 2600])
def test_pixels_come_back_whole_in_the_message_or_by_reference(lab, side):
    image = np.random.default_rng(0).integers(0, 256, (side, side + 1, 3), np.uint8)[:, ::-1]
    np.testing.assert_array_equal(lab._ask(Echo(image=image)).image, image)
    assert not list(lab._node.volume.transit.iterdir())


def test_a_job_waits_for_its_service_and_says_so(script, hospital, serve):
    def start_it_when_told(progress):
        if progress.waiting_for:
            told.append((progress.waiting_for, lab.jobs()[0].state))
            serve(hospital, "test")

    told = []
    with parfocal.connect(**hospital, progress=start_it_when_told) as lab:
        assert lab._run(Add(numbers=[7])).total == 49
    assert told == [("test", "queued")]


def test_a_job_outlasts_an_outage_of_the_store(script, hospital, serve):
    proxy = Proxy(hospital["store_url"])

    def outage(step):
        if script.runs.total() == 1:
            proxy.down = True
            proxy.cut()
            threading.Timer(1.5, setattr, (proxy, "down", False)).start()

    script.before = outage
    serve(hospital | {"store_url": proxy.url}, "test")
    with parfocal.connect(**hospital) as lab:
        assert lab._run(Add(numbers=[1, 2])).total == 5
        assert lab._node.store.log("totals") == [b"5"]
    proxy.close()


def test_an_interrupted_embedded_job_resumes_where_it_was(script, embedded):
    script.before = lambda step: time.sleep(0.02)
    with parfocal.connect(**embedded) as lab:
        job = lab._submit(Add(numbers=range(100)))
        until(lambda: script.runs.total() >= 4)
    assert script.runs.total() < 100
    script.before = lambda step: None
    with parfocal.connect(**embedded) as lab:
        assert lab.wait(job.id).result == {"total": 328350}
    assert set(script.runs.values()) == {1}


def test_two_connections_to_one_home_do_not_both_run_a_job(script, embedded):
    script.before = lambda step: time.sleep(0.05)
    with parfocal.connect(**embedded) as first, parfocal.connect(**embedded) as second:
        job = first._submit(Add(numbers=range(20)))
        assert second.wait(job.id).result == {"total": 2470}
    assert set(script.runs.values()) == {1}


def test_blas_keeps_to_one_thread_while_services_run_in_the_process(embedded):
    def threads():
        return {one["num_threads"] for one in threadpool_info() if "numpy" in one["filepath"]}

    with threadpool_limits(2):
        with parfocal.connect(**embedded):
            assert threads() == {1}
        assert threads() == {2}

"""The short form of `make chaos`; and, on both brokers, jobs that are hard on their workers."""

import copy
import sys
from contextlib import ExitStack, closing

import pika
import pytest
from pika.adapters.thread_safe_connection import Connection

import parfocal
from parfocal.bus.port import MAX_DELIVERIES
from parfocal.bus.rabbit.broker import DEAD_LETTERS
from parfocal.jobs.worker import MAX_ATTEMPTS
from tests import servers
from tests.chaos import trial
from tests.chaos.scripted import Task
from tests.commands import environment
from tests.conftest import missing
from tests.proxy import Proxy

JOBS, SEED = 120, 1


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    return trial.run(tmp_path_factory.mktemp("chaos") / "calm", JOBS, SEED)


@pytest.mark.parametrize("broker", [None, "4.x"])
def test_work_under_faults_ends_as_a_calm_run_does(calm, tmp_path, broker):
    try:
        # An embedded process holds every job, and five deaths would make one a dead letter.
        every = 7 if broker else 28
        outcome = trial.run(tmp_path / "run", JOBS, SEED, broker=broker, fault_every=every)
    except servers.Missing as reason:
        missing(str(reason))
    assert trial.complaints(outcome, calm, JOBS) == []
    assert len(outcome.faults) == (11 if broker else 2)


def test_the_comparison_notices_a_lost_edit_and_a_changed_library(calm):
    spoiled = copy.deepcopy(calm)
    spoiled.state["marks"]["shared 0"][0].pop()
    spoiled.state["libraries"]["library 0"][3].pop()
    spoiled.state["trail entries"]["edited mark: slide board"] -= 1
    assert trial.complaints(spoiled, calm, JOBS) == [
        "shared 0 lost an edit, or has one twice",
        f"the trail has {2 * JOBS + 8} entries for {2 * JOBS + 9} changes",
        "the libraries differ",
        "the marks differ",
        "the trail entries differ",
    ]


@pytest.mark.parametrize("version", ["system", "4.x"])
def test_a_deadly_job_is_dead_lettered_and_a_long_one_runs_once(
    embedded, store_url, serve, tmp_path, version
):
    def ended():
        if worker.process.poll() is not None:
            worker.start()
        return not lab.jobs(unfinished=True)

    with ExitStack() as stack:
        try:
            _, url = servers.run_rabbitmq(tmp_path, stack, version)
        except servers.Missing as reason:
            missing(str(reason))
        settings = embedded | {"store_url": store_url, "broker_url": f"{url}?heartbeat=1"}
        stack.callback(serve(settings, "case-records").close)
        command = [sys.executable, "-m", "tests.chaos.scripted"]
        variables = environment(settings) | trial.IMPORTABLE
        stack.callback((worker := servers.Process(command, tmp_path, variables)).stop)
        lab = stack.enter_context(parfocal.connect(**settings))
        lab._submit(Task(name="deadly", seconds=0.3, deadly=True))
        lab._submit(Task(name="beside it", seconds=1))
        servers.until(ended, 120)
        lab._submit(Task(name="long", seconds=5))
        servers.until(ended, 120)
        begun = lab.node.store.log("begun")
        assert (begun.count(b"deadly"), begun.count(b"long")) == (MAX_ATTEMPTS, 1)
        assert lab.node.store.log("ended") == [b"beside it", b"long"]
        (letter,) = lab.dead_letters()
        assert "died each time" in letter.reason
        with pytest.raises(parfocal.Unavailable, match="died each time"):
            lab.wait(letter.job)


def test_dead_letters_outlast_the_scrapes_of_a_long_outage_of_the_store(
    embedded, store_url, tmp_path
):
    with ExitStack() as stack:
        try:
            _, url = servers.run_rabbitmq(tmp_path, stack, "4.x")
        except servers.Missing as reason:
            missing(str(reason))
        proxy = stack.enter_context(closing(Proxy(store_url)))
        lab = stack.enter_context(parfocal.connect(**embedded, store_url=proxy.url, broker_url=url))
        assert lab.overview().dead_letters == 0
        with Connection(pika.URLParameters(url)) as connection:
            (channel := connection.channel()).basic_publish("", DEAD_LETTERS, b"{}")
            servers.until(
                lambda: channel.queue_declare(DEAD_LETTERS, passive=True).method.message_count
            )
        proxy.down = True
        proxy.cut()
        for _ in range(2 * MAX_DELIVERIES):
            with pytest.raises(parfocal.Unavailable, match="Redis"):
                lab.overview()
        proxy.down = False
        assert lab.overview().dead_letters == 1

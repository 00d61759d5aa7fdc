"""One contract for both buses, then what only a broker can go through."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest

from parfocal import Unavailable
from parfocal.bus.local import LocalBus
from parfocal.bus.port import MAX_DELIVERIES, Acknowledgement
from parfocal.bus.rabbit import RabbitBus
from parfocal.contracts.wire import MAX_BODY_BYTES
from tests.proxy import Proxy
from tests.servers import free_port, until


@pytest.fixture
def closer():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture(params=["local", "rabbitmq"])
def bus(request, closer):
    if request.param == "local":
        return closer(LocalBus())
    return closer(RabbitBus(request.getfixturevalue("broker_url")))


def collecting(seen, accept=True):
    def handle(letter):
        seen.append(letter.body)
        return Acknowledgement(accept)

    return handle


def dead_letters(bus):
    bus.take_dead_letters((taken := []).append)
    return [letter.body for letter in taken]


def test_jobs_wait_for_a_worker_and_each_arrives_once(bus):
    bodies, seen = [b"%d" % number for number in range(50)], []
    bus.send("test", bodies)
    assert bus.backlog("test") == (50, 0)
    bus.work("test", collecting(seen), threads=2)
    until(lambda: len(seen) >= 50 and bus.backlog("test") == (0, 2))
    assert sorted(seen) == sorted(bodies)
    assert dead_letters(bus) == []


def test_a_refused_job_is_dead_lettered_at_once(bus):
    bus.work("test", collecting(seen := [], accept=False))
    bus.send("test", [b"bad"])
    assert until(lambda: dead_letters(bus)) == seen == [b"bad"]
    assert dead_letters(bus) == []


def test_a_job_that_keeps_raising_is_dead_lettered_and_the_rest_go_on(bus):
    seen = []

    def handle(letter):
        seen.append(letter.body)
        return Acknowledgement(letter.body == b"good" or 1 / 0)

    bus.work("test", handle)
    bus.send("test", [b"poison", b"good"])
    assert until(lambda: b"good" in seen and dead_letters(bus)) == [b"poison"]
    assert seen.count(b"poison") == MAX_DELIVERIES + 1


def test_each_of_many_callers_gets_its_own_reply(bus):
    bus.answer("test", lambda letter: letter.body[::-1])
    bodies = [b"%d?" % number for number in range(40)] + [b"x" * (MAX_BODY_BYTES - 1) + b"y"]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda body: bus.ask("test", body, 30), bodies))
    assert replies == [body[::-1] for body in bodies]


def test_a_query_to_nobody_fails_and_is_not_kept_for_later(bus):
    with pytest.raises(Unavailable, match="test is not running"):
        bus.ask("test", b"move", 3600)
    seen = []
    bus.answer("test", lambda letter: seen.append(letter.body) or b"ok")
    assert bus.ask("test", b"later", 30) == b"ok"
    assert seen == [b"later"]


def test_queries_do_not_wait_behind_jobs(bus):
    started, release = threading.Event(), threading.Event()
    bus.work("test", lambda _: Acknowledgement(started.set() or release.wait(30)))
    bus.answer("test", lambda _: b"ok")
    bus.send("test", [b"long"])
    assert started.wait(30)
    assert bus.ask("test", b"?", 10) == b"ok"
    release.set()


def test_one_alone_answers_for_a_microscope(bus):
    bus.answer("test.one", lambda _: b"first", alone=True)
    with pytest.raises(Unavailable, match="already holds"):
        bus.answer("test.one", lambda _: b"second", alone=True)
    assert bus.ask("test.one", b"?", 30) == b"first"


def test_a_slow_answer_times_out(broker_url, closer):
    bus, release = closer(RabbitBus(broker_url)), threading.Event()
    bus.answer("test", lambda _: release.wait(30) and b"late", alone=True)
    with pytest.raises(Unavailable, match=r"did not answer within 0\.8 s"):
        bus.ask("test", b"?", 0.8)
    release.set()


def test_after_a_cut_everything_reconnects_and_the_job_in_hand_comes_again(broker_url, closer):
    proxy, seen = closer(Proxy(broker_url)), []
    bus = closer(RabbitBus(proxy.url))

    def handle(letter):
        seen.append(letter.body)
        if len(seen) == 1:
            proxy.cut()
        return Acknowledgement()

    def answered():
        with suppress(Unavailable):
            return bus.ask("test", b"?", 5)

    bus.answer("test", lambda _: b"ok")
    bus.work("test", handle)
    closer(RabbitBus(broker_url)).send("test", [b"job"])
    until(lambda: seen == [b"job", b"job"])
    assert until(answered) == b"ok"


@pytest.mark.parametrize("survivor", [False, True])
def test_a_query_whose_service_dies_fails_and_is_not_run_again(broker_url, closer, survivor):
    proxy, seen = closer(Proxy(broker_url)), []
    direct = closer(RabbitBus(broker_url))

    def die(body):
        if survivor:
            direct.answer("test", lambda letter: seen.append(letter.body) or b"again")
        proxy.close()
        return b"lost"

    closer(RabbitBus(proxy.url)).answer("test", die)
    with pytest.raises(Unavailable, match="stopped while" if survivor else "not running"):
        direct.ask("test", b"move", 3600)
    assert seen == []


def test_a_broker_that_is_down_or_refuses_the_login_is_named(broker_url):
    with pytest.raises(Unavailable, match=r"RabbitMQ at 127\.0\.0\.1:\d+: the connection was ref"):
        RabbitBus(f"amqp://127.0.0.1:{free_port()}")
    with pytest.raises(Unavailable, match="login was refused") as error:
        RabbitBus(broker_url.replace(":guest@", ":secret@"))
    assert "secret" not in str(error.value)

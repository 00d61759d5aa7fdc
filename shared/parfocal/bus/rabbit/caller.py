"""The sending side: confirmed jobs, and queries that wait for their reply."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

import pika
from pika.exceptions import AMQPConnectionError, ChannelClosedByBroker

from parfocal.bus.port import (
    INTERRUPTED,
    Backlog,
    Delivery,
    job_queue,
    not_running,
    query_queue,
    service_at,
    timed_out,
)
from parfocal.bus.rabbit.broker import (
    DEAD_LETTERS,
    LOCKED,
    NOT_FOUND,
    Broker,
    declare_jobs,
)
from parfocal.contracts.base import new_id
from parfocal.errors import Outage

REPLY_TO = "amq.rabbitmq.reply-to"
CONFIRM_TIMEOUT_S = 30
CHECK_EVERY_S = 0.5


class Caller:
    """One connection. Once it is lost, its owner makes a new Caller."""

    def __init__(self, broker: Broker) -> None:
        self._unconfirmed: dict[int, Future[bool]] = {}
        self._unanswered: dict[str, Future[bytes | None]] = {}
        self._broker = broker
        self._connection = broker.connect()
        with broker.errors():
            self.jobs = self._connection.channel()
            self.jobs.confirm_delivery(self._on_confirm)
            self._queries = self._connection.channel()
            self._queries.basic_consume(REPLY_TO, self._on_reply, auto_ack=True)
            self._queries.add_on_return_callback(self._on_return)

    @property
    def is_open(self) -> bool:
        return self.jobs.is_open and self._queries.is_open

    def send(self, address: str, bodies: Sequence[bytes]) -> None:
        declare_jobs(self.jobs, queue := job_queue(address))
        persistent = pika.BasicProperties(
            delivery_mode=2, content_type="application/json", user_id=self._broker.login
        )
        confirms: list[Future[bool]] = [Future() for _ in bodies]
        for body, confirm in zip(bodies, confirms, strict=True):
            expect = partial(self._expect, confirm)
            self.jobs.basic_publish("", queue, body, persistent, on_publish=expect)
        deadline = time.monotonic() + CONFIRM_TIMEOUT_S
        while wait(confirms, CHECK_EVERY_S).not_done:
            if not self.is_open or time.monotonic() > deadline:
                raise AMQPConnectionError("a job was not confirmed")
        if not all(confirm.result() for confirm in confirms):
            raise AMQPConnectionError("a job was refused")

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        queue, correlation = query_queue(address), new_id()
        properties = pika.BasicProperties(
            reply_to=REPLY_TO,
            correlation_id=correlation,
            expiration=str(int(timeout_s * 1000)),
            user_id=self._broker.login,
        )
        deadline = time.monotonic() + timeout_s
        reply = self._unanswered[correlation] = Future()
        try:
            self._queries.basic_publish("", queue, body, properties, mandatory=True)
            while wait([reply], min(CHECK_EVERY_S, deadline - time.monotonic())).not_done:
                if time.monotonic() >= deadline:
                    raise timed_out(address, timeout_s)
                if not self.has_consumers(queue) and not reply.done():
                    raise not_running(address)
        finally:
            del self._unanswered[correlation]
        if (answer := reply.result()) is None:
            raise not_running(address)
        if answer == INTERRUPTED:
            raise Outage(f"{service_at(address)} stopped while it was answering")
        return answer

    def backlog(self, address: str) -> Backlog:
        queue = declare_jobs(self.jobs, job_queue(address)).method
        return Backlog(queue.message_count, queue.consumer_count)

    def take_dead_letters(self, keep: Callable[[Delivery], object]) -> None:
        channel = self._connection.channel()  # of its own, so that a failure gives the letter back
        try:
            declare_jobs(channel, DEAD_LETTERS)
            while (got := channel.basic_get(DEAD_LETTERS))[0]:
                keep(self._broker.delivery(*got[1:]))
                channel.basic_ack(got[0].delivery_tag)
            channel.close()
        finally:
            channel.abort()

    def has_consumers(self, queue: str) -> bool:
        channel = self._connection.channel()  # of its own, since a refusal closes it
        try:
            return bool(channel.queue_declare(queue, passive=True).method.consumer_count)
        except ChannelClosedByBroker as refusal:
            if refusal.reply_code not in (NOT_FOUND, LOCKED):
                raise
            return refusal.reply_code == LOCKED
        finally:
            channel.abort()

    def close(self) -> None:
        self._connection.abort(timeout=2)

    def _expect(self, confirm: Future[bool], tag: int) -> None:
        self._unconfirmed[tag] = confirm

    def _on_confirm(self, frame: Any) -> None:
        last = frame.method.delivery_tag
        for tag in list(self._unconfirmed) if frame.method.multiple else [last]:
            if tag <= last:
                self._unconfirmed.pop(tag).set_result(isinstance(frame.method, pika.spec.Basic.Ack))

    def _on_reply(self, _channel: Any, _method: Any, properties: Any, body: bytes | None) -> None:
        with suppress(KeyError):  # the caller has stopped waiting
            self._unanswered[properties.correlation_id].set_result(body)

    def _on_return(self, channel: Any, method: Any, properties: Any, _body: bytes) -> None:
        self._on_reply(channel, method, properties, None)

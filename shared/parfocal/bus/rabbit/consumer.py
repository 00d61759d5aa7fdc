"""The receiving side: subscriptions that come back after any outage."""

import logging
import threading
from collections.abc import Callable
from typing import Any

import pika
from pika.adapters.thread_safe_connection import Channel
from pika.exceptions import ChannelClosedByBroker

from parfocal.bus.port import INTERRUPTED, AlreadyRunning, Answer, Work, job_queue, query_queue
from parfocal.bus.rabbit.broker import (
    LOCKED,
    Broker,
    declare_jobs,
    declare_queries,
)
from parfocal.errors import Unavailable

log = logging.getLogger(__name__)
Subscribe = Callable[[Channel], None]
CHECK_EVERY_S = 0.5
FINISH_TIMEOUT_S = 60


class Consumer:
    """Has a connection of its own, so that acks flow while the broker holds publishers back."""

    def __init__(self, broker: Broker, subscribe: Subscribe) -> None:
        self._broker = broker
        self._subscribe = subscribe
        self._closing = threading.Event()
        self._cancelled = threading.Event()
        self._connect()
        self._watcher = threading.Thread(target=self._stay_subscribed, daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        self._connection.abort(timeout=FINISH_TIMEOUT_S)

    def _connect(self) -> None:
        self._connection = self._broker.connect()
        try:
            with self._broker.errors():
                self._channel = self._connection.channel()
                self._channel.basic_qos(prefetch_count=1)
                self._channel.add_on_cancel_callback(lambda _frame: self._cancelled.set())
                self._cancelled.clear()
                self._subscribe(self._channel)
        except Unavailable:
            self._connection.abort()
            raise

    def _stay_subscribed(self) -> None:
        reported = None
        while not self._closing.wait(CHECK_EVERY_S):
            if self._channel.is_open and not self._cancelled.is_set():
                continue
            self._connection.abort(timeout=FINISH_TIMEOUT_S)
            try:
                self._connect()
                log.info("subscribed again")
                reported = None
            except Unavailable as error:
                if reported != (reported := str(error)):
                    log.warning("%s; trying again", error)


def working(broker: Broker, address: str, handle: Work) -> Subscribe:
    """Make a subscription to a job queue. A step whose handler raises is queued again."""

    def on_message(channel: Channel, method: Any, properties: Any, body: bytes) -> None:
        try:
            accepted, reply = handle(broker.delivery(properties, body))
        except Exception:
            # Not a nack, which RabbitMQ 4.3 does not count towards the delivery limit.
            channel.basic_reject(method.delivery_tag, requeue=True)
            return
        if reply:
            _reply(channel, properties, reply)
        if accepted:
            channel.basic_ack(method.delivery_tag)
        else:
            channel.basic_reject(method.delivery_tag, requeue=False)

    def subscribe(channel: Channel) -> None:
        declare_jobs(channel, job_queue(address))
        channel.basic_consume(job_queue(address), on_message)

    return subscribe


def answering(broker: Broker, address: str, handle: Answer, alone: bool) -> Subscribe:
    """Make a subscription to a query queue, which never handles a request twice."""

    def on_message(channel: Channel, method: Any, properties: Any, body: bytes) -> None:
        try:
            # A second delivery may have moved a stage already, or have killed the last worker.
            reply = INTERRUPTED if method.redelivered else handle(broker.delivery(properties, body))
            _reply(channel, properties, reply)
        finally:
            channel.basic_ack(method.delivery_tag)

    def subscribe(channel: Channel) -> None:
        try:
            declare_queries(channel, query_queue(address), alone)
        except ChannelClosedByBroker as refusal:
            if refusal.reply_code == LOCKED:
                raise AlreadyRunning(address) from None
            raise
        channel.basic_consume(query_queue(address), on_message)

    return subscribe


def _reply(channel: Channel, request: Any, body: bytes) -> None:
    # With no user_id, so that a reply which its asker aims at one of our queues is refused there.
    if request.reply_to:
        correlated = pika.BasicProperties(correlation_id=request.correlation_id)
        channel.basic_publish("", request.reply_to, body, correlated)

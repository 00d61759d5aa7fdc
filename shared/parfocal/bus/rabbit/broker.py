"""Reaching the broker, and every queue that Parfocal declares on it."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pika
from pika.adapters.thread_safe_connection import Channel, Connection
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError

from parfocal.bus.port import MAX_DELIVERIES, Delivery
from parfocal.errors import BadInput, Outage, file_errors

DEAD_LETTERS = "parfocal.dead-letters"
NOT_FOUND, LOCKED = 404, 405
CONNECT_TIMEOUT_S = 5


class Broker:
    def __init__(self, url: str, services_login: str | None, ca_file: Path | None) -> None:
        try:
            self._parameters = pika.URLParameters(url)
        except ValueError, TypeError:
            raise BadInput("PARFOCAL_BROKER_URL is not like amqp://user:password@host") from None
        # A broker short of memory or disk would otherwise hold publishers for ever.
        self._parameters.blocked_connection_timeout = 10
        self.login = getattr(self._parameters.credentials, "username", None)
        self._services_login = services_login or self.login
        if ca_file and self._parameters.ssl_options:
            with file_errors(ca_file):
                trust = ssl.create_default_context(cafile=ca_file)
            self._parameters.ssl_options = pika.SSLOptions(trust, self._parameters.host)

    def delivery(self, properties: Any, body: bytes) -> Delivery:
        """Pair a body with any outside sender. RabbitMQ checks `user_id` against the login."""
        sender = properties.user_id or ""
        return Delivery(body, None if sender == self._services_login else sender)

    def connect(self) -> Connection:
        with self.errors():
            return Connection(self._parameters, timeout=CONNECT_TIMEOUT_S)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (AMQPError, AMQPConnectorException, OSError) as error:
            where = f"{self._parameters.host}:{self._parameters.port}"
            raise Outage(f"cannot use RabbitMQ at {where}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    # pika wraps the cause in several layers, none of which gives it as an attribute in common.
    text = repr(error)
    for sign, cause in (
        ("ConnectionRefused", "the connection was refused"),
        ("gaierror", "the host name is unknown"),
        ("ACCESS_REFUSED", "the login was refused (guest works only on the broker's own machine)"),
        ("NOT_ALLOWED", "the virtual host is missing, or closed to this user"),
        ("CERTIFICATE_VERIFY", "its certificate is not trusted; see PARFOCAL_CA_FILE"),
        ("Blocked", "it is short of memory or disk"),
        ("Timeout", "it did not answer in time"),
    ):
        if sign in text:
            return cause
    return " ".join(text.split())


def declare_jobs(channel: Channel, queue: str) -> Any:
    """Declare a durable quorum queue, and the dead-letter queue that takes what it rejects."""
    arguments: dict[str, object] = {"x-queue-type": "quorum"}
    if queue != DEAD_LETTERS:
        declare_jobs(channel, DEAD_LETTERS)
        arguments |= {
            "x-delivery-limit": MAX_DELIVERIES,
            "x-dead-letter-exchange": "",
            "x-dead-letter-routing-key": DEAD_LETTERS,
            "x-dead-letter-strategy": "at-least-once",
            "x-overflow": "reject-publish",
        }
    return channel.queue_declare(queue, durable=True, arguments=arguments)


def declare_queries(channel: Channel, queue: str, alone: bool) -> None:
    """Declare a queue that goes with its last consumer, so a query to nobody returns at once."""
    channel.queue_declare(queue, durable=not alone, exclusive=alone, auto_delete=True)

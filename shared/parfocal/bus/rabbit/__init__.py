"""The bus of a hospital: RabbitMQ. Only this package imports pika."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from parfocal.bus.port import Answer, Backlog, Delivery, Work
from parfocal.bus.rabbit.broker import Broker
from parfocal.bus.rabbit.caller import Caller
from parfocal.bus.rabbit.consumer import Consumer, answering, working


class RabbitBus:
    def __init__(
        self, url: str, services_login: str | None = None, ca_file: Path | None = None
    ) -> None:
        self._broker = Broker(url, services_login, ca_file)
        self._lock = threading.Lock()
        self._caller = Caller(self._broker)
        self._consumers: list[Consumer] = []

    def send(self, address: str, bodies: Sequence[bytes]) -> None:
        with self._broker.errors():
            self._connected().send(address, bodies)

    def work(self, address: str, handle: Work, threads: int = 1) -> None:
        for _ in range(threads):
            self._consumers.append(Consumer(self._broker, working(self._broker, address, handle)))

    def backlog(self, address: str) -> Backlog:
        with self._broker.errors():
            return self._connected().backlog(address)

    def take_dead_letters(self, keep: Callable[[Delivery], object]) -> None:
        with self._broker.errors():
            self._connected().take_dead_letters(keep)

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        with self._broker.errors():
            return self._connected().ask(address, body, timeout_s)

    def answer(
        self, address: str, handle: Answer, threads: int = 1, *, alone: bool = False
    ) -> None:
        subscribe = answering(self._broker, address, handle, alone)
        for _ in range(threads):
            self._consumers.append(Consumer(self._broker, subscribe))

    def close(self) -> None:
        for consumer in self._consumers:
            consumer.close()
        self._caller.close()

    def _connected(self) -> Caller:
        with self._lock:
            if not self._caller.is_open:
                self._caller.close()
                self._caller = Caller(self._broker)
            return self._caller

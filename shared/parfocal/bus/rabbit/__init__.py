"""The bus of a hospital: RabbitMQ. Only this package imports pika."""

import threading
from collections.abc import Sequence

from parfocal.bus.port import Answer, Work
from parfocal.bus.rabbit.broker import DEAD_LETTERS, Broker, declare_jobs, job_queue
from parfocal.bus.rabbit.caller import Caller
from parfocal.bus.rabbit.consumer import Consumer, answering, working


class RabbitBus:
    def __init__(self, url: str) -> None:
        self._broker = Broker(url)
        self._lock = threading.Lock()
        self._caller = Caller(self._broker)
        self._consumers: list[Consumer] = []

    def send(self, address: str, bodies: Sequence[bytes]) -> None:
        with self._broker.errors():
            self._connected().send(address, bodies)

    def work(self, address: str, handle: Work, threads: int = 1) -> None:
        for _ in range(threads):
            self._consumers.append(Consumer(self._broker, working(address, handle)))

    def has_workers(self, address: str) -> bool:
        with self._broker.errors():
            return self._connected().has_consumers(job_queue(address))

    def dead_letter_count(self) -> int:
        with self._broker.errors():
            channel = self._connected().jobs
            return declare_jobs(channel, DEAD_LETTERS).method.message_count

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        with self._broker.errors():
            return self._connected().ask(address, body, timeout_s)

    def answer(self, address: str, handle: Answer, *, alone: bool = False) -> None:
        self._consumers.append(Consumer(self._broker, answering(address, handle, alone)))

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

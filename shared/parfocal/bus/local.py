"""The bus of a laptop: queues in memory. The store keeps jobs durable."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from parfocal.bus.port import (
    MAX_DELIVERIES,
    AlreadyRunning,
    Answer,
    Backlog,
    Delivery,
    Work,
    not_running,
)


class LocalBus:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[str, deque[tuple[bytes, int]]] = defaultdict(deque)
        self._workers: dict[str, list[threading.Thread]] = defaultdict(list)
        self._handlers: dict[str, tuple[Answer, threading.Semaphore]] = {}
        self._dead_letters: deque[bytes] = deque()
        self._closed = False

    def send(self, address: str, bodies: Sequence[bytes]) -> None:
        self._enqueue(address, [(body, 0) for body in bodies])

    def work(self, address: str, handle: Work, threads: int = 1) -> None:
        for _ in range(threads):
            thread = threading.Thread(target=self._work, args=(address, handle), daemon=True)
            self._workers[address].append(thread)
            thread.start()

    def backlog(self, address: str) -> Backlog:
        return Backlog(len(self._queues.get(address, ())), len(self._workers.get(address, ())))

    def take_dead_letters(self, keep: Callable[[Delivery], object]) -> None:
        with self._changed:
            while self._dead_letters:
                keep(Delivery(self._dead_letters[0]))
                self._dead_letters.popleft()

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        """Run the handler on the caller's thread, which nothing can time out."""
        if address not in self._handlers:
            raise not_running(address)
        handle, turns = self._handlers[address]
        with turns:
            return handle(Delivery(body))

    def answer(
        self, address: str, handle: Answer, threads: int = 1, *, alone: bool = False
    ) -> None:
        if alone and address in self._handlers:
            raise AlreadyRunning(address)
        self._handlers[address] = (handle, threading.Semaphore(threads))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for threads in list(self._workers.values()):
            for thread in threads:
                thread.join()
        self._handlers.clear()

    def _enqueue(self, address: str, deliveries: list[tuple[bytes, int]]) -> None:
        with self._changed:
            self._queues[address].extend(deliveries)
            self._changed.notify_all()

    def _work(self, address: str, handle: Work) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._queues[address])
                if self._closed:
                    return
                body, failures = self._queues[address].popleft()
            try:
                if not handle(Delivery(body)).accepted:
                    self._dead_letters.append(body)
            except Exception:
                if failures < MAX_DELIVERIES:
                    self._enqueue(address, [(body, failures + 1)])
                else:
                    self._dead_letters.append(body)

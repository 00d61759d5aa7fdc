"""What a process does now and then, each on a thread of its own, until it closes."""

import logging
import threading
from collections.abc import Callable

from parfocal.errors import Unavailable, public_error

log = logging.getLogger(__name__)


class PeriodicTasks:
    def __init__(self, closing: threading.Event) -> None:
        self._closing = closing
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, task: Callable[[], object]) -> None:
        thread = threading.Thread(target=self._repeat, args=(seconds, task), daemon=True)
        self._threads.append(thread)
        thread.start()

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _repeat(self, seconds: float, task: Callable[[], object]) -> None:
        while not self._closing.wait(seconds):
            try:
                task()
            except Unavailable:
                continue  # the consumers and the doctor tell of outages
            except Exception as error:
                log.warning(
                    "housekeeping failed: %s", type(public_error(error, "a periodic task")).__name__
                )

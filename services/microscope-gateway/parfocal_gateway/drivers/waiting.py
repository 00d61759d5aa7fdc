"""Waiting that a halt cuts short."""

import threading
import time
from collections.abc import Iterator

from parfocal_gateway.hardware import Halted

POLL_S = 0.01


def pause(seconds: float, halt: threading.Event | None) -> None:
    """Sleep, but raise Halted as soon as `halt` is set."""
    if (halt or threading.Event()).wait(seconds):
        raise Halted


def raise_if_halted(halt: threading.Event | None) -> None:
    """Raise Halted if `halt` is set."""
    pause(0, halt)


def polls(
    timeout_s: float, halt: threading.Event | None, every_s: float = POLL_S
) -> Iterator[None]:
    """Yield the turns of a polling loop, the last after the time is up even on a busy host."""
    deadline = time.monotonic() + timeout_s
    raise_if_halted(halt)
    while time.monotonic() < deadline:
        yield
        pause(every_s, halt)
    yield

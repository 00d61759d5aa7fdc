"""What Parfocal needs of a bus: durable work queues, and requests with replies."""

from collections.abc import Callable, Sequence
from typing import Protocol

from parfocal.errors import Unavailable

MAX_BODY_BYTES = 15 << 20  # RabbitMQ 4 refuses 16 MiB
MAX_DELIVERIES = 20

# Returns True when the message is dealt with, False to dead-letter it; raises to get it again.
Work = Callable[[bytes], bool]
Answer = Callable[[bytes], bytes]


class Bus(Protocol):
    """Safe to use from several threads. Any failure is raised as `Unavailable`."""

    def send(self, address: str, bodies: Sequence[bytes]) -> None:
        """Returns once the bus has them. They wait for a worker, and arrive at least once."""

    def work(self, address: str, handle: Work, threads: int = 1) -> None: ...

    def has_workers(self, address: str) -> bool: ...

    def dead_letter_count(self) -> int: ...

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        """The reply. The request is handled at most once, and fails at once with nobody there."""

    def answer(self, address: str, handle: Answer, *, alone: bool = False) -> None:
        """With `alone`, fail if another answers at this address, and keep others from it."""

    def close(self) -> None:
        """Lets the messages in hand finish."""


def service_at(address: str) -> str:
    return address.partition(".")[0]


def not_running(address: str) -> Unavailable:
    service = service_at(address)
    return Unavailable(f"{service} is not running; start it with `parfocal serve {service}`")


class AlreadyRunning(Unavailable):
    def __init__(self, address: str) -> None:
        super().__init__(f"another {service_at(address)} already holds this microscope")


def timed_out(address: str, timeout_s: float) -> Unavailable:
    return Unavailable(f"{service_at(address)} did not answer within {timeout_s:g} s")

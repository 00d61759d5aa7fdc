"""What Parfocal needs of a bus: durable work queues, and requests with replies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from parfocal.errors import Outage, Unavailable

MAX_DELIVERIES = 20
INTERRUPTED = b'{"error":"Unavailable","message":"the service stopped while it was answering"}'


class Delivery(NamedTuple):
    body: bytes
    # The login of a sender that is none of our services, as the broker vouches for it; or empty.
    outsider: str | None = None


class Acknowledgement(NamedTuple):
    accepted: bool = True  # or dead-lettered
    reply: bytes = b""  # for a sender that asked for one


class Backlog(NamedTuple):
    waiting: int
    workers: int


Work = Callable[[Delivery], Acknowledgement]  # raises to be given it again
Answer = Callable[[Delivery], bytes]


class Bus(Protocol):
    """Safe to use from several threads. Any failure is raised as `Unavailable`."""

    def send(self, address: str, bodies: Sequence[bytes]) -> None:
        """Returns once the bus has them. They wait for a worker, and arrive at least once."""

    def work(self, address: str, handle: Work, threads: int = 1) -> None: ...

    def backlog(self, address: str) -> Backlog: ...

    def take_dead_letters(self, keep: Callable[[Delivery], object]) -> None:
        """Each leaves the bus once `keep` has returned."""

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        """The reply. The request is handled at most once, and fails at once with nobody there."""

    def answer(
        self, address: str, handle: Answer, threads: int = 1, *, alone: bool = False
    ) -> None:
        """With `alone`, fail if another answers at this address, and keep others from it."""

    def close(self) -> None:
        """Lets the messages in hand finish."""


def job_queue(address: str) -> str:
    return f"parfocal.jobs.{address}"


def query_queue(address: str) -> str:
    return f"parfocal.queries.{address}"


def service_at(address: str) -> str:
    return address.partition(".")[0]


def not_running(address: str) -> Outage:
    service = service_at(address)
    return Outage(f"{service} is not running; start it with `parfocal serve {service}`")


class AlreadyRunning(Unavailable):
    def __init__(self, address: str) -> None:
        super().__init__(f"another {service_at(address)} already holds this microscope")


def timed_out(address: str, timeout_s: float) -> Outage:
    return Outage(f"{service_at(address)} did not answer within {timeout_s:g} s")

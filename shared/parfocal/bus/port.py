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
        """Queue messages for a worker, to arrive at least once. Returns once the bus has them."""

    def work(self, address: str, handle: Work, threads: int = 1) -> None: ...

    def backlog(self, address: str) -> Backlog: ...

    def take_dead_letters(self, keep: Callable[[Delivery], object]) -> None:
        """Pass each dead letter to `keep`. It leaves the bus once `keep` has returned."""

    def ask(self, address: str, body: bytes, timeout_s: float) -> bytes:
        """Get a request's reply. It is handled at most once; with nobody there it fails at once."""

    def answer(
        self, address: str, handle: Answer, threads: int = 1, *, alone: bool = False
    ) -> None:
        """Answer requests. With `alone`, fail if another answers here, and keep others out."""

    def close(self) -> None:
        """Disconnect, once the messages in hand have finished."""


def job_queue(address: str) -> str:
    """Name the queue that holds the steps of jobs for an address."""
    return f"parfocal.jobs.{address}"


def query_queue(address: str) -> str:
    """Name the queue that holds the requests for an address."""
    return f"parfocal.queries.{address}"


def service_at(address: str) -> str:
    """Give the service's name, which is an address up to its first dot."""
    return address.partition(".")[0]


def not_running(address: str) -> Outage:
    """Make the error for an address at which nobody answers."""
    service = service_at(address)
    return Outage(f"{service} is not running; start it with `parfocal serve {service}`")


class AlreadyRunning(Unavailable):
    def __init__(self, address: str) -> None:
        super().__init__(f"another {service_at(address)} already holds this microscope")


def timed_out(address: str, timeout_s: float) -> Outage:
    """Make the error for a request whose reply did not come in time."""
    return Outage(f"{service_at(address)} did not answer within {timeout_s:g} s")

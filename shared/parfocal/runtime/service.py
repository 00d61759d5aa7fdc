"""What a service is: tables of handlers, found through an entry point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

from parfocal.contracts.base import Model, Query, Step
from parfocal.errors import Unknown
from parfocal.images.volume import Volume
from parfocal.settings import Settings
from parfocal.store.arrays import Arrays
from parfocal.store.port import Store
from parfocal.store.transaction import Transaction


@dataclass(frozen=True)
class Context:
    settings: Settings
    store: Store
    volume: Volume
    process: str  # its id, as in its heartbeat
    ask: Callable[[Query, Any, str], Any]  # a query, the type of its reply, and the actor


@dataclass(frozen=True)
class Split:
    """Share the work out. `last` runs once each of `steps` has returned its Part."""

    steps: Sequence[Step]
    last: Step


@dataclass(frozen=True)
class Part:
    """Kept with the job, out of everyone's sight, for the last step to gather."""

    number: int
    arrays: Arrays


@dataclass(frozen=True)
class Finish:
    """`write` runs in the transaction that ends the job, perhaps again, and gives its result."""

    write: Callable[[Transaction], Model | Sequence[Model]]


Outcome = Split | Part | Finish


@dataclass(frozen=True)
class Service:
    queries: Mapping[type[Query], Callable[[Any], object]] = field(default_factory=dict)
    steps: Mapping[type[Step], Callable[[Any], Outcome]] = field(default_factory=dict)
    own_addresses: tuple[str, ...] = ()  # at which no other process may stand in for this one
    administers_jobs: bool = False  # for senders that have only the broker
    tend: Callable[[], object] | None = None  # housekeeping, about once a minute
    warm_up: Callable[[], object] = lambda: None  # so that no deadline is spent on compiling
    linger: Callable[[], object] = lambda: None  # while another embedded process still needs it
    close: Callable[[], object] = lambda: None


def service_names() -> list[str]:
    return sorted(entry_points(group="parfocal.services").names)


def load_service(name: str, context: Context) -> Service:
    for entry in entry_points(group="parfocal.services", name=name):
        return entry.load()(context)
    raise Unknown(f"there is no service {name!r}; choose from {', '.join(service_names())}")

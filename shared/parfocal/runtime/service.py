"""What a service is: tables of handlers, found through an entry point."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from parfocal.contracts.base import content_id
from parfocal.contracts.jobs import Job
from parfocal.contracts.libraries import BUILT_IN, Describer, Library, RebuildLibrary
from parfocal.contracts.message import Command, JobCommand, Request, Step
from parfocal.errors import Conflict, Rebuilding, Unavailable, Unknown
from parfocal.images.volume import Volume
from parfocal.jobs.outcomes import Outcome
from parfocal.pretrained import best_describer
from parfocal.settings import Settings
from parfocal.store import jobs
from parfocal.store.port import Store
from parfocal.store.transaction import transact

ITSELF = "Parfocal"  # the actor of what nobody asked for
FAILURE_STANDS_S = 3600  # before a rebuild that failed is tried again


@dataclass(frozen=True)
class Context:
    """What a process gives each of its services."""

    settings: Settings
    store: Store
    volume: Volume
    process: str  # its id, as in its heartbeat
    ask: Callable[[Request], Any]
    submit: Callable[[JobCommand], Job]

    def commit(self, step: Step, change: Command) -> Any:
        """Have case-records make and record the change that a job ends in, once."""
        job = transact(self.store, partial(jobs.begin_commit, job_id=step.job_id))
        if job.ended:
            raise Conflict(f"job {job.id} has ended")
        key = content_id(job.id, job.fingerprint.split()[0])  # the same for a job that is retried
        return self.ask(change.model_copy(update={"id": key, "actor": job.actor}))

    def rebuild(self, command: JobCommand, what: str, state: str = "") -> Unavailable:
        """Start remaking something from its originals, and give the error to raise meanwhile."""
        period = str(time.time() // FAILURE_STANDS_S)
        key = content_id(command.model_dump_json(exclude={"id"}), period, state)
        job = self.submit(command.model_copy(update={"id": key, "actor": ITSELF}))
        if job.ended and job.state != "done":
            cause = job.failure.message if job.failure else f"job {job.id} was cancelled"
            return Unavailable(f"{what} must be made again, which failed: {cause}")
        return Rebuilding(f"{what} is being brought up to date, and will be ready shortly")

    def check_library(self, library: Library, version: int, *, improve: bool = False) -> None:
        """Raise unless a library's vectors are of this version, by a model that is here.

        Others are remade. `improve` remakes built-in ones too, once the pretrained model is here.
        """
        if library.version > version:
            raise Unavailable(f"a later Parfocal made the library {library.name!r}; install that")
        describer = library.described_by
        if library.version < version or describer != BUILT_IN or improve:
            describer = self.describer()
        is_begun = (library.version, library.described_by) == (version, describer)
        if not is_begun or library.rebuilt_to is not None:
            command = RebuildLibrary(
                library=library.name,
                library_id=library.id,
                described_by=describer,
                after=library.rebuilt_to if is_begun else "",
            )
            # Its model tells this rebuild from an earlier one, the other way.
            raise self.rebuild(command, f"the library {library.name!r}", str(library.model))

    def describer(self) -> Describer:
        """Say what can best describe cells in this process. The model may be downloaded for it."""
        return best_describer(self.settings.cell_model)


@dataclass(frozen=True)
class Service:
    requests: Mapping[type[Request], Callable[[Any], object]] = field(default_factory=dict)
    steps: Mapping[type[Step], Callable[[Any], Outcome]] = field(default_factory=dict)
    requests_at_once: int = 1
    own_addresses: tuple[str, ...] = ()  # at which no other process may stand in for this one
    administers_jobs: bool = False  # for senders that have only the broker
    housekeeping: Callable[[], object] | None = None  # about once a minute, in a lasting service
    recover: Callable[[], object] | None = None  # work that a crash left; every few seconds
    release_files: Callable[[], object] | None = None  # that were deleted; about once a second
    warm_up: Callable[[], object] = lambda: None  # so that no deadline is spent on compiling
    linger: Callable[[], object] = lambda: None  # while another embedded process still needs it
    close: Callable[[], object] = lambda: None


def service_names() -> list[str]:
    """List the services that are installed."""
    return sorted(entry_points(group="parfocal.services").names)


def load_service(name: str, context: Context) -> Service:
    """Import a service and start it."""
    for entry in entry_points(group="parfocal.services", name=name):
        return entry.load()(context)
    raise Unknown(f"there is no service {name!r}; choose from {', '.join(service_names())}")

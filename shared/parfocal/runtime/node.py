"""One process's hold on the bus, the store and the volume, and the services that it runs."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import Any

from threadpoolctl import threadpool_limits

from parfocal.bus import claim_check
from parfocal.bus.local import LocalBus
from parfocal.bus.local_rpc import RpcServer, call_rpc
from parfocal.bus.port import AlreadyRunning, Bus
from parfocal.contracts import wire
from parfocal.contracts.base import content_id, now
from parfocal.contracts.cases import RECORDS
from parfocal.contracts.jobs import ADMINISTRATION, Job, KeepFile
from parfocal.contracts.message import Account, JobCommand, Message, Request
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.operations import Beat, GetOverview, Overview
from parfocal.errors import BadInput, Outage, Unavailable
from parfocal.images.volume import Volume
from parfocal.jobs.administration import JobAdministration
from parfocal.jobs.locks import JobLocks
from parfocal.jobs.outbox import Outbox
from parfocal.jobs.worker import Worker
from parfocal.runtime.authorisation import Guard
from parfocal.runtime.dispatch import Dispatcher
from parfocal.runtime.meter import Meter
from parfocal.runtime.periodic import PeriodicTasks
from parfocal.runtime.service import ITSELF, Context, Service, load_service, service_names
from parfocal.runtime.tools import tool
from parfocal.settings import CORES, Settings
from parfocal.store import FORMAT, format_of, heartbeats, identity, jobs, open_store
from parfocal.store.transaction import Transaction

RECOVER_EVERY_S = 2
RELEASE_EVERY_S = 1
HOUSEKEEPING_EVERY_S = 60


class NotUpgraded(Outage):
    def __init__(self) -> None:
        super().__init__(
            "the store is an earlier release's; it is upgraded when case-records starts "
            "with PARFOCAL_DATABASE_URL"
        )


class Node:
    """With no servers set, it is embedded: it starts each service when first needed."""

    def __init__(self, settings: Settings, meter: Meter | None = None) -> None:
        self.settings = settings
        self.user = settings.user
        self.embedded = settings.embedded
        self.meter = meter or Meter()
        self._closing = threading.Event()
        self._closed = False  # until then, the steps in hand may still ask
        self._starting = threading.RLock()
        self._loaded: dict[str, tuple[Service, Dispatcher]] = {}
        self._running: set[str] = set()
        self._announced: list[str] = []
        with ExitStack() as self._resources:
            if self.embedded:
                # BLAS's threads fight the services' own, and make an import several times slower.
                self._resources.callback(threadpool_limits(1, "blas").restore_original_limits)
            self.volume = Volume(settings.home)
            self.store = open_store(settings)
            self._resources.callback(self.store.close)
            self.volume.store_id = identity(self.store)
            if format_of(self.store) != FORMAT:
                if not settings.has_database:
                    raise NotUpgraded
                tool("upgrade")(settings, self.store)
            self._locks = JobLocks(self.store, self.volume.transit)
            self._resources.callback(self._locks.close)
            self._services = self._resources.enter_context(ExitStack())
            self.bus = open_bus(settings)
            self._resources.callback(self.bus.close)
            self._resources = self._resources.pop_all()
        self.guard = Guard(self.ask, self.volume)
        self._outbox = Outbox(self.store, self._send_steps, self._is_ours)
        self._jobs = JobAdministration(
            self.store, self.bus, self.embedded, self.guard, self._start_job
        )
        handlers: dict[Any, Any] = self._jobs.handlers() | {
            KeepFile: lambda command: self.volume.put_written(command.content.tofile),
            GetOverview: self._overview,
            Beat: self._note_heartbeat,
        }
        self._administration = Dispatcher(
            ADMINISTRATION, handlers, self.volume, self.meter, (self.guard, self._send)
        )
        self._periodic = PeriodicTasks(self._closing)
        self._periodic.every(RECOVER_EVERY_S, self._recover)

    @cached_property
    def microscope(self) -> str:
        return self.settings.microscope_name()

    def serve(self, name: str, threads: int = 1, *, lasting: bool = True) -> None:
        """Run a service. A `lasting` one is warmed up, shown to operators, and keeps house."""
        with self._starting:
            if name in self._running:
                return
            service, dispatcher = self._load(name)
            if lasting:
                service.warm_up()
            for address in service.own_addresses:
                self.bus.answer(address, dispatcher, alone=True)
                if self.embedded:
                    self._services.callback(RpcServer(self.bus, address, self.settings.home).close)
            if service.requests and name != GATEWAY:
                self.bus.answer(name, dispatcher, service.requests_at_once)
            if service.steps:
                timing = partial(self.meter.timing, name, "step")
                shared = (self.store, self._outbox, self.guard, timing, self._closing)
                self.bus.work(name, Worker(name, service.steps, *shared), threads)
            if service.administers_jobs:
                self.bus.answer(ADMINISTRATION, self._administration)
            if service.recover:
                self._periodic.every(RECOVER_EVERY_S, service.recover)
            if service.release_files:
                self._periodic.every(RELEASE_EVERY_S, service.release_files)
            self._running.add(name)
            if lasting:
                self.announce(name)
                if service.housekeeping:
                    self._periodic.every(HOUSEKEEPING_EVERY_S, service.housekeeping)

    def announce(self, name: str) -> None:
        """Show the service in this process's heartbeat."""
        self._announced.append(name)
        with suppress(Unavailable):
            self._beat(self._announced)
        if len(self._announced) == 1:
            self._periodic.every(heartbeats.BEAT_EVERY_S, lambda: self._beat(self._announced))

    def ask(self, request: Request, account: Account | None = None) -> Any:
        """Send a request and give its reply. `account` is its sender's, if they have signed in."""
        return wire.decode_reply(self.guard.exchange(request, self._send, account), request.reply)

    def submit(self, command: JobCommand) -> Job:
        """Start a job. One from the server is authorised by its worker, and so can be queued."""
        if command.via == "outside":
            command = self.guard.authorise(command)
        return self._start_job(partial(jobs.submit, command=command))

    def answer_outsider(self, message: Message, account: Account) -> bytes:
        """Give the encoded reply to a message that came over HTTPS."""
        if isinstance(message, JobCommand):
            return wire.encode_reply(self.submit(message))
        assert isinstance(message, Request)
        return self.guard.exchange(message, self._send, account)

    def need(self, service: str) -> None:
        """Start a service if there are no servers, unless another process holds it."""
        if self.embedded and service not in (ADMINISTRATION, *self._running):
            if self._closing.is_set():
                raise Outage("the connection is closed")
            with suppress(AlreadyRunning):
                self.serve(service, CORES, lasting=False)

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        for service, _ in list(self._loaded.values()) if self.embedded else ():
            service.linger()
        self._periodic.join()
        if self._announced:
            with suppress(Unavailable):
                self._beat([])
        self._resources.close()
        self._closed = True

    def _load(self, name: str) -> tuple[Service, Dispatcher]:
        with self._starting:
            if name not in self._loaded:
                shared = (self.settings, self.store, self.volume, self.meter.id)
                service = load_service(name, Context(*shared, self.ask, self.submit))
                self._services.callback(service.close)
                outside = None if name == GATEWAY else (self.guard, self._send)
                dispatcher = Dispatcher(name, service.requests, self.volume, self.meter, outside)
                self._loaded[name] = service, dispatcher
            return self._loaded[name]

    def _send(self, request: Request) -> bytes:
        if self._closed:
            raise Unavailable("the connection is closed")
        self.need(request.service)
        timeout_s = request.patience_s(self.settings.query_timeout_s)
        deadline = min(request.deadline or float("inf"), time.time() + timeout_s)
        stamp = {"actor": request.actor or ITSELF, "deadline": deadline}
        request = request.model_copy(update=stamp)
        if request.service == ADMINISTRATION:
            return self._administration.answer(request)
        # A backup or a restore needs no service to be running, given the database.
        direct = RECORDS in self._running or (request.direct and self.settings.has_database)
        if request.service == RECORDS and direct:
            return self._load(RECORDS)[1].answer(request)
        body = claim_check.wrap(self.volume, wire.encode_message(request))
        if self.embedded and request.service not in self._running:
            reply = call_rpc(self.settings.home, request.address, body, timeout_s)
        else:
            reply = self.bus.ask(request.address, body, timeout_s)
        return claim_check.unwrap(self.volume, reply)

    def _start_job(self, record: Callable[[Transaction], Job]) -> Job:
        job = self._outbox.transact(record)
        if self.embedded and not job.ended:
            self._locks.adopt(job.id, self._outbox)
        return job

    def _send_steps(self, service: str, bodies: Sequence[bytes]) -> None:
        self.need(service)
        self.bus.send(service, bodies)

    def _is_ours(self, job_id: str) -> bool:
        return not self.embedded or self._locks.holds(job_id)

    def _recover(self) -> None:
        if self.embedded:
            self._locks.adopt_orphans(self._outbox)
        self._outbox.recover()

    def _overview(self, _: GetOverview) -> Overview:
        from parfocal.operations.overview import overview

        self._jobs.collect_dead_letters()
        services = [name for name in service_names() if name != GATEWAY]
        broker = None if self.embedded else self.bus
        return overview(self.store, broker, self.volume, services, self.ask)

    def _beat(self, services: Sequence[str]) -> None:
        microscope = self.microscope if GATEWAY in self._announced else None
        heartbeats.beat(self.store, self.meter.heartbeat(services, microscope))

    def _note_heartbeat(self, command: Beat) -> None:
        if not command.pulse.microscope or set(command.pulse.services) - {GATEWAY}:
            raise BadInput("only a microscope's gateway sends its heartbeat")
        own = {"id": content_id(command.actor)[:12], "at": now()}
        heartbeats.beat(self.store, command.pulse.model_copy(update=own))


def open_bus(settings: Settings) -> Bus:
    """Open the bus that the settings name."""
    if settings.broker_url is None:
        return LocalBus()
    from parfocal.bus.rabbit import RabbitBus

    return RabbitBus(settings.broker_url, settings.services_login, settings.ca_file)

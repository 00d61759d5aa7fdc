"""One process's hold on the bus, the store and the volume, and the services that it runs."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from parfocal.bus import claim_check
from parfocal.bus.local import LocalBus
from parfocal.bus.local_rpc import RpcServer, call_rpc
from parfocal.bus.port import AlreadyRunning, Bus, Delivery
from parfocal.contracts import wire
from parfocal.contracts.base import Command, Query
from parfocal.contracts.jobs import DESK, Job
from parfocal.contracts.microscope import GATEWAY
from parfocal.errors import Unavailable
from parfocal.images.volume import Volume
from parfocal.jobs.administration import job_administration
from parfocal.jobs.locks import JobLocks
from parfocal.jobs.outbox import Outbox
from parfocal.jobs.worker import Worker
from parfocal.runtime.authorisation import Admission
from parfocal.runtime.dispatch import Dispatcher
from parfocal.runtime.meter import Meter
from parfocal.runtime.periodic import PeriodicTasks
from parfocal.runtime.service import Context, load_service
from parfocal.settings import CORES, Settings
from parfocal.store import heartbeats, identity, jobs, open_store
from parfocal.store.transaction import Transaction

Reply = TypeVar("Reply")
RECOVER_EVERY_S = 2
TEND_EVERY_S = 60


class Node:
    """With no servers set, it is embedded: it starts each service when first needed."""

    def __init__(self, settings: Settings, meter: Meter | None = None) -> None:
        self.settings = settings
        self.user = settings.user
        self.embedded = settings.embedded
        self.meter = meter or Meter()
        self._closing = threading.Event()
        self._starting = threading.RLock()
        self._running: set[str] = set()
        self._announced: list[str] = []
        self._lingerers: list[Callable[[], object]] = []
        with ExitStack() as self._resources:
            if self.embedded:
                # BLAS's threads fight the services' own, and make an import several times slower.
                self._resources.callback(threadpool_limits(1, "blas").restore_original_limits)
            self.volume = Volume(settings.home)
            self.store = open_store(settings)
            self._resources.callback(self.store.close)
            self.volume.store_id = identity(self.store)
            self._locks = JobLocks(self.store, self.volume.transit)
            self._resources.callback(self._locks.close)
            self._services = self._resources.enter_context(ExitStack())
            self.bus = open_bus(settings)
            self._resources.callback(self.bus.close)
            self._resources = self._resources.pop_all()
        self.admission = Admission(self.store, self.volume)
        self._outbox = Outbox(self.store, self._send, self._is_ours)
        self._desk = Dispatcher(
            DESK, job_administration(self), self.volume, self.meter, self.admission
        )
        self._periodic = PeriodicTasks(self._closing)
        self._periodic.every(RECOVER_EVERY_S, self._recover)

    @cached_property
    def microscope(self) -> str:
        return self.settings.microscope_name()

    def serve(self, name: str, threads: int = 1, *, lasting: bool = True) -> None:
        """A `lasting` service is warmed up, shown to operators, and does its housekeeping."""
        with self._starting:
            if name in self._running:
                return
            context = Context(self.settings, self.store, self.volume, self.meter.id, self.ask)
            service = load_service(name, context)
            self._services.callback(service.close)
            if self.embedded:
                self._lingerers.append(service.linger)
            if lasting:
                service.warm_up()
            admission = None if name == GATEWAY else self.admission
            answerer = Dispatcher(name, service.queries, self.volume, self.meter, admission)
            for address in service.own_addresses:
                self.bus.answer(address, answerer, alone=True)
                if self.embedded:
                    self._services.callback(RpcServer(self.bus, address, self.settings.home).close)
            if service.queries and name != GATEWAY:
                self.bus.answer(name, answerer)
            if service.steps:
                shared = (self.store, self._outbox, self.admission, self.meter, self._closing)
                self.bus.work(name, Worker(name, service, *shared), threads)
            if service.administers_jobs:
                self.bus.answer(DESK, self._desk)
            self._running.add(name)
            if lasting:
                self.announce(name)
                if service.tend:
                    self._periodic.every(TEND_EVERY_S, service.tend)

    def announce(self, name: str) -> None:
        """Show the service in this process's heartbeat."""
        self._announced.append(name)
        with suppress(Unavailable):
            self._beat(self._announced)
        if len(self._announced) == 1:
            self._periodic.every(heartbeats.BEAT_EVERY_S, lambda: self._beat(self._announced))

    def ask(self, query: Query, reply: type[Reply], actor: str) -> Reply:
        return wire.decode_reply(self._exchange(query, actor), reply)

    def submit(self, command: Command, actor: str) -> Job:
        command = command.model_copy(update={"actor": actor})
        return self.start_job(partial(jobs.submit, command=command))

    def start_job(self, record: Callable[[Transaction], Job]) -> Job:
        job = self._outbox.transact(record)
        if self.embedded:
            self._locks.adopt(job.id, self._outbox)
        return job

    def admit(self, body: bytes, user: str) -> bytes:
        """The reply to a message from afar, whose sender the workstation vouches for."""
        message = self.admission.decode(body, user)
        if isinstance(message, Command):
            return wire.encode_reply(self.submit(message, message.actor))
        assert isinstance(message, Query)
        reply = self._exchange(message, message.actor)
        self.admission.note_reply(message, reply)
        return reply

    def need(self, service: str) -> None:
        if self._closing.is_set():
            raise Unavailable("the connection is closed")
        if self.embedded and service not in (DESK, *self._running):
            with suppress(AlreadyRunning):
                self.serve(service, CORES, lasting=False)

    def close(self) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        for linger in self._lingerers:
            linger()
        self._periodic.join()
        if self._announced:
            with suppress(Unavailable):
                self._beat([])
        self._resources.close()

    def _exchange(self, query: Query, actor: str) -> bytes:
        self.need(query.service)
        timeout_s = self.settings.query_timeout_s
        deadline = min(query.deadline or float("inf"), time.time() + timeout_s)
        stamped = query.model_copy(update={"actor": actor, "deadline": deadline})
        body = claim_check.wrap(self.volume, wire.encode_message(stamped))
        if query.service == DESK:
            answer = self._desk(Delivery(body))
        elif self.embedded and query.service not in self._running:
            answer = call_rpc(self.settings.home, query.address, body, timeout_s)
        else:
            answer = self.bus.ask(query.address, body, query.patience_s(timeout_s))
        return claim_check.unwrap(self.volume, answer)

    def _send(self, service: str, bodies: Sequence[bytes]) -> None:
        self.need(service)
        self.bus.send(service, bodies)

    def _is_ours(self, job_id: str) -> bool:
        return not self.embedded or self._locks.holds(job_id)

    def _recover(self) -> None:
        if self.embedded:
            self._locks.adopt_orphans(self._outbox)
        self._outbox.recover()

    def _beat(self, services: Sequence[str]) -> None:
        microscope = self.microscope if GATEWAY in self._announced else None
        heartbeats.beat(self.store, self.meter.heartbeat(services, microscope))


def open_bus(settings: Settings) -> Bus:
    if settings.broker_url is None:
        return LocalBus()
    from parfocal.bus.rabbit import RabbitBus

    return RabbitBus(settings.broker_url, settings.services_login, settings.ca_file)

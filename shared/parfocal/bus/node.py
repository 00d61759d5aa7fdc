"""One process's hold on the bus, the store and the volume, and the services that it runs."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import TypeVar

from filelock import FileLock, Timeout

from parfocal.bus import parcels
from parfocal.bus.doorway import Doorway, knock
from parfocal.bus.local import LocalBus
from parfocal.bus.port import MAX_BODY_BYTES, AlreadyRunning, Bus
from parfocal.bus.service import Context, load_service
from parfocal.bus.worker import Worker
from parfocal.contracts import wire
from parfocal.contracts.base import Command, Query
from parfocal.contracts.jobs import Job
from parfocal.errors import BadInput, Unavailable
from parfocal.images.volume import Volume
from parfocal.settings import Settings
from parfocal.store import identity, jobs, open_store
from parfocal.store.port import Batch
from parfocal.store.transaction import transact

log = logging.getLogger(__name__)
Reply = TypeVar("Reply")
RECOVER_EVERY_S = 2
STALE_AFTER_S = 5  # by then, whoever wrote to the outbox has sent it or died
EMBEDDED_THREADS = min(os.cpu_count() or 1, 8)


class Node:
    """With no servers set, it is embedded: it starts each service when first needed."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.embedded = settings.broker_url is None
        self._closing = threading.Event()
        self._starting = threading.RLock()
        self._relaying = threading.Lock()
        self._running: set[str] = set()
        self._lingerers: list[Callable[[], object]] = []
        self._adopted: dict[str, FileLock] = {}
        with ExitStack() as self._resources:
            self.volume = Volume(settings.home)
            self.store = open_store(settings)
            self._resources.callback(self.store.close)
            self.volume.store_id = identity(self.store)
            self._services = self._resources.enter_context(ExitStack())
            self.bus = _open_bus(settings)
            self._resources.callback(self.bus.close)
            self._resources = self._resources.pop_all()
        self._recovery = threading.Thread(target=self._keep_recovering, daemon=True)
        self._recovery.start()

    @cached_property
    def microscope(self) -> str:
        return self.settings.microscope_name()

    def serve(self, name: str, threads: int = 1, *, warm: bool = True) -> None:
        with self._starting:
            if name in self._running:
                return
            context = Context(self.settings, self.store, self.volume)
            service = load_service(name, context)
            self._services.callback(service.close)
            if self.embedded:
                self._lingerers.append(service.linger)
            if warm:
                service.warm_up()
            worker = Worker(name, service, context, self._relay, self._closing)
            for address in service.own_addresses:
                self.bus.answer(address, worker.answer, alone=True)
                if self.embedded:
                    self._services.callback(Doorway(self.bus, address, self.settings.home).close)
            if service.queries and not service.own_addresses:
                self.bus.answer(name, worker.answer)
            if service.steps:
                self.bus.work(name, worker.work, threads)
            self._running.add(name)

    def ask(self, query: Query, reply: type[Reply], actor: str) -> Reply:
        self.need(query.service)
        timeout_s = self.settings.query_timeout_s
        stamp = {"actor": actor, "deadline": query.deadline or time.time() + timeout_s}
        body = wire.encode_message(query.model_copy(update=stamp))
        elsewhere = self.embedded and query.service not in self._running
        ask = partial(knock, self.settings.home) if elsewhere else self.bus.ask
        answer = ask(query.address, parcels.wrap(self.volume, body), timeout_s)
        return wire.decode_reply(parcels.unwrap(self.volume, answer), reply)

    def submit(self, command: Command, actor: str) -> Job:
        command = command.model_copy(update={"actor": actor})
        if len(wire.encode_message(command)) > MAX_BODY_BYTES:
            raise BadInput(f"the job is past the limit of {MAX_BODY_BYTES >> 20} MiB; split it")
        job = transact(self.store, lambda transaction: jobs.submit(transaction, command))
        if self.embedded:
            self._adopt(job.id)
        self._relay()
        return job

    def close(self) -> None:
        self._closing.set()
        for linger in self._lingerers:
            linger()
        self._recovery.join()
        self._resources.close()
        for lock in self._adopted.values():
            lock.release()

    def need(self, service: str) -> None:
        if self._closing.is_set():
            raise Unavailable("the connection is closed")
        if self.embedded and service not in self._running:
            with suppress(AlreadyRunning):
                self.serve(service, EMBEDDED_THREADS, warm=False)

    def _relay(self, older_than_s: float = 0) -> None:
        """Send what the outbox holds. If that fails, recovery sends it later."""
        with self._relaying, suppress(Unavailable):
            due = {
                key: unsent
                for key, unsent in jobs.OUTBOX.many(self.store, self.store.keys("outbox")).items()
                if (
                    unsent.job in self._adopted if self.embedded else _age_s(unsent) >= older_than_s
                )
            }
            bodies = defaultdict(list)
            for unsent in due.values():
                if step := jobs.steps_of(unsent.job).get(self.store, unsent.step):
                    bodies[step.service].append(step.body.encode())
            for service, batch in bodies.items():
                self.need(service)
                self.bus.send(service, batch)
            if due:
                self.store.commit(Batch(writes={(jobs.OUTBOX.name, key): None for key in due}))

    def _keep_recovering(self) -> None:
        while not self._closing.wait(RECOVER_EVERY_S):
            with suppress(Unavailable):
                if self.embedded:
                    self._adopt_orphans()
                self._relay(STALE_AFTER_S)

    def _adopt_orphans(self) -> None:
        mine = set(self._adopted)
        unfinished = set(jobs.under_way(self.store))
        for job_id in unfinished - mine:
            self._adopt(job_id)
        for job_id in mine - unfinished:
            self._adopted.pop(job_id).release()

    def _adopt(self, job_id: str) -> None:
        """An embedded job runs in the process that holds its lock, which a crash releases."""
        lock = FileLock(self.volume.transit / f"{job_id}.lock", blocking=False, thread_local=False)
        with suppress(Timeout):
            lock.acquire()
            try:
                transact(self.store, lambda transaction: jobs.repost(transaction, job_id))
            except Unavailable:
                lock.release()
                raise
            self._adopted[job_id] = lock


def _age_s(unsent: jobs.Unsent) -> float:
    return abs(time.time() - unsent.since)  # another machine's clock may be ahead


def _open_bus(settings: Settings) -> Bus:
    if settings.broker_url is None:
        return LocalBus()
    from parfocal.bus.rabbit import RabbitBus

    return RabbitBus(settings.broker_url)

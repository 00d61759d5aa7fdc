"""Watching and cancelling jobs, and dealing with dead letters. It needs no worker."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from parfocal.bus.port import MAX_DELIVERIES, Bus, Delivery
from parfocal.contracts import jobs as messages
from parfocal.contracts.jobs import DeadLetter, Job
from parfocal.contracts.message import Request
from parfocal.errors import Outage, Unavailable
from parfocal.jobs.worker import Authority
from parfocal.store import dead_letters, jobs
from parfocal.store.port import Batch, Store
from parfocal.store.transaction import Transaction, transact


@dataclass(frozen=True)
class JobAdministration:
    store: Store
    bus: Bus
    embedded: bool
    authority: Authority
    start_job: Callable[[Callable[[Transaction], Job]], Job]

    def handlers(self) -> dict[type[Request], Callable[[Any], object]]:
        return {
            messages.GetJob: self._job,
            messages.ListJobs: self._jobs,
            messages.CancelJob: self._cancel,
            messages.ListDeadLetters: self._dead_letters,
            messages.RetryDeadLetter: self._retry,
            messages.DropDeadLetter: self._drop,
        }

    def collect_dead_letters(self) -> None:
        """Empty the bus's dead-letter queue into the store, if that takes writes.

        RabbitMQ 4 drops a message that was taken and given back 20 times.
        """
        with suppress(Outage):
            self.store.commit(Batch(writes={("meta", "writable"): b""}))
            self.bus.take_dead_letters(lambda one: transact(self.store, partial(_keep, one)))

    def _job(self, query: messages.GetJob) -> Job:
        job = jobs.get_job(self.store, query.job)
        if query.look_for_workers and not (job.ended or job.waiting_for or self.embedded):
            with suppress(Unavailable):  # the job outlasts the broker's absence
                if not self.bus.backlog(job.service).workers:
                    return job.waiting(job.service)
        return job

    def _jobs(self, query: messages.ListJobs) -> list[Job]:
        found = jobs.unfinished(self.store) if query.unfinished else jobs.JOBS.scan(self.store)
        listed = (job.without_result(with_cause=query.with_causes) for job in found)
        return sorted(listed, key=lambda job: job.created, reverse=True)

    def _cancel(self, command: messages.CancelJob) -> Job:
        return transact(self.store, partial(jobs.cancel, job_id=command.job)).without_result()

    def _dead_letters(self, _: messages.ListDeadLetters) -> list[DeadLetter]:
        self.collect_dead_letters()
        found = dead_letters.LETTERS.scan(self.store)
        letters = (letter.model_copy(update={"files": []}) for letter in found)
        return sorted(letters, key=lambda letter: letter.at, reverse=True)

    def _retry(self, command: messages.RetryDeadLetter) -> Job:
        self.collect_dead_letters()
        letter, body = dead_letters.read(self.store, command.letter)
        if letter.job:
            start = partial(jobs.restart, job_id=letter.job, body=body, files=letter.files)
        else:  # checked again, as if its sender had sent it now
            again = self.authority.admit_job(body, letter.sender or "")
            start = partial(jobs.submit, command=again, join=False)

        def retry(transaction: Transaction) -> Job:
            dead_letters.drop(transaction, letter.id)
            return start(transaction)

        return self.start_job(retry).without_result()

    def _drop(self, command: messages.DropDeadLetter) -> DeadLetter:
        def drop(transaction: Transaction) -> DeadLetter:
            letter = dead_letters.drop(transaction, command.letter)
            if letter.job and jobs.JOBS.get(transaction, letter.job):
                jobs.abandon(transaction, letter.job)  # or it would wait for ever for this step
            return letter

        self.collect_dead_letters()
        return transact(self.store, drop)


def _keep(delivery: Delivery, transaction: Transaction) -> None:
    # The store lacks only what no worker got to refuse.
    key = dead_letters.letter_id(delivery.body)
    if dead_letters.LETTERS.get(transaction, key):
        return
    job_id = _job_named_in(delivery.body) if delivery.outsider is None else None
    job = jobs.JOBS.get(transaction, job_id) if job_id else None
    if job_id and (job is None or job.ended):
        return
    record = DeadLetter(
        id=key,
        service=job.service if job else "unknown",
        what=job.title if job else "an unread message",
        sender=job.actor if job else delivery.outsider,
        reason=f"it was delivered {MAX_DELIVERIES} times, and no worker could finish with it",
        job=job.id if job else None,
    )
    dead_letters.keep(transaction, record, delivery.body)


def _job_named_in(body: bytes) -> str | None:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return str(json.loads(body)["job"] or "")
    return None

"""The desk: queries about jobs and the installation, which need no service to be running."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from parfocal.bus.port import MAX_DELIVERIES, Delivery
from parfocal.contracts import jobs as messages
from parfocal.contracts.base import Command, Query, content_id, now
from parfocal.contracts.jobs import DeadLetter, Job
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.operations import Beat, GetOverview, Overview
from parfocal.errors import BadInput, Unavailable
from parfocal.store import dead_letters, heartbeats, jobs
from parfocal.store.transaction import Transaction, transact

if TYPE_CHECKING:
    from parfocal.runtime.node import Node


def job_administration(node: "Node") -> dict[type[Query], Callable[[Any], object]]:
    return {
        messages.GetJob: partial(_job, node),
        messages.ListJobs: partial(_jobs, node),
        messages.CancelJob: lambda query: _without_result(
            transact(node.store, partial(jobs.abandon, job_id=query.job))
        ),
        messages.KeepFile: lambda query: node.volume.put_written(query.content.tofile),
        messages.ListDeadLetters: lambda _: _dead_letters(node),
        messages.RetryDeadLetter: partial(_retry, node),
        messages.DropDeadLetter: partial(_drop, node),
        GetOverview: partial(_overview, node),
        Beat: partial(_beat, node),
    }


def _job(node: "Node", query: messages.GetJob) -> Job:
    job = jobs.get_job(node.store, query.job)
    if query.look_for_workers and not (job.ended or job.waiting_for or node.embedded):
        with suppress(Unavailable):  # the job outlasts the broker's absence
            if not node.bus.backlog(job.service).workers:
                return job.model_copy(update={"waiting_for": job.service})
    return job


def _jobs(node: "Node", query: messages.ListJobs) -> list[Job]:
    found = jobs.unfinished(node.store) if query.unfinished else jobs.JOBS.scan(node.store)
    return sorted(map(_without_result, found), key=lambda job: job.created, reverse=True)


def _without_result(job: Job) -> Job:
    return job.model_copy(update={"result": None, "files": []})


def _dead_letters(node: "Node") -> list[DeadLetter]:
    _collect(node)
    letters = (
        one.model_copy(update={"files": []}) for one in dead_letters.LETTERS.scan(node.store)
    )
    return sorted(letters, key=lambda letter: letter.at, reverse=True)


def _collect(node: "Node") -> None:
    """Empty the bus's dead-letter queue. The store lacks only what no worker got to refuse."""

    def keep(letter: Delivery, transaction: Transaction) -> None:
        key = dead_letters.letter_id(letter.body)
        if dead_letters.LETTERS.get(transaction, key):
            return
        job_id = _job_named_in(letter.body) if letter.outsider is None else None
        job = jobs.JOBS.get(transaction, job_id) if job_id else None
        if job_id and (job is None or job.ended):
            return
        record = DeadLetter(
            id=key,
            service=job.service if job else "unknown",
            what=job.title if job else "an unread message",
            sender=job.actor if job else letter.outsider,
            reason=f"it was delivered {MAX_DELIVERIES} times, and no worker could finish with it",
            job=job.id if job else None,
        )
        dead_letters.keep(transaction, record, letter.body)

    node.bus.take_dead_letters(lambda letter: transact(node.store, partial(keep, letter)))


def _job_named_in(body: bytes) -> str | None:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return str(json.loads(body)["job"] or "")
    return None


def _retry(node: "Node", query: messages.RetryDeadLetter) -> Job:
    _collect(node)
    letter, body = dead_letters.read(node.store, query.letter)
    if letter.job:
        start: Callable[[Transaction], Job] = partial(
            jobs.restart, job_id=letter.job, body=body, files=letter.files
        )
    else:  # checked again, as if its sender had sent it now
        command = node.admission.decode(body, letter.sender or "")
        if not isinstance(command, Command):
            raise BadInput(f"{type(command).__name__} is no job")
        start = partial(jobs.submit, command=command, join=False)

    def retry(transaction: Transaction) -> Job:
        dead_letters.drop(transaction, letter.id)
        return start(transaction)

    return _without_result(node.start_job(retry))


def _drop(node: "Node", query: messages.DropDeadLetter) -> DeadLetter:
    def drop(transaction: Transaction) -> DeadLetter:
        letter = dead_letters.drop(transaction, query.letter)
        if letter.job and jobs.JOBS.get(transaction, letter.job):
            jobs.abandon(transaction, letter.job)  # or it would wait for ever for this step
        return letter

    _collect(node)
    return transact(node.store, drop)


def _overview(node: "Node", _: GetOverview) -> Overview:
    from parfocal.operations.overview import overview

    _collect(node)
    return overview(node.store, None if node.embedded else node.bus, node.volume)


def _beat(node: "Node", query: Beat) -> None:
    if not query.pulse.microscope or set(query.pulse.services) - {GATEWAY}:
        raise BadInput("only a microscope's gateway sends its heartbeat")
    heartbeats.beat(
        node.store, query.pulse.model_copy(update={"id": content_id(query.actor)[:12], "at": now()})
    )

"""Jobs, their unfinished steps, and the outbox of steps that the bus has not taken yet.

A step is stored until the transaction that holds its result deletes it. So a step delivered twice
counts once, and a step that was never delivered can be sent again.
"""

import time
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from parfocal.contracts.base import Command, Model, Step, content_id
from parfocal.contracts.jobs import Failure, Job
from parfocal.contracts.wire import encode_message
from parfocal.errors import Unknown
from parfocal.store.arrays import Arrays, Replaced, array_table, pack, unpack
from parfocal.store.port import Reader, Store
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction

LAST = "last step"  # the key of the step that waits for all the others


class StoredStep(Model):
    id: str
    service: str
    body: str
    attempts: int = 0


class Unsent(Model):
    job: str
    step: str
    since: float


JOBS = Table("job", Job)
OUTBOX = Table("outbox", Unsent)
_UNDER_WAY = "jobs under way"  # fingerprint -> id


def steps_of(job_id: str) -> Table[StoredStep]:
    return Table(f"steps/{job_id}", StoredStep)


def get_job(reader: Reader, job_id: str) -> Job:
    if (job := JOBS.get(reader, job_id)) is None:
        raise Unknown(f"there is no job {job_id!r}")
    return job


def under_way(store: Store) -> list[str]:
    return [found.decode() for found in store.get(_UNDER_WAY, store.keys(_UNDER_WAY)) if found]


def submit(transaction: Transaction, command: Command) -> Job:
    """Start a job, or join the one under way that does just the same."""
    fingerprint = content_id(type(command).__name__, command.model_dump_json(exclude={"id"}))
    if same := transaction.get(_UNDER_WAY, [fingerprint])[0]:
        return get_job(transaction, same.decode())
    job = record(transaction, command, fingerprint)
    _post(transaction, job.id, command.id)
    return job


def record(transaction: Transaction, command: Command, fingerprint: str) -> Job:
    job = Job(
        id=command.id,
        title=command.title,
        actor=command.actor,
        service=command.service,
        fingerprint=fingerprint,
        files=command.files(),
    )
    JOBS.put(transaction, job.id, job)
    transaction.put(_UNDER_WAY, fingerprint, job.id.encode())
    steps_of(job.id).put(transaction, command.id, _stored(job, command))
    return job


def split(transaction: Transaction, job: Job, steps: Sequence[Step], last: Step) -> None:
    for step in steps:
        steps_of(job.id).put(transaction, step.id, _stored(job, step))
        _post(transaction, job.id, step.id)
    steps_of(job.id).put(transaction, LAST, _stored(job, last))
    service = (steps[0] if steps else last).service
    _advance(transaction, job.model_copy(update={"total": len(steps), "service": service}))


def add_part(transaction: Transaction, job: Job, number: int, part: Arrays) -> None:
    transaction.put(f"parts/{job.id}", f"{number:09}", pack(part))
    _advance(transaction, job.model_copy(update={"done": job.done + 1}))


def parts(store: Store, job_id: str) -> Iterator[Arrays]:
    """What the job's steps made, in the order of their numbers, one at a time."""
    keys = store.keys(f"parts/{job_id}")
    if len(keys) != get_job(store, job_id).total:  # another delivery of the step has ended the job
        raise Replaced
    for key in keys:
        yield unpack(store.get(f"parts/{job_id}", [key])[0])


def parts_so_far(store: Store, job_id: str, before: int | None = None) -> Iterator[Arrays]:
    """Of the steps that have finished, up to one's number."""
    keys = [key for key in store.keys(f"parts/{job_id}") if before is None or int(key) < before]
    return (unpack(packed) for packed in store.get(f"parts/{job_id}", keys) if packed)


def finish(transaction: Transaction, job: Job, result: JsonValue) -> None:
    _end(transaction, job, state="done", result=result)


def abandon(transaction: Transaction, job_id: str, failure: Failure | None = None) -> Job:
    """End a job as failed or, with no failure, as cancelled. Nothing that it made stays."""
    job = get_job(transaction, job_id)
    if job.state != "done":
        transaction.drop(array_table(job.id))
    if job.ended:
        return job
    return _end(transaction, job, state="failed" if failure else "cancelled", failure=failure)


def repost(transaction: Transaction, job_id: str) -> None:
    """Put every step that is due in the outbox again, for a bus that forgets when it stops."""
    for key in transaction.store.keys(steps_of(job_id).name):
        if key != LAST:
            _post(transaction, job_id, key)


def _stored(job: Job, step: Step) -> StoredStep:
    stamped = step.model_copy(update={"job": job.id, "actor": job.actor})
    return StoredStep(id=step.id, service=step.service, body=encode_message(stamped).decode())


def _post(transaction: Transaction, job_id: str, step_id: str) -> None:
    unsent = Unsent(job=job_id, step=step_id, since=time.time())
    OUTBOX.put(transaction, f"{job_id}/{step_id}", unsent)


def _advance(transaction: Transaction, job: Job) -> None:
    steps = steps_of(job.id)
    if job.done == job.total and (last := steps.get(transaction, LAST)):
        steps.put(transaction, LAST, None)
        steps.put(transaction, last.id, last)
        _post(transaction, job.id, last.id)
        job = job.model_copy(update={"service": last.service})
    JOBS.put(transaction, job.id, job)


def _end(transaction: Transaction, job: Job, **outcome: object) -> Job:
    job = job.model_copy(update={"files": [], **outcome})
    JOBS.put(transaction, job.id, job)
    transaction.put(_UNDER_WAY, job.fingerprint, None)
    transaction.drop(steps_of(job.id).name)
    transaction.drop(f"parts/{job.id}")
    return job

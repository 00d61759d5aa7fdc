"""Jobs, their unfinished steps, and the outbox of steps that the bus has not taken yet.

A step is stored until the transaction that holds its result deletes it. So a step delivered twice
counts once, and a step that was never delivered can be sent again.
"""

import time
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from parfocal.contracts.base import Model, content_id, new_id
from parfocal.contracts.jobs import ROOM, Failure, Job, RecordJob
from parfocal.contracts.message import JobCommand, Operation, Step
from parfocal.contracts.wire import MAX_BODY_BYTES, encode_message
from parfocal.errors import BadInput, Conflict, Unknown
from parfocal.store.arrays import Arrays, Replaced, array_table, pack, unpack
from parfocal.store.port import Reader, Store
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction

LAST = "last step"  # the key of the step that waits for all the others


class StoredStep(Model):
    id: str
    service: str
    body: str
    number: int = 0  # steps are sent in their order
    attempts: int = 0
    operation: Operation | None = None  # of a job's command, for the trail


class Unsent(Model):
    job: str
    step: str
    since: float
    awaits: str = ROOM  # if it is paused


JOBS = Table("job", Job)
OUTBOX = Table("outbox", Unsent)
PAUSED = Table("paused step", Unsent)  # until the store has room, or an outage ends
_COMMANDS = "job command"  # while the job is under way, for a retry of its dead letter
UNDER_WAY = "jobs under way"  # fingerprint -> id


def steps_of(job_id: str) -> Table[StoredStep]:
    """Give the table of a job's unfinished steps."""
    return Table(f"steps/{job_id}", StoredStep)


def arrays_name(job: Job) -> str:
    """Name the arrays that a job leaves. They outlive its record, and may see its id used again."""
    return content_id(job.id, job.created.isoformat())


def get_job(reader: Reader, job_id: str) -> Job:
    """Read a job, or raise `Unknown`."""
    if (job := JOBS.get(reader, job_id)) is None:
        raise Unknown(f"there is no job {job_id!r}")
    return job


def under_way(store: Store) -> list[str]:
    """List the ids of the jobs that have not ended."""
    return [found.decode() for found in store.get(UNDER_WAY, store.keys(UNDER_WAY)) if found]


def unfinished(store: Store) -> list[Job]:
    """Read the jobs that have not ended."""
    return list(JOBS.many(store, under_way(store)).values())


def submit(transaction: Transaction, command: JobCommand, *, join: bool = True) -> Job:
    """Start a job, once for each id. With `join`, one under way that does just the same will do."""
    content = content_id(type(command).__name__, command.model_dump_json(exclude={"id"}))
    fingerprint = content if join else f"{content} {command.id}"
    if known := JOBS.get(transaction, command.id):
        if not known.fingerprint.startswith(content):
            raise Conflict("you have sent another job under this id")
        return known
    if same := transaction.get(UNDER_WAY, [fingerprint])[0]:
        return get_job(transaction, same.decode())
    job = Job(
        id=command.id,
        title=command.title,
        actor=command.actor,
        service=command.service,
        fingerprint=fingerprint,
        files=command.files(),
    )
    if len((first := _stored(job, command)).body.encode()) > MAX_BODY_BYTES:
        raise BadInput(f"the job is past the limit of {MAX_BODY_BYTES >> 20} MiB; split it")
    return _start(transaction, job, first.model_copy(update={"operation": command.as_operation()}))


def restart(transaction: Transaction, job_id: str, body: bytes, files: list[str]) -> Job:
    """Begin a failed job again from its command, or send again the steps of one under way."""
    job = get_job(transaction, job_id)
    if not job.ended:
        repost(transaction, job_id)
    if job.state != "failed":
        return job
    first = StoredStep.model_validate_json(body)
    again = Job(
        **job.model_dump(include={"id", "title", "actor"}),
        service=first.service,
        fingerprint=f"{job.fingerprint.split()[0]} {job.id}",
        files=files,
    )
    return _start(transaction, again, first)


def command_of(reader: Reader, job_id: str) -> bytes:
    """Read a job's stored command, which `restart` needs."""
    return reader.get(_COMMANDS, [job_id])[0] or b""


def operation_of(reader: Reader, job_id: str) -> Operation | None:
    """Read what an unfinished job's command declared."""
    command = command_of(reader, job_id)
    return StoredStep.model_validate_json(command).operation if command else None


def begin_commit(transaction: Transaction, job_id: str) -> Job:
    """Put a job past cancelling, unless it has ended."""
    if not (job := get_job(transaction, job_id)).ended:
        JOBS.put(transaction, job.id, job := job.model_copy(update={"committing": True}))
    return job


def split(transaction: Transaction, job: Job, steps: Sequence[Step], last: Step) -> None:
    """Post a job's numbered steps, and keep `last` until they have all finished."""
    for number, step in enumerate(steps):
        _post(transaction, job.id, _stored(job, step, number))
    steps_of(job.id).put(transaction, LAST, _stored(job, last))
    service = (steps[0] if steps else last).service
    _advance(transaction, job.model_copy(update={"total": len(steps), "service": service}))


def pause(transaction: Transaction, step: Step, awaited: str) -> None:
    """Set a step aside until `resume`. An attempt that met an outage does not count."""
    steps = steps_of(step.job_id)
    if stored := steps.get(transaction, step.id):
        if awaited != ROOM:
            attempts = max(stored.attempts - 1, 0)
            steps.put(transaction, step.id, stored.model_copy(update={"attempts": attempts}))
        unsent = Unsent(job=step.job_id, step=step.id, since=time.time(), awaits=awaited)
        PAUSED.put(transaction, f"{step.job_id}/{step.id}", unsent)
        _note_waiting(transaction, step.job_id, awaited)


def resume(transaction: Transaction, keys: Sequence[str]) -> None:
    """Post paused steps again, by their keys in PAUSED."""
    for key, paused in PAUSED.many(transaction, keys).items():
        PAUSED.put(transaction, key, None)
        if step := steps_of(paused.job).get(transaction, paused.step):
            _post(transaction, paused.job, step)
            if paused.awaits == ROOM:  # an outage has ended only once a step succeeds
                _note_waiting(transaction, paused.job, None)


def add_part(transaction: Transaction, job: Job, number: int, part: Arrays) -> None:
    """Store what a numbered step made, and count the step as done."""
    transaction.put(f"parts/{job.id}", f"{number:09}", pack(part))
    _advance(transaction, job.model_copy(update={"done": job.done + 1}))


def parts(store: Store, job_id: str) -> Iterator[Arrays]:
    """Read what the job's steps made, in the order of their numbers, one at a time."""
    keys = store.keys(f"parts/{job_id}")
    if len(keys) != get_job(store, job_id).total:  # another delivery of the step has ended the job
        raise Replaced
    for key in keys:
        yield unpack(store.get(f"parts/{job_id}", [key])[0])


def parts_so_far(store: Store, job_id: str, before: int | None = None) -> Iterator[Arrays]:
    """Read the parts of the steps that have finished, up to one's number."""
    keys = [key for key in store.keys(f"parts/{job_id}") if before is None or int(key) < before]
    return (unpack(packed) for packed in store.get(f"parts/{job_id}", keys) if packed)


def finish(transaction: Transaction, job: Job, result: JsonValue) -> None:
    """End a job with its result, once the trail has the change that it made."""
    operation = None if job.committing else operation_of(transaction, job.id)
    if operation and operation.policy.action == "changed":
        _post(transaction, job.id, _stored(job, record := RecordJob(operation=operation)))
        changes = {"result": result, "committing": True, "service": record.service}
        JOBS.put(transaction, job.id, job.model_copy(update=changes))
    else:
        _end(transaction, job, state="done", result=result)


def cancel(transaction: Transaction, job_id: str) -> Job:
    """Cancel a job, unless it has ended or is making its change."""
    job = get_job(transaction, job_id)
    return job if job.committing else abandon(transaction, job_id)


def abandon(transaction: Transaction, job_id: str, failure: Failure | None = None) -> Job:
    """End a job as failed or, with no failure, as cancelled. Nothing that it made stays."""
    job = get_job(transaction, job_id)
    if job.state != "done":
        transaction.drop(array_table(arrays_name(job)))
    if job.ended:
        return job
    return _end(transaction, job, state="failed" if failure else "cancelled", failure=failure)


def repost(transaction: Transaction, job_id: str) -> None:
    """Put every step that is due in the outbox again, for a bus that forgets when it stops."""
    for key in transaction.store.keys(OUTBOX.name):
        if key.startswith(f"{job_id}/"):
            OUTBOX.put(transaction, key, None)
    steps = steps_of(job_id)
    due = [key for key in transaction.store.keys(steps.name) if key != LAST]
    for step in steps.many(transaction, due).values():
        _post(transaction, job_id, step)


def go_on(transaction: Transaction, job_id: str) -> None:
    """Put a restored job under way again, unless it has ended since."""
    if not (job := get_job(transaction, job_id)).ended:
        transaction.put(UNDER_WAY, job.fingerprint, job.id.encode())
        repost(transaction, job_id)


def _start(transaction: Transaction, job: Job, first: StoredStep) -> Job:
    JOBS.put(transaction, job.id, job)
    transaction.put(UNDER_WAY, job.fingerprint, job.id.encode())
    transaction.put(_COMMANDS, job.id, first.model_dump_json().encode())
    _post(transaction, job.id, first)
    return job


def _stored(job: Job, step: Step, number: int = 0) -> StoredStep:
    body = encode_message(step.model_copy(update={"job": job.id, "actor": job.actor})).decode()
    return StoredStep(id=step.id, service=step.service, body=body, number=number)


def _post(transaction: Transaction, job_id: str, step: StoredStep) -> None:
    steps_of(job_id).put(transaction, step.id, step)
    unsent = Unsent(job=job_id, step=step.id, since=time.time())
    # A key of its own each time, so that clearing one sending never clears the next.
    OUTBOX.put(transaction, f"{job_id}/{step.number:09}/{new_id()[:8]}", unsent)


def _note_waiting(transaction: Transaction, job_id: str, waiting_for: str | None) -> None:
    JOBS.put(transaction, job_id, get_job(transaction, job_id).waiting(waiting_for))


def _advance(transaction: Transaction, job: Job) -> None:
    steps = steps_of(job.id)
    if job.done == job.total and (last := steps.get(transaction, LAST)):
        steps.put(transaction, LAST, None)
        _post(transaction, job.id, last)
        job = job.model_copy(update={"service": last.service})
    JOBS.put(transaction, job.id, job)


def _end(transaction: Transaction, job: Job, **outcome: object) -> Job:
    job = job.model_copy(update={"files": [], "waiting_for": None, **outcome})
    JOBS.put(transaction, job.id, job)
    transaction.put(UNDER_WAY, job.fingerprint, None)
    transaction.put(_COMMANDS, job.id, None)
    transaction.drop(steps_of(job.id).name)
    transaction.drop(f"parts/{job.id}")
    return job

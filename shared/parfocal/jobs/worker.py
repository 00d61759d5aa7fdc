"""The one loop around every step's handler: authorisation, idempotence, retries and failure."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from pydantic_core import to_jsonable_python

from parfocal.bus.port import Acknowledgement, Delivery
from parfocal.contracts import wire
from parfocal.contracts.jobs import OUTAGE, ROOM, DeadLetter
from parfocal.contracts.message import JobCommand, Message, Operation, Step
from parfocal.errors import BadInput, Outage, ParfocalError, Unavailable, public_error
from parfocal.jobs.outbox import Outbox
from parfocal.jobs.outcomes import Outcome, Part, Split
from parfocal.store import dead_letters, jobs
from parfocal.store.port import Store
from parfocal.store.transaction import Transaction, transact

log = logging.getLogger(__name__)
current_job: ContextVar[str | None] = ContextVar("job", default=None)  # for the logs
MAX_ATTEMPTS = 5
RETRY_PAUSE_S = 0.2
# Steps that were in hand when a process died take turns, so that a deadly one takes no other's
# last attempts with it.
SUSPECT_AFTER = 2
_suspects = threading.Lock()


class Authority(Protocol):
    """What jobs need of `runtime.authorisation`."""

    def admit_job(self, body: bytes, sender: str) -> JobCommand: ...

    def authorise[Kind: Message](self, message: Kind) -> Kind: ...

    def record_failure(self, operation: Operation, actor: str, error: str) -> None: ...


@dataclass(frozen=True)
class Worker:
    name: str
    handlers: Mapping[type[Step], Callable[[Any], Outcome]]
    store: Store
    outbox: Outbox
    authority: Authority
    timing: Callable[[str], AbstractContextManager[None]]  # of one type of step
    closing: threading.Event

    def __call__(self, delivery: Delivery) -> Acknowledgement:
        while True:
            try:
                return self._take(delivery)
            except Unavailable as error:
                # The store is away or full. That is not the job's fault, so it costs no delivery.
                log.warning("%s waits: %s", self.name, error)
                if self.closing.wait(1):
                    raise
            finally:
                current_job.set(None)

    def _take(self, delivery: Delivery) -> Acknowledgement:
        try:
            step = self._decode(delivery)
            current_job.set(step.job_id)
            if isinstance(step, JobCommand) and step.job is None:  # published straight to the queue
                job = self.outbox.transact(partial(jobs.submit, command=step, join=False))
                return Acknowledgement(reply=wire.encode_reply(job))
        except BadInput as error:
            transact(self.store, partial(self._refuse, delivery, error))
            with suppress(BadInput), self.timing("unusable"):
                raise
            log.warning("%s dead-lettered a message that it could not use", self.name)
            return Acknowledgement(accepted=False, reply=wire.encode_failure(error))
        return Acknowledgement(accepted=self._attempt(step, delivery))

    def _decode(self, delivery: Delivery) -> Step:
        if delivery.outsider is not None:
            return self.authority.admit_job(delivery.body, delivery.outsider)
        step = wire.decode_message(delivery.body, self.handlers)
        if not isinstance(step, JobCommand) and step.job is None:
            raise BadInput("malformed message: a step must name its job")
        return step

    def _refuse(self, delivery: Delivery, error: BadInput, transaction: Transaction) -> None:
        record = DeadLetter(
            id=dead_letters.letter_id(delivery.body),
            service=self.name,
            what="a refused message",
            sender=delivery.outsider,
            reason=str(error),
        )
        dead_letters.keep(transaction, record, delivery.body)

    def _attempt(self, step: Step, delivery: Delivery) -> bool:
        """Try a step, and give False if it has used up its attempts."""
        if (stored := jobs.steps_of(step.job_id).get(self.store, step.id)) is None:
            return True
        if step.bulky and not self.store.usage().has_room:
            transact(self.store, partial(jobs.pause, step=step, awaited=ROOM))
            return True
        with _suspects if stored.attempts >= SUSPECT_AFTER else nullcontext():
            return self._run(step, delivery)

    def _run(self, step: Step, delivery: Delivery) -> bool:
        failure: ParfocalError = Unavailable(f"{self.name} died each time it took up the job")
        while attempt := transact(self.store, partial(_begin, step)):
            if attempt > MAX_ATTEMPTS:
                self._fail(step, failure, partial(_dead_letter, step, delivery, failure))
                return False
            try:
                with self.timing(type(step).__name__):
                    outcome = self.handlers[type(step)](self.authority.authorise(step))
                    self.outbox.transact(partial(_complete, step, outcome))
                log.info("%s did %s", self.name, type(step).__name__)
                break
            except BadInput as error:
                self._fail(step, error)
                break
            except Outage as error:
                self._set_aside(step, error)
                break
            except Exception as error:
                failure = public_error(error, self.name)
                log.warning("attempt %d at %s failed", attempt, type(step).__name__)
                self.closing.wait(RETRY_PAUSE_S * attempt)
        return True

    def _set_aside(self, step: Step, outage: Outage) -> None:
        # The worker goes on to other steps, one of which may be what this one waits for.
        log.warning("%s waits for an outage to end", type(step).__name__)
        while True:
            try:
                pause = partial(jobs.pause, step=step, awaited=f"{OUTAGE}: {outage}")
                return transact(self.store, pause)
            except Outage:
                if self.closing.wait(1):
                    raise

    def _fail(
        self,
        step: Step,
        error: ParfocalError,
        first: Callable[[Transaction], None] = lambda _: None,
    ) -> None:
        def fail(transaction: Transaction) -> None:
            # Unless a second delivery has succeeded meanwhile.
            if jobs.steps_of(step.job_id).get(transaction, step.id):
                first(transaction)
                jobs.abandon(transaction, step.job_id, failure)

        failure = wire.failure_of(error)
        log.warning("the job failed: %s", failure.error)
        if operation := jobs.operation_of(self.store, step.job_id):
            self.authority.record_failure(operation, step.actor, failure.error)
        transact(self.store, fail)


def _begin(step: Step, transaction: Transaction) -> int:
    """Count the attempt before making it, since it may kill the process. 0 if nothing is to do."""
    steps = jobs.steps_of(step.job_id)
    if (stored := steps.get(transaction, step.id)) is None:
        return 0
    steps.put(transaction, step.id, stored.model_copy(update={"attempts": stored.attempts + 1}))
    if (job := jobs.get_job(transaction, step.job_id)).state == "queued":
        jobs.JOBS.put(transaction, job.id, job.model_copy(update={"state": "running"}))
    return stored.attempts + 1


def _complete(step: Step, outcome: Outcome, transaction: Transaction) -> None:
    job = jobs.get_job(transaction, step.job_id).waiting(None)
    steps = jobs.steps_of(job.id)
    if job.ended:
        jobs.abandon(transaction, job.id)  # clears what the step stored after a cancel
    elif steps.get(transaction, step.id):
        steps.put(transaction, step.id, None)
        if isinstance(outcome, Split):
            jobs.split(transaction, job, outcome.steps, outcome.last)
        elif isinstance(outcome, Part):
            jobs.add_part(transaction, job, outcome.number, outcome.arrays)
        else:
            jobs.finish(transaction, job, to_jsonable_python(outcome.write(transaction)))


def _dead_letter(
    step: Step, delivery: Delivery, error: ParfocalError, transaction: Transaction
) -> None:
    job = jobs.get_job(transaction, step.job_id)
    record = DeadLetter(
        id=dead_letters.letter_id(delivery.body),
        service=step.service,
        what=job.title,
        sender=job.actor,
        reason=str(error),
        job=job.id,
        files=job.files,
    )
    dead_letters.keep(transaction, record, jobs.command_of(transaction, job.id))

"""The one loop around every step's handler: admission, idempotence, retries and failure."""

import logging
import threading
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial

from pydantic_core import to_jsonable_python

from parfocal.bus.port import Acknowledgement, Delivery
from parfocal.contracts import wire
from parfocal.contracts.base import Command, Step
from parfocal.contracts.jobs import DeadLetter
from parfocal.errors import BadInput, ParfocalError, Unavailable
from parfocal.jobs.outbox import Outbox
from parfocal.runtime.authorisation import Admission
from parfocal.runtime.dispatch import public_error
from parfocal.runtime.meter import Meter
from parfocal.runtime.service import Outcome, Part, Service, Split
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


class Worker:
    def __init__(
        self,
        name: str,
        service: Service,
        store: Store,
        outbox: Outbox,
        admission: Admission,
        meter: Meter,
        closing: threading.Event,
    ) -> None:
        self._name, self._handlers = name, service.steps
        self._store, self._outbox = store, outbox
        self._admission, self._meter, self._closing = admission, meter, closing

    def __call__(self, letter: Delivery) -> Acknowledgement:
        while True:
            try:
                return self._take(letter)
            except Unavailable as error:
                # The store is away or full. That is not the job's fault, so it costs no delivery.
                log.warning("%s waits: %s", self._name, error)
                if self._closing.wait(1):
                    raise
            finally:
                current_job.set(None)

    def _take(self, letter: Delivery) -> Acknowledgement:
        try:
            step = self._decode(letter)
            current_job.set(step.job_id)
            if isinstance(step, Command) and step.job is None:  # published straight to the queue
                job = self._outbox.transact(partial(jobs.submit, command=step, join=False))
                return Acknowledgement(reply=wire.encode_reply(job))
        except BadInput as error:
            transact(self._store, partial(self._refuse, letter, error))
            self._meter.observe(self._name, "step", "unusable", 0, "refused")
            log.warning("%s dead-lettered a message that it could not use", self._name)
            return Acknowledgement(accepted=False, reply=wire.encode_failure(error))
        return Acknowledgement(accepted=self._attempt(step, letter))

    def _decode(self, letter: Delivery) -> Step:
        if letter.outsider is None:
            step = wire.decode_message(letter.body, self._handlers)
            if not isinstance(step, Command) and step.job is None:
                raise BadInput("malformed message: a step must name its job")
            return step
        command = self._admission.decode(letter.body, letter.outsider)
        if not isinstance(command, Command) or type(command) not in self._handlers:
            raise BadInput(f"{type(command).__name__} is no job for {self._name}")
        return command

    def _refuse(self, letter: Delivery, error: BadInput, transaction: Transaction) -> None:
        record = DeadLetter(
            id=dead_letters.letter_id(letter.body),
            service=self._name,
            what="a refused message",
            sender=letter.outsider,
            reason=str(error),
        )
        dead_letters.keep(transaction, record, letter.body)

    def _attempt(self, step: Step, letter: Delivery) -> bool:
        """False if the step has used up its attempts."""
        if (stored := jobs.steps_of(step.job_id).get(self._store, step.id)) is None:
            return True
        if step.bulky and not self._store.usage().has_room:
            transact(self._store, partial(jobs.pause, step=step))
            return True
        with _suspects if stored.attempts >= SUSPECT_AFTER else nullcontext():
            return self._run(step, letter)

    def _run(self, step: Step, letter: Delivery) -> bool:
        failure: ParfocalError = Unavailable(f"{self._name} died each time it took up the job")
        while attempt := transact(self._store, partial(_begin, step)):
            if attempt > MAX_ATTEMPTS:
                self._fail(step, failure, partial(_dead_letter, step, letter, failure))
                return False
            try:
                with self._meter.timing(self._name, "step", type(step).__name__):
                    outcome = self._handlers[type(step)](step)
                    self._outbox.transact(partial(_complete, step, outcome))
                log.info("%s did %s", self._name, type(step).__name__)
                break
            except BadInput as error:
                self._fail(step, error)
                break
            except Exception as error:
                failure = public_error(error, self._name)
                log.warning("attempt %d at %s failed", attempt, type(step).__name__)
                self._closing.wait(RETRY_PAUSE_S * attempt)
        return True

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
                jobs.abandon(transaction, step.job_id, wire.failure_of(error))

        log.warning("the job failed: %s", type(error).__name__)
        transact(self._store, fail)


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
    job = jobs.get_job(transaction, step.job_id)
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
    step: Step, letter: Delivery, error: ParfocalError, transaction: Transaction
) -> None:
    job = jobs.get_job(transaction, step.job_id)
    record = DeadLetter(
        id=dead_letters.letter_id(letter.body),
        service=step.service,
        what=job.title,
        sender=job.actor,
        reason=str(error),
        job=job.id,
        files=job.files,
    )
    dead_letters.keep(transaction, record, jobs.command_of(transaction, job.id))

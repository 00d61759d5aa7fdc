"""The one loop around every handler: decoding, deadlines, idempotence, retries and failure."""

import logging
import threading
import time
import traceback
from collections.abc import Callable

from pydantic_core import to_jsonable_python

from parfocal.bus import parcels
from parfocal.bus.service import Context, Outcome, Part, Service, Split
from parfocal.contracts import wire
from parfocal.contracts.base import Command, Step
from parfocal.errors import BadInput, ParfocalError, Unavailable
from parfocal.store import jobs
from parfocal.store.arrays import Replaced
from parfocal.store.transaction import Transaction, transact

log = logging.getLogger(__name__)
MAX_ATTEMPTS = 5
RETRY_PAUSE_S = 0.2


class Worker:
    def __init__(
        self,
        name: str,
        service: Service,
        context: Context,
        relay: Callable[[], None],
        closing: threading.Event,
    ) -> None:
        self._name = name
        self._service = service
        self._store = context.store
        self._volume = context.volume
        self._relay = relay
        self._closing = closing

    def answer(self, body: bytes) -> bytes:
        try:
            query = wire.decode_message(parcels.unwrap(self._volume, body), self._service.queries)
            if query.deadline is not None and time.time() > query.deadline:
                raise Unavailable(f"the request expired before {self._name} could take it")
            handle = self._service.queries[type(query)]
            try:
                result = handle(query)
            except Replaced:
                result = handle(query)
            return parcels.wrap(self._volume, wire.encode_reply(result))
        except Exception as error:
            return wire.encode_failure(public_error(error, self._name))

    def work(self, body: bytes) -> bool:
        try:
            step = wire.decode_message(body, self._service.steps)
            if not isinstance(step, Command) and step.job is None:
                raise BadInput("malformed message: a step must name its job")
        except BadInput as error:
            log.warning("%s dead-lettered a %s", self._name, error)
            return False
        while True:
            try:
                return self._attempt(step)
            except Unavailable as error:
                # The store is away. That is not the job's fault, so it costs no delivery.
                log.warning("job %s waits: %s", step.job_id, error)
                if self._closing.wait(1):
                    raise

    def _attempt(self, step: Step) -> bool:
        """False if the step has used up its attempts."""
        failure: ParfocalError = Unavailable(f"{self._name} died each time it took up the job")
        while attempt := transact(self._store, lambda transaction: _begin(transaction, step)):
            if attempt > MAX_ATTEMPTS:
                self._fail(step, failure)
                return False
            try:
                self._run(step)
                break
            except BadInput as error:
                self._fail(step, error)
                break
            except Exception as error:
                failure = public_error(error, self._name)
                self._closing.wait(RETRY_PAUSE_S * attempt)
        self._relay()
        return True

    def _run(self, step: Step) -> None:
        outcome = self._service.steps[type(step)](step)
        transact(self._store, lambda transaction: _complete(transaction, step, outcome))

    def _fail(self, step: Step, error: ParfocalError) -> None:
        def fail(transaction: Transaction) -> None:
            # Unless a second delivery has succeeded meanwhile.
            if jobs.steps_of(step.job_id).get(transaction, step.id):
                jobs.abandon(transaction, step.job_id, wire.failure_of(error))

        log.warning("job %s failed: %s", step.job_id, type(error).__name__)
        transact(self._store, fail)


def public_error(error: Exception, service: str) -> ParfocalError:
    """What the caller is told. A bug's words are not logged: they may be a patient's."""
    if isinstance(error, ParfocalError):
        return error
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s in %s\n%s", type(error).__name__, service, frames)
    return Unavailable(f"{service} failed: {type(error).__name__}: {error}".splitlines()[0])


def _begin(transaction: Transaction, step: Step) -> int:
    """Count the attempt before making it, since it may kill the process. 0 if nothing is to do."""
    steps = jobs.steps_of(step.job_id)
    job = jobs.JOBS.get(transaction, step.job_id)
    if job is None and isinstance(step, Command):  # published straight to the queue
        job = jobs.record(transaction, step, fingerprint=step.id)
    if job is None or (stored := steps.get(transaction, step.id)) is None:
        return 0
    steps.put(transaction, step.id, stored.model_copy(update={"attempts": stored.attempts + 1}))
    if job.state == "queued":
        jobs.JOBS.put(transaction, job.id, job.model_copy(update={"state": "running"}))
    return stored.attempts + 1


def _complete(transaction: Transaction, step: Step, outcome: Outcome) -> None:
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

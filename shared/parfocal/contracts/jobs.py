"""Durable work, as its owner sees it."""

from datetime import datetime
from typing import ClassVar, Literal, Self

from pydantic import Field, JsonValue

from parfocal.contracts.base import Id, Mask, Model, now
from parfocal.contracts.cases import RECORDS
from parfocal.contracts.message import (
    ADMINISTRATOR,
    EITHER,
    STAFF,
    Account,
    Command,
    JobCommand,
    Operation,
    Query,
    Step,
    Subject,
    public,
)

ADMINISTRATION = "desk"  # of jobs; programs know its queue by this name
ROOM = "room in the store"
OUTAGE = "the end of an outage"


class Failure(Model):
    error: str  # the name of a class in parfocal.errors
    message: str
    # Of an `Unavailable` that ends by itself.
    cause: Literal["Outage", "Rebuilding"] | None = Field(None, exclude_if=lambda one: not one)


class Job(Model):
    id: str
    title: str
    actor: str
    fingerprint: str  # of the command, so that asking twice joins the job under way
    service: str  # the one whose turn it is
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    done: int = 0
    total: int = 0  # steps that the job was split into
    files: list[str] = Field(default_factory=list)  # that a sweep must spare meanwhile
    result: JsonValue = None
    failure: Failure | None = None
    waiting_for: str | None = None  # a service that is not running, ROOM, or OUTAGE and its cause
    committing: bool = False  # its change is being made, so it can no longer be cancelled
    created: datetime = Field(default_factory=now)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def waiting(self, awaited: str | None) -> Job:
        return self.model_copy(update={"waiting_for": awaited})

    def without_result(self, *, with_cause: bool = False) -> Job:
        """Leave out what may be a patient's. The cause of a failure can quote names."""
        failure = self.failure
        if failure and not with_cause:
            failure = Failure(error=failure.error, message="its sender was told why")
        return self.model_copy(update={"result": None, "files": [], "failure": failure})


class Progress(Model):
    title: str
    done: int
    total: int
    job: str | None = None
    waiting_for: str | None = None  # as its job's


class DeadLetter(Model):
    """A message that was refused, or a job that ran out of attempts."""

    id: str
    service: str
    what: str
    sender: str | None
    reason: str
    job: str | None = None
    files: list[str] = Field(default_factory=list)  # that a retry will need
    at: datetime = Field(default_factory=now)


class AdministrationQuery(Query):
    """Needs only the store and the bus, so any process that has them answers it for itself."""

    service: ClassVar = ADMINISTRATION


class AdministrationCommand(Command):
    service: ClassVar = ADMINISTRATION


@public(Job, (*STAFF, "owner"))
class GetJob(AdministrationQuery):
    """A job's state and progress, and its result once it is done."""

    job: Id
    look_for_workers: bool = False  # to fill in `waiting_for`, at the cost of asking the broker

    def subject(self) -> Subject:
        return Subject(job=self.job)


@public(list[Job], EITHER)
class ListJobs(AdministrationQuery):
    """The newest first, without their results."""

    unfinished: bool = False
    with_causes: bool = True  # of failures; only the staff get them

    def narrowed_to(self, account: Account, library_id: str | None = None) -> Self:
        return self.model_copy(update={"with_causes": False})


@public(str, (*STAFF, "microscope"))
class KeepFile(AdministrationCommand):
    """Store a file for a job to name, and get its id."""

    content: Mask = Field(repr=False)


@public(Job, (*ADMINISTRATOR, "owner"), "changed", "cancelled job {job}")
class CancelJob(AdministrationCommand):
    """Nothing of a cancelled job is kept. One that has ended, or is committing, stays as it is."""

    job: Id

    def subject(self) -> Subject:
        return Subject(job=self.job)


@public(list[DeadLetter], EITHER, "saw", "the dead letters")
class ListDeadLetters(AdministrationQuery):
    """The newest first."""


@public(Job, ADMINISTRATOR, "changed", "retried dead letter {letter}")
class RetryDeadLetter(AdministrationCommand):
    """Start its job again."""

    letter: Id


@public(DeadLetter, ADMINISTRATOR, "changed", "dropped dead letter {letter}")
class DropDeadLetter(AdministrationCommand):
    """Forget it."""

    letter: Id


class RecordJob(Step):
    """The last step of a job that has changed only the store: its entry in the trail."""

    service: ClassVar = RECORDS

    operation: Operation


class Swept(Model):
    files: int
    bytes: int


@public(Swept, ADMINISTRATOR, "changed", "swept unused files")
class Sweep(JobCommand):
    service: ClassVar = "feature-indexer"
    title: ClassVar = "sweep unused files"

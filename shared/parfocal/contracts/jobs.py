"""Durable work, as its owner sees it."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from parfocal.contracts.base import Command, Id, Mask, Model, Query, now

DESK = "desk"
ROOM = "room in the store"


class Failure(Model):
    error: str  # the name of a class in parfocal.errors
    message: str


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
    waiting_for: str | None = None  # a service that is not running, or ROOM
    created: datetime = Field(default_factory=now)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class Progress(Model):
    title: str
    done: int
    total: int
    job: str | None = None
    waiting_for: str | None = None  # a service that is not running, or ROOM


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

    service: ClassVar = DESK


class GetJob(AdministrationQuery):
    """A job's state and progress, and its result once it is done."""

    job: Id
    look_for_workers: bool = False  # to fill in `waiting_for`, at the cost of asking the broker


class ListJobs(AdministrationQuery):
    """The newest first, without their results."""

    unfinished: bool = False


class KeepFile(AdministrationQuery):
    """Store a file for a job to name, and get its id."""

    content: Mask = Field(repr=False)


class CancelJob(AdministrationQuery):
    """Nothing of a cancelled job is kept. One that has ended stays as it is."""

    job: Id


class ListDeadLetters(AdministrationQuery):
    """The newest first."""


class RetryDeadLetter(AdministrationQuery):
    """Start its job again."""

    letter: Id


class DropDeadLetter(AdministrationQuery):
    """Forget it."""

    letter: Id


class Sweep(Command):
    service: ClassVar = "feature-indexer"
    title: ClassVar = "sweep unused files"


class Swept(Model):
    files: int
    bytes: int

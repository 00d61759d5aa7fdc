"""Durable work, as its owner sees it."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from parfocal.contracts.base import Command, Model, now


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
    created: datetime = Field(default_factory=now)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class Progress(Model):
    title: str
    done: int
    total: int
    job: str | None = None
    waiting_for: str | None = None  # a service that is not running


class Sweep(Command):
    service: ClassVar = "feature-indexer"
    title: ClassVar = "sweep unused files"


class Swept(Model):
    files: int
    bytes: int

"""How an installation is doing. Nothing here is a patient's."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from parfocal.contracts.base import FileId, Id, Model, Name, now
from parfocal.contracts.jobs import AdministrationQuery

RECENT_S = 300  # what rates, latencies and failures are taken over


class Work(Model):
    """What one process did lately with one type of message."""

    service: Name
    type: Name
    count: int
    refused: int  # as bad input
    failed: int
    median_s: float
    slow_s: float  # the 95th percentile


class Heartbeat(Model):
    """A serving process's sign of life."""

    id: Id
    host: Name
    version: Name
    services: list[Name] = Field(max_length=20)
    microscope: Name | None = None
    started: datetime
    at: datetime = Field(default_factory=now)
    work: list[Work] = Field([], max_length=500)


class Queue(Model):
    """The durable work of one service."""

    service: str
    workers: int  # processes
    depth: int  # steps that wait or are in hand
    age_s: float  # of the oldest job that it has yet to finish; 0 for none


class Storage(Model):
    place: Literal["store", "volume"]
    used_bytes: int
    limit_bytes: int | None  # None for a Redis with no maxmemory


class MicroscopeState(Model):
    name: str
    up: bool
    last_heard: datetime


class Finding(Model):
    severity: Literal["fault", "warning"]
    what: str
    remedy: str


class Overview(Model):
    at: datetime = Field(default_factory=now)
    embedded: bool
    processes: list[Heartbeat]  # those that are alive
    queues: list[Queue]
    microscopes: list[MicroscopeState]
    storage: list[Storage]
    dead_letters: int
    paused_steps: int  # of imports that wait for room in the store
    last_backup: datetime | None
    findings: list[Finding]  # what `parfocal doctor` says, faults first


class GetOverview(AdministrationQuery):
    """How the installation is doing."""


class Beat(AdministrationQuery):
    """The heartbeat of a gateway, which cannot reach the store."""

    pulse: Heartbeat


class Backup(Model):
    """One backup in a backup folder."""

    store: str  # the identity of the store that it was made from
    version: str  # of Parfocal
    made: datetime
    records: FileId  # the store, as one SQLite file
    listing: FileId  # of its files, one a line
    files: int
    lost_files: list[str]  # that were missing or damaged when it was made

    @property
    def name(self) -> str:
        return f"{self.made:%Y-%m-%dT%H-%M-%S.%f}Z"

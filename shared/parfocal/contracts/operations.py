"""How an installation is doing. Nothing here is a patient's."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field

from parfocal.contracts.base import FileId, Id, Model, Name, now
from parfocal.contracts.cases import RECORDS, Erasure, RecordsQuery
from parfocal.contracts.jobs import AdministrationCommand, AdministrationQuery
from parfocal.contracts.libraries import Problem
from parfocal.contracts.message import (
    EITHER,
    Command,
    Query,
    Request,
    internal,
    public,
)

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
    place: Literal["store", "database", "volume"]
    used_bytes: int
    limit_bytes: int | None  # None for a Redis with no maxmemory, and for the database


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


@public(Overview, EITHER)
class GetOverview(AdministrationQuery):
    """How the installation is doing."""


@public(None, ("microscope",))
class Beat(AdministrationCommand):
    """The heartbeat of a gateway, which cannot reach the store."""

    pulse: Heartbeat  # under the name that released gateways send


class RecordsStatus(Model):
    identity: str  # tells this database from any other
    used_bytes: int
    durable: bool  # a commit survives a power cut
    has_records: bool
    newest_file: str | None  # a slide's
    last_erasure: datetime | None
    other_claim: str | None  # the file by which another database claims the volume


@internal(RecordsStatus)
class GetRecordsStatus(RecordsQuery):
    direct: ClassVar = True

    def patience_s(self, timeout_s: float) -> float:
        return min(timeout_s, 5)  # so that monitoring still answers


@internal(dict[str, str])
class FindFiles(RecordsQuery):
    """Those of these files that a record names, each with words for that record."""

    direct: ClassVar = True

    digests: list[str]
    to_delete: bool = False  # refused if another database has used the volume


class Backup(Model):
    """One backup in a backup folder."""

    store: str  # the identity of the store that it was made from
    database: str | None = None  # the same of the database; None in store format 1
    version: str  # of Parfocal
    made: datetime
    records: FileId  # the store, as one SQLite file
    clinical_records: FileId | None = None  # the database, as another
    listing: FileId  # of its files, sorted, one a line
    files: int
    lost_files: list[str]  # missing or damaged when it was made, or when it was restored

    @property
    def name(self) -> str:
        return f"{self.made:%Y-%m-%dT%H-%M-%S.%f}Z"


class Restored(Backup):
    problems: list[Problem]  # for each lost file, whose it was
    erased_cases: int  # left out, since they were erased after it was made
    disabled_accounts: list[str]  # that arrived so


class Transfer(Request):
    """About a copy of the records, in a folder of the volume's `transit`."""

    service: ClassVar = RECORDS
    direct: ClassVar = True
    DATABASE: ClassVar = "records.sqlite"
    STORE: ClassVar = "store.sqlite"
    FILES: ClassVar = "files.txt"  # that the copy's records name, sorted

    folder: Id

    def patience_s(self, timeout_s: float) -> float:
        return 24 * 3600  # it takes as long as the records are large


@internal(str, "saw", "all records, for a backup")
class ExportRecords(Transfer, Query):
    """Answered with the database's identity."""


class Rehearsal(Model):
    erasures: list[Erasure]  # for the copy of the store
    clashes: list[str]


@internal(Rehearsal)
class PrepareImport(Transfer, Query):
    """Upgrade the copy, erase from it what was erased since, and compare it with the database."""

    backup: Backup
    erasures: dict[str, datetime]  # that its folder knows of


@internal(list[str], "changed", "restored the backup {backup.name}")
class ImportRecords(Transfer, Command):
    """Answered with the accounts that arrived disabled."""

    backup: Backup

"""Cases, which slides and cells can belong to."""

from datetime import datetime
from typing import ClassVar

from pydantic import Field

from parfocal.contracts.base import Model, Name, content_id, folded, now
from parfocal.contracts.message import (
    ADMINISTRATOR,
    PEOPLE,
    SHARED,
    STAFF,
    Command,
    JobCommand,
    Query,
    internal,
    public,
)

RECORDS = "case-records"


def case_id(accession: str) -> str:
    """Derive a case's id from its accession number, which never changes."""
    return content_id("case", folded(accession))


class Case(Model):
    id: str
    accession: str
    patient: str | None
    former_patients: list[str] = Field(default_factory=list)  # corrected since, the first first
    opened_by: str
    opened: datetime = Field(default_factory=now)


class RecordsQuery(Query):
    service: ClassVar = RECORDS


class RecordsCommand(Command):
    service: ClassVar = RECORDS


class Commit(RecordsCommand):
    """The change that a job ends in. Sent again under its id, it only gives the same reply."""


@public(Case, STAFF, "changed")
class AddCase(RecordsCommand):
    accession: Name
    patient: Name | None = None
    replace: bool = False

    def words(self) -> str:
        return "set the patient" if self.replace else "opened a case"


@public(Case, SHARED, "saw")
class GetCase(RecordsQuery):
    accession: Name


@public(list[Case], STAFF, "saw", "the list of cases")
class ListCases(RecordsQuery):
    pass


class Erased(Model):
    slides: int = 0
    marks: int = 0
    screens: int = 0
    saved_results: int = 0
    cells: int = 0
    files: int = 0


@public(Erased, ADMINISTRATOR, "changed", "erased")
class EraseCase(JobCommand):
    """Remove a case for good, with its pixels, vectors and records."""

    service: ClassVar = "feature-indexer"
    title: ClassVar = "erase a case"

    accession: Name


class Erasure(Model):
    """What is left to delete once a case's records have gone. It is kept until that is done."""

    case_id: str
    at: datetime = Field(default_factory=now)
    erased: Erased = Erased()
    files: list[str] = Field(default_factory=list)
    maps: list[str] = Field(default_factory=list)
    ids: list[str] = Field(default_factory=list)  # by which a job can refer to the case
    names: list[str] = Field(default_factory=list)  # of its slides


@internal(Erasure, "changed", EraseCase.policy.words)
class EraseRecords(RecordsCommand):
    accession: Name


@internal(list[Erasure])
class ListUnfinishedErasures(RecordsQuery):
    pass


@internal(None)
class FinishErasure(RecordsCommand):
    case_id: str


@internal(dict[str, datetime])
class ListErasures(RecordsQuery):
    """When each erased case was erased, by its id."""

    direct: ClassVar = True


@public(int, PEOPLE)
class CountErasures(RecordsQuery):
    """So that whoever holds copies can tell when to look again."""

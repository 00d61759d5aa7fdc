"""Cases, which slides and cells can belong to."""

from datetime import datetime
from typing import ClassVar

from pydantic import Field

from parfocal.contracts.base import Command, Model, Name, Query, content_id, folded, now


def case_id(accession: str) -> str:
    """An accession number never changes, so every service derives the same id from it."""
    return content_id("case", folded(accession))


class Case(Model):
    id: str
    accession: str
    patient: str | None
    opened_by: str
    opened: datetime = Field(default_factory=now)


class RecordsQuery(Query):
    service: ClassVar = "case-records"


class AddCase(RecordsQuery):
    accession: Name
    patient: Name | None = None
    replace: bool = False


class GetCase(RecordsQuery):
    accession: Name


class ListCases(RecordsQuery):
    pass


class EraseCase(Command):
    """Remove a case for good, with its pixels, vectors and records."""

    service: ClassVar = "feature-indexer"
    title: ClassVar = "erase a case"

    accession: Name


class Erased(Model):
    slides: int = 0
    marks: int = 0
    screens: int = 0
    saved_results: int = 0
    cells: int = 0
    files: int = 0

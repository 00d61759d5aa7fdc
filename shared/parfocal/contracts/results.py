"""Searches that a user has saved, each under a number of their own."""

from datetime import datetime

from pydantic import Field

from parfocal.contracts.base import Model, Name, PixelSize, now
from parfocal.contracts.cases import RecordsCommand, RecordsQuery
from parfocal.contracts.cells import Attachment, Pick, SearchResult
from parfocal.contracts.message import (
    STAFF,
    Subject,
    public,
)


class Examination(Model):
    image: Attachment
    pick: Pick = Field(default_factory=Pick)
    pixel_size_um: PixelSize | None = None
    case: Name | None = None
    result: SearchResult | None = None  # as it was; its cell's mask is not kept

    def files(self) -> list[str]:
        matches = [*self.result.matches, *self.result.further_matches] if self.result else []
        return [self.image.file, *(match.image.file for match in matches)]


class SavedResult(Examination):
    number: int
    saved_by: str
    saved: datetime = Field(default_factory=now)


@public(SavedResult, STAFF, "changed", "saved a result")
class SaveResult(RecordsCommand):
    examination: Examination
    number: int | None = Field(None, ge=0, le=10**6)  # by default, the first that is free

    def files(self) -> list[str]:
        return self.examination.files()

    def subject(self) -> Subject:
        return Subject(case=self.examination.case)


@public(list[SavedResult], STAFF, "saw", "saved results")
class ListResults(RecordsQuery):
    case: Name | None = None  # everyone's for this case, instead of your own


@public(None, STAFF, "changed", "removed their saved result {number}")
class RemoveResult(RecordsCommand):
    number: int = Field(ge=0, le=10**6)

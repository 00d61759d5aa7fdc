"""Searches that a user has saved, each under a number of their own."""

from datetime import datetime

from pydantic import Field

from parfocal.contracts.base import Model, Name, PixelSize, now
from parfocal.contracts.cases import RecordsQuery
from parfocal.contracts.cells import Attachment, Pick, SearchResult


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


class SaveResult(RecordsQuery):
    examination: Examination
    number: int | None = Field(None, ge=0, le=10**6)  # by default, the first that is free

    def files(self) -> list[str]:
        return self.examination.files()


class ListResults(RecordsQuery):
    case: Name | None = None  # everyone's for this case, instead of your own


class RemoveResult(RecordsQuery):
    number: int

"""Finding cases, slides and screens among very many."""

from pydantic import Field

from parfocal.contracts.base import Model
from parfocal.contracts.cases import Case, RecordsQuery
from parfocal.contracts.message import PEOPLE, public
from parfocal.contracts.screens import ScreenSummary
from parfocal.contracts.slides import Slide


class Count(Model):
    total: int
    total_is_exact: bool = True  # else thousands match a search, and there may be more


class CaseWork(Model):
    case: Case
    slides: list[Slide]
    screens: list[ScreenSummary]


class FoundCases(Count):
    rows: list[CaseWork]


class FoundSlides(Count):
    slides: list[Slide]


class FoundScreens(Count):
    screens: list[ScreenSummary]


class Find(RecordsQuery):
    """A viewer finds only what is shared with them, and of screens only signed reports."""

    search: str = Field("", max_length=200)  # part of a name, accession number or patient's id
    limit: int = Field(200, ge=1, le=1000)


@public(FoundCases, PEOPLE, "saw", "the worklist")
class FindCases(Find):
    """An exact accession number first, then the newest."""


@public(FoundSlides, PEOPLE, "saw", "the list of slides")
class FindSlides(Find):
    """An exact name first, then by name."""


@public(FoundScreens, PEOPLE, "saw", "the list of screens")
class FindScreens(Find):
    """Those that need a signature first, then the newest."""

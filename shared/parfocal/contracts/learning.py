"""Libraries that learn from signed reports, and how often reviewers agreed with a library."""

from datetime import datetime
from typing import ClassVar

from pydantic import Field

from parfocal.contracts.base import Id, Model, Name
from parfocal.contracts.cases import RecordsCommand, RecordsQuery
from parfocal.contracts.libraries import INDEXER, Describer, Library, LibraryCommand, Origin
from parfocal.contracts.message import EITHER, STAFF, Command, JobCommand, Step, internal, public
from parfocal.contracts.operations import Backup, Transfer
from parfocal.contracts.screens import CountedAs


@public(Library, STAFF, "changed")
class SetLearning(LibraryCommand):
    """Have a library learn from each report that is signed from now on, or stop. It may be new."""

    title: ClassVar = "switch learning"

    on: bool = True

    def words(self) -> str:
        return f"switched learning {'on' if self.on else 'off'} for the library {self.library}"


@public(bool, EITHER)
class IsLearning(RecordsQuery):
    """Whether libraries are still taking up a signature or an amendment, with nothing in the way.

    Asking starts that work at once, which otherwise begins within seconds.
    """

    slide_id: Id | None = None  # by default, of any slide


class LabelledCell(Model):
    """A whole cell of a signed report, whose class a person gave."""

    origin: Origin
    picture: str
    role: CountedAs
    pixel_size_um: float | None
    estimated_pixel_size_um: float | None
    label: str
    labelled_by: str
    case: str
    signed: datetime


class Labelled(Model):
    """What a slide's signed screens give to the libraries that learn."""

    stamp: str | None  # of the last signature or amendment, until libraries have followed it
    has_screens: bool
    cells: list[LabelledCell]  # the last signed first


@internal(Labelled)
class GetLabelled(RecordsQuery):
    slide_id: Id


@internal(None)
class NoteLearned(RecordsCommand):
    slide_id: Id
    stamp: str


@internal(None)
class ImportUnlearned(Transfer, Command):
    """Note the slides that a restored library may not have followed."""

    backup: Backup


class LearnFromSlide(JobCommand):
    """Make libraries hold just what a slide's signed screens give. One runs at a time."""

    service: ClassVar = INDEXER
    title: ClassVar = "learn from reports"

    slide_id: Id


class StoreLearned(Step):
    service: ClassVar = INDEXER

    slide_id: Id
    described: dict[str, list[str]]  # cells' ids by library's id, in the order of the steps
    describers: dict[str, Describer]  # by the same
    steps: list[int]  # how many each of these libraries had


class ClassAgreement(Model):
    """What became of the cells for which one class was suggested."""

    label: str
    suggested: int
    kept: int
    changed: dict[str, int]  # by the class that they were given instead
    rejected: int


class Agreed(Model):
    """Counts of whole cells in signed reports."""

    suggested: int
    kept: int
    no_decision: int
    classes: list[ClassAgreement]


class Agreement(Agreed):
    library: str
    months: dict[str, Agreed] = Field(repr=False)  # of screening, as 2027-01 in UTC, in order


@public(Agreement, STAFF, "saw", "the agreement with the library {library}")
class GetAgreement(RecordsQuery):
    library: Name

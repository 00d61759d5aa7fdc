"""The worklist."""

from typing import Annotated

from fastapi import APIRouter

from parfocal.contracts.base import Name
from parfocal.contracts.cases import AddCase, Case
from parfocal.contracts.results import ListResults, SavedResult
from parfocal.contracts.worklist import FoundCases
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.forms import Form

router = APIRouter(prefix="/api/cases")
SHOWN = 200


class NewCase(Form):
    accession: Name
    patient: Name | None = None


@router.get("")
def worklist(caller: Anyone, search: str = "") -> FoundCases:
    """Find cases, with their slides and screens, by part of an accession, patient or slide."""
    return caller.lab.find_cases(search, limit=SHOWN)


@router.post("")
def add_case(caller: Annotated[Caller, may(AddCase)], new: NewCase) -> Case:
    """Open a case, or get the one of that accession number unless it is another patient's."""
    return caller.lab.add_case(new.accession, patient=new.patient)


@router.patch("")
def correct_patient(caller: Annotated[Caller, may(AddCase)], new: NewCase) -> Case:
    """Correct a case's patient. Reports signed for another patient then need amending."""
    caller.lab.case(new.accession)  # so that a typo opens no case
    return caller.lab.add_case(new.accession, patient=new.patient, replace=True)


@router.get("/one")
def get_case(caller: Anyone, accession: str) -> Case:
    """Get a case by its accession number."""
    return caller.lab.case(accession)


@router.get("/erasures")
def count_erasures(caller: Anyone) -> int:
    """Get a number that changes when a case is erased, so that a page can drop its copies."""
    return caller.station.notice_erasures()


@router.get("/results")
def saved_results(caller: Annotated[Caller, may(ListResults)], accession: str) -> list[SavedResult]:
    """List the results that anyone has saved for a case."""
    return caller.lab.saved_results(accession)

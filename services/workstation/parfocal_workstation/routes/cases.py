"""The worklist."""

from fastapi import APIRouter

from parfocal.contracts.base import Name, folded
from parfocal.contracts.cases import Case
from parfocal.contracts.results import SavedResult
from parfocal.contracts.worklist import FoundCases
from parfocal_workstation.access import Anyone, Staff
from parfocal_workstation.forms import Form

router = APIRouter(prefix="/api/cases")
SHOWN = 200


class NewCase(Form):
    accession: Name
    patient: Name | None = None


@router.get("")
def worklist(visit: Anyone, search: str = "") -> FoundCases:
    visit.saw("the worklist")
    return visit.lab.find_cases(search, limit=SHOWN, within=visit.within)


@router.post("")
def add_case(visit: Staff, new: NewCase) -> Case:
    visit.record("changed", f"opened case {new.accession}")
    return visit.lab.add_case(new.accession, patient=new.patient)


@router.patch("")
def correct_patient(visit: Staff, new: NewCase) -> Case:
    # Without the identifiers, since the trail outlives the case's erasure.
    visit.record("changed", f"the patient of case {visit.lab.case(new.accession).accession}")
    return visit.lab.add_case(new.accession, patient=new.patient, replace=True)


@router.get("/one")
def get_case(visit: Anyone, accession: str) -> Case:
    shared = folded(accession) in map(folded, visit.account.shared_cases)
    visit.require(visit.is_staff or shared, "This case is not shared with you.")
    case = visit.lab.case(accession)
    visit.saw(f"case {case.accession}")
    return case


@router.get("/results")
def saved_results(visit: Staff, accession: str) -> list[SavedResult]:
    visit.saw(f"the saved results of case {accession}")
    return visit.lab.saved_results(accession)

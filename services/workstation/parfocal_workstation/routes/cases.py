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
def worklist(caller: Anyone, search: str = "") -> FoundCases:
    caller.saw("the worklist")
    return caller.lab.find_cases(search, limit=SHOWN, within=caller.within)


@router.post("")
def add_case(caller: Staff, new: NewCase) -> Case:
    caller.record("changed", f"opened case {new.accession}")
    return caller.lab.add_case(new.accession, patient=new.patient)


@router.patch("")
def correct_patient(caller: Staff, new: NewCase) -> Case:
    # Without the identifiers, since the trail outlives the case's erasure.
    caller.record("changed", f"the patient of case {caller.lab.case(new.accession).accession}")
    return caller.lab.add_case(new.accession, patient=new.patient, replace=True)


@router.get("/one")
def get_case(caller: Anyone, accession: str) -> Case:
    shared = folded(accession) in map(folded, caller.account.shared_cases)
    caller.require(caller.is_staff or shared, "This case is not shared with you.")
    case = caller.lab.case(accession)
    caller.saw(f"case {case.accession}")
    return case


@router.get("/results")
def saved_results(caller: Staff, accession: str) -> list[SavedResult]:
    caller.saw(f"the saved results of case {accession}")
    return caller.lab.saved_results(accession)

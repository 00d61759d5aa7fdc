"""The worklist."""

from collections import defaultdict

from fastapi import APIRouter

from parfocal.contracts.base import Name, folded
from parfocal.contracts.cases import Case
from parfocal.contracts.results import SavedResult
from parfocal.contracts.screens import ScreenSummary
from parfocal.contracts.slides import Slide
from parfocal_workstation.access import Anyone, Staff
from parfocal_workstation.forms import Form

router = APIRouter(prefix="/api/cases")
SHOWN = 200


class Work(Form):
    case: Case
    slides: list[Slide]
    screens: list[ScreenSummary]


class Worklist(Form):
    rows: list[Work]  # the newest first
    total: int


class NewCase(Form):
    accession: Name
    patient: Name | None = None


@router.get("")
def worklist(visit: Anyone, search: str = "") -> Worklist:
    slides, screens = defaultdict(list), defaultdict(list)
    for slide in visit.lab.slides():
        slides[slide.case].append(slide)
    for screen in visit.lab.screens():
        screens[screen.case].append(screen)

    def fits(case: Case) -> bool:
        words = (case.accession, case.patient or "", *(one.name for one in slides[case.accession]))
        return visit.may_see(case.accession) and any(folded(search) in folded(w) for w in words)

    cases = sorted(
        filter(fits, visit.lab.cases()), key=lambda c: folded(c.accession) != folded(search)
    )
    visit.saw("the worklist")
    rows = [
        Work(case=c, slides=slides[c.accession], screens=screens[c.accession])
        for c in cases[:SHOWN]
    ]
    return Worklist(rows=rows, total=len(cases))


@router.post("")
def add_case(visit: Staff, new: NewCase) -> Case:
    visit.record("changed", f"opened case {new.accession}")
    return visit.lab.add_case(new.accession, patient=new.patient)


@router.patch("")
def correct_patient(visit: Staff, new: NewCase) -> Case:
    old = visit.lab.case(new.accession)
    visit.record(
        "changed", f"the patient of case {old.accession} from {old.patient} to {new.patient}"
    )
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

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


class CaseWork(Form):
    case: Case
    slides: list[Slide]
    screens: list[ScreenSummary]


class Worklist(Form):
    rows: list[CaseWork]  # the newest first
    total: int


class NewCase(Form):
    accession: Name
    patient: Name | None = None


@router.get("")
def worklist(visit: Anyone, search: str = "", recent: bool = False) -> Worklist:
    """With `recent`, it may lack the last 30 seconds' changes."""
    visit.saw("the worklist")
    lists, wanted, recent = visit.station.lists, folded(search), recent and visit.is_staff
    slides, screens = defaultdict(list), defaultdict(list)
    for slide in lists.slides.get(recent=recent):
        slides[slide.case].append(slide)
    for screen in lists.screens.get(recent=recent):
        screens[screen.case].append(screen)

    def fits(case: Case) -> bool:
        words = (case.accession, case.patient or "", *(one.name for one in slides[case.accession]))
        return wanted in "\n".join(words).casefold() and visit.may_see(case.accession)

    cases = sorted(
        filter(fits, lists.cases.get(recent=recent)), key=lambda c: c.accession.casefold() != wanted
    )
    rows = [
        CaseWork(case=c, slides=slides[c.accession], screens=screens[c.accession])
        for c in cases[:SHOWN]
    ]
    return Worklist(rows=rows, total=len(cases))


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

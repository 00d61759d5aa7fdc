"""How the installation is doing, and the administrator's remedies."""

from datetime import datetime

from fastapi import APIRouter

from parfocal.client import Lab
from parfocal.contracts.base import Id, Model, Name, folded
from parfocal.contracts.cases import Erased
from parfocal.contracts.jobs import DeadLetter
from parfocal.contracts.operations import RECENT_S, Overview
from parfocal.errors import BadInput
from parfocal_workstation.access import Administrator
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form

router = APIRouter(prefix="/api/operations")
SHOWN = 100


class UnfinishedJob(Model):
    """Nothing of what it works on, which may be a patient's."""

    id: str
    title: str
    actor: str
    service: str
    state: str
    waiting_for: str | None
    done: int
    total: int
    created: datetime


class Operations(Form):
    overview: Overview
    recent_s: int = RECENT_S
    jobs: list[UnfinishedJob]  # the oldest first
    unfinished: int
    dead_letters: list[DeadLetter]  # the newest first


class Erasure(Form):
    accession: Name
    again: Name


class Erasing(Activity):
    result: Erased | None = None  # type: ignore[assignment]


@router.get("")
def operations(visit: Administrator) -> Operations:
    jobs = visit.lab.jobs(unfinished=True)[::-1]
    if letters := visit.lab.dead_letters():
        visit.saw("the dead letters")
    return Operations(
        overview=visit.lab.overview(),
        jobs=[
            UnfinishedJob(**job.model_dump(include=set(UnfinishedJob.model_fields)))
            for job in jobs[:SHOWN]
        ],
        unfinished=len(jobs),
        dead_letters=letters[:SHOWN],
    )


@router.post("/jobs/{job_id}/cancel")
def cancel_job(visit: Administrator, job_id: Id) -> str:
    """Answers with its state, since a job that has ended stays as it is."""
    visit.record("changed", f"cancelled job {job_id}")
    return visit.lab.cancel(job_id).state


@router.post("/dead-letters/{letter_id}/retry")
def retry_dead_letter(visit: Administrator, letter_id: Id) -> None:
    visit.record("changed", f"retried dead letter {letter_id}")
    visit.lab.retry_dead_letter(letter_id)


@router.delete("/dead-letters/{letter_id}")
def drop_dead_letter(visit: Administrator, letter_id: Id) -> None:
    visit.record("changed", f"dropped dead letter {letter_id}")
    visit.lab.drop_dead_letter(letter_id)


@router.post("/erase", response_model=Erasing)
def erase_case(visit: Administrator, erasure: Erasure) -> dict[str, object]:
    if folded(erasure.accession) != folded(erasure.again):
        raise BadInput("the two accession numbers differ, so nothing was erased")
    accession = visit.lab.case(erasure.accession).accession

    def erase(lab: Lab) -> Erased:
        try:
            return lab.erase_case(accession)
        finally:
            visit.station.forget_clinical_data()

    return visit.start(f"Erase case {accession}", erase).model_dump()

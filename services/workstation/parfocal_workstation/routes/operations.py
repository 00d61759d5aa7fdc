"""How the installation is doing, and the administrator's remedies."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter

from parfocal.client import Lab
from parfocal.contracts.base import Id, Model, Name, folded
from parfocal.contracts.cases import EraseCase, Erased
from parfocal.contracts.jobs import CancelJob, DeadLetter, DropDeadLetter, RetryDeadLetter
from parfocal.contracts.operations import RECENT_S, GetOverview, Overview
from parfocal.errors import BadInput
from parfocal_workstation.access import Caller, may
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
def operations(caller: Annotated[Caller, may(GetOverview)]) -> Operations:
    """Get the installation's health, its unfinished jobs and its dead letters."""
    jobs = caller.lab.jobs(unfinished=True)[::-1]
    letters = caller.lab.dead_letters()
    return Operations(
        overview=caller.lab.overview(),
        jobs=[
            UnfinishedJob(**job.model_dump(include=set(UnfinishedJob.model_fields)))
            for job in jobs[:SHOWN]
        ],
        unfinished=len(jobs),
        dead_letters=letters[:SHOWN],
    )


@router.post("/jobs/{job_id}/cancel")
def cancel_job(caller: Annotated[Caller, may(CancelJob)], job_id: Id) -> str:
    """Cancel a job and get its state, since a job that has ended stays as it is."""
    return caller.lab.cancel(job_id).state


@router.post("/dead-letters/{letter_id}/retry")
def retry_dead_letter(caller: Annotated[Caller, may(RetryDeadLetter)], letter_id: Id) -> None:
    """Start a dead letter's job again."""
    caller.lab.retry_dead_letter(letter_id)


@router.delete("/dead-letters/{letter_id}")
def drop_dead_letter(caller: Annotated[Caller, may(DropDeadLetter)], letter_id: Id) -> None:
    """Discard a dead letter without retrying it."""
    caller.lab.drop_dead_letter(letter_id)


@router.post("/erase", response_model=Erasing)
def erase_case(caller: Annotated[Caller, may(EraseCase)], erasure: Erasure) -> dict[str, object]:
    """Start erasing a case for good. Its accession number must be given twice."""
    if folded(erasure.accession) != folded(erasure.again):
        raise BadInput("the two accession numbers differ, so nothing was erased")

    def erase(lab: Lab) -> Erased:
        try:
            return lab.erase_case(erasure.accession)
        finally:
            caller.station.notice_erasures()

    return caller.start(f"Erase case {erasure.accession}", erase).model_dump()

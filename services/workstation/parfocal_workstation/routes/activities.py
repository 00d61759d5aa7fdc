"""Following your own long work."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter

from parfocal.contracts.jobs import ListJobs
from parfocal.contracts.microscope import Confirm
from parfocal.errors import Unavailable
from parfocal_workstation.access import Caller, may
from parfocal_workstation.activities import Activity

router = APIRouter(prefix="/api/activities")


@router.get("")
def list_activities(caller: Annotated[Caller, may(ListJobs)]) -> list[Activity]:
    """List your activities that are still running."""
    return caller.station.activities.of(caller.account.name)


@router.get("/{activity_id}")
def get_activity(caller: Annotated[Caller, may(ListJobs)], activity_id: str) -> Activity:
    """Get the progress or outcome of your activity, after waiting a moment for it to end."""
    with suppress(Unavailable):
        caller.station.notice_erasures()
    return caller.station.activities.find(caller.account.name, activity_id).report()


@router.post("/{activity_id}/confirm")
def confirm(caller: Annotated[Caller, may(Confirm)], activity_id: str) -> None:
    """Confirm that you have done what the activity's prompt asks, so that it goes on."""
    running = caller.station.activities.find(caller.account.name, activity_id)
    caller.station.activities.confirm(running)


@router.post("/{activity_id}/cancel")
def cancel(caller: Annotated[Caller, may(ListJobs)], activity_id: str) -> None:
    """Stop one of your activities, with its job or its motion of the microscope."""
    caller.station.activities.cancel(
        caller.station.activities.find(caller.account.name, activity_id)
    )

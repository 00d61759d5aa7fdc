"""Following your own long work."""

from fastapi import APIRouter

from parfocal_workstation.access import Staff, StaffOrAdministrator
from parfocal_workstation.activities import Activity

router = APIRouter(prefix="/api/activities")


@router.get("")
def list_activities(caller: StaffOrAdministrator) -> list[Activity]:
    return caller.station.activities.of(caller.account.name)


@router.get("/{activity_id}")
def get_activity(caller: StaffOrAdministrator, activity_id: str) -> Activity:
    """Waits a moment for it to end."""
    return caller.station.activities.find(caller.account.name, activity_id).report()


@router.post("/{activity_id}/confirm")
def confirm(caller: Staff, activity_id: str) -> None:
    running = caller.station.activities.find(caller.account.name, activity_id)
    caller.record("moved", f"confirmed: {running.activity.prompt}")
    caller.station.activities.confirm(running)


@router.post("/{activity_id}/cancel")
def cancel(caller: StaffOrAdministrator, activity_id: str) -> None:
    caller.station.activities.cancel(
        caller.station.activities.find(caller.account.name, activity_id)
    )

"""Following your own long work."""

from fastapi import APIRouter

from parfocal_workstation.access import Staff, StaffOrAdministrator
from parfocal_workstation.activities import Activity

router = APIRouter(prefix="/api/activities")


@router.get("")
def list_activities(visit: StaffOrAdministrator) -> list[Activity]:
    return visit.station.activities.of(visit.account.name)


@router.get("/{activity_id}")
def get_activity(visit: StaffOrAdministrator, activity_id: str) -> Activity:
    """Waits a moment for it to end."""
    return visit.station.activities.find(visit.account.name, activity_id).report()


@router.post("/{activity_id}/confirm")
def confirm(visit: Staff, activity_id: str) -> None:
    running = visit.station.activities.find(visit.account.name, activity_id)
    visit.record("moved", f"confirmed: {running.activity.prompt}")
    visit.station.activities.confirm(running)


@router.post("/{activity_id}/cancel")
def cancel(visit: StaffOrAdministrator, activity_id: str) -> None:
    visit.station.activities.cancel(visit.station.activities.find(visit.account.name, activity_id))

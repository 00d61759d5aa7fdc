"""Who may do what, and the record of what they did. Every route takes one of these visits."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, HTTPException
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from parfocal.client import Lab
from parfocal.contracts.access import STAFF, Account, Action, Role, is_staff, may_see
from parfocal.contracts.slides import Slide
from parfocal.contracts.worklist import Within
from parfocal_workstation.activities import Activity

if TYPE_CHECKING:
    from parfocal_workstation.app import Station

LINK_PREFIX = "/api/link"


@dataclass(frozen=True)
class Caller:
    account: Account
    lab: Lab  # in the user's name
    station: "Station"
    route: str

    @property
    def is_staff(self) -> bool:
        return is_staff(self.account)

    @property
    def within(self) -> Within | None:
        """What a search may cover; None for everything."""
        shared = {"cases": self.account.shared_cases, "slides": self.account.shared_slides}
        return None if self.is_staff else Within(**shared)

    def has(self, *roles: Role) -> bool:
        return not set(roles).isdisjoint(self.account.roles)

    def may_see(self, case: str | None, slide_id: str | None = None) -> bool:
        return may_see(self.account, case, slide_id)

    def slide(self, slide_id: str) -> Slide:
        slide = self.lab.slide_with_id(slide_id)
        self.require(self.may_see(slide.case, slide.id), "This slide is not shared with you.")
        return slide

    def require(self, allowed: bool, reason: str) -> None:
        if not allowed:
            self.lab.audit("was refused", self.route)
            raise HTTPException(403, reason)

    def record(self, action: Action, what: str) -> None:
        """Before the deed, so that nothing is done that the trail does not hold."""
        self.lab.audit(action, what)

    def start(self, title: str, work: Callable[[Lab], object], *, drives: bool = False) -> Activity:
        return self.station.activities.start(self.account.name, title, work, drives=drives)

    def saw(self, what: str) -> None:
        """One entry stands for the same look again soon after, as at all of a slide's tiles."""
        self.lab.node.admission.record(self.account.name, "saw", what[:2000])


def named(slide: Slide) -> str:
    return f"slide {slide.name}{of_case(slide.case)}"


def of_case(case: str | None) -> str:
    return f" of case {case}" if case else ""


def _visit(*roles: Role) -> Callable[[HTTPConnection], Any]:
    async def caller(connection: HTTPConnection) -> Caller:
        station, account = connection.app.state.station, connection.state.account
        route = f"{connection.scope.get('method', 'socket')} {connection.url.path}"
        caller = Caller(account, station.lab.acting_as(account.name), station, route)
        connection.state.caller = caller
        if set(account.roles) == {"microscope"} and not connection.url.path.startswith(LINK_PREFIX):
            await run_in_threadpool(
                caller.require, False, "This is not for a microscope's account."
            )
        if roles and not caller.has(*roles):
            await run_in_threadpool(caller.require, False, f"This needs a {' or '.join(roles)}.")
        return caller

    return caller


Anyone = Annotated[Caller, Depends(_visit())]
Staff = Annotated[Caller, Depends(_visit(*STAFF))]
StaffOrAdministrator = Annotated[Caller, Depends(_visit(*STAFF, "administrator"))]
Pathologist = Annotated[Caller, Depends(_visit("pathologist"))]
Administrator = Annotated[Caller, Depends(_visit("administrator"))]

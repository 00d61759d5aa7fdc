"""Who a request is from. What they may do is declared on each message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from parfocal.client import Lab
from parfocal.contracts.access import Authorise
from parfocal.contracts.message import PEOPLE, Account, Message, Operation, Policy, Request, Subject
from parfocal_workstation.activities import Activity
from parfocal_workstation.station import Station

USING_THE_PAGE = Operation(kind="UsePage", policy=Policy(roles=PEOPLE), subject=Subject())


@dataclass(frozen=True)
class Caller:
    account: Account
    lab: Lab  # in their name
    station: Station

    def ask(self, request: Request) -> Any:
        return self.lab.node.ask(request.sent(self.account.name, "outside"), self.account)

    def start(self, title: str, work: Callable[[Lab], object], *, drives: bool = False) -> Activity:
        return self.station.activities.start(self.lab, title, work, drives=drives)


def may(*kinds: type[Message], page: bool = True) -> Any:
    """Refuse, before the body is read or work begun, a caller who could never send these."""
    operations = [USING_THE_PAGE] * page + [
        Operation(kind=kind.__name__, policy=kind.policy, subject=Subject()) for kind in kinds
    ]

    async def caller(connection: HTTPConnection) -> Caller:
        station, account = connection.app.state.station, connection.state.account
        for operation in operations:
            if {*account.roles, "grantee", "owner"}.isdisjoint(operation.policy.roles):
                refusal = Authorise(
                    operation=operation, actor=account.name, sent_via="outside", record=False
                )
                await run_in_threadpool(station.lab.node.ask, refusal)
        return Caller(account, station.lab_of(account), station)

    return Depends(caller)


Anyone = Annotated[Caller, may()]

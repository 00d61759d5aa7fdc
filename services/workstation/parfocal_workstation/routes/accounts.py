"""Accounts, sharing and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from pydantic import Field

from parfocal.contracts.access import (
    AddAccount,
    AuditPage,
    ChangeAccount,
    ListAccounts,
    ReadAudit,
    Roles,
    SetToken,
    Share,
)
from parfocal.contracts.base import Id, Name
from parfocal.contracts.message import Account
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.forms import Form

router = APIRouter(prefix="/api")


class NewAccount(Form):
    name: Name
    password: str | None = Field(None, repr=False)  # None for the provider, or for a token alone
    roles: Roles


class AccountChange(Form):
    name: Name
    password: str | None = Field(None, repr=False)
    roles: Roles | None = None
    disabled: bool | None = None


class NewPassword(Form):
    old: str = Field(max_length=1000, repr=False)
    new: str = Field(repr=False)


class NewToken(Form):
    name: Name
    days: int = Field(365, ge=1, le=3650)


class Sharing(Form):
    user: Name
    case: Name | None = None
    slide_id: Id | None = None
    library: Name | None = None
    shared: bool
    clinical: bool = False  # with the library's cases and clinical facts


@router.get("/users")
def list_users(caller: Annotated[Caller, may(ListAccounts)]) -> list[Account]:
    return caller.lab.users()


@router.post("/users")
def add_user(caller: Annotated[Caller, may(AddAccount)], new: NewAccount) -> None:
    caller.lab.add_user(new.name, new.password, new.roles)


@router.patch("/users")
def change_user(caller: Annotated[Caller, may(ChangeAccount)], change: AccountChange) -> None:
    caller.lab.change_user(**change.model_dump())


@router.post("/tokens")
def new_token(caller: Annotated[Caller, may(SetToken)], new: NewToken) -> str:
    """It replaces the account's last one, and cannot be shown again."""
    return caller.lab.new_token(new.name, days=new.days)


@router.delete("/tokens")
def revoke_token(caller: Annotated[Caller, may(SetToken)], name: Name) -> None:
    caller.lab.revoke_token(name)


@router.post("/password")
def change_own_password(caller: Anyone, request: Request, change: NewPassword) -> None:
    """It signs you out everywhere else."""
    sessions, name = caller.station.sessions, caller.account.name
    if not sessions.verify(
        name, change.old, address := request.client.host if request.client else ""
    ):
        raise HTTPException(400, "The present password is wrong.")
    caller.station.lab.acting_as(name).change_user(name, password=change.new)
    sessions.end(request.session.get("key"))
    request.session["key"], _ = sessions.begin(name, address)


@router.post("/shares")
def share(caller: Annotated[Caller, may(Share)], sharing: Sharing) -> None:
    if sum(map(bool, (sharing.case, sharing.slide_id, sharing.library))) != 1:
        raise HTTPException(400, "Name one case, slide or library.")
    caller.lab.share(**sharing.model_dump())


@router.get("/audit")
def read_audit(
    caller: Annotated[Caller, may(ReadAudit)], containing: str = "", before: int | None = None
) -> AuditPage:
    return caller.lab.audit_trail(containing=containing, before=before)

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
    """List the accounts with their roles. Only the staff see what is shared with each."""
    return caller.lab.users()


@router.post("/users")
def add_user(caller: Annotated[Caller, may(AddAccount)], new: NewAccount) -> None:
    """Make an account. With no password, it signs in through the provider or with a token."""
    caller.lab.add_user(new.name, new.password, new.roles)


@router.patch("/users")
def change_user(caller: Annotated[Caller, may(ChangeAccount)], change: AccountChange) -> None:
    """Change an account's roles or password, or disable or enable it."""
    caller.lab.change_user(**change.model_dump())


@router.post("/tokens")
def new_token(caller: Annotated[Caller, may(SetToken)], new: NewToken) -> str:
    """Make an account's token. It replaces the last one, and cannot be shown again."""
    return caller.lab.new_token(new.name, days=new.days)


@router.delete("/tokens")
def revoke_token(caller: Annotated[Caller, may(SetToken)], name: Name) -> None:
    """Revoke an account's token, so that it opens nothing any more."""
    caller.lab.revoke_token(name)


@router.post("/password")
def change_own_password(caller: Anyone, request: Request, change: NewPassword) -> None:
    """Change your password, which signs you out everywhere else."""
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
    """Share one case, slide or library with a user, or take it back."""
    if sum(map(bool, (sharing.case, sharing.slide_id, sharing.library))) != 1:
        raise HTTPException(400, "Name one case, slide or library.")
    caller.lab.share(**sharing.model_dump())


@router.get("/audit")
def read_audit(
    caller: Annotated[Caller, may(ReadAudit)], containing: str = "", before: int | None = None
) -> AuditPage:
    """Read a page of the audit trail, the newest first; pass its `earlier` as `before`."""
    return caller.lab.audit_trail(containing=containing, before=before)

"""Accounts, sharing and the audit trail."""

from fastapi import APIRouter, HTTPException, Request
from pydantic import Field

from parfocal.contracts.access import Account, AuditPage, Roles
from parfocal.contracts.base import Id, Name
from parfocal_workstation.access import Administrator, Anyone, Staff, StaffOrAdministrator, named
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


@router.get("/users")
def list_users(caller: StaffOrAdministrator) -> list[Account]:
    shares = ("shared_cases", "shared_slides", "shared_libraries")
    hidden: dict[str, list] = {} if caller.is_staff else {name: [] for name in shares}
    return [account.model_copy(update=hidden) for account in caller.lab.users()]


@router.post("/users")
def add_user(caller: Administrator, new: NewAccount) -> None:
    caller.record("changed", f"added the user {new.name} as {', '.join(new.roles)}")
    caller.lab.add_user(new.name, new.password, new.roles)


@router.patch("/users")
def change_user(caller: Administrator, change: AccountChange) -> None:
    what = change.model_dump(exclude={"name", "password"}, exclude_none=True)
    caller.record(
        "changed", f"the user {change.name}: {what}{', new password' if change.password else ''}"
    )
    caller.lab.change_user(**change.model_dump())


@router.post("/tokens")
def new_token(caller: Administrator, new: NewToken) -> str:
    """It replaces the account's last one, and cannot be shown again."""
    caller.record("changed", f"made a token for {new.name}, good for {new.days} days")
    return caller.lab.new_token(new.name, days=new.days)


@router.delete("/tokens")
def revoke_token(caller: Administrator, name: Name) -> None:
    caller.record("changed", f"revoked the token of {name}")
    caller.lab.revoke_token(name)


@router.post("/password")
def change_own_password(caller: Anyone, request: Request, change: NewPassword) -> None:
    """It signs you out everywhere else."""
    sessions, name = caller.station.sessions, caller.account.name
    if not sessions.verify(name, change.old, request.client.host if request.client else ""):
        raise HTTPException(400, "The present password is wrong.")
    caller.record("changed", "their own password")
    caller.lab.change_user(name, password=change.new)
    sessions.end(request.session.get("key"))
    request.session["key"] = sessions.begin(caller.lab.credentials(name))


@router.post("/shares")
def share(caller: Staff, sharing: Sharing) -> None:
    if sum(map(bool, (sharing.case, sharing.slide_id, sharing.library))) != 1:
        raise HTTPException(400, "Name one case, slide or library.")
    what = f"case {sharing.case}" if sharing.case else f"the library {sharing.library}"
    if sharing.slide_id:
        what = named(caller.slide(sharing.slide_id))
    caller.record(
        "changed", f"{'shared' if sharing.shared else 'unshared'} {what} with {sharing.user}"
    )
    caller.lab.share(**sharing.model_dump())


@router.get("/audit")
def read_audit(caller: Administrator, containing: str = "", before: int | None = None) -> AuditPage:
    caller.saw("the audit trail")
    return caller.lab.audit_trail(containing=containing, before=before)

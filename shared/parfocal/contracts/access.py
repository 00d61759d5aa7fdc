"""Accounts, what is shared with them, and the audit trail."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from parfocal.contracts.base import Id, Model, Name, now
from parfocal.contracts.cases import RecordsQuery

Role = Literal["viewer", "technologist", "pathologist", "administrator", "microscope"]
Roles = Annotated[list[Role], Field(min_length=1, max_length=5)]
STAFF: tuple[Role, ...] = ("technologist", "pathologist")
Action = Literal["saw", "changed", "moved", "signed", "signed in", "was refused", "failed"]


class Account(Model):
    """Never deleted, so that a name in a record stays one person's."""

    name: str
    roles: list[Role]
    disabled: bool = False
    shared_cases: list[str] = Field(default_factory=list)  # accession numbers
    shared_slides: list[str] = Field(default_factory=list)  # ids
    shared_libraries: list[str] = Field(default_factory=list)  # ids
    token_expires: datetime | None = None


def is_staff(account: Account) -> bool:
    return not set(STAFF).isdisjoint(account.roles)


def may_see(account: Account, case: str | None, slide_id: str | None) -> bool:
    return is_staff(account) or case in account.shared_cases or slide_id in account.shared_slides


class Credentials(Model):
    account: Account
    password_hash: str = Field(repr=False)  # empty for an account with no password
    token_hash: str | None = Field(None, repr=False)
    subject: str | None = None  # who it is to the OpenID Connect provider


class AuditEntry(Model):
    user: str
    action: Action
    what: str
    at: datetime = Field(default_factory=now)


class AuditPage(Model):
    entries: list[AuditEntry]  # the newest first
    earlier: int | None  # to ask for, if there are more


class AddAccount(RecordsQuery):
    name: Name
    roles: Roles
    password_hash: str = Field(max_length=500, repr=False)
    only_if_first: bool = False


class ChangeAccount(RecordsQuery):
    name: Name
    roles: Roles | None = None
    disabled: bool | None = None
    unbind: bool = False  # from the person whom the provider first vouched for
    password_hash: str | None = Field(None, max_length=500, repr=False)


class Share(RecordsQuery):
    name: Name
    case: Name | None = None
    slide_id: Id | None = None
    library: Name | None = None
    shared: bool = True


class GetCredentials(RecordsQuery):
    name: Name


class SetToken(RecordsQuery):
    name: Name
    token_hash: str | None = Field(max_length=100, repr=False)  # None revokes it
    days: float = Field(365, gt=0, le=3650)


class FindToken(RecordsQuery):
    token_hash: str = Field(max_length=100, repr=False)


class BindSubject(RecordsQuery):
    name: Name
    subject: str = Field(min_length=1, max_length=2000)


class ListAccounts(RecordsQuery):
    pass


class Audit(RecordsQuery):
    action: Action
    what: str = Field(max_length=2000)


class ReadAudit(RecordsQuery):
    before: int | None = Field(None, ge=0)
    containing: str = Field("", max_length=200)

"""Accounts, what is shared with them, and the audit trail."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from parfocal.contracts.base import Id, Model, Name, now
from parfocal.contracts.cases import RecordsQuery

Role = Literal["viewer", "technologist", "pathologist", "administrator"]
Roles = Annotated[list[Role], Field(min_length=1, max_length=4)]
Action = Literal["saw", "changed", "moved", "signed", "signed in", "was refused", "failed"]


class Account(Model):
    name: str
    roles: list[Role]
    disabled: bool = (
        False  # accounts are never deleted, so that a name in a record stays one person's
    )
    shared_cases: list[str] = Field(default_factory=list)  # accession numbers
    shared_slides: list[str] = Field(default_factory=list)  # ids


class Credentials(Model):
    account: Account
    password_hash: str = Field(repr=False)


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
    password_hash: str | None = Field(None, max_length=500, repr=False)


class Share(RecordsQuery):
    name: Name
    case: Name | None = None
    slide_id: Id | None = None
    shared: bool = True


class GetCredentials(RecordsQuery):
    name: Name


class ListAccounts(RecordsQuery):
    pass


class Audit(RecordsQuery):
    action: Action
    what: str = Field(max_length=2000)


class ReadAudit(RecordsQuery):
    before: int | None = Field(None, ge=0)
    containing: str = Field("", max_length=200)

"""Accounts, their sessions, what is shared with them, and the audit trail."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from parfocal.contracts.base import FileId, Id, Model, Name, now
from parfocal.contracts.cases import RecordsCommand, RecordsQuery
from parfocal.contracts.message import (
    ADMINISTRATOR,
    EITHER,
    PEOPLE,
    SHARED,
    STAFF,
    Account,
    Action,
    Operation,
    Role,
    Subject,
    internal,
    public,
)

Roles = Annotated[list[Role], Field(min_length=1, max_length=5)]
IDLE_S = 15 * 60  # after which a session ends
LONGEST_SESSION_S = 12 * 3600


class Credentials(Model):
    account: Account
    password_hash: str = Field(repr=False)  # empty for an account with no password
    token_hash: str | None = Field(None, repr=False)
    subject: str | None = None  # who it is to the OpenID Connect provider


class Session(Model):
    account: Account
    has_password: bool


class AuditEntry(Model):
    user: str
    action: Action
    what: str
    at: datetime = Field(default_factory=now)


class AuditPage(Model):
    entries: list[AuditEntry]  # the newest first
    earlier: int | None  # to ask for, if there are more


class AccountCommand(RecordsCommand):
    name: Name

    def subject(self) -> Subject:
        return super().subject().model_copy(update={"account": self.name})


@public(Account, ADMINISTRATOR, "changed")
class AddAccount(AccountCommand):
    roles: Roles
    password_hash: str = Field(max_length=500, repr=False)
    only_if_first: bool = False

    def words(self) -> str:
        return f"added the user {self.name} as {', '.join(self.roles)}"


@public(Account, ADMINISTRATOR, "changed")
class ChangeAccount(AccountCommand):
    roles: Roles | None = None
    disabled: bool | None = None
    unbind: bool = False  # from the person whom the provider first vouched for
    password_hash: str | None = Field(None, max_length=500, repr=False)

    def words(self) -> str:
        changes = [
            *(self.roles or ()),
            {None: "", True: "disabled", False: "enabled"}[self.disabled],
            "unbound" * self.unbind,
            "new password" * bool(self.password_hash),
        ]
        return f"the user {self.name}: {', '.join(filter(None, changes))}"


@public(Account, STAFF, "changed")
class Share(AccountCommand):
    """Let a viewer see a case or a slide, or search a library."""

    case: Name | None = None
    slide_id: Id | None = None
    library: Name | None = None
    shared: bool = True
    clinical: bool = False  # with the accession numbers and clinical facts of the library's cells

    def words(self) -> str:
        library = f" the library {self.library}" * bool(self.library)
        facts = " and its clinical facts" * bool(self.library and self.shared and self.clinical)
        return f"{'shared' if self.shared else 'unshared'}{library}{facts} with {self.name}"


@public(Account, ADMINISTRATOR, "changed")
class SetToken(AccountCommand):
    token_hash: str | None = Field(max_length=100, repr=False)  # None revokes it
    days: float = Field(365, gt=0, le=3650)

    def words(self) -> str:
        if self.token_hash is None:
            return f"revoked the token of {self.name}"
        return f"made a token for {self.name}, good for {self.days:g} days"


@internal(Credentials, "changed", "bound the user {name} to the sign-in provider")
class BindIdentity(AccountCommand):
    identity: str = Field(min_length=1, max_length=2000)


@internal(Credentials)
class GetCredentials(RecordsQuery):
    name: Name


@internal(Account | None)
class FindToken(RecordsQuery):
    token_hash: str = Field(max_length=100, repr=False)


@public(list[Account], EITHER, "saw", "the accounts")
class ListAccounts(RecordsQuery):
    """Only the staff are told what is shared with each."""


class SessionCommand(RecordsCommand):
    key_hash: str = Field(repr=False)
    at: float  # by the workstation's clock, in seconds since 1970


@internal(Session, "signed in", "from {origin}")
class BeginSession(SessionCommand):
    origin: str


@internal(Session | None)
class CheckSession(RecordsQuery):
    key_hash: str = Field(repr=False)
    at: float


@internal(None)
class KeepSession(SessionCommand):
    """Its user has done something."""


@internal(None, "signed out")
class EndSession(SessionCommand):
    pass


@internal(str)
class GetCookieSecret(RecordsQuery):
    pass


@public(AuditPage, ADMINISTRATOR, "saw", "the audit trail")
class ReadAudit(RecordsQuery):
    before: int | None = Field(None, ge=0, le=1 << 62)
    containing: str = Field("", max_length=200)


class Authorised(Model):
    account: Account
    library_id: str | None


@internal(Authorised)
class Authorise(RecordsQuery):
    """Check another service's message. With `record`, it enters the trail too."""

    operation: Operation
    sent_via: Literal["outside", "server"]
    record: bool


@internal(None)
class Record(RecordsCommand):
    """Enter in the trail what was done elsewhere, once for each id."""

    operation: Operation
    error: str | None = None  # the name of its class, if the operation failed


@public(None, STAFF, "saw", "original files")
class OpenOriginal(RecordsQuery):
    """Sent before a stored file leaves the server as it is."""

    file: FileId

    def subject(self) -> Subject:
        return Subject(file=self.file)


@public(None, SHARED, "saw", "pictures")
class OpenPicture(RecordsQuery):
    """Sent before a stored picture is shown: a screen's, a library's, or for the staff any."""

    file: FileId | None = None
    screen: Id | None = None
    library: Name | None = None
    case: Name | None = None

    def subject(self) -> Subject:
        return super().subject().model_copy(update={"file": self.file})


@public(None, PEOPLE, "saw", "the live view")
class WatchLive(RecordsQuery):
    """Sent before the microscope's picture is shown to someone whom its holder has admitted."""

    slide_id: Id | None = None

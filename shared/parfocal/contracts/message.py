"""The kinds of message, and how each declares its reply, its roles and its entry in the trail."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from parfocal.contracts.base import Id, Model, new_id

Role = Literal["viewer", "technologist", "pathologist", "administrator", "microscope"]
# A grantee has been given what a message is about; an owner made it.
Holder = Role | Literal["grantee", "owner"]
Action = Literal[
    "saw", "changed", "moved", "signed", "signed in", "signed out", "was refused", "failed"
]
# From outside: the page, HTTPS or a login at the broker. From the server: a client that has the
# home. From a service: already authorised, or part of work that was.
Via = Literal["outside", "server", "service"]

PATHOLOGIST: tuple[Holder, ...] = ("pathologist",)
STAFF: tuple[Holder, ...] = ("technologist", "pathologist")
ADMINISTRATOR: tuple[Holder, ...] = ("administrator",)
EITHER = STAFF + ADMINISTRATOR
PEOPLE: tuple[Holder, ...] = (*EITHER, "viewer")
SHARED: tuple[Holder, ...] = (*STAFF, "grantee")


class Account(Model):
    """Never deleted, so that a name in a record stays one person's."""

    name: str
    roles: list[Role]
    disabled: bool = False
    shared_cases: list[str] = Field(default_factory=list)  # accession numbers
    shared_slides: list[str] = Field(default_factory=list)  # ids
    shared_libraries: list[str] = Field(default_factory=list)  # ids
    libraries_with_facts: list[str] = Field(default_factory=list)  # shared with clinical facts
    token_expires: datetime | None = None

    @property
    def is_staff(self) -> bool:
        return not set(STAFF).isdisjoint(self.roles)

    def may_see(self, case: str | None, slide_id: str | None) -> bool:
        return self.is_staff or case in self.shared_cases or slide_id in self.shared_slides


class Policy(Model):
    """Who may send a message, and what the trail says of it."""

    roles: tuple[Holder, ...] = ()  # none for a message that cannot come from outside
    action: Action | None = None
    words: str = ""  # may quote the message's {fields}, but none that could name a patient
    detail: str = ""  # what the trail may keep only until the case is erased
    recipient: tuple[Holder, ...] = ()  # the roles that its subject's account must have one of
    after: bool = False  # recorded only if the reply says that something `changed`


class Subject(Model):
    """What a message is about. The trail keeps it by id, so that names go with their case."""

    case: str | None = None
    slide: str | None = None
    slide_id: str | None = None
    mark: str | None = None
    screen: str | None = None
    version: int | Literal["last"] | None = None  # of the screen's report
    file: str | None = None
    library: str | None = None
    account: str | None = None
    job: str | None = None
    owner: str | None = None


class Operation(Model):
    """All that is needed to authorise and to record one message."""

    kind: str
    policy: Policy
    subject: Subject


class Message(Model):
    service: ClassVar[str]
    reply: ClassVar[Any] = None  # its type; for a job, that of its result
    policy: ClassVar[Policy] = Policy()

    id: Id = Field(default_factory=new_id)
    actor: str = Field("", max_length=200)  # the sender stamps it; a service refuses it empty
    via: SkipJsonSchema[Via] = Field("service", exclude=True)

    def files(self) -> list[str]:
        """List the files of the volume that it needs, or would have a record name."""
        return []

    def subject(self) -> Subject:
        """Say what it is about: by default, what its fields of the usual names say."""
        usual = ("case", "slide", "slide_id", "mark", "screen", "library")
        fields = {name: getattr(self, name, None) for name in usual}
        return Subject(**fields | {"case": getattr(self, "accession", fields["case"])})

    def as_operation(self) -> Operation:
        policy = self.policy.model_copy(update={"words": self.words(), "detail": self.detail()})
        return Operation(kind=type(self).__name__, policy=policy, subject=self.subject())

    def words(self) -> str:
        return self.policy.words.format_map(vars(self))

    def detail(self) -> str:
        return ""

    def narrowed_to(self, account: Account, library_id: str | None = None) -> Self:
        """Give as much of it as someone who is not of the staff may ask."""
        return self

    def sent(self, actor: str, via: Via) -> Self:
        return self.model_copy(update={"actor": actor, "via": via})


class Request(Message):
    """Gets one reply, and is void after its deadline."""

    urgent: ClassVar = False  # it never expires, and does not wait for case-records
    direct: ClassVar = False  # a process that has the database answers it for itself

    deadline: float | None = None  # seconds since 1970

    @property
    def address(self) -> str:
        return self.service

    def patience_s(self, timeout_s: float) -> float:
        """Say how long its sender waits for the reply."""
        return timeout_s


class Query(Request):
    """A request that only reads."""


class Command(Request):
    """A request that changes something."""


class Step(Message):
    """One durable piece of a job."""

    bulky: ClassVar = False  # it fills the store, so it waits while that is short of room

    job: Id | None = None

    @property
    def job_id(self) -> str:
        return self.job or self.id


class JobCommand(Step):
    """The step that starts a job. Its id is the job's."""

    title: ClassVar[str]

    @property
    def job_id(self) -> str:
        return self.id


DECLARED: list[type[Message]] = []


def public[Kind: type[Message]](
    reply: Any,
    roles: tuple[Holder, ...],
    action: Action | None = None,
    words: str = "",
    *,
    after: bool = False,
) -> Callable[[Kind], Kind]:
    """Declare a message that these roles may send, by any way in."""

    def declare(kind: Kind) -> Kind:
        kind.reply = reply
        kind.policy = Policy(roles=roles, action=action, words=words, after=after)
        DECLARED.append(kind)
        return kind

    return declare


def internal[Kind: type[Message]](
    reply: Any, action: Action | None = None, words: str = ""
) -> Callable[[Kind], Kind]:
    """Declare a message that only services and clients on the server send."""
    return public(reply, (), action, words)

"""Holding every message to the roles that it declares, by whichever way it came.

case-records decides and keeps the trail. It checks its own messages in their transaction; the
others are put to it from here, before they are sent on.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from parfocal.contracts import wire
from parfocal.contracts.access import Authorise, Authorised, Record
from parfocal.contracts.base import content_id, folded
from parfocal.contracts.cases import RECORDS
from parfocal.contracts.message import Account, JobCommand, Message, Operation, Request
from parfocal.contracts.microscope import GATEWAY
from parfocal.errors import BadInput, Forbidden, Outage, ParfocalError, Unknown
from parfocal.images.volume import Volume, digests

TRUSTED_S = 1  # how long the answer to one look stands for the same look again


class Guard:
    def __init__(self, ask: Callable[[Request], Any], volume: Volume) -> None:
        self._ask, self._volume = ask, volume
        self._second = 0.0
        self._answers: dict[str, Authorised] = {}

    def decode(self, body: bytes, sender: str) -> Message:
        """Read a message from outside, whose sender the broker or the workstation vouches for."""
        from parfocal.contracts.public import PUBLIC

        if not sender:
            raise Forbidden("the message must carry its sender's login as its user_id")
        message = wire.decode_message(body, PUBLIC)
        if folded(message.actor) != folded(sender):
            self.record_failure(message.as_operation(), sender, "another's name")
            raise Forbidden(f"{sender!r} cannot act as another user")
        if isinstance(message, JobCommand):  # so that no sender can name another's job
            own_id = content_id(folded(sender), message.id)
            message = message.model_copy(update={"id": own_id, "job": None})
        return message.sent(sender, "outside")

    def admit_job(self, body: bytes, sender: str) -> JobCommand:
        """Read and authorise a job from outside."""
        if not isinstance(command := self.decode(body, sender), JobCommand):
            raise BadInput(f"{type(command).__name__} is no job")
        return self.authorise(command)

    def authorise[Kind: Message](self, message: Kind) -> Kind:
        """Raise `Forbidden`, or give as much of the message as its sender may ask."""
        if message.via == "service":
            return message
        if (answer := self._answer(message)) is None:
            return message.sent(message.actor, "service")
        if message.via == "outside":
            check_files(self._volume, message)
        if not answer.account.is_staff:
            message = message.narrowed_to(answer.account, answer.library_id)
        return message.sent(answer.account.name, "service")

    def exchange(
        self, request: Request, send: Callable[[Request], bytes], account: Account | None = None
    ) -> bytes:
        """Authorise a request, send it, and record how it went.

        An urgent one from outside is judged by the `account` that its sender signed in with.
        """
        if request.via == "service" or request.service == RECORDS:
            return send(request)
        if not request.urgent:
            reply = send(self.authorise(request))
        elif request.via == "server" or (account and account.is_staff):
            reply = send(request.sent(request.actor, "service"))
        else:
            stranger = account or Account(name=request.actor, roles=[])
            reply = send(request.narrowed_to(stranger).sent(request.actor, "service"))
        if failure := wire.failure_in(reply):
            if request.urgent or not request.policy.after:
                refused = "not being admitted" if failure.error == "Forbidden" else failure.error
                self.record_failure(request.as_operation(), request.actor, refused)
        elif request.policy.after and wire.decode_reply(reply, request.reply).changed:
            with suppress(ParfocalError):  # it has been done, and the user must be told so
                self._ask(Record(operation=request.as_operation(), actor=request.actor))
        return reply

    def record_failure(self, operation: Operation, actor: str, error: str) -> None:
        """Enter a change that failed in the trail, if case-records can be reached."""
        if operation.policy.action not in (None, "saw") and error != Forbidden.__name__:
            with suppress(ParfocalError):
                self._ask(Record(operation=operation, actor=actor, error=error))

    def _answer(self, message: Message) -> Authorised | None:
        operation = message.as_operation()
        policy, on_server = operation.policy, message.via == "server"
        # Whoever has the home administers it, even while case-records is away.
        if on_server and not (
            policy.roles and (policy.action or "administrator" not in policy.roles)
        ):
            return None
        # A job's change is recorded with the change, at its end.
        later = policy.after or (isinstance(message, JobCommand) and policy.action != "saw")
        query = Authorise(
            operation=operation, actor=message.actor, sent_via=message.via, record=not later
        )
        if self._second != (second := time.monotonic() // TRUSTED_S):
            self._second, self._answers = second, {}
        answers, key = self._answers, query.model_dump_json(exclude={"id"})
        if known := answers.get(key):
            return known
        try:
            answer = self._ask(query)
        except Outage:
            if on_server and not policy.action:
                return None
            raise
        if (on_server or message.service == GATEWAY) and (later or policy.action in (None, "saw")):
            answers[key] = answer
        return answer


def check_files(volume: Volume, message: Message) -> None:
    """Refuse a message that names a file which the volume lacks."""
    for digest in digests(message.files()):
        if not volume.keep(digest):
            raise Unknown(f"there is no file {digest}; send it first")

"""What is done around every handler: it is authorised, run and audited, in one transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import select

from parfocal.contracts import wire
from parfocal.contracts.access import Authorise, Authorised, Record
from parfocal.contracts.base import now
from parfocal.contracts.cases import Commit
from parfocal.contracts.message import Command, Operation, Request, Via
from parfocal.errors import BadInput, Forbidden
from parfocal.runtime.authorisation import check_files
from parfocal.runtime.service import Context
from parfocal_records import trail
from parfocal_records.authorisation import authorise
from parfocal_records.database import Database, Transaction
from parfocal_records.schema import receipts
from parfocal_records.subjects import Target, resolve

Handler = Callable[[Transaction, Any], object]


class Middleware:
    def __init__(self, context: Context, database: Database) -> None:
        self._store, self._volume, self._database = context.store, context.volume, database

    def handle(self, handler: Handler, request: Request) -> object:
        """Answer one of case-records' own messages."""
        changes = isinstance(request, Command)
        if request.via == "service" and not changes:
            with self._database.reading() as transaction:
                return handler(transaction, request)
        operation = request.as_operation()
        with self._checked(operation, request.actor, request.via, changes) as (
            transaction,
            target,
            user,
        ):
            if request.via == "outside":
                check_files(self._volume, request)
            request = request.sent(user, request.via)
            if changes:
                return self._change(transaction, handler, request, operation, target)
            reply = handler(transaction, request)
        self._note_look(user, operation, target)  # before the reply leaves
        return reply

    def authorise(self, query: Authorise) -> Authorised:
        """Check a message that another service will handle."""
        operation = query.operation
        with (
            self._noting_refusal(operation, query.actor, False),
            self._database.reading() as transaction,
        ):
            target = resolve(transaction, self._store, operation.subject)
            account = authorise(transaction, query.actor, query.sent_via, operation, target)
        if query.record and operation.policy.action == "saw":
            self._note_look(account.name, operation, target)
        elif query.record and operation.policy.action:
            self.record(Record(operation=operation, actor=account.name))
        return Authorised(account=account, library_id=target.library_id)

    def record(self, command: Record) -> None:
        """Enter in the trail what was done outside the database, or what failed."""
        with self._database.writing() as transaction:
            target = resolve(transaction, self._store, command.operation.subject)
            entry = trail.entry_for(
                command.actor, command.operation, target, command.id, command.error
            )
            if not trail.is_repeat(transaction, entry, within=None):
                trail.write(transaction, entry)

    @contextmanager
    def _checked(
        self, operation: Operation, actor: str, via: Via, changes: bool
    ) -> Iterator[tuple[Transaction, Target, str]]:
        begin = self._database.writing if changes else self._database.reading
        with (
            self._noting_refusal(operation, actor, changes and via != "service"),
            begin() as transaction,
        ):
            target = resolve(transaction, self._store, operation.subject)
            if via != "service":
                account = authorise(transaction, actor, via, operation, target)
                actor, transaction.viewer = account.name, None if account.is_staff else account
            yield transaction, target, actor

    @contextmanager
    def _noting_refusal(
        self, operation: Operation, actor: str, any_failure: bool
    ) -> Iterator[None]:
        # Entered after the rollback, and without the error's words: they may be a patient's.
        try:
            yield
        except Forbidden:
            with self._database.reading() as transaction:
                target = resolve(transaction, self._store, operation.subject)
            self._write_unless_repeat(trail.entry_for(actor, operation, target, None, "Forbidden"))
            raise
        except BadInput as error:
            if any_failure:
                self.record(
                    Record(operation=operation, actor=actor, error=wire.failure_of(error).error)
                )
            raise

    def _change(
        self,
        transaction: Transaction,
        handler: Handler,
        command: Request,
        operation: Operation,
        before: Target,
    ) -> object:
        once = isinstance(command, Commit)
        if once and (
            reply := transaction.value(select(receipts.c.reply).where(receipts.c.id == command.id))
        ):
            return reply
        reply = handler(transaction, command)
        if operation.policy.action and transaction.has_written:
            self._audit(transaction, command, operation, before)
        if once:
            slide_id = before.slide_id
            transaction.add(
                [(receipts, {"id": command.id, "at": now(), "slide_id": slide_id, "reply": reply})]
            )
        return reply

    def _audit(
        self, transaction: Transaction, command: Request, operation: Operation, before: Target
    ) -> None:
        # By id, since the name that the message gave may just have changed.
        subject = operation.subject.model_copy(update={"slide": None, "slide_id": before.slide_id})
        after = resolve(transaction, self._store, subject)
        targets = [replace(after, case_id=after.case_id or before.case_id)]
        if before.case_id not in (None, targets[0].case_id):  # it has moved, which concerns both
            targets.append(replace(after, case_id=before.case_id))
        look = operation.policy.action == "saw"
        for target in targets:
            key = None if look else f"{command.id} {target.case_id}"
            entry = trail.entry_for(command.actor, operation, target, key)
            if before.slide_name not in (None, after.slide_name):
                entry["detail"] = f"it was named {before.slide_name}"
            if not (look and trail.is_repeat(transaction, entry)):
                trail.write(transaction, entry)

    def _note_look(self, user: str, operation: Operation, target: Target) -> None:
        if operation.policy.action:
            self._write_unless_repeat(trail.entry_for(user, operation, target, None))

    def _write_unless_repeat(self, entry: trail.Entry) -> None:
        with self._database.reading() as transaction:
            if trail.is_repeat(transaction, entry):
                return
        with self._database.writing() as transaction:
            if not trail.is_repeat(transaction, entry):
                trail.write(transaction, entry)

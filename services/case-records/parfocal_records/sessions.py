"""Who is signed in. Only the hash of a session's key is kept."""

from sqlalchemy import ColumnElement, select

from parfocal.contracts import access
from parfocal.contracts.access import IDLE_S, LONGEST_SESSION_S, Session
from parfocal.contracts.base import folded
from parfocal_records.accounts import get_credentials
from parfocal_records.database import Transaction
from parfocal_records.schema import sessions


def _begin(transaction: Transaction, command: access.BeginSession) -> Session:
    transaction.delete(sessions, ~_is_alive(command.at))
    row = {"key_hash": command.key_hash, "account": folded(command.actor)}
    transaction.add([(sessions, row | {"began": command.at, "active": command.at})])
    return _session(transaction, command.actor)


def _check(transaction: Transaction, query: access.CheckSession) -> Session | None:
    own = select(sessions.c.account).where(
        sessions.c.key_hash == query.key_hash, _is_alive(query.at)
    )
    session = _session(transaction, name) if (name := transaction.value(own)) else None
    return session if session and not session.account.disabled else None


def _keep(transaction: Transaction, command: access.KeepSession) -> None:
    own = (sessions.c.key_hash == command.key_hash) & _is_alive(command.at)
    transaction.update(sessions, own, active=command.at)


def _end(transaction: Transaction, command: access.EndSession) -> None:
    transaction.delete(sessions, sessions.c.key_hash == command.key_hash)


def _session(transaction: Transaction, name: str) -> Session:
    credentials = get_credentials(transaction, name)
    return Session(account=credentials.account, has_password=bool(credentials.password_hash))


def _is_alive(at: float) -> ColumnElement[bool]:
    return (sessions.c.active > at - IDLE_S) & (sessions.c.began > at - LONGEST_SESSION_S)


HANDLERS = {
    access.BeginSession: _begin,
    access.CheckSession: _check,
    access.KeepSession: _keep,
    access.EndSession: _end,
    access.GetCookieSecret: lambda transaction, _: transaction.setting("cookie secret"),
}

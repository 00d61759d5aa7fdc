"""Accounts, their tokens, and what is granted to them."""

from datetime import timedelta

from sqlalchemy import ColumnElement, select

from parfocal.contracts import access
from parfocal.contracts.access import Credentials
from parfocal.contracts.base import folded, now
from parfocal.contracts.cases import case_id
from parfocal.contracts.message import Account
from parfocal.errors import Conflict, Unknown
from parfocal.store.libraries import LIBRARIES
from parfocal.store.port import Store
from parfocal_records.cases import get_case
from parfocal_records.database import Rows, Transaction
from parfocal_records.schema import accounts, cases, grants, sessions
from parfocal_records.slides import slide_with_id

LISTS = {"case": "shared_cases", "slide": "shared_slides", "library": "shared_libraries"}
_ACCOUNTS = (
    select(accounts, grants.c.kind, grants.c.target, grants.c.clinical, cases.c.accession)
    .select_from(
        accounts.outerjoin(grants, grants.c.owner == accounts.c.id).outerjoin(
            cases, cases.c.id == grants.c.target
        )
    )
    .order_by(accounts.c.id, cases.c.accession, grants.c.target)
)


def rows_of(credentials: Credentials) -> Rows:
    """Give the rows that hold an account."""
    account, key = credentials.account, folded(credentials.account.name)
    facts = {name: value for name, value in (*credentials, *account) if name in accounts.c}
    yield accounts, facts | {"id": key}
    for kind, name in LISTS.items():
        for target in getattr(account, name):
            grant = {"owner": key, "kind": kind, "clinical": target in account.libraries_with_facts}
            yield grants, grant | {"target": case_id(target) if kind == "case" else target}


def find_credentials(transaction: Transaction, name: str) -> Credentials | None:
    """Read an account with its secrets, if it is there."""
    return next(iter(_read(transaction, accounts.c.id == folded(name))), None)


def get_credentials(transaction: Transaction, name: str) -> Credentials:
    """Read an account with its secrets, or raise `Unknown`."""
    if (found := find_credentials(transaction, name)) is None:
        raise Unknown(f"there is no user {name!r}")
    return found


def share(store: Store, transaction: Transaction, command: access.Share) -> Account:
    """Grant a case, a slide or a library to an account, or take it back."""
    key = folded(get_credentials(transaction, command.name).account.name)
    targets = {
        "case": command.case and get_case(transaction, command.case).id,
        "slide": command.slide_id and slide_with_id(transaction, command.slide_id).id,
        "library": command.library and LIBRARIES.named(store, command.library).id,
    }
    for kind, target in targets.items():
        if target:
            transaction.delete(grants, grants.c.owner == key, grants.c.target == target)
        if target and command.shared:
            grant = {"owner": key, "kind": kind, "target": target, "clinical": command.clinical}
            transaction.add([(grants, grant)])
    return _shown(transaction, get_credentials(transaction, command.name))


def _read(transaction: Transaction, *where: ColumnElement[bool]) -> list[Credentials]:
    found: dict[str, Credentials] = {}
    for row in transaction.rows(_ACCOUNTS.where(*where)):
        if row.id not in found:
            account = Account(
                name=row.name,
                roles=row.roles,
                disabled=row.disabled,
                token_expires=row.token_expires,
            )
            secrets = {
                name: getattr(row, name) for name in ("password_hash", "token_hash", "subject")
            }
            found[row.id] = Credentials(account=account, **secrets)
        if row.kind:
            getattr(found[row.id].account, LISTS[row.kind]).append(row.accession or row.target)
        if row.kind == "library" and row.clinical:
            found[row.id].account.libraries_with_facts.append(row.target)
    return list(found.values())


def _shown(transaction: Transaction, credentials: Credentials) -> Account:
    # What is shared with someone names cases, so only the staff are told.
    hidden: dict[str, list] = {name: [] for name in (*LISTS.values(), "libraries_with_facts")}
    return credentials.account.model_copy(update=hidden if transaction.viewer else {})


def _update(transaction: Transaction, name: str, **values: object) -> Credentials:
    if values:
        transaction.update(accounts, accounts.c.id == folded(name), **values)
    return get_credentials(transaction, name)


def _add(transaction: Transaction, command: access.AddAccount) -> Account:
    if command.only_if_first and transaction.value(select(accounts.c.id).limit(1)):
        raise Conflict("the first account has been made already; sign in")
    if find_credentials(transaction, command.name):
        raise Conflict(f"there is already a user {command.name!r}")
    account = Account(name=command.name, roles=sorted(set(command.roles)))
    transaction.add(rows_of(Credentials(account=account, password_hash=command.password_hash)))
    return account


def _change(transaction: Transaction, command: access.ChangeAccount) -> Account:
    old = get_credentials(transaction, command.name).account
    values = command.model_dump(include={"roles", "disabled", "password_hash"}, exclude_none=True)
    if not command.password_hash:
        values.pop("password_hash", None)
    new = _update(transaction, old.name, **values, **({"subject": None} if command.unbind else {}))
    if _administers(old) and not any(_administers(one.account) for one in _read(transaction)):
        raise Conflict(f"{old.name} is the last administrator; make another first")
    if command.password_hash or command.disabled:
        transaction.delete(sessions, sessions.c.account == folded(old.name))
    return _shown(transaction, new)


def _set_token(transaction: Transaction, command: access.SetToken) -> Account:
    expires = now() + timedelta(command.days) if command.token_hash else None
    new = _update(transaction, command.name, token_hash=command.token_hash, token_expires=expires)
    return _shown(transaction, new)


def _find_token(transaction: Transaction, query: access.FindToken) -> Account | None:
    valid = (accounts.c.token_expires > now(), ~accounts.c.disabled)
    found = _read(transaction, accounts.c.token_hash == query.token_hash, *valid)
    return found[0].account if found else None


def _bind(transaction: Transaction, command: access.BindIdentity) -> Credentials:
    # A name can pass to another person at the provider, so its first subject keeps the account.
    old = get_credentials(transaction, command.name)
    if old.account.disabled:
        raise Conflict(f"the account {old.account.name!r} is disabled")
    if old.password_hash or (old.token_hash and not old.subject):
        raise Conflict(f"the account {old.account.name!r} has a password or token of its own")
    if old.subject not in (None, command.identity):
        raise Conflict(f"the account {old.account.name!r} belongs to another person")
    return old if old.subject else _update(transaction, command.name, subject=command.identity)


def _administers(account: Account) -> bool:
    return "administrator" in account.roles and not account.disabled


HANDLERS = {
    access.AddAccount: _add,
    access.ChangeAccount: _change,
    access.SetToken: _set_token,
    access.FindToken: _find_token,
    access.BindIdentity: _bind,
    access.GetCredentials: lambda transaction, query: get_credentials(transaction, query.name),
    access.ListAccounts: lambda t, _: [_shown(t, one) for one in _read(t)],
}

"""Accounts and the audit trail."""

from datetime import timedelta

from parfocal.contracts.access import (
    Account,
    AddAccount,
    AuditEntry,
    AuditPage,
    BindSubject,
    ChangeAccount,
    Credentials,
    FindToken,
    ReadAudit,
    SetToken,
    Share,
)
from parfocal.contracts.base import folded, now
from parfocal.errors import Conflict
from parfocal.store.accounts import CREDENTIALS, TOKENS, TRAIL, credentials
from parfocal.store.cases import get_case
from parfocal.store.libraries import LIBRARIES
from parfocal.store.port import Store
from parfocal.store.slides import slide_with_id
from parfocal.store.transaction import Transaction, transact

PAGE = 200
SEARCHED_AT_ONCE = 20_000
_REVISION = ("meta", "accounts")  # every change rewrites it, so that rules over all accounts hold


def listed(store: Store) -> list[Account]:
    return [one.account for one in CREDENTIALS.scan(store)]


def add(store: Store, query: AddAccount) -> Account:
    def write(transaction: Transaction) -> Account:
        others = _all(transaction, query.id)
        if query.only_if_first and others:
            raise Conflict("the first account has been made already; sign in")
        if CREDENTIALS.get(transaction, folded(query.name)):
            raise Conflict(f"there is already a user {query.name!r}")
        account = Account(name=query.name, roles=sorted(set(query.roles)))
        return _put(transaction, Credentials(account=account, password_hash=query.password_hash))

    return transact(store, write)


def change(store: Store, query: ChangeAccount) -> Account:
    def write(transaction: Transaction) -> Account:
        old = credentials(transaction, query.name)
        new = old.account.model_copy(
            update=query.model_dump(include={"roles", "disabled"}, exclude_none=True)
        )
        others = [one for one in _all(transaction, query.id) if one.name != new.name]
        if _administers(old.account) and not any(map(_administers, [new, *others])):
            raise Conflict(f"{new.name} is the last administrator; make another first")
        password_hash = query.password_hash or old.password_hash
        old = old.model_copy(update={"subject": None}) if query.unbind else old
        return _put(
            transaction, old.model_copy(update={"account": new, "password_hash": password_hash})
        )

    return transact(store, write)


def share(store: Store, query: Share) -> Account:
    def changed(items: list[str], item: str) -> list[str]:
        return sorted({*items, item} if query.shared else set(items) - {item})

    def write(transaction: Transaction) -> Account:
        old = credentials(transaction, query.name)
        named = {
            "shared_cases": query.case and get_case(transaction, query.case).accession,
            "shared_slides": query.slide_id and slide_with_id(transaction, query.slide_id).id,
            "shared_libraries": query.library and LIBRARIES.named(transaction, query.library).id,
        }
        account = old.account.model_copy(
            update={
                kind: changed(getattr(old.account, kind), one) for kind, one in named.items() if one
            }
        )
        return _put(transaction, old.model_copy(update={"account": account}))

    return transact(store, write)


def set_token(store: Store, query: SetToken) -> Account:
    def write(transaction: Transaction) -> Account:
        old = credentials(transaction, query.name)
        if old.token_hash:
            transaction.put(TOKENS, old.token_hash, None)
        if query.token_hash:
            transaction.put(TOKENS, query.token_hash, old.account.name.encode())
        expires = now() + timedelta(query.days) if query.token_hash else None
        account = old.account.model_copy(update={"token_expires": expires})
        changes = {"account": account, "token_hash": query.token_hash}
        return _put(transaction, old.model_copy(update=changes))

    return transact(store, write)


def find_token(store: Store, query: FindToken) -> Account | None:
    if not (name := store.get(TOKENS, [query.token_hash])[0]):
        return None
    found = credentials(store, name.decode())
    expires = found.account.token_expires
    valid = found.token_hash == query.token_hash and expires and expires > now()
    return found.account if valid and not found.account.disabled else None


def bind_subject(store: Store, query: BindSubject) -> Credentials:
    """A name can pass to another person at the provider, so its first subject keeps the account."""

    def write(transaction: Transaction) -> Credentials:
        old = credentials(transaction, query.name)
        if old.account.disabled:
            raise Conflict(f"the account {old.account.name!r} is disabled")
        if old.password_hash or (old.token_hash and not old.subject):
            raise Conflict(f"the account {old.account.name!r} has a password or token of its own")
        if old.subject not in (None, query.subject):
            raise Conflict(f"the account {old.account.name!r} belongs to another person")
        _put(transaction, new := old.model_copy(update={"subject": query.subject}))
        return new

    return transact(store, write)


def read_audit(store: Store, query: ReadAudit) -> AuditPage:
    position = min(
        length := store.log_length(TRAIL), length if query.before is None else query.before
    )
    start = max(position - (SEARCHED_AT_ONCE if query.containing else PAGE), 0)
    entries: list[AuditEntry] = []
    for stored in reversed(store.log(TRAIL, start, position)):
        if len(entries) == PAGE:
            break
        position -= 1
        entry = AuditEntry.model_validate_json(stored)
        if folded(query.containing) in folded(f"{entry.user} {entry.action} {entry.what}"):
            entries.append(entry)
    return AuditPage(entries=entries, earlier=position or None)


def _all(transaction: Transaction, change_id: str) -> list[Account]:
    transaction.get(_REVISION[0], [_REVISION[1]])
    transaction.put(*_REVISION, change_id.encode())
    return listed(transaction.store)


def _administers(account: Account) -> bool:
    return "administrator" in account.roles and not account.disabled


def _put(transaction: Transaction, new: Credentials) -> Account:
    CREDENTIALS.put(transaction, folded(new.account.name), new)
    return new.account

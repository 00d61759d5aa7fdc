"""Accounts and the audit trail."""

from parfocal.contracts.access import (
    Account,
    AddAccount,
    Audit,
    AuditEntry,
    AuditPage,
    ChangeAccount,
    Credentials,
    ReadAudit,
    Share,
)
from parfocal.contracts.base import folded
from parfocal.errors import Conflict, Unknown
from parfocal.store.cases import get_case
from parfocal.store.port import Reader, Store
from parfocal.store.slides import slide_with_id
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction, transact

CREDENTIALS = Table("account", Credentials)
TRAIL = "audit"
PAGE = 200
SEARCHED_AT_ONCE = 20_000
_REVISION = ("meta", "accounts")  # every change rewrites it, so that rules over all accounts hold


def credentials(reader: Reader, name: str) -> Credentials:
    if (found := CREDENTIALS.get(reader, folded(name))) is None:
        raise Unknown(f"there is no user {name!r}")
    return found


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
        return _put(transaction, Credentials(account=new, password_hash=password_hash))

    return transact(store, write)


def share(store: Store, query: Share) -> Account:
    def changed(items: list[str], item: str) -> list[str]:
        return sorted({*items, item} if query.shared else set(items) - {item})

    def write(transaction: Transaction) -> Account:
        old = credentials(transaction, query.name)
        cases, slides = old.account.shared_cases, old.account.shared_slides
        if query.case:
            cases = changed(cases, get_case(transaction, query.case).accession)
        if query.slide_id:
            slides = changed(slides, slide_with_id(transaction, query.slide_id).id)
        account = old.account.model_copy(update={"shared_cases": cases, "shared_slides": slides})
        return _put(transaction, old.model_copy(update={"account": account}))

    return transact(store, write)


def audit(store: Store, query: Audit) -> None:
    entry = AuditEntry(user=query.actor, action=query.action, what=query.what)
    transact(store, lambda transaction: transaction.append(TRAIL, entry.model_dump_json().encode()))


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

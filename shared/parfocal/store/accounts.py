"""Accounts and the audit trail."""

from parfocal.contracts.access import Action, AuditEntry, Credentials
from parfocal.contracts.base import folded
from parfocal.errors import Unknown
from parfocal.store.port import Batch, Reader, Store
from parfocal.store.tables import Table

CREDENTIALS = Table("account", Credentials)
TOKENS = "token"  # a token's hash -> its account's name
TRAIL = "audit"


def credentials(reader: Reader, name: str) -> Credentials:
    if (found := CREDENTIALS.get(reader, folded(name))) is None:
        raise Unknown(f"there is no user {name!r}")
    return found


def audit(store: Store, user: str, action: Action, what: str) -> None:
    entry = AuditEntry(user=user, action=action, what=what)
    store.commit(Batch(appends=[(TRAIL, entry.model_dump_json().encode())]))

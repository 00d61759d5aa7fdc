"""Vectors, hash tables and job state: one narrow port, two adapters, and tables on the port."""

import secrets

from parfocal.contracts.base import new_id
from parfocal.errors import Unavailable
from parfocal.settings import Settings
from parfocal.store.port import Batch, Store

FORMAT = b"2"
# In format 1 it also held the clinical records, which an upgrade moves into the database.
FORMAT_1, UPGRADING = b"1", b"1 to 2"
RESTORES = "restores"  # how far each store's backups have been restored here
UNFINISHED, FINISHED = b"unfinished", b"finished"


def open_store(settings: Settings) -> Store:
    """Open the store that the settings name. One of a later format is refused."""
    store: Store
    if settings.store_url:
        from parfocal.store.redis import RedisStore

        store = RedisStore(settings.store_url)
    else:
        from parfocal.store.sqlite import SqliteStore

        store = SqliteStore(settings.home / "store.sqlite")
    try:
        format_of(store)
    except Unavailable:
        store.close()
        raise
    return store


def format_of(store: Store) -> bytes:
    """Read the store's format, which must be one that this release knows."""
    if (found := _set_once(store, "format", FORMAT)) not in (FORMAT_1, UPGRADING, FORMAT):
        raise Unavailable(
            f"the store has format {found.decode()}, and this Parfocal reads {FORMAT.decode()}; "
            "install the release that wrote it, or a later one"
        )
    return found


def identity(store: Store) -> str:
    """Read what tells this store from any other."""
    return _set_once(store, "identity", new_id().encode()).decode()


def secret(store: Store) -> bytes:
    """Read a key that only the services know, to seal what a client must send back unchanged."""
    return _set_once(store, "secret", secrets.token_hex().encode())


def _set_once(store: Store, key: str, value: bytes) -> bytes:
    while (found := store.get("meta", [key])[0]) is None:
        store.commit(Batch(expected={("meta", key): None}, writes={("meta", key): value}))
    return found

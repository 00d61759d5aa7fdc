"""The system of record: one narrow port, two adapters, and repositories written on the port."""

from parfocal.contracts.base import new_id
from parfocal.errors import Unavailable
from parfocal.settings import Settings
from parfocal.store.port import Batch, Store

FORMAT = b"1"
RESTORES = "restores"  # how far each store, and each unfinished backup of one, has been restored
UNFINISHED, FINISHED = b"unfinished", b"finished"


def open_store(settings: Settings) -> Store:
    store: Store
    if settings.store_url:
        from parfocal.store.redis import RedisStore

        store = RedisStore(settings.store_url)
    else:
        from parfocal.store.sqlite import SqliteStore

        store = SqliteStore(settings.home / "store.sqlite")
    try:
        check_format(store)
    except Unavailable:
        store.close()
        raise
    return store


def check_format(store: Store) -> None:
    if (found := _set_once(store, "format", FORMAT)) != FORMAT:
        raise Unavailable(
            f"the store has format {found.decode()}, and this Parfocal reads {FORMAT.decode()}; "
            "install the release that wrote it, or a later one"
        )


def identity(store: Store) -> str:
    """What tells this store from any other."""
    return _set_once(store, "identity", new_id().encode()).decode()


def _set_once(store: Store, key: str, value: bytes) -> bytes:
    while (found := store.get("meta", [key])[0]) is None:
        store.commit(Batch(expected={("meta", key): None}, writes={("meta", key): value}))
    return found

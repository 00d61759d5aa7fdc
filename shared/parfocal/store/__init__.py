"""The system of record: one narrow port, two adapters, and repositories written on the port."""

from parfocal.errors import Unavailable
from parfocal.settings import Settings
from parfocal.store.port import Batch, Store

FORMAT = b"1"
_FORMAT_KEY = ("meta", "format")


def open_store(settings: Settings) -> Store:
    store: Store
    if settings.store_url:
        from parfocal.store.redis import RedisStore

        store = RedisStore(settings.store_url)
    else:
        from parfocal.store.sqlite import SqliteStore

        store = SqliteStore(settings.home / "store.sqlite")
    if (found := _format(store)) != FORMAT:
        store.close()
        raise Unavailable(
            f"the store has format {found.decode()}, and this Parfocal reads {FORMAT.decode()}; "
            "install the release that wrote it, or a later one"
        )
    return store


def _format(store: Store) -> bytes:
    while (found := store.get("meta", ["format"])[0]) is None:
        store.commit(Batch(expected={_FORMAT_KEY: None}, writes={_FORMAT_KEY: FORMAT}))
    return found

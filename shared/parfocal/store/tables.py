"""Typed records on top of the port, unique names for them, and replicas that follow them."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from parfocal.contracts.base import Model, folded
from parfocal.errors import Conflict, Unknown
from parfocal.store.port import Reader, Store
from parfocal.store.transaction import Transaction

PAGE = 1000


@dataclass(frozen=True)
class Table[Record: Model]:
    name: str
    record: type[Record]

    def get(self, reader: Reader, key: str) -> Record | None:
        return self.many(reader, [key]).get(key)

    def many(self, reader: Reader, keys: Sequence[str]) -> dict[str, Record]:
        """Read the records that exist, in the order of `keys`."""
        found = zip(keys, reader.get(self.name, keys), strict=True)
        return {key: self.record.model_validate_json(value) for key, value in found if value}

    def scan(self, store: Store) -> Iterator[Record]:
        keys = store.keys(self.name)
        for start in range(0, len(keys), PAGE):
            yield from self.many(store, keys[start : start + PAGE]).values()

    def put(self, transaction: Transaction, key: str, record: Record | None) -> None:
        """Write a record, or with None delete it."""
        transaction.put(self.name, key, record.model_dump_json().encode() if record else None)


@dataclass(frozen=True)
class Catalogue[Record: Model](Table[Record]):
    """Its records are called by name, and query services follow its changes."""

    def put(self, transaction: Transaction, key: str, record: Record | None) -> None:
        super().put(transaction, key, record)
        transaction.append(self.changes, key.encode())

    @property
    def changes(self) -> str:
        return f"changes/{self.name}"

    def find(self, reader: Reader, name: str) -> Record | None:
        return self.get(reader, self.key_of(reader, name))

    def named(self, reader: Reader, name: str) -> Record:
        if (record := self.find(reader, name)) is None:
            raise self.unknown(name)
        return record

    def key_of(self, reader: Reader, name: str) -> str:
        """Find the key of the record with this name, or give '' if there is none."""
        return (reader.get(self.names, [folded(name)])[0] or b"").decode()

    def unknown(self, name: str) -> Unknown:
        return Unknown(f"there is no {self.name} named {name!r}")

    def claim(self, transaction: Transaction, name: str, key: str) -> None:
        if transaction.get(self.names, [folded(name)])[0] not in (None, key.encode()):
            raise Conflict(f"another {self.name} is already named {name!r}")
        transaction.put(self.names, folded(name), key.encode())

    def release(self, transaction: Transaction, name: str) -> None:
        transaction.put(self.names, folded(name), None)

    @property
    def names(self) -> str:
        return f"names/{self.name}"


class Replica[Record: Model]:
    """A whole catalogue in memory. Catching up costs one round trip."""

    def __init__(self, store: Store, table: Catalogue[Record]) -> None:
        self._store, self._table = store, table
        self._lock = threading.Lock()
        self._cursor: int | None = None
        self._kept: dict[str, Record] = {}

    def named(self, name: str) -> Record:
        key = self._table.key_of(self._store, name)
        if (record := self.current().get(key)) is None:
            raise self._table.unknown(name)
        return record

    def current(self) -> dict[str, Record]:
        """Give the records by id, as the same object for as long as nothing changes."""
        with self._lock:
            if self._cursor is None:
                cursor = self._store.log_length(self._table.changes)
                self._take(self._store.keys(self._table.name))
                self._cursor = cursor
            if changes := self._store.log(self._table.changes, self._cursor):
                self._take(sorted({key.decode() for key in changes}))
                self._cursor += len(changes)
            return self._kept

    def _take(self, keys: Sequence[str]) -> None:
        kept = self._kept.copy()
        for key in keys:
            kept.pop(key, None)
        for start in range(0, len(keys), PAGE):
            kept |= self._table.many(self._store, keys[start : start + PAGE])
        self._kept = kept

"""What Parfocal needs of a store: tables of bytes, logs, and one atomic compare-and-set."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

Address = tuple[str, str]  # table, key
END = 1 << 62


@dataclass
class Batch:
    """Changes that happen together, and only if `expected` still holds. None means absent."""

    expected: dict[Address, bytes | None] = field(default_factory=dict)
    drops: list[str] = field(default_factory=list)  # whole tables, emptied before the writes
    writes: dict[Address, bytes | None] = field(default_factory=dict)
    appends: list[tuple[str, bytes]] = field(default_factory=list)  # log, entry


class Reader(Protocol):
    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]: ...


class Store(Reader, Protocol):
    """Safe to use from several threads. Any failure is raised as `Unavailable`."""

    def keys(self, table: str) -> list[str]:
        """In sorted order."""

    def commit(self, batch: Batch) -> bool:
        """True once the batch is durable; False, with nothing changed, if it expected wrongly."""

    def log(self, name: str, start: int = 0, stop: int = END) -> list[bytes]:
        """The entries from position `start` to just before `stop`."""

    def log_length(self, name: str) -> int: ...

    def close(self) -> None: ...

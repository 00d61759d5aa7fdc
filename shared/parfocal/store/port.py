"""What Parfocal needs of a store: tables of bytes, logs, and one atomic compare-and-set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

Address = tuple[str, str]  # table, key
END = 1 << 62
PAGE = 200
BATCH_BYTES = 8 << 20  # about, in a snapshot
RESERVE_SHARE, RESERVE_BYTES = 0.2, 1 << 30  # the lesser is kept from imports


@dataclass
class Batch:
    """Changes that happen together, and only if `expected` still holds. None means absent."""

    expected: dict[Address, bytes | None] = field(default_factory=dict)
    drops: list[str] = field(
        default_factory=list
    )  # whole tables or logs, emptied before the writes
    writes: dict[Address, bytes | None] = field(default_factory=dict)
    appends: list[tuple[str, bytes]] = field(default_factory=list)  # log, entry


class Usage(NamedTuple):
    used_bytes: int
    limit_bytes: int | None
    durable: bool = True  # a commit survives a power cut

    @property
    def room_bytes(self) -> float:
        """Give the room left for imports. The rest is kept for other work."""
        if not (limit := self.limit_bytes):
            return float("inf")
        return limit - self.used_bytes - min(RESERVE_SHARE * limit, RESERVE_BYTES)

    @property
    def has_room(self) -> bool:
        return self.room_bytes > 0


class Reader(Protocol):
    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]: ...


class Store(Reader, Protocol):
    """Safe to use from several threads. Any failure is raised as `Unavailable`."""

    def keys(self, table: str) -> list[str]:
        """List a table's keys in sorted order."""

    def pages(self, table: str) -> Iterator[dict[str, bytes]]:
        """Read a whole table, a little at a time and in any order. An entry may come twice."""

    def commit(self, batch: Batch) -> bool:
        """Apply a batch durably; or change nothing and give False, if it expected wrongly."""

    def log(self, name: str, start: int = 0, stop: int = END) -> list[bytes]:
        """Read the entries from position `start` to just before `stop`."""

    def log_length(self, name: str) -> int: ...

    def usage(self) -> Usage: ...

    def snapshot(self) -> Iterator[Batch]:
        """Yield batches that make an empty store what this was at one moment. Writers go on."""

    def scrub(self) -> None:
        """Rid the store's own files of what has been deleted."""

    def close(self) -> None: ...

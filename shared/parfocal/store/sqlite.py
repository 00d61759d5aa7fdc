"""The store of a laptop: one SQLite file, which several processes may share."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from filelock import FileLock

from parfocal.errors import Outage, Unavailable, file_errors
from parfocal.store.port import BATCH_BYTES, END, PAGE, Batch, Usage

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS entries (name TEXT, key TEXT, value BLOB, PRIMARY KEY (name, key));
CREATE TABLE IF NOT EXISTS logs (
    name TEXT, position INTEGER, entry BLOB, PRIMARY KEY (name, position)
) WITHOUT ROWID;
"""
_LOG_LENGTH = "SELECT coalesce(max(position) + 1, 0) FROM logs WHERE name = ?"


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        # Two processes that turn a new file to WAL at once fail without waiting for each other.
        with self._guarded(), file_errors(path, Unavailable), FileLock(f"{path}.lock"):
            self._db = sqlite3.connect(
                path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._db.executescript(_SCHEMA)

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._guarded():
            return [self._value(table, key) for key in keys]

    def keys(self, table: str) -> list[str]:
        return self._column("SELECT key FROM entries WHERE name = ? ORDER BY key", table)

    def pages(self, table: str) -> Iterator[dict[str, bytes]]:
        query = "SELECT key, value FROM entries WHERE name = ? AND key >= ? ORDER BY key LIMIT ?"
        start = ""
        while True:
            with self._guarded():
                page = dict(self._db.execute(query, (table, start, PAGE)))
            if not page:
                return
            start = max(page) + "\0"
            yield page

    def commit(self, batch: Batch) -> bool:
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if any(self._value(*address) != value for address, value in batch.expected.items()):
                return False
            for table in batch.drops:
                self._db.execute("DELETE FROM entries WHERE name = ?", (table,))
                self._db.execute("DELETE FROM logs WHERE name = ?", (table,))
            for address, value in batch.writes.items():
                if value is None:
                    self._db.execute("DELETE FROM entries WHERE name = ? AND key = ?", address)
                else:
                    self._db.execute("REPLACE INTO entries VALUES (?, ?, ?)", (*address, value))
            for name, entry in batch.appends:
                row = (name, self.log_length(name), entry)
                self._db.execute("INSERT INTO logs VALUES (?, ?, ?)", row)
            return True

    def log(self, name: str, start: int = 0, stop: int = END) -> list[bytes]:
        query = "SELECT entry FROM logs WHERE name = ? AND position BETWEEN ? AND ?"
        return self._column(f"{query} ORDER BY position", name, start, stop - 1)

    def log_length(self, name: str) -> int:
        return self._column(_LOG_LENGTH, name)[0]

    def usage(self) -> Usage:
        with file_errors(self._path, Unavailable):
            size, free = self._path.stat().st_size, shutil.disk_usage(self._path).free
        return Usage(size, size + free)

    def snapshot(self) -> Iterator[Batch]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as db:
                db.execute("BEGIN")
                batch, size = Batch(), 0
                rows = chain(
                    db.execute("SELECT name, key, value FROM entries"),
                    db.execute("SELECT name, NULL, entry FROM logs ORDER BY name, position"),
                )
                for name, key, value in rows:
                    if key is None:
                        batch.appends.append((name, value))
                    else:
                        batch.writes[name, key] = value
                    if (size := size + len(value) + 100) > BATCH_BYTES:
                        yield batch
                        batch, size = Batch(), 0
                yield batch
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def scrub(self) -> None:
        with self._guarded():
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise Outage(f"another process keeps {self._path} from being rewritten")

    def confine(self, tables: Sequence[str], to_format: bytes) -> None:
        """Refuse every process's writes to these tables while the store has another format."""
        names = ", ".join(f"'{table}'" for table in tables)
        with self._guarded():
            self._db.execute(
                f"""CREATE TRIGGER IF NOT EXISTS confined BEFORE INSERT ON entries
                WHEN NEW.name IN ({names}) AND x'{to_format.hex()}' !=
                    (SELECT value FROM entries WHERE name = 'meta' AND key = 'format')
                BEGIN SELECT RAISE(ABORT, 'it has been upgraded; restart this program'); END"""
            )

    def close(self) -> None:
        with self._guarded():
            self._db.close()

    def _value(self, table: str, key: str) -> bytes | None:
        query = "SELECT value FROM entries WHERE name = ? AND key = ?"
        rows = self._db.execute(query, (table, key)).fetchall()
        return rows[0][0] if rows else None

    def _column(self, query: str, *values: object) -> list:
        with self._guarded():
            return [value for (value,) in self._db.execute(query, values)]

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> Outage:
        return Outage(f"the store {self._path} failed: {error}")

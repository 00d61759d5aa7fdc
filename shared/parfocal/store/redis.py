"""The store of a hospital: a Redis hash for each table and a list for each log."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from parfocal.contracts.base import new_id
from parfocal.errors import BadInput, Outage, Unavailable
from parfocal.store.port import BATCH_BYTES, END, PAGE, Batch, Usage

# Each operation is a key and three arguments. Checks come first, so a refusal changes nothing;
# a full Redis refuses a script at its first write or not at all.
# While a snapshot is read, each change is also noted in its journal, which is the last key.
_COMMIT = """
local journal = table.remove(KEYS)
local noting = redis.call('EXISTS', journal) == 1
for i, key in ipairs(KEYS) do
    local operation, field, value = ARGV[3 * i - 2], ARGV[3 * i - 1], ARGV[3 * i]
    if operation == 'equals' then
        if redis.call('HGET', key, field) ~= value then return 0 end
    elseif operation == 'absent' then
        if redis.call('HEXISTS', key, field) == 1 then return 0 end
    else
        if operation == 'drop' then redis.call('UNLINK', key)
        elseif operation == 'put' then redis.call('HSET', key, field, value)
        elseif operation == 'delete' then redis.call('HDEL', key, field)
        else field = redis.call('RPUSH', key, value) end
        if noting then redis.call('RPUSH', journal, key, operation, field, value) end
    end
end
return 1
"""
# It begins by deleting, so that even a full Redis can be backed up.
_BEGIN_JOURNAL = """
redis.call('UNLINK', KEYS[1])
redis.call('RPUSH', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
"""
_JOURNAL = "parfocal:journal"
_JOURNAL_LIFE_S = 300  # without a sign of life from its reader
_KEYS_AT_ONCE = 200_000  # more would hold every other caller up


def _table(name: str) -> str:
    return f"parfocal:table:{name}"


def _log(name: str) -> str:
    return f"parfocal:log:{name}"


def _name_of(key: bytes) -> str:
    return key.decode().split(":", 2)[2]


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            # No silent resending: a commit whose reply was lost would append twice.
            self._redis: Any = redis.Redis.from_url(
                url, socket_connect_timeout=3, socket_timeout=10, retry=Retry(NoBackoff(), 0)
            )
        except ValueError:
            raise BadInput("PARFOCAL_STORE_URL is not like redis://host:6379/0") from None
        server = self._redis.get_connection_kwargs()
        self._where = server.get("path") or f"{server.get('host')}:{server.get('port', 6379)}"
        self._commit = self._redis.register_script(_COMMIT)
        self._refuse_eviction()

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._guarded():
            return self._redis.hmget(_table(table), keys) if keys else []

    def keys(self, table: str) -> list[str]:
        with self._guarded():
            if self._redis.hlen(name := _table(table)) < _KEYS_AT_ONCE:
                return sorted(key.decode() for key in self._redis.hkeys(name))
            return sorted({key.decode() for key, _ in self._redis.hscan_iter(name, count=2000)})

    def pages(self, table: str) -> Iterator[dict[str, bytes]]:
        cursor = None
        while cursor != 0:
            with self._guarded():
                cursor, page = self._redis.hscan(_table(table), cursor or 0, count=PAGE)
            if page:
                yield {key.decode(): value for key, value in page.items()}

    def commit(self, batch: Batch) -> bool:
        operations = [
            *(
                (_table(table), "absent" if value is None else "equals", key, value or b"")
                for (table, key), value in batch.expected.items()
            ),
            *((key(name), "drop", "", b"") for name in batch.drops for key in (_table, _log)),
            *(
                (_table(table), "delete" if value is None else "put", key, value or b"")
                for (table, key), value in batch.writes.items()
            ),
            *((_log(name), "append", "", entry) for name, entry in batch.appends),
        ]
        keys = [operation[0] for operation in operations]
        arguments = [argument for operation in operations for argument in operation[1:]]
        with self._guarded():
            return bool(self._commit([*keys, _JOURNAL], arguments))

    def log(self, name: str, start: int = 0, stop: int = END) -> list[bytes]:
        with self._guarded():
            return self._redis.lrange(_log(name), start, stop - 1) if stop else []

    def log_length(self, name: str) -> int:
        with self._guarded():
            return self._redis.llen(_log(name))

    def usage(self) -> Usage:
        with self._guarded():
            memory = self._redis.info("memory")
            durable = bool(self._redis.info("persistence")["aof_enabled"])
            with suppress(redis.exceptions.ResponseError):  # a hosted Redis may hide its settings
                durable &= self._redis.config_get("appendfsync")["appendfsync"] == "always"
        used = memory["used_memory"] - memory.get("mem_not_counted_for_evict", 0)
        return Usage(used, memory["maxmemory"] or None, durable)

    def snapshot(self) -> Iterator[Batch]:
        """Yield a copy made while writers go on, and then their changes, which put it right."""
        ours = new_id().encode()
        with self._guarded():
            self._redis.eval(_BEGIN_JOURNAL, 1, _JOURNAL, ours, _JOURNAL_LIFE_S)
            try:
                copied: Counter[str] = Counter()  # entries of each log
                for batch in chain(self._copy(copied), self._replay(copied)):
                    if self._redis.lindex(_JOURNAL, 0) != ours:
                        raise Unavailable("the backup was stalled, or another began; run it again")
                    self._redis.expire(_JOURNAL, _JOURNAL_LIFE_S)
                    yield batch
            finally:
                if self._redis.lindex(_JOURNAL, 0) == ours:
                    self._redis.unlink(_JOURNAL)

    def scrub(self) -> None:
        """Wait for a rewrite of the append-only file that begins after this call."""

        def when_idle() -> dict[str, Any]:
            while True:
                state = self._redis.info("persistence")
                if not (state["aof_rewrite_in_progress"] or state["aof_rewrite_scheduled"]):
                    return state
                time.sleep(0.05)

        with self._guarded():
            if when_idle()["aof_enabled"]:
                self._redis.bgrewriteaof()
                if when_idle()["aof_last_bgrewrite_status"] != "ok":
                    raise Unavailable(f"Redis at {self._where} could not rewrite its file")

    def close(self) -> None:
        self._redis.close()

    def _copy(self, copied: Counter[str]) -> Iterator[Batch]:
        batch, size = Batch(), 0
        for key in self._redis.scan_iter(_table("*"), count=1000):
            table = _name_of(key)
            # Arrays lie in chunks of megabytes, and a long reply would hold every service up.
            page = 4 if table.startswith(("arrays/", "parts/")) else PAGE
            for field, value in self._redis.hscan_iter(key, count=page):
                batch.writes[table, field.decode()] = value
                if (size := size + len(value) + 100) > BATCH_BYTES:
                    yield batch
                    batch, size = Batch(), 0
        yield batch
        for log in {_name_of(key) for key in self._redis.scan_iter(_log("*"), count=1000)}:
            length = self.log_length(log)
            while copied[log] < length:
                entries = self.log(log, copied[log], min(copied[log] + 10 * PAGE, length))
                copied[log] += len(entries)
                yield Batch(appends=[(log, entry) for entry in entries])

    def _replay(self, copied: Counter[str]) -> Iterator[Batch]:
        end = self._redis.llen(_JOURNAL)
        for start in range(1, end, 4 * PAGE):
            notes = self._redis.lrange(_JOURNAL, start, min(start + 4 * PAGE, end) - 1)
            batch = Batch()
            for key, operation, field, value in zip(*[iter(notes)] * 4, strict=True):
                name = _name_of(key)
                if operation == b"drop":
                    yield batch
                    batch = Batch(drops=[name])
                elif operation != b"append":
                    batch.writes[name, field.decode()] = value if operation == b"put" else None
                elif int(field) > copied[name]:
                    batch.appends.append((name, value))
            yield batch
        yield Batch()  # so that the journal is checked after its last reading

    def _refuse_eviction(self) -> None:
        with self._guarded(), suppress(redis.exceptions.NoPermissionError):
            memory = self._redis.info("memory")
            if memory["maxmemory"] and memory["maxmemory_policy"] != "noeviction":
                raise Unavailable(
                    f"Redis at {self._where} deletes data when it is full; "
                    "set its maxmemory-policy to noeviction"
                )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except redis.exceptions.OutOfMemoryError as error:
            raise Outage(f"Redis at {self._where} is full; raise its maxmemory") from error
        except redis.RedisError as error:
            raise Outage(f"cannot use Redis at {self._where}: {error}") from error

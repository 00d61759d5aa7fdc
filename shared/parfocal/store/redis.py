"""The store of a hospital: a Redis hash for each table and a list for each log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from parfocal.errors import BadInput, Unavailable
from parfocal.store.port import END, Batch

# Each operation is a key and three arguments. Checks come first, so a refusal changes nothing;
# a full Redis refuses a script at its first write or not at all.
_COMMIT = """
for i, key in ipairs(KEYS) do
    local operation, field, value = ARGV[3 * i - 2], ARGV[3 * i - 1], ARGV[3 * i]
    if operation == 'equals' then
        if redis.call('HGET', key, field) ~= value then return 0 end
    elseif operation == 'absent' then
        if redis.call('HEXISTS', key, field) == 1 then return 0 end
    elseif operation == 'drop' then redis.call('UNLINK', key)
    elseif operation == 'put' then redis.call('HSET', key, field, value)
    elseif operation == 'delete' then redis.call('HDEL', key, field)
    else redis.call('RPUSH', key, value) end
end
return 1
"""


def _table(name: str) -> str:
    return f"parfocal:table:{name}"


def _log(name: str) -> str:
    return f"parfocal:log:{name}"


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
            return sorted(key.decode() for key in self._redis.hkeys(_table(table)))

    def commit(self, batch: Batch) -> bool:
        operations = [
            *(
                (_table(table), "absent" if value is None else "equals", key, value or b"")
                for (table, key), value in batch.expected.items()
            ),
            *((_table(table), "drop", "", b"") for table in batch.drops),
            *(
                (_table(table), "delete" if value is None else "put", key, value or b"")
                for (table, key), value in batch.writes.items()
            ),
            *((_log(name), "append", "", entry) for name, entry in batch.appends),
        ]
        keys = [operation[0] for operation in operations]
        arguments = [argument for operation in operations for argument in operation[1:]]
        with self._guarded():
            return bool(self._commit(keys, arguments))

    def log(self, name: str, start: int = 0, stop: int = END) -> list[bytes]:
        with self._guarded():
            return self._redis.lrange(_log(name), start, stop - 1) if stop else []

    def log_length(self, name: str) -> int:
        with self._guarded():
            return self._redis.llen(_log(name))

    def close(self) -> None:
        self._redis.close()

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
            raise Unavailable(f"Redis at {self._where} is full; raise its maxmemory") from error
        except redis.RedisError as error:
            raise Unavailable(f"cannot use Redis at {self._where}: {error}") from error

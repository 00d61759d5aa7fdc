"""A cache that is bounded in bytes, for the tiles and the tables of slides."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Protocol


class HasBytes(Protocol):
    @property
    def nbytes(self) -> int: ...


class ByteCache[Value: HasBytes]:
    """Forgets what was used longest ago. The newest value stays, even if it is over the cap."""

    def __init__(self, cap_bytes: int) -> None:
        self.cap_bytes = cap_bytes
        self.nbytes = 0
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Give the cached value, or else the one that `make` gives.

        `make` runs outside the lock, so it may be slow and may use this cache.
        """
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = make()
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self.nbytes += value.nbytes
            while self.nbytes > self.cap_bytes and len(self._values) > 1:
                self.nbytes -= self._values.popitem(last=False)[1].nbytes
        return value

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
            self.nbytes = 0

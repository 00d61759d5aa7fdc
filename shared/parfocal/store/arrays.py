"""Named numpy arrays as store values. Nothing is pickled."""

import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from parfocal.errors import Unavailable, file_errors
from parfocal.store.port import Batch, Store

Arrays = dict[str, np.ndarray]
CHUNK_BYTES = 4 << 20
ALIGNMENT = 64
PLACES_BYTES = 4096  # at most


class Replaced(Unavailable):
    """Arrays went while they were being read. The record that named them has a successor."""

    def __init__(self) -> None:
        super().__init__("the data changed while it was being read; try again")


def pack(arrays: Arrays) -> bytes:
    """Encode a few megabytes at most as one value: a line of JSON, then each array's bytes."""
    return b"".join([_layout(arrays), b"\n", *(array.tobytes() for array in arrays.values())])


def unpack(packed: bytes | None) -> Arrays:
    """Decode what `pack` made, or raise `Replaced` if the value has gone."""
    if packed is None:
        raise Replaced
    content = io.BytesIO(packed)
    layout = json.loads(content.readline())
    arrays = {key: np.empty(shape, dtype) for key, (dtype, shape) in layout.items()}
    for array in arrays.values():
        content.readinto(_bytes_of(array).data)
    return arrays


def array_table(name: str) -> str:
    """Name the table in which `save_arrays` keeps a set of arrays."""
    return f"arrays/{name}"


def save_arrays(store: Store, name: str, arrays: Arrays) -> None:
    """Store arrays of any size, a chunk a commit. They count once a record names them."""
    table = array_table(name)
    for key, array in arrays.items():
        content = _bytes_of(np.ascontiguousarray(array))
        for start in range(0, len(content), CHUNK_BYTES):
            chunk = content[start : start + CHUNK_BYTES].tobytes()
            store.commit(Batch(writes={(table, f"{key}/{start}"): chunk}))
    store.commit(Batch(writes={(table, "layout"): _layout(arrays)}))


class StoredArrays(Mapping[str, np.ndarray]):
    """Each is read when it is asked for, since most searches need only a map's small tier."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._table = store, array_table(name)
        self._layout = json.loads(self._value("layout"))

    def __getitem__(self, key: str) -> np.ndarray:
        dtype, shape = self._layout[key]
        content, start = _bytes_of(array := np.empty(shape, dtype)), 0
        while start < len(content):
            chunk = np.frombuffer(self._value(f"{key}/{start}"), np.uint8)
            content[start : start + len(chunk)] = chunk
            start += len(chunk)
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout)

    def __len__(self) -> int:
        return len(self._layout)

    def _value(self, key: str) -> bytes:
        if (found := self._store.get(self._table, [key])[0]) is None:
            raise Replaced
        return found


def write_arrays(arrays: Mapping[str, np.ndarray], path: Path) -> None:
    """Write each array in turn, aligned for mapping; then their places, as a line of JSON."""
    places = {}
    with path.open("wb") as file:
        for key, array in arrays.items():
            places[key] = (array.dtype.str, array.shape, file.tell())
            file.write(_bytes_of(array).data)
            file.write(bytes(-file.tell() % ALIGNMENT))
        file.write(b"\n" + json.dumps(places).encode())


def mapped_arrays(path: Path) -> Arrays:
    """Map a file of arrays read-only, to be read from the disk only where they are touched."""
    with file_errors(path, Unavailable):
        content = np.memmap(path, np.uint8, "r")
    places = json.loads(content[-PLACES_BYTES:].tobytes().rpartition(b"\n")[2])
    return {
        key: np.ndarray(shape, dtype, content, start)
        for key, (dtype, shape, start) in places.items()
    }


def _layout(arrays: Arrays) -> bytes:
    return json.dumps({key: (a.dtype.str, a.shape) for key, a in arrays.items()}).encode()


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)

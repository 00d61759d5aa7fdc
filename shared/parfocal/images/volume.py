"""The pixel volume: original files, named by their content and never changed."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from parfocal.contracts.base import new_id
from parfocal.errors import Conflict, Unavailable, file_errors

# A file is put here before any record names it. A sweep leaves it this long for that to happen.
GRACE_S = 24 * 3600
PATIENCE_S = 30  # with whoever is backing up or deleting
RESERVE_BYTES = 256 << 20  # that imports leave on the disk, for marks and signatures


class Damaged(Unavailable):
    """A stored file is missing, or is not what its name says."""


class Files(Protocol):
    """What a process needs of the volume, even one that reaches it over HTTPS."""

    def put_file(self, source: Path) -> str: ...

    def put_message(self, body: bytes) -> str:
        """Keep a message that is too large for the bus, under the name that it returns."""

    def take_message(self, name: str) -> bytes:
        """A parcel is read once."""


class Volume:
    def __init__(self, home: Path) -> None:
        self.store_id = "unknown"  # of the store whose records will name the files put here
        self._files = home / "files"
        self._stores = home / "stores"
        self.transit = home / "transit"  # files being written, and messages too large for the bus
        with file_errors(home, Unavailable):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._files.mkdir(exist_ok=True)
            self._stores.mkdir(exist_ok=True)
            self.transit.mkdir(exist_ok=True)
        self._lock = FileLock(home / "files.lock")
        self._sparing = FileLock(home / "deleting.lock")

    def path(self, file_id: str) -> Path:
        if not (path := self._place(file_id)).exists():
            raise Damaged(
                f"file {file_id[:12]} is not in {self._files}; "
                "clients and services must share one PARFOCAL_HOME"
            )
        return path

    def put_bytes(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        if not self.keep(digest):
            with self._draft() as draft:
                draft.write_bytes(content)
                self._publish(draft, digest)
        return digest

    def put_file(self, source: Path) -> str:
        if self.keep(digest := digest_of(source)):
            return digest
        self.check_room(source.stat().st_size)
        with self._draft() as draft:
            shutil.copyfile(source, draft)
            return self._publish(draft, digest_of(draft))  # the source may have changed meanwhile

    def put_written(self, write: Callable[[Path], object]) -> str:
        """Keep the file that `write` makes at the path it is given, however large."""
        with self._draft() as draft:
            self.check_room(0)
            write(draft)
            self.check_room(0)
            return self._publish(draft, digest_of(draft))

    def put_folder(self, members: Mapping[str, Path]) -> str:
        """Keep files that belong together, under their relative names."""
        with self._draft() as draft:
            listing = hashlib.sha256()
            for name, source in sorted(members.items()):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                self.check_room(source.stat().st_size)
                shutil.copyfile(source, draft / name)
                listing.update(f"{name}\0{digest_of(draft / name)}\0".encode())
            return self._publish(draft, listing.hexdigest())

    def put_message(self, body: bytes) -> str:
        with file_errors(self.transit, Unavailable):
            (self.transit / (name := new_id())).write_bytes(body)
        return name

    def take_message(self, name: str) -> bytes:
        with file_errors(parcel := self.transit / name, Unavailable):
            content = parcel.read_bytes()
            parcel.unlink()
        return content

    def copy_from(self, other: "Volume", digest: str) -> None:
        if self.keep(digest):
            return
        if (source := other.path(digest)).is_dir():
            members = {part.relative_to(source).as_posix(): part for part in _parts(source)}
            found = self.put_folder(members)
        else:
            found = self.put_written(partial(shutil.copyfile, source))
        if found != digest:
            raise Damaged(f"{source} is damaged")

    def check_room(self, nbytes: int) -> None:
        if (free := shutil.disk_usage(self._files).free) < nbytes + RESERVE_BYTES:
            raise Unavailable(
                f"the volume's disk has {free >> 20:,} MiB left, and the last "
                f"{RESERVE_BYTES >> 20} are kept for marks and signatures; make room"
            )

    @contextmanager
    def spared(self) -> Iterator[None]:
        """Meanwhile nobody else deletes files. Whoever deletes must hold this too."""
        with file_errors(self._files, Unavailable):
            try:
                self._sparing.acquire(timeout=PATIENCE_S)
            except Timeout:
                raise Conflict(
                    "a backup, restore, sweep or erasure is under way; try after it"
                ) from None
        try:
            yield
        finally:
            self._sparing.release()

    def digests(self) -> set[str]:
        with file_errors(self._files, Unavailable):
            return {path.name for path in self._files.glob("*/*")}

    def delete(self, digests: Iterable[str]) -> None:
        self.refuse_other_stores()
        for digest in digests:
            with file_errors(self._files, Unavailable), self._lock:
                _delete(self._place(digest))

    def sweep(self, wanted: Collection[str]) -> list[int]:
        """Delete what is neither among these digests nor recent, and return the sizes deleted."""
        self.refuse_other_stores()
        sizes = []
        with file_errors(self._files, Unavailable):
            for path in chain(self._files.glob("*/*"), self.transit.iterdir()):
                if path.name in wanted:
                    continue
                with self._lock, suppress(FileNotFoundError):
                    if _is_old(path):
                        sizes.append(sum(part.stat().st_size for part in _parts(path)))
                        _delete(path)
        return sizes

    def refuse_other_stores(self) -> None:
        for other in self._stores.iterdir():
            if other.name != self.store_id:
                raise Conflict(
                    "another store has files here too, which deleting would take too; check "
                    f"PARFOCAL_STORE_URL, or if that store is gone for good, delete {other}"
                )

    def _place(self, file_id: str) -> Path:
        return self._files / file_id[:2] / file_id

    def keep(self, digest: str) -> bool:
        """Whether the file is here. If so, it counts as recent again."""
        with file_errors(self._files, Unavailable), self._lock:
            (self._stores / self.store_id).touch()
            if present := self._place(digest).exists():
                os.utime(self._place(digest))
            return present

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self.transit / new_id()
        with file_errors(self._files, Unavailable):
            try:
                yield draft
            finally:
                _delete(draft)

    def _publish(self, draft: Path, digest: str) -> str:
        place = self._place(digest)
        for part in {draft, *draft.rglob("*")}:
            _sync(part)
        with self._lock:
            if not place.parent.exists():
                place.parent.mkdir()
                _sync(self._files)
            if not self.keep(digest):
                draft.rename(place)
        _sync(place.parent)
        return digest


def digests(file_ids: Iterable[str]) -> set[str]:
    return {file_id.partition("/")[0] for file_id in file_ids}


def digest_of(path: Path) -> str:
    with file_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_old(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > GRACE_S


def _parts(path: Path) -> list[Path]:
    return [part for part in (path, *path.rglob("*")) if part.is_file()]


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

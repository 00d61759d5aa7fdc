"""The pixel volume: original files, named by their content and never changed."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from parfocal.contracts.base import new_id
from parfocal.errors import BadInput, Conflict, Outage, Unavailable, file_errors

# A file is put here before any record names it. A sweep leaves it this long for that to happen.
GRACE_S = 24 * 3600
PAGE = 1000
PATIENCE_S = 30  # with whoever is backing up or deleting
RESERVE_BYTES = 256 << 20  # that imports leave on the disk, for marks and signatures


class Damaged(Unavailable):
    """A stored file is missing, or is not what its name says."""


disk_errors = partial(file_errors, kind=Outage)


class Files(Protocol):
    """What a process needs of the volume, even one that reaches it over HTTPS."""

    def put_file(self, source: Path) -> str: ...

    def put_message(self, body: bytes) -> str:
        """Keep a message that is too large for the bus, under the name that it returns."""

    def take_message(self, name: str) -> bytes:
        """Read it, which can be done once."""


class Volume:
    def __init__(self, home: Path) -> None:
        self.store_id = "unknown"  # of the store whose records will name the files put here
        self._files = home / "files"
        self._stores = home / "stores"
        self._deleted = home / "last deletion"
        self._databases = home / "databases"
        self.transit = home / "transit"  # files being written, and messages too large for the bus
        with disk_errors(home):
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
            for name, source in sorted(members.items()):
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                self.check_room(source.stat().st_size)
                shutil.copyfile(source, draft / name)
            return self._publish(draft, _folder_digest(draft))

    def put_message(self, body: bytes) -> str:
        with disk_errors(self.transit):
            (self.transit / (name := new_id())).write_bytes(body)
        return name

    def take_message(self, name: str) -> bytes:
        with file_errors(message := self.transit / name, Unavailable):
            content = message.read_bytes()
            message.unlink()
        return content

    def repair_from(self, source: Path, digest: str) -> bool:
        """Copy a stored file in, unless a sound one is here. False if neither is sound."""
        if self.keep(digest) and is_sound(self._place(digest), digest):
            return True
        if not is_sound(source, digest):
            return False
        with self._draft() as draft:
            self.check_room(size_of(source))
            copy_path(source, draft)
            with self._lock:
                delete_path(self._place(digest))
            self._publish(draft, digest)
        return True

    def check_room(self, nbytes: int) -> None:
        if (free := shutil.disk_usage(self._files).free) < nbytes + RESERVE_BYTES:
            raise Outage(
                f"the volume's disk has {free >> 20:,} MiB left, and the last "
                f"{RESERVE_BYTES >> 20} are kept for marks and signatures; make room"
            )

    @contextmanager
    def spared(self) -> Iterator[None]:
        """Keep others from deleting files meanwhile. Whoever deletes must hold this too."""
        with disk_errors(self._files):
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

    def delete(self, digests: Iterable[str]) -> None:
        self.refuse_other_stores()
        for digest in digests:
            with disk_errors(self._files), self._lock:
                delete_path(self._place(digest))
                self._deleted.write_text(new_id())

    def last_deletion(self) -> str:
        """Give a word that changes whenever `delete` has deleted a file."""
        with suppress(OSError):
            return self._deleted.read_text()
        return ""

    def sweep(self, unused: Callable[[list[str]], Iterable[str]]) -> Iterator[int]:
        """Delete the old files that `unused` picks from each page, and give each one's size."""
        self.refuse_other_stores()
        with disk_errors(self._files):
            old = (path.name for path in stored_in(self._files) if _is_old(path))
            pages = iter(lambda: list(islice(old, PAGE)), [])
            doomed = (self._place(digest) for page in pages for digest in unused(page))
            for path in chain(doomed, self.transit.iterdir()):
                with self._lock:
                    if _is_old(path):
                        yield size_of(path)
                        delete_path(path)

    def claim_for_database(self, identity: str) -> None:
        """Note that a database names files here, so that no other one has them deleted."""
        with disk_errors(self._databases):
            if not (self._databases / identity).exists():
                self._databases.mkdir(exist_ok=True)
                (self._databases / identity).touch()

    def claim_of_other_database(self, identity: str) -> Path | None:
        return next((one for one in self._databases.glob("*") if one.name != identity), None)

    def refuse_other_stores(self) -> None:
        for other in self._stores.iterdir():
            if other.name != self.store_id:
                raise Conflict(
                    "another store has files here too, which deleting would take too; check "
                    f"PARFOCAL_STORE_URL, or if that store is gone for good, delete {other}"
                )

    def _place(self, file_id: str) -> Path:
        return self._files / file_id[:2] / file_id

    def __contains__(self, digest: str) -> bool:
        return self._place(digest).exists()

    def keep(self, digest: str) -> bool:
        """Tell whether the file is here. If so, it counts as recent again."""
        with disk_errors(self._files), self._lock:
            (self._stores / self.store_id).touch()
            if present := digest in self:
                os.utime(self._place(digest))
            return present

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self.transit / new_id()
        with disk_errors(self._files):
            try:
                yield draft
            finally:
                delete_path(draft)

    def _publish(self, draft: Path, digest: str) -> str:
        place = self._place(digest)
        for part in {draft, *draft.rglob("*")}:
            sync_path(part)
        with self._lock:
            if not place.parent.exists():
                place.parent.mkdir()
                sync_path(self._files)
            if not self.keep(digest):
                draft.rename(place)
        sync_path(place.parent)
        return digest


def digests(file_ids: Iterable[str]) -> set[str]:
    """Give the digests that file ids begin with; the files of a stored folder share one."""
    return {file_id.partition("/")[0] for file_id in file_ids}


def digest_of(path: Path) -> str:
    """Compute a file's SHA-256, in hexadecimal."""
    with file_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_sound(path: Path, digest: str) -> bool:
    """Tell whether a stored file, or a folder of them, is there and is what its name says."""
    try:
        if not path.is_dir():
            return digest_of(path) == digest
        return _folder_digest(path) == digest
    except BadInput:
        return False


def stored_in(folder: Path) -> Iterator[Path]:
    """List the files of a volume or a backup folder, by name."""
    for part in sorted(filter(Path.is_dir, folder.iterdir())):
        yield from (part / name for name in sorted(os.listdir(part)))  # noqa: PTH208


def sync_path(path: Path) -> None:
    """Write one file, or one folder's entries, through to the disk."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def size_of(path: Path) -> int:
    """Count the bytes of a file, or of a folder of them."""
    return sum(part.stat().st_size for part in _parts(path))


def copy_path(source: Path, target: Path) -> None:
    """Copy a file or a folder of them, without permissions, which many shares refuse."""
    for part in _parts(source):
        (copy := target / part.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(part, copy)


def delete_path(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _folder_digest(folder: Path) -> str:
    members = {part.relative_to(folder).as_posix(): part for part in _parts(folder)}
    listing = "".join(f"{name}\0{digest_of(members[name])}\0" for name in sorted(members))
    return hashlib.sha256(listing.encode()).hexdigest()


def _is_old(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > GRACE_S
    return False


def _parts(path: Path) -> list[Path]:
    return [part for part in path.rglob("*") if part.is_file()] if path.is_dir() else [path]

"""A folder into which a camera's own software saves pictures. Nothing in it is ever changed."""

import stat
import threading
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parfocal.errors import BadInput, Unavailable, file_errors
from parfocal.images.picture import is_named_as_picture, read_picture
from parfocal_gateway.description import CameraPart
from parfocal_gateway.drivers.waiting import pause, polls

QUIET_S = 0.1  # a file must stay the same for this long before it is read
LITTER_PREFIXES = (".", "~")


class Version(NamedTuple):
    """One state of a file, under whatever name. Its time is by the writer's clock, never ours."""

    modified_ns: int
    size: int
    inode: int


class FolderCamera:
    def __init__(self, part: CameraPart) -> None:
        self._part = part
        self._spent = set(self._list())  # what is there already may show another slide

    def grab(self, halt: threading.Event) -> np.ndarray:
        pause(self._part.delay_s, halt)
        earlier = self._list()
        unfinished = _unfinished(earlier)
        while True:
            path, frame = self._next(halt, set(earlier))
            if path not in unfinished:
                return frame
            unfinished.remove(path)  # begun before the call, though finished after it

    def latest(self, halt: threading.Event) -> np.ndarray:
        return self._next(halt, set())[1]

    def _next(self, halt: threading.Event, stale: set[Version]) -> tuple[Path, np.ndarray]:
        """Wait for the newest finished picture that is neither stale nor returned already."""
        before: dict[Version, Path] = {}
        for _ in polls(self._part.timeout_s, halt, QUIET_S):
            now = self._list()
            for version in sorted((now.keys() & before) - stale - self._spent, reverse=True):
                if (frame := _read(now[version], version)) is not None:
                    self._spent = {old for old in now if old <= version or old in self._spent}
                    return now[version], frame
            before = now
        raise Unavailable(
            f"no new picture came to {self._part.folder} in {self._part.timeout_s:g} s"
        )

    def _list(self) -> dict[Version, Path]:
        with file_errors(self._part.folder, Unavailable):
            return {
                version: path
                for path in self._part.folder.iterdir()
                if is_named_as_picture(path)
                and not path.name.startswith(LITTER_PREFIXES)
                and (version := _version(path))
            }


def _unfinished(files: dict[Version, Path]) -> set[Path]:
    # Files that are being written are the newest, so the rest need not be read.
    newest_first = sorted(files, reverse=True)
    unread = takewhile(lambda version: _read(files[version], version) is None, newest_first)
    return {files[version] for version in unread}


def _version(path: Path) -> Version | None:
    with suppress(OSError):  # it may have gone since it was listed
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            return Version(status.st_mtime_ns, status.st_size, status.st_ino)
    return None


def _read(path: Path, version: Version) -> np.ndarray | None:
    """Read a picture; give None if it is unfinished, damaged, or changed while it was read."""
    with suppress(BadInput):
        frame = read_picture(path)
        if _version(path) == version:
            return frame
    return None

"""A backup folder: the files of all its backups once, a description of each, and the erasures.

Only finished files are put there, and none is locked, so any network share will do.
"""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from parfocal.contracts.base import Model, new_id, now
from parfocal.contracts.operations import Backup
from parfocal.errors import BadInput, Unavailable, file_errors
from parfocal.files import read_text, replace_file
from parfocal.images.volume import copy_path, delete_path, is_sound, size_of, stored_in, sync_path
from parfocal.store.port import Store
from parfocal.store.tables import Table
from parfocal.store.transaction import transact

SUBFOLDER = "parfocal-backups"  # so that no other folder, a home least of all, is ever pruned
# After a rollback, format 1's release would refuse a folder with a .json that it cannot read.
SUFFIX, FORMAT_1_SUFFIX = ".backup", ".json"
LARGE_BYTES = 256 << 20  # a larger copy is read once a week, and on other days only measured
EPOCH, TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class KnownFolder(Model):
    path: str
    told: datetime  # of all erasures until then


LAST = "last"
BACKUPS = Table("backup", Backup)  # one record, under LAST
FOLDERS = Table("backup folder", KnownFolder)  # by path


class BackupFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._root = self.folder / SUBFOLDER
        self._files, self._drafts = self._root / "files", self._root / "transit"
        self._erasures = self._root / "erasures"

    def backups(self) -> list[Backup]:
        """List those whose descriptions can be read, the oldest first."""
        return list(filter(None, map(_read, self._descriptions())))

    def path(self, digest: str) -> Path:
        return self._files / digest[:2] / digest

    def put(self, source: Path | None, digest: str) -> bool:
        """Check a file's copy, and make or mend it. False if neither it nor its source is sound."""
        place, draft = self.path(digest), self._drafts / new_id()
        with file_errors(self._root, Unavailable):
            if _passes_for_sound(place, source) or is_sound(place, digest):
                return True
            if source is None or not is_sound(source, digest):
                return False
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            place.parent.mkdir(parents=True, exist_ok=True)
            copy_path(source, draft)
            for part in {draft, *draft.rglob("*")}:
                sync_path(part)
            delete_path(place)
            draft.rename(place)
            sync_path(place.parent)
        return True

    def describe(self, backup: Backup) -> Path:
        """Make a backup whose files are all here count."""
        path = self._root / f"{backup.name}{SUFFIX}"
        replace_file(path, backup.model_dump_json(indent=2).encode())
        return path

    def erasures(self) -> dict[str, datetime]:
        """Give when each erased case was last erased, by its id."""
        notes = (path.name.partition(".") for path in sorted(self._erasures.glob("*.*")))
        return {key: EPOCH + int(at) * TICK for key, _, at in notes if key and at.isdecimal()}

    def note_erasures(
        self, store: Store, erasures: Mapping[str, datetime], as_of: datetime
    ) -> None:
        """Leave an empty file for each erasure, so that no restore from here undoes it."""
        with file_errors(self._root, Unavailable):
            self._erasures.mkdir(exist_ok=True)
            for key, at in erasures.items() - self.erasures().items():
                (self._erasures / f"{key}.{(at - EPOCH) // TICK}").write_bytes(b"")
            sync_path(self._erasures)
        known = KnownFolder(path=str(self.folder), told=as_of)
        with suppress(Unavailable):  # a full store
            transact(store, lambda transaction: FOLDERS.put(transaction, known.path, known))

    def prune(self, keep: int) -> None:
        """Delete all but the last backups, and the files that only the others needed."""
        descriptions = self._descriptions()
        kept = list(filter(None, map(_read, descriptions[-keep:])))
        with file_errors(self._root, Unavailable):
            for path in (*descriptions[:-keep], self._drafts):
                delete_path(path)
            sound = [one for one in kept if is_sound(self.path(one.listing), one.listing)]
            if len(sound) < len(descriptions[-keep:]):  # then any file may be needed
                return
            needed = heapq.merge(*map(self._files_of, kept))
            wanted = ""
            for path in stored_in(self._files):
                while wanted < path.name:
                    wanted = next(needed, "\U0010ffff")
                if wanted != path.name:
                    delete_path(path)

    def _files_of(self, backup: Backup) -> Iterator[str]:
        own = sorted(filter(None, (backup.records, backup.clinical_records, backup.listing)))
        with self.path(backup.listing).open() as listing:
            yield from heapq.merge(own, map(str.strip, listing))

    def _descriptions(self) -> list[Path]:
        return sorted(
            path for path in self._root.glob("*Z.*") if path.suffix in (SUFFIX, FORMAT_1_SUFFIX)
        )


def _read(description: Path) -> Backup | None:
    with suppress(ValueError, BadInput):
        return Backup.model_validate_json(read_text(description))
    return None


def _passes_for_sound(copy: Path, source: Path | None) -> bool:
    due = int(copy.name[:2], 16) % 7 == now().weekday()
    return bool(
        source and not due and copy.exists() and LARGE_BYTES < size_of(copy) == size_of(source)
    )

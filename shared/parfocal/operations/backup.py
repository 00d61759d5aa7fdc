"""Backing up a running installation."""

import heapq
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from parfocal.contracts.base import now
from parfocal.contracts.cases import ListErasures
from parfocal.contracts.jobs import Progress
from parfocal.contracts.message import Request
from parfocal.contracts.operations import Backup, ExportRecords, GetRecordsStatus, Transfer
from parfocal.errors import Conflict, Unavailable
from parfocal.images.volume import Damaged, Volume, digest_of, digests, disk_errors
from parfocal.operations.backup_folder import BACKUPS, FOLDERS, LAST, BackupFolder
from parfocal.store import FINISHED, RESTORES, identity
from parfocal.store.port import Store
from parfocal.store.references import files_of_jobs, files_of_libraries
from parfocal.store.sqlite import SqliteStore
from parfocal.store.transaction import transact

COPYING_THREADS = 4  # mostly waiting for the disk to sync
FILES_AT_ONCE = 100
LISTING = "copied.txt"


@dataclass(frozen=True)
class Installation:
    store: Store
    volume: Volume
    ask: Callable[[Request], Any]
    progress: Callable[[Progress], None] = lambda _: None

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Give a folder that case-records can reach too. Meanwhile no file is deleted."""
        with (
            self.volume.spared(),
            disk_errors(self.volume.transit),
            TemporaryDirectory(dir=self.volume.transit) as folder,
        ):
            yield Path(folder)

    def copy_files(self, scratch: Path, copy: Callable[[str], bool]) -> tuple[int, list[str]]:
        """Copy and list the files that the records in `scratch` name. Give a count and the lost."""
        with closing(SqliteStore(scratch / Transfer.STORE)) as store:
            of_libraries, of_jobs = digests(files_of_libraries(store)), files_of_jobs(store)
        copied, lost = 0, []
        total = (scratch / Transfer.FILES).stat().st_size // 65 + len(of_libraries | of_jobs) + 1
        with (
            (scratch / Transfer.FILES).open() as of_records,
            (scratch / LISTING).open("w") as listing,
            ThreadPoolExecutor(COPYING_THREADS) as pool,
        ):
            # A dead letter may have died for want of its file, which is then no loss.
            wanted = heapq.merge(
                ((line.strip(), "needed") for line in of_records),
                ((digest, "needed") for digest in sorted(of_libraries)),
                ((digest, "optional") for digest in sorted(of_jobs)),
            )
            distinct = (next(same) for _, same in groupby(wanted, lambda one: one[0]))
            while page := dict(islice(distinct, FILES_AT_ONCE)):
                self.progress(Progress(title="copy the files", done=copied, total=total))
                for digest, sound in zip(page, pool.map(copy, page), strict=True):
                    if sound:
                        listing.write(f"{digest}\n")
                        copied += 1
                    elif page[digest] == "needed":
                        lost.append(digest)
        self.progress(Progress(title="copy the files", done=1, total=1))
        return copied, lost


def back_up(site: Installation, folder: BackupFolder, keep: int) -> Backup:
    """Copy the records and their files to a folder, and check the copies that it has."""

    def copy(digest: str) -> bool:
        try:
            return folder.put(site.volume.path(digest), digest)
        except Damaged:
            return folder.put(None, digest)

    def put(name: str) -> str:
        folder.put(scratch / name, digest := digest_of(scratch / name))
        return digest

    with site.scratch() as scratch:
        if (earlier := folder.backups()) and not _supersedes(site, earlier[-1]):
            raise Conflict(
                f"{folder.folder} holds another installation's backups; choose a new folder"
            )
        made = now()
        site.progress(Progress(title="copy the records", done=0, total=1))
        # The store first: a job that ends meanwhile is then run again, and its commit is not.
        with closing(SqliteStore(scratch / Transfer.STORE)) as store:
            for batch in site.store.snapshot():
                store.commit(batch)
        database = site.ask(ExportRecords(folder=scratch.name))
        copied, lost = site.copy_files(scratch, copy)
        backup = Backup(
            store=identity(site.store),
            database=database,
            version=version("parfocal"),
            made=made,
            records=put(Transfer.STORE),
            clinical_records=put(Transfer.DATABASE),
            listing=put(LISTING),
            files=copied,
            lost_files=lost,
        )
        description = folder.describe(backup)
        folder.prune(keep)
    note_erasures(site, folder)
    if lost:
        raise Unavailable(
            "the backup lacks files that are missing or damaged in the volume; "
            f"{description} lists them"
        )
    with suppress(Unavailable):  # the backup is whole, even if a full store cannot note it
        transact(site.store, lambda transaction: BACKUPS.put(transaction, LAST, backup))
    return backup


def note_erasures(site: Installation, folder: BackupFolder) -> None:
    """Tell a folder of the erasures, if it can be reached and holds this installation's backups."""
    if (earlier := folder.backups()) and _supersedes(site, earlier[-1]):
        as_of = now()
        folder.note_erasures(site.store, site.ask(ListErasures()), as_of)


def note_erasures_everywhere(site: Installation) -> None:
    """Tell each folder that was backed up to. `doctor` says if one could not be told."""
    for known in FOLDERS.scan(site.store):
        with suppress(Unavailable, OSError):
            note_erasures(site, BackupFolder(Path(known.path)))


def _supersedes(site: Installation, backup: Backup) -> bool:
    # An empty new store or database must not push out the backups that it is about to need.
    return all(
        origin == own or site.store.get(RESTORES, [origin]) == [FINISHED]
        for origin, own in (
            (backup.store, identity(site.store)),
            (backup.database or backup.store, site.ask(GetRecordsStatus()).identity),
        )
    )

"""Backing up a running installation.

A backup folder is a volume of its own. It holds the files of all its backups once, and for each
backup a description, the records as one SQLite file, and the list of its files.
"""

import shutil
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from parfocal.contracts.base import now
from parfocal.contracts.jobs import Progress
from parfocal.contracts.operations import Backup
from parfocal.errors import BadInput, Conflict, Unavailable, file_errors
from parfocal.files import read_text, replace_file
from parfocal.images.volume import Damaged, Volume
from parfocal.store import FINISHED, RESTORES, heartbeats, identity
from parfocal.store.port import Store
from parfocal.store.references import files_of_jobs, files_of_records
from parfocal.store.sqlite import SqliteStore
from parfocal.store.transaction import transact

OnProgress = Callable[[Progress], None]
SUBFOLDER = "parfocal-backups"  # so that no other folder, a home least of all, is ever pruned
COPYING_THREADS = 4  # mostly waiting for the disk to sync


def back_up(store: Store, volume: Volume, folder: Path, keep: int, progress: OnProgress) -> Backup:
    vault = Volume(folder / SUBFOLDER)
    with vault.spared(), volume.spared():
        earlier = backups_in(folder)
        if earlier and not _supersedes(store, earlier[-1]):
            raise Conflict(f"{folder} holds another installation's backups; choose a new folder")
        made, needed, wanted = now(), set[str](), set[str]()

        def write(path: Path) -> None:
            with closing(SqliteStore(path)) as copy:
                for batch in store.snapshot():
                    copy.commit(batch)
                needed.update(files_of_records(copy))
                wanted.update(needed, files_of_jobs(copy))

        progress(Progress(title="copy the records", done=0, total=1))
        records = vault.put_written(write)
        lost = copy_files(volume, vault, wanted, progress)
        backup = Backup(
            store=identity(store),
            version=version("parfocal"),
            made=made,
            records=records,
            listing=vault.put_bytes("\n".join(sorted(wanted - lost)).encode()),
            files=len(wanted - lost),
            lost_files=sorted(lost & needed),
        )
        replace_file(_description(folder, backup), backup.model_dump_json(indent=2).encode())
        _prune(folder, vault, [*earlier, backup], keep)
        if backup.lost_files:
            raise Unavailable(
                "the backup lacks files that are missing or damaged in the volume; "
                f"{_description(folder, backup)} lists them"
            )
    with suppress(Unavailable):  # the backup is whole, even if a full store cannot note it
        transact(
            store, lambda transaction: heartbeats.BACKUPS.put(transaction, heartbeats.LAST, backup)
        )
    return backup


def backups_in(folder: Path) -> list[Backup]:
    """The oldest first."""
    found = []
    for path in (folder / SUBFOLDER).glob("*.json"):
        try:
            found.append(Backup.model_validate_json(read_text(path)))
        except ValueError:
            raise BadInput(f"{path}: damaged, or made by a later Parfocal") from None
    return sorted(found, key=lambda backup: backup.made)


def files_of(vault: Volume, backup: Backup) -> list[str]:
    with file_errors(path := vault.path(backup.listing), Unavailable):
        return path.read_text().split()


def copy_files(
    source: Volume, target: Volume, digests: Collection[str], progress: OnProgress
) -> set[str]:
    """Returns those that are missing or damaged at the source."""

    def copy(digest: str) -> str | None:
        try:
            target.copy_from(source, digest)
        except Damaged:
            return digest
        return None

    lost, waiting = set(), sorted(digests)
    with ThreadPoolExecutor(COPYING_THREADS) as pool:
        for start in range(0, len(waiting), 100):
            progress(Progress(title="copy the files", done=start, total=len(waiting)))
            lost |= set(filter(None, pool.map(copy, waiting[start : start + 100])))
    progress(Progress(title="copy the files", done=1, total=1))
    return lost


def _supersedes(store: Store, backup: Backup) -> bool:
    """An empty new installation must not push out the backups that it is about to need."""
    return backup.store == identity(store) or store.get(RESTORES, [backup.store]) == [FINISHED]


def _description(folder: Path, backup: Backup) -> Path:
    return folder / SUBFOLDER / f"{backup.name}.json"


def _prune(folder: Path, vault: Volume, backups: list[Backup], keep: int) -> None:
    with file_errors(folder, Unavailable):
        for old in backups[:-keep]:
            _description(folder, old).unlink()
        shutil.rmtree(vault.transit)
        vault.transit.mkdir()
    wanted = {
        digest
        for backup in backups[-keep:]
        for digest in (backup.records, backup.listing, *files_of(vault, backup))
    }
    vault.delete(vault.digests() - wanted)

"""Adding a backup's contents to an installation, which may be running and need not be empty.

Nothing that is there is overwritten. An interrupted restore is finished by running it again.
"""

import shutil
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from parfocal.contracts.jobs import Progress
from parfocal.contracts.learning import ImportUnlearned
from parfocal.contracts.libraries import Library, Problem
from parfocal.contracts.operations import (
    Backup,
    FindFiles,
    ImportRecords,
    PrepareImport,
    Rehearsal,
    Restored,
    Transfer,
)
from parfocal.errors import BadInput, Conflict, Unavailable, Unknown
from parfocal.images.volume import is_sound
from parfocal.operations.backup import Installation
from parfocal.operations.backup_folder import SUBFOLDER, BackupFolder
from parfocal.operations.erasure import clear_store, jobs_at_work
from parfocal.store import FINISHED, RESTORES, UNFINISHED, format_of, identity, jobs
from parfocal.store.libraries import LIBRARIES
from parfocal.store.maps import WARM
from parfocal.store.port import Address, Batch, Store
from parfocal.store.references import find_in_libraries
from parfocal.store.sqlite import SqliteStore
from parfocal.store.transaction import Transaction, transact

Entries = dict[Address, bytes]
# Of each of these there is a table for every library, map or job.
OWNED = ("cells", "vectors", "index", "edits", "arrays", "steps", "parts")
PLAIN = ("job command", jobs.JOBS.name, "dead letter", "dead letter body", WARM.name)


def restore(site: Installation, folder: BackupFolder, name: str | None) -> Restored:
    """Add all that is sound of a backup, but for cases erased since, and mend the volume."""
    backup, store = _chosen(folder, name), site.store
    origins = {backup.store, backup.database or backup.store}
    with site.scratch() as scratch:
        site.progress(Progress(title="check the records", done=0, total=1))
        _fetch_records(folder, backup, scratch)
        with closing(SqliteStore(scratch / Transfer.STORE)) as source:
            format_of(source)
            transfer = {"folder": scratch.name, "backup": backup}
            rehearsal: Rehearsal = site.ask(PrepareImport(**transfer, erasures=folder.erasures()))
            for erasure in rehearsal.erasures:
                for job_id in jobs_at_work(source, erasure):
                    transact(source, partial(jobs.abandon, job_id=job_id))
                clear_store(source, erasure)
            present = _rehearse(source, store, backup, rehearsal.clashes)
            copied, lost = site.copy_files(
                scratch, lambda digest: site.volume.repair_from(folder.path(digest), digest)
            )
            store.commit(Batch(writes={(RESTORES, origin): UNFINISHED for origin in origins}))
            for page in _contents(source, present):
                transact(store, partial(_add, page))
            disabled = site.ask(ImportRecords(**transfer))
            for library in LIBRARIES.scan(source):
                transact(store, partial(_show_library, library))
            site.ask(ImportUnlearned(**transfer))  # only now, with its libraries there
            for job_id in jobs.under_way(source):
                transact(store, partial(jobs.go_on, job_id=job_id))
    done: dict[Address, bytes | None] = {(RESTORES, origin): FINISHED for origin in origins}
    store.commit(Batch(writes=done | {(RESTORES, backup.records): FINISHED}))
    owners = find_in_libraries(store, lost) | site.ask(FindFiles(digests=lost))
    return Restored(
        **dict(backup) | {"files": copied, "lost_files": lost},
        problems=[
            Problem(source=owners.get(one, "a file"), reason=f"{one} is missing or damaged")
            for one in lost
        ],
        erased_cases=sum(bool(one.ids or one.erased.cells) for one in rehearsal.erasures),
        disabled_accounts=disabled,
    )


def _chosen(folder: BackupFolder, name: str | None) -> Backup:
    if not (backups := folder.backups()):
        raise Unknown(
            f"{folder.folder} holds no backup; name the folder that has {SUBFOLDER} in it"
        )
    if not (fitting := [backup for backup in backups if backup.name.startswith(name or "")]):
        raise Unknown(
            f"there is no backup {name!r}; choose from {', '.join(b.name for b in backups)}"
        )
    return fitting[-1]


def _fetch_records(folder: BackupFolder, backup: Backup, scratch: Path) -> None:
    for name, digest in {
        Transfer.STORE: backup.records,
        Transfer.DATABASE: backup.clinical_records,
    }.items():
        if digest and not is_sound(folder.path(digest), digest):
            others = ", ".join(one.name for one in folder.backups() if one != backup)
            raise BadInput(
                f"the records of backup {backup.name} are damaged; others here: {others or 'none'}"
            )
        if digest:
            shutil.copyfile(folder.path(digest), scratch / name)


def _rehearse(source: Store, store: Store, backup: Backup, clashes: list[str]) -> set[str]:
    """Refuse before anything is written. Gives the ids of the libraries and jobs that are there."""
    # Then whatever differs here is what has been done since.
    own = backup.store == identity(store) or any(
        store.get(RESTORES, [key]) == [state]
        for key, state in ((backup.store, UNFINISHED), (backup.records, FINISHED))
    )
    present = set(store.keys(jobs.JOBS.name))
    for library in LIBRARIES.scan(source):
        there = LIBRARIES.get(store, library.id) or LIBRARIES.find(store, library.name)
        if there and there.id == library.id and (own or there == library):
            present.add(library.id)
        elif there:
            clashes = [*clashes, f"library {library.name!r}"]
    if clashes:
        raise Conflict(
            f"the backup and this installation differ in {', '.join(clashes[:10])}; "
            "rename or remove these on one side, or restore into an empty installation"
        )
    needed = sum(
        len(value)
        for page in _contents(source, present)
        for value in _absent(Transaction(store), page).values()
    )
    usage = store.usage()
    if needed and not usage._replace(used_bytes=usage.used_bytes + needed).has_room:
        raise Unavailable(f"the store has no room for the backup's {needed / 1e6:,.0f} MB")
    return present


def _contents(source: Store, present: set[str]) -> Iterator[Entries]:
    for batch in source.snapshot():
        yield {
            (table, key): value
            for (table, key), value in batch.writes.items()
            if value is not None
            and (owner := table.partition("/"))[0] in OWNED
            and owner[2] not in present
        }
    for table in PLAIN:
        for page in source.pages(table):
            yield {(table, key): value for key, value in page.items() if key not in present}


def _add(page: Entries, transaction: Transaction) -> None:
    for (table, key), value in _absent(transaction, page).items():
        transaction.put(table, key, value)


def _show_library(library: Library, transaction: Transaction) -> None:
    if LIBRARIES.get(transaction, library.id) is None:
        LIBRARIES.claim(transaction, library.name, library.id)
        LIBRARIES.put(transaction, library.id, library)


def _absent(transaction: Transaction, page: Entries) -> Entries:
    absent: Entries = {}
    for table in {table for table, _ in page}:
        keys = [key for own, key in page if own == table]
        found = zip(keys, transaction.get(table, keys), strict=True)
        absent |= {(table, key): page[table, key] for key, there in found if there is None}
    return absent

"""Adding a backup's contents to an installation, which may be running and need not be empty.

Nothing that is there is overwritten. An interrupted restore is finished by running it again.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from parfocal.contracts.base import folded
from parfocal.contracts.jobs import Progress
from parfocal.contracts.operations import Backup
from parfocal.errors import BadInput, Conflict, Unavailable, Unknown, file_errors
from parfocal.images.volume import Volume, digest_of
from parfocal.operations.backup import SUBFOLDER, OnProgress, backups_in, copy_files, files_of
from parfocal.store import FINISHED, RESTORES, UNFINISHED, check_format, heartbeats, jobs
from parfocal.store.accounts import CREDENTIALS, TRAIL
from parfocal.store.cases import CASES
from parfocal.store.libraries import LIBRARIES
from parfocal.store.maps import WARM
from parfocal.store.port import Address, Batch, Store
from parfocal.store.screens import SUMMARIES
from parfocal.store.slides import SLIDES
from parfocal.store.sqlite import SqliteStore
from parfocal.store.transaction import Transaction, transact

Records = dict[Address, bytes]
PAGE = 1000
# These are about the installation itself, and not its work.
LEFT_BEHIND = ("meta", RESTORES, heartbeats.HEARTBEATS.name, heartbeats.BACKUPS.name)
RESENT = (jobs.OUTBOX.name, jobs.PAUSED.name)
# These make the rest visible, so they come last, in this order.
SHOWING = (
    CASES.name,
    SLIDES.name,
    SLIDES.names,
    WARM.name,
    LIBRARIES.name,
    LIBRARIES.names,
    SUMMARIES.name,
    jobs.UNDER_WAY,
)
CHANGE_LOGS = {table.name: table.changes for table in (CASES, SLIDES, LIBRARIES, SUMMARIES)}


def restore(
    store: Store, volume: Volume, folder: Path, name: str | None, progress: OnProgress
) -> Backup:
    backup, vault = _chosen(folder, name), Volume(folder / SUBFOLDER)
    with volume.spared(), TemporaryDirectory(dir=volume.transit) as scratch:
        progress(Progress(title="check the records", done=0, total=1))
        with file_errors(vault.path(backup.records), Unavailable):  # which may be read-only
            records = shutil.copyfile(vault.path(backup.records), Path(scratch, "records"))
        if digest_of(records) != backup.records:
            raise BadInput(f"the records of backup {backup.name} are damaged; try an earlier one")
        with closing(SqliteStore(records)) as source:
            check_format(source)
            # What an interrupted run has added may have been worked on since.
            added = int(store.get(RESTORES, [backup.records])[0] or 0)
            _rehearse(islice(_pages(source), added, None), store)
            if lost := copy_files(vault, volume, files_of(vault, backup), progress):
                raise BadInput(
                    f"the backup has missing or damaged files ({len(lost)}), such as {min(lost)}"
                )
            store.commit(Batch(writes={(RESTORES, backup.store): UNFINISHED}))
            for number, page in islice(enumerate(_pages(source), 1), added, None):
                transact(store, partial(_add, page, backup.records, number))
            _add_accounts(source, store)
            _add_trail(source, store)
            for job_id in jobs.under_way(source):
                transact(store, partial(jobs.repost, job_id=job_id))
            store.commit(
                Batch(writes={(RESTORES, backup.store): FINISHED, (RESTORES, backup.records): None})
            )
    return backup


def _chosen(folder: Path, name: str | None) -> Backup:
    if not (backups := backups_in(folder)):
        raise Unknown(f"{folder} holds no backup; name the folder that has {SUBFOLDER} in it")
    if not (fitting := [backup for backup in backups if backup.name.startswith(name or "")]):
        raise Unknown(
            f"there is no backup {name!r}; choose from {', '.join(b.name for b in backups)}"
        )
    return fitting[-1]


def _pages(source: Store) -> Iterator[Records]:
    apart = (*LEFT_BEHIND, *RESENT, *SHOWING, CREDENTIALS.name)
    for batch in source.snapshot():
        rows = [
            (at, value)
            for at, value in batch.writes.items()
            if value is not None and at[0] not in apart
        ]
        for start in range(0, len(rows), PAGE):
            yield dict(rows[start : start + PAGE])
    for table in SHOWING:
        keys = source.keys(table)
        for start in range(0, len(keys), PAGE):
            found = zip(page := keys[start : start + PAGE], source.get(table, page), strict=True)
            yield {(table, key): value for key, value in found if value is not None}


def _rehearse(pages: Iterable[Records], store: Store) -> None:
    """Refuse before anything is written."""
    clashes, needed = set(), 0
    for page in pages:
        new, clashing = _sifted(Transaction(store), page)
        clashes |= clashing
        needed += sum(map(len, new.values()))
    _refuse(clashes)
    usage = store.usage()
    if needed and not usage._replace(used_bytes=usage.used_bytes + needed).has_room:
        raise Unavailable(
            f"the store has no room for the backup's {needed / 1e6:,.0f} MB of records"
        )


def _add(page: Records, backup_key: str, number: int, transaction: Transaction) -> None:
    transaction.put(RESTORES, backup_key, b"%d" % number)
    new, clashes = _sifted(transaction, page)
    _refuse(clashes)
    for (table, key), value in new.items():
        transaction.put(table, key, value)
        if table in CHANGE_LOGS:
            transaction.append(CHANGE_LOGS[table], key.encode())


def _sifted(transaction: Transaction, page: Records) -> tuple[Records, set[str]]:
    """The records that the store lacks, and in words those that it has otherwise."""
    new, clashes = {}, set()
    for table in {table for table, _ in page}:
        keys = [key for own, key in page if own == table]
        for key, there in zip(keys, transaction.get(table, keys), strict=True):
            if there is None:
                new[table, key] = page[table, key]
            elif there != page[table, key] and (
                clash := _clash(table, key, there, page[table, key])
            ):
                clashes.add(clash)
    return new, clashes


def _clash(table: str, key: str, there: bytes, coming: bytes) -> str | None:
    if table == WARM.name:
        return None
    if table == CASES.name:
        ours, theirs = json.loads(there), json.loads(coming)
        same = folded(theirs["patient"] or "") in ("", folded(ours["patient"] or ""))
        return None if same else f"case {ours['accession']!r}"
    for catalogue in (SLIDES, LIBRARIES):
        if table in (catalogue.name, catalogue.names):
            name = key if table == catalogue.names else folded(json.loads(there)["name"])
            return f"{catalogue.name} {name!r}"
    return f"some {table.partition('/')[0]} records"


def _refuse(clashes: set[str]) -> None:
    if clashes:
        raise Conflict(
            f"the backup and this installation differ in {', '.join(sorted(clashes)[:10])}; "
            "rename or remove these on one side, or restore into an empty installation"
        )


def _add_accounts(source: Store, store: Store) -> None:
    """Beside accounts that are there, they arrive disabled, for an administrator to let in."""

    def add(transaction: Transaction) -> None:
        governed = bool(store.keys(CREDENTIALS.name))
        for key, one in CREDENTIALS.many(source, source.keys(CREDENTIALS.name)).items():
            if CREDENTIALS.get(transaction, key) is None:
                account = one.account.model_copy(
                    update={"disabled": one.account.disabled or governed}
                )
                CREDENTIALS.put(transaction, key, one.model_copy(update={"account": account}))

    transact(store, add)


def _add_trail(source: Store, store: Store) -> None:
    known = {hash(entry) for page in _trail(store) for entry in page}
    for page in _trail(source):
        store.commit(Batch(appends=[(TRAIL, entry) for entry in page if hash(entry) not in known]))


def _trail(store: Store) -> Iterator[list[bytes]]:
    for start in range(0, store.log_length(TRAIL), PAGE):
        yield store.log(TRAIL, start, start + PAGE)

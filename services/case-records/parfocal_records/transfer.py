"""Copying the records into a SQLite file for a backup, and adding such a copy to the database."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from sqlalchemy import Row, Table, select

from parfocal.contracts.cases import Erasure
from parfocal.contracts.operations import (
    Backup,
    ExportRecords,
    ImportRecords,
    PrepareImport,
    Rehearsal,
    Transfer,
)
from parfocal.errors import Conflict
from parfocal.images.volume import Volume, disk_errors
from parfocal.store.sqlite import SqliteStore
from parfocal_records import schema
from parfocal_records.agreement import Counts, add_counts, standing_counts
from parfocal_records.database import Database, Transaction
from parfocal_records.erasure import erase, list_erasures, remember
from parfocal_records.schema import accounts, cases, marks, results, screens, slides, trail
from parfocal_records.screens import is_same
from parfocal_records.slides import note_changes
from parfocal_records.upgrade import convert

WHOLE_TABLES = (schema.coverage, schema.receipts, schema.erasures)
# By which two records of one id are told to differ.
COMPARED = {
    slides: ("folded_name", "case_id"),
    marks: ("revision", "changed"),
    screens: ("revision", "changed"),
    results: ("document",),
}


def export(volume: Volume, transaction: Transaction, query: ExportRecords) -> str:
    """Write the records as they are at this moment, and the list of their files."""
    folder = volume.transit / query.folder
    with closing(Database(folder / Transfer.DATABASE)) as copy, copy.writing() as target:
        for table in set(schema.metadata.tables.values()) - {schema.settings, schema.sessions}:
            for page in transaction.pages(select(table).order_by(*table.primary_key)):
                _add(target, table, page)
        _list_files(target, folder)
    return str(transaction.setting("identity"))


def prepare(volume: Volume, transaction: Transaction, query: PrepareImport) -> Rehearsal:
    """Make a backup's copy ready for `merge`, and say what stands in its way."""
    folder, backup, erased = volume.transit / query.folder, query.backup, []
    erasures = query.erasures
    if _is_own(transaction, backup) or transaction.setting(f"restored {_origin(backup)}"):
        known = list_erasures(transaction).items()
        erasures = erasures | {key: max(at, erasures.get(key, at)) for key, at in known}
    with (
        closing(SqliteStore(folder / Transfer.STORE)) as store,
        closing(Database(folder / Transfer.DATABASE)) as copy,
        copy.writing() as source,
    ):
        if backup.clinical_records is None:
            convert(store, source)
        for key, at in erasures.items():
            if at > backup.made:
                erased.append(erasure := erase(source, store, key))
                remember(source, erasure, at, "", unfinished=False)
        # The backup may have been made in the middle of one.
        unfinished = select(schema.erasures.c.remains).where(schema.erasures.c.unfinished)
        erased += [Erasure(**remains) for remains in source.values(unfinished)]
        _list_files(source, folder)
        return Rehearsal(
            erasures=erased, clashes=sorted(set(_clashes(source, transaction, backup)))
        )


def merge(volume: Volume, transaction: Transaction, command: ImportRecords) -> list[str]:
    """Add the copy's records that the database lacks, and name the accounts left disabled."""
    backup, disabled, agreed = command.backup, [], Counts()
    governed = bool(transaction.value(select(accounts.c.id).limit(1)))
    with (
        closing(Database(volume.transit / command.folder / Transfer.DATABASE)) as copy,
        copy.reading() as source,
    ):
        if clashes := sorted(set(_clashes(source, transaction, backup))):
            raise Conflict(
                f"this installation has just changed {', '.join(clashes[:10])}; try again"
            )
        for table, parts in schema.PARTS.items():
            for page in source.pages(select(table.c.id).distinct()):
                ids = _absent(transaction, table, page)
                _add(transaction, table, source.rows(select(table).where(table.c.id.in_(ids))))
                for part in parts:
                    _add(transaction, part, source.rows(select(part).where(part.c.owner.in_(ids))))
                transaction.count(table.name, len(ids) * (table in (cases, slides, screens)))
                if table is slides:
                    note_changes(transaction, ids)
                if table is screens:
                    agreed.update(standing_counts(source, screens.c.id.in_(ids)))
                if table is accounts:
                    # Beside accounts that are there, an administrator must let them in.
                    if governed:
                        transaction.update(accounts, accounts.c.id.in_(ids), disabled=True)
                    disabled += transaction.values(
                        select(accounts.c.name).where(accounts.c.id.in_(ids), accounts.c.disabled)
                    )
        add_counts(transaction, agreed)
        for table in WHOLE_TABLES:
            for page in source.pages(select(table)):
                _add(transaction, table, page)
        for page in source.pages(select(trail).order_by(trail.c.id)):
            known = select(trail.c.key, trail.c.at).where(
                trail.c.key.in_({row.key for row in page}),
                trail.c.at.between(min(row.at for row in page), max(row.at for row in page)),
            )
            present = set(map(tuple, transaction.rows(known)))
            new = (row._asdict() for row in page if (row.key, row.at) not in present)
            transaction.add((trail, {k: v for k, v in row.items() if k != "id"}) for row in new)
    transaction.set_setting(f"restored {_origin(backup)}", backup.name)
    transaction.analyse()
    return disabled


def _origin(backup: Backup) -> str:
    return backup.database or backup.store  # an upgraded database has its store's identity


def _is_own(transaction: Transaction, backup: Backup) -> bool:
    """Tell whether a backup is of these records, so that any difference is later work."""
    origin = _origin(backup)
    return origin == transaction.setting("identity") or backup.name <= (
        transaction.setting(f"restored {origin}") or ""
    )


def _clashes(source: Transaction, target: Transaction, backup: Backup) -> Iterator[str]:
    names = schema.slide_names
    for page in source.pages(select(names)):
        arriving = set(_absent(target, slides, [(row.owner,) for row in page]))
        wanted = [row.folded_name for row in page if row.owner in arriving]
        for name in target.values(
            select(names.c.folded_name).where(names.c.folded_name.in_(wanted))
        ):
            yield f"slide {name!r}"
    if _is_own(target, backup):
        return
    for page in source.pages(select(cases).where(cases.c.patient.is_not(None))):
        coming = {row.id: row.patient for row in page}
        for row in target.rows(select(cases).where(cases.c.id.in_(coming))):
            if not is_same(row.patient, coming[row.id]):
                yield f"case {row.accession!r}"
    for table, compared in COMPARED.items():
        query = select(table.c.id, *(table.c[name] for name in compared))
        query = query.where(marks.c.is_current) if table is marks else query
        for page in source.pages(query):
            coming = {row.id: row for row in page}
            for row in target.rows(query.where(table.c.id.in_(coming))):
                if row != coming[row.id]:
                    yield f"slide {row.folded_name!r}" if table is slides else f"some {table.name}"


def _absent(transaction: Transaction, table: Table, page: Sequence[Sequence[str]]) -> list[str]:
    ids = [key for (key,) in page]
    present = set(transaction.values(select(table.c.id).where(table.c.id.in_(ids))))
    return [key for key in ids if key not in present]


def _add(transaction: Transaction, table: Table, rows: Sequence[Row]) -> None:
    transaction.add((table, row._asdict()) for row in rows)


def _list_files(transaction: Transaction, folder: Path) -> None:
    digest = schema.files.c.digest
    with disk_errors(folder), (folder / Transfer.FILES).open("w") as listing:
        for page in transaction.pages(select(digest).distinct().order_by(digest)):
            listing.writelines(f"{row.digest.hex()}\n" for row in page)

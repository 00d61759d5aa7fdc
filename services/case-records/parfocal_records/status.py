"""What operators and the sweep ask of the database."""

from datetime import timedelta
from pathlib import Path

from sqlalchemy import LargeBinary, column, exists, func, select, values

from parfocal.contracts.base import now
from parfocal.contracts.operations import FindFiles, GetRecordsStatus, RecordsStatus
from parfocal.errors import Conflict
from parfocal.images.volume import Volume
from parfocal_records.database import Database, Transaction, paged
from parfocal_records.schema import erasures, files, marks, receipts, screens, slides

RECEIPTS_KEPT = timedelta(days=30)  # as long as their jobs


def status(
    database: Database, volume: Volume, transaction: Transaction, _: GetRecordsStatus
) -> RecordsStatus:
    """Give the database's part of the overview."""
    used_bytes, durable = database.usage()
    claim = volume.claim_of_other_database(database.identity)
    return RecordsStatus(
        identity=database.identity,
        used_bytes=used_bytes,
        durable=durable,
        has_records=bool(transaction.counter("cases") or transaction.counter("slides")),
        newest_file=transaction.value(
            select(slides.c.file).order_by(slides.c.added.desc()).limit(1)
        ),
        last_erasure=transaction.value(select(func.max(erasures.c.at))),
        other_claim=claim and str(claim),
    )


def find_files(
    database: Database, volume: Volume, transaction: Transaction, query: FindFiles
) -> dict[str, str]:
    """Give the files that a record names, each with words for that record."""
    claim: Path | None = volume.claim_of_other_database(database.identity)
    if query.to_delete and claim:
        raise Conflict(
            "another database has files here too, which deleting would take too; check "
            f"PARFOCAL_DATABASE_URL, or if that database is gone for good, delete {claim}"
        )
    found = {}
    for page in paged(map(bytes.fromhex, query.digests)):
        wanted = values(column("digest", LargeBinary)).data([(one,) for one in page]).cte("wanted")
        # One owner is enough, however many records share the file.
        owner = select(files.c.owner).where(files.c.digest == wanted.c.digest).limit(1)
        named = select(wanted, owner.label("owner")).subquery()
        owners = select(
            named,
            select(slides.c.name).where(slides.c.id == named.c.owner).label("slide"),
            exists().where(screens.c.id == named.c.owner).label("is_screen"),
            exists().where(marks.c.id == named.c.owner).label("is_mark"),
        ).where(named.c.owner.is_not(None))
        for row in transaction.rows(owners):
            kind = "screen" if row.is_screen else "mark" if row.is_mark else None
            words = f"a picture of {kind} {row.owner}" if kind else "an image of a saved search"
            found[row.digest.hex()] = f"a file of slide {row.slide}" if row.slide else words
    return found


def forget_old_receipts(database: Database) -> None:
    """Delete the replies to commits whose jobs can no longer be retried."""
    with database.writing() as transaction:
        transaction.delete(receipts, receipts.c.at < now() - RECEIPTS_KEPT)

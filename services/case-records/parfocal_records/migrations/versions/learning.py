"""Learning from signed reports, and the counts of agreement."""

import sqlalchemy as sql
from alembic import op

from parfocal_records.agreement import KEY, counts_of
from parfocal_records.columns import Words

revision, down_revision = "2", "1"
STANDING = "SELECT document FROM reports JOIN screens ON id = owner AND screens.reports = version"


def upgrade() -> None:
    """Create the tables, and count the reports that are there."""
    op.create_table(
        "unlearned",
        sql.Column("slide_id", Words, primary_key=True),
        sql.Column("stamp", Words, nullable=False),
    )
    agreement = op.create_table(
        "agreement",
        sql.Column("library_id", Words, primary_key=True),
        sql.Column("month", Words, primary_key=True),
        sql.Column("suggested", Words, primary_key=True),
        sql.Column("decided", Words, primary_key=True),
        sql.Column("cells", sql.BigInteger, nullable=False),
    )
    with op.get_bind().execute(sql.text(STANDING), execution_options={"yield_per": 500}) as found:
        counts = counts_of(found.scalars())
    op.bulk_insert(
        agreement, [dict(zip(KEY, key, strict=True), cells=n) for key, n in counts.items()]
    )

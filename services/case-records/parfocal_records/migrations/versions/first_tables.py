"""The first tables."""

import sqlalchemy as sql
from alembic import op

from parfocal_records.columns import Json, Moment, Words

revision, down_revision = "1", None


def upgrade() -> None:
    """Create them."""
    op.create_table(
        "settings",
        sql.Column("name", Words, primary_key=True),
        sql.Column("value", Words, nullable=False),
    )
    op.create_table(
        "counters",
        sql.Column("name", Words, primary_key=True),
        sql.Column("value", sql.BigInteger, nullable=False),
    )
    op.create_table(
        "cases",
        sql.Column("id", Words, primary_key=True),
        sql.Column("accession", Words, nullable=False),
        sql.Column("patient", Words),
        sql.Column("former_patients", Json, nullable=False),
        sql.Column("opened_by", Words, nullable=False),
        sql.Column("opened", Moment, nullable=False),
        sql.Index("cases_by_opened", "opened"),
    )
    op.create_table(
        "slides",
        sql.Column("id", Words, primary_key=True),
        sql.Column("name", Words, nullable=False),
        sql.Column("folded_name", Words, nullable=False),
        sql.Column("other_names", Json, nullable=False),
        sql.Column("file", Words, nullable=False),
        sql.Column("width", sql.Integer, nullable=False),
        sql.Column("height", sql.Integer, nullable=False),
        sql.Column("pixel_size_um", sql.Float),
        sql.Column("bounds_origin", Json, nullable=False),
        sql.Column("case_id", Words),
        sql.Column("maps", Json, nullable=False),
        sql.Column("map_version", sql.Integer, nullable=False),
        sql.Column("marks_stamp", Words, nullable=False),
        sql.Column("added_by", Words, nullable=False),
        sql.Column("added", Moment, nullable=False),
        sql.Index("slides_by_added", "added"),
        sql.Index("slides_by_case_id", "case_id"),
        sql.Index("slides_by_folded_name", "folded_name"),
        sql.Index("slides_by_map_version_id", "map_version", "id"),
    )
    op.create_table(
        "slide_names",
        sql.Column("folded_name", Words, primary_key=True),
        sql.Column("owner", Words, nullable=False),
        sql.Index("slide_names_by_owner", "owner"),
    )
    op.create_table(
        "slide_changes",
        sql.Column("id", Words, primary_key=True),
        sql.Column("position", sql.BigInteger, nullable=False),
        sql.Index("slide_changes_by_position", "position"),
    )
    op.create_table(
        "marks",
        sql.Column("id", Words, primary_key=True),
        sql.Column("revision", sql.Integer, primary_key=True),
        sql.Column("is_current", sql.Boolean, nullable=False),
        sql.Column("slide_id", Words, nullable=False),
        sql.Column("fingerprint", Words, nullable=False),
        sql.Column("figure", Json, nullable=False),
        sql.Column("label", Words),
        sql.Column("description", Json, nullable=False),
        sql.Column("author", Words),
        sql.Column("snapshot", Json),
        sql.Column("created", Moment, nullable=False),
        sql.Column("changed_by", Words, nullable=False),
        sql.Column("changed", Moment, nullable=False),
        sql.Column("removed", sql.Boolean, nullable=False),
        sql.Column("origin", Words),
        sql.Index("marks_by_slide_id_fingerprint", "slide_id", "fingerprint"),
    )
    op.create_table(
        "coverage",
        sql.Column("slide_id", Words, primary_key=True),
        sql.Column("account", Words, primary_key=True),
        sql.Column("seen", sql.LargeBinary, nullable=False),
    )
    op.create_table(
        "screens",
        sql.Column("id", Words, primary_key=True),
        sql.Column("slide_id", Words, nullable=False),
        sql.Column("slide", Words, nullable=False),
        sql.Column("case_id", Words),
        sql.Column("state", Words, nullable=False),
        sql.Column("needs_amendment", sql.Boolean, nullable=False),
        sql.Column("is_due", sql.Boolean, nullable=False),
        sql.Column("revision", sql.Integer, nullable=False),
        sql.Column("reports", sql.Integer, nullable=False),
        sql.Column("differential", Json, nullable=False),
        sql.Column("screened_by", Words, nullable=False),
        sql.Column("screened", Moment, nullable=False),
        sql.Column("changed_by", Words, nullable=False),
        sql.Column("changed", Moment, nullable=False),
        sql.Column("review", sql.LargeBinary, nullable=False),
        sql.Index("screens_by_case_id", "case_id"),
        sql.Index("screens_by_is_due_screened", "is_due", "screened"),
        sql.Index("screens_by_slide_id", "slide_id"),
    )
    op.create_table(
        "reports",
        sql.Column("owner", Words, primary_key=True),
        sql.Column("version", sql.Integer, primary_key=True),
        sql.Column("case_id", Words, nullable=False),
        sql.Column("patient", Words),
        sql.Column("document", sql.LargeBinary, nullable=False),
        sql.Index("reports_by_case_id", "case_id"),
    )
    op.create_table(
        "results",
        sql.Column("id", Words, primary_key=True),
        sql.Column("account", Words, nullable=False),
        sql.Column("case_id", Words),
        sql.Column("document", Json, nullable=False),
        sql.Index("results_by_account", "account"),
        sql.Index("results_by_case_id", "case_id"),
    )
    op.create_table(
        "accounts",
        sql.Column("id", Words, primary_key=True),
        sql.Column("name", Words, nullable=False),
        sql.Column("roles", Json, nullable=False),
        sql.Column("disabled", sql.Boolean, nullable=False),
        sql.Column("password_hash", Words, nullable=False),
        sql.Column("token_hash", Words),
        sql.Column("token_expires", Moment),
        sql.Column("subject", Words),
        sql.Index("accounts_by_token_hash", "token_hash"),
    )
    op.create_table(
        "grants",
        sql.Column("owner", Words, primary_key=True),
        sql.Column("kind", Words, primary_key=True),
        sql.Column("target", Words, primary_key=True),
        sql.Column("clinical", sql.Boolean, nullable=False),
        sql.Index("grants_by_target", "target"),
    )
    op.create_table(
        "sessions",
        sql.Column("key_hash", Words, primary_key=True),
        sql.Column("account", Words, nullable=False),
        sql.Column("began", sql.Float, nullable=False),
        sql.Column("active", sql.Float, nullable=False),
        sql.Index("sessions_by_account", "account"),
    )
    op.create_table(
        "trail",
        sql.Column("id", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
        sql.Column("key", Words, nullable=False),
        sql.Column("at", Moment, nullable=False),
        sql.Column("user_name", Words, nullable=False),
        sql.Column("user_id", Words, nullable=False),
        sql.Column("action", Words, nullable=False),
        sql.Column("what", Words),
        sql.Column("detail", Words),
        sql.Column("case_id", Words),
        sql.Column("slide_id", Words),
        sql.Column("screen_id", Words),
        sql.Column("report", sql.Integer),
        sql.Column("account", Words),
        sql.Index("trail_by_account_id", "account", "id"),
        sql.Index("trail_by_case_id_id", "case_id", "id"),
        sql.Index("trail_by_key_at", "key", "at"),
        sql.Index("trail_by_screen_id_id", "screen_id", "id"),
        sql.Index("trail_by_slide_id_id", "slide_id", "id"),
        sql.Index("trail_by_user_id_id", "user_id", "id"),
    )
    op.create_table(
        "terms",
        sql.Column("owner", Words, primary_key=True),
        sql.Column("kind", Words, primary_key=True),
        sql.Column("ending", Words, primary_key=True),
        sql.Index("terms_by_ending_kind_owner", "ending", "kind", "owner"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "files",
        sql.Column("owner", Words, primary_key=True),
        sql.Column("digest", sql.LargeBinary, primary_key=True),
        sql.Index("files_by_digest", "digest"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "receipts",
        sql.Column("id", Words, primary_key=True),
        sql.Column("at", Moment, nullable=False),
        sql.Column("slide_id", Words),
        sql.Column("reply", Json, nullable=False),
        sql.Index("receipts_by_at", "at"),
        sql.Index("receipts_by_slide_id", "slide_id"),
    )
    op.create_table(
        "erasures",
        sql.Column("case_id", Words, primary_key=True),
        sql.Column("at", Moment, nullable=False),
        sql.Column("request", Words, nullable=False),
        sql.Column("unfinished", sql.Boolean, nullable=False),
        sql.Column("remains", Json, nullable=False),
        sql.Index("erasures_by_at", "at"),
        sql.Index("erasures_by_unfinished", "unfinished"),
    )

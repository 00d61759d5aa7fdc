"""The tables. A change here needs a revision in `migrations/versions`, and a new REVISION.

In a table with an `owner`, each row belongs to the record that has this id, and goes with it.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
)

from parfocal_records.columns import Json, Moment, Words

REVISION = "2"
metadata = MetaData()


def _table(name: str, key: str, indexes: tuple[str, ...] = (), /, **columns: Any) -> Table:
    """Define a table. A column is given as its type, or as `(type, None)` if it may be null."""
    table = Table(
        name,
        metadata,
        *(
            Column(
                column,
                kind[0] if isinstance(kind, tuple) else kind,
                nullable=isinstance(kind, tuple),
                primary_key=column in key.split(),
            )
            for column, kind in columns.items()
        ),
        sqlite_with_rowid=name not in ("terms", "files"),  # which are nothing but their key
    )
    for index in map(str.split, indexes):
        Index("_".join([name, "by", *index]), *(table.c[column] for column in index))
    return table


settings = _table("settings", "name", name=Words, value=Words)
# Counting a large table would take as long as it is large.
counters = _table("counters", "name", name=Words, value=BigInteger)

cases = _table(
    "cases",
    "id",
    ("opened",),
    id=Words,
    accession=Words,
    patient=(Words, None),
    former_patients=Json,
    opened_by=Words,
    opened=Moment,
)
slides = _table(
    "slides",
    "id",
    ("case_id", "folded_name", "map_version id", "added"),
    id=Words,
    name=Words,
    folded_name=Words,
    other_names=Json,
    file=Words,
    width=Integer,
    height=Integer,
    pixel_size_um=(Float, None),
    bounds_origin=Json,
    case_id=(Words, None),
    maps=Json,
    map_version=Integer,
    marks_stamp=Words,  # changes with any of its marks
    added_by=Words,
    added=Moment,
)
slide_names = _table("slide_names", "folded_name", ("owner",), folded_name=Words, owner=Words)
# Each slide's last change, its removal included, for the localizers to follow.
slide_changes = _table("slide_changes", "id", ("position",), id=Words, position=BigInteger)
marks = _table(
    "marks",
    "id revision",
    ("slide_id fingerprint",),
    id=Words,
    revision=Integer,
    is_current=Boolean,
    slide_id=Words,
    fingerprint=Words,  # of its figure and its words
    figure=Json,
    label=(Words, None),
    description=Json,
    author=(Words, None),
    snapshot=(Json, None),
    created=Moment,
    changed_by=Words,
    changed=Moment,
    removed=Boolean,
    origin=(Words, None),
)
# A bit for each square that a user has looked at, row by row, deflated.
coverage = _table("coverage", "slide_id account", slide_id=Words, account=Words, seen=LargeBinary)
screens = _table(
    "screens",
    "id",
    ("slide_id", "case_id", "is_due screened"),
    id=Words,
    slide_id=Words,
    slide=Words,  # its name, for when it has been removed
    case_id=(Words, None),
    state=Words,
    needs_amendment=Boolean,
    is_due=Boolean,  # it awaits a signature
    revision=Integer,
    reports=Integer,
    differential=Json,
    screened_by=Words,
    screened=Moment,
    changed_by=Words,
    changed=Moment,
    review=LargeBinary,  # its cells and all that was said of them, as deflated JSON
)
reports = _table(
    "reports",
    "owner version",
    ("case_id",),
    owner=Words,
    version=Integer,
    case_id=Words,
    patient=(Words, None),
    document=LargeBinary,  # the bytes that were signed, deflated; never rewritten
)
# Slides with a signature, an amendment or an erasure that libraries have yet to follow.
unlearned = _table("unlearned", "slide_id", slide_id=Words, stamp=Words)
# The cells of all standing reports, counted by what was suggested and what was signed.
agreement = _table(
    "agreement",
    "library_id month suggested decided",
    library_id=Words,
    month=Words,
    suggested=Words,  # empty for no decision
    decided=Words,  # empty for a rejection
    cells=BigInteger,
)
results = _table(
    "results",
    "id",
    ("account", "case_id"),
    id=Words,
    account=Words,
    case_id=(Words, None),
    document=Json,
)
accounts = _table(
    "accounts",
    "id",
    ("token_hash",),
    id=Words,  # its name, folded
    name=Words,
    roles=Json,
    disabled=Boolean,
    password_hash=Words,
    token_hash=(Words, None),
    token_expires=(Moment, None),
    subject=(Words, None),
)
grants = _table(
    "grants",
    "owner kind target",
    ("target",),
    owner=Words,
    kind=Words,  # case, slide or library
    target=Words,
    clinical=Boolean,
)
sessions = _table(
    "sessions", "key_hash", ("account",), key_hash=Words, account=Words, began=Float, active=Float
)
trail = _table(
    "trail",
    "id",
    ("key at", "case_id id", "slide_id id", "screen_id id", "user_id id", "account id"),
    id=BigInteger().with_variant(Integer, "sqlite"),
    key=Words,  # the same for one message, or for the same look again
    at=Moment,
    user_name=Words,
    user_id=Words,
    action=Words,
    what=(Words, None),  # with no name that could be a patient's
    detail=(Words, None),  # with such names, or a finding; an erasure clears it
    case_id=(Words, None),
    slide_id=(Words, None),
    screen_id=(Words, None),
    report=(Integer, None),
    account=(Words, None),
)
# Every ending of each name that is searched by, so that an index finds any part of one.
terms = _table(
    "terms", "owner kind ending", ("ending kind owner",), owner=Words, kind=Words, ending=Words
)
files = _table("files", "owner digest", ("digest",), owner=Words, digest=LargeBinary)
# The replies to jobs' commits, for when one is sent again.
receipts = _table(
    "receipts", "id", ("at", "slide_id"), id=Words, at=Moment, slide_id=(Words, None), reply=Json
)
erasures = _table(
    "erasures",
    "case_id",
    ("at", "unfinished"),
    case_id=Words,
    at=Moment,
    request=Words,
    unfinished=Boolean,
    remains=Json,  # an `Erasure`; once finished, only its counts
)

# The records that others' rows belong to, in the order in which they are imported.
PARTS = {
    cases: (terms,),
    slides: (slide_names, terms, files),
    marks: (files,),
    screens: (reports, terms, files),
    results: (terms, files),
    accounts: (grants,),
}

"""Finding records by any part of a name, and by the files that they name."""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import Select, select

from parfocal.contracts.base import folded
from parfocal.images.volume import digests
from parfocal_records.database import Rows
from parfocal_records.schema import files, terms

Term = Literal["accession", "patient", "slide", "removed slide"]
LAST_LETTER = "\U0010ffff"


def term_rows(owner: str, kind: Term, name: str | None) -> Rows:
    """Give the rows by which a record is found from any part of a name."""
    name = folded(name or "")
    for start in range(len(name)):
        yield terms, {"owner": owner, "kind": kind, "ending": name[start:]}


def owners_with(text: str, *kinds: Term) -> Select:
    """Select the ids of the records that have a name of these kinds with this text in it."""
    wanted = folded(text)
    return select(terms.c.owner).where(
        terms.c.ending >= wanted, terms.c.ending < wanted + LAST_LETTER, terms.c.kind.in_(kinds)
    )


def file_rows(owner: str, named: Iterable[str]) -> Rows:
    """Give the rows that keep a record's files from being swept."""
    return ((files, {"owner": owner, "digest": bytes.fromhex(one)}) for one in digests(named))

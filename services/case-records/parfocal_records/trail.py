"""The audit trail. It refers to cases and slides by id, so that their names go with them."""

import re
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select

from parfocal.contracts.access import AuditEntry, AuditPage, ReadAudit
from parfocal.contracts.base import content_id, folded, now
from parfocal.contracts.cases import case_id
from parfocal.contracts.message import Action, Operation
from parfocal_records.database import Transaction
from parfocal_records.schema import accounts, cases, erasures, screens, slides, trail
from parfocal_records.slides import id_of
from parfocal_records.subjects import Target

Entry = dict[str, Any]
PAGE = 200
SEARCHED_AT_ONCE = 5000  # for words that name no record
SEEN_AGAIN_AFTER = timedelta(minutes=10)
_ENTRIES = (
    select(trail, cases.c.accession, slides.c.name.label("slide"))
    .select_from(
        trail.outerjoin(cases, cases.c.id == trail.c.case_id).outerjoin(
            slides, slides.c.id == trail.c.slide_id
        )
    )
    .order_by(trail.c.id.desc())
)


def entry_for(
    user: str, operation: Operation, target: Target, key: str | None, error: str | None = None
) -> Entry:
    """Word an operation, or its failure. With no `key`, one entry stands for its repeats."""
    action: Action | None = operation.policy.action
    what = operation.policy.words + f" of the library {target.library_of_file}" * bool(
        target.library_of_file
    )
    if error:
        action = (
            "failed"
            if error in ("BadInput", "Unknown", "Unavailable", "NotFound")
            else "was refused"
        )
        what = re.sub(r"(?<=.)(?=[A-Z])", " ", operation.kind).lower() + f" ({error.lower()})"
    entry = {
        "user_name": user,
        "user_id": folded(user),
        "action": action,
        "what": what,
        "detail": None if error else operation.policy.detail or None,
        **{
            name: getattr(target, name)
            for name in ("case_id", "slide_id", "screen_id", "report", "account")
        },
    }
    return entry | {"key": content_id(key or repr(entry)), "at": now()}


def is_repeat(
    transaction: Transaction, entry: Entry, within: timedelta | None = SEEN_AGAIN_AFTER
) -> bool:
    """Tell whether the trail has an entry of the same key, and by default a recent one."""
    last = transaction.value(select(func.max(trail.c.at)).where(trail.c.key == entry["key"]))
    return last is not None and (within is None or entry["at"] - last < within)


def write(transaction: Transaction, entry: Entry) -> None:
    """Append an entry."""
    transaction.connection.execute(trail.insert(), entry)


def _read(transaction: Transaction, query: ReadAudit) -> AuditPage:
    older = [] if query.before is None else [trail.c.id < query.before]
    wanted = folded(query.containing)
    if about := _naming(transaction, wanted):
        found = {
            row.id: row
            for where in about
            for row in transaction.rows(_ENTRIES.where(where, *older).limit(PAGE + 1))
        }
        rows, wanted = [found[key] for key in sorted(found, reverse=True)], ""
    else:
        limit = SEARCHED_AT_ONCE if wanted else PAGE
        rows = list(transaction.rows(_ENTRIES.where(*older).limit(limit + 1)))
    entries: list[AuditEntry] = []
    typed = {case_id(query.containing): query.containing}  # all that is known of an erased case
    for number, row in enumerate(rows):
        if len(entries) == PAGE or number == SEARCHED_AT_ONCE:
            return AuditPage(entries=entries, earlier=row.id + 1)
        what = _worded(row, typed)
        if not wanted or wanted in folded(f"{row.user_name} {row.action} {what}"):
            entries.append(AuditEntry(user=row.user_name, action=row.action, what=what, at=row.at))
    return AuditPage(entries=entries, earlier=None)


def _naming(transaction: Transaction, name: str) -> list[ColumnElement[bool]]:
    """Give indexed conditions for the whole name of a case, a slide, a screen or a user."""
    about, key = [], case_id(name)
    if not name:
        return []
    if any(
        transaction.value(select(one).where(one == key)) for one in (cases.c.id, erasures.c.case_id)
    ):
        about.append(trail.c.case_id == key)
    own_slides = select(slides.c.id).where(slides.c.case_id == key)
    about += [
        trail.c.slide_id == one
        for query in (own_slides, id_of(name))
        for one in transaction.values(query)
    ]
    if transaction.value(select(screens.c.id).where(screens.c.id == name)):
        about.append(trail.c.screen_id == name)
    if transaction.value(select(accounts.c.id).where(accounts.c.id == name)):
        about += [trail.c.user_id == name, trail.c.account == name]
    return about


def _worded(row: Row, typed: dict[str, str]) -> str:
    if row.what is None and row.detail:  # an entry of store format 1, in its own words
        return row.detail
    accession = row.accession or typed.get(row.case_id)
    parts = [
        row.report and f"report {row.report}",
        row.screen_id and f"screen {row.screen_id}",
        row.slide_id and f"slide {row.slide or f'#{row.slide_id[:8]}'}",
        row.case_id and f"case {accession or f'#{row.case_id[:8]}'}",
    ]
    what = ": ".join(filter(None, [row.what, " of ".join(filter(None, parts))]))
    return f"{what} ({row.detail})" if row.detail else what


HANDLERS = {ReadAudit: _read}

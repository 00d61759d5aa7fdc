"""How often reviewers agreed with a library, counted as reports are signed, replaced and erased."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import ColumnElement, Row, and_, select

from parfocal.contracts.learning import Agreed, Agreement, ClassAgreement, GetAgreement
from parfocal.store.libraries import LIBRARIES
from parfocal.store.port import Store
from parfocal_records.database import Transaction
from parfocal_records.schema import agreement, reports, screens

Counts = Counter[tuple[str, ...]]
NOT_ONE_CELL = ("clump", "cut_off", "one_or_two")  # reasons for which no library was asked
KEY = ("library_id", "month", "suggested", "decided")
NONE = ""  # no decision, or a rejection


def standing_counts(transaction: Transaction, where: ColumnElement[bool]) -> Counts:
    """Count the cells of those of these reports that no later one has replaced."""
    standing = (screens.c.id == reports.c.owner) & (screens.c.reports == reports.c.version)
    documents = select(reports.c.document).join_from(reports, screens, standing).where(where)
    return counts_of(transaction.values(documents))


def add_counts(transaction: Transaction, counts: Counts, sign: int = 1) -> None:
    """Add counts to those that are kept, or with a `sign` of -1 take them away."""
    for key, cells in counts.items():
        row = dict(zip(KEY, key, strict=True))
        own = and_(*(agreement.c[name] == value for name, value in row.items()))
        if not transaction.update(agreement, own, cells=agreement.c.cells + sign * cells):
            transaction.add([(agreement, row | {"cells": sign * cells})])
        if sign < 0:  # a class's name may be all that is left of an erased case
            transaction.delete(agreement, own, agreement.c.cells <= 0)


def counts_of(documents: Iterable[bytes]) -> Counts:
    """Count the cells of stored reports by `KEY`. A migration uses this too."""
    return Counter(key for document in documents for key in _keys(document))


def _keys(document: bytes) -> Iterator[tuple[str, ...]]:
    screen = json.loads(zlib.decompress(document))["screen"]
    if library_id := screen["provenance"].get("library_id"):
        month = screen["screened"][:7]
        for cell in screen["cells"]:
            if (suggestion := cell["suggestion"]) and suggestion["reason"] not in NOT_ONE_CELL:
                yield library_id, month, suggestion["label"] or NONE, cell["label"] or NONE


def get_agreement(store: Store, transaction: Transaction, query: GetAgreement) -> Agreement:
    """Sum up a library's counts, in all and by month."""
    library = LIBRARIES.named(store, query.library)
    rows = transaction.rows(select(agreement).where(agreement.c.library_id == library.id))
    by_month = defaultdict(list)
    for row in rows:
        by_month[row.month].append(row)
    months = {month: _summed(by_month[month]) for month in sorted(by_month)}
    return Agreement(library=library.name, months=months, **dict(_summed(rows)))


def _summed(rows: Sequence[Row]) -> Agreed:
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        outcomes[row.suggested][row.decided] += row.cells
    no_decision = outcomes.pop(NONE, Counter()).total()
    classes = [
        ClassAgreement(
            label=label,
            suggested=decided.total(),
            kept=decided[label],
            changed={to: n for to, n in decided.most_common() if to not in (label, NONE)},
            rejected=decided[NONE],
        )
        for label, decided in sorted(outcomes.items())
    ]
    return Agreed(
        suggested=sum(one.suggested for one in classes),
        kept=sum(one.kept for one in classes),
        no_decision=no_decision,
        classes=classes,
    )

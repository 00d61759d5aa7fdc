"""Saving searches."""

from itertools import count

from parfocal.contracts.base import content_id, folded
from parfocal.contracts.results import ListResults, RemoveResult, SavedResult, SaveResult
from parfocal.errors import Conflict
from parfocal.store.cases import get_case
from parfocal.store.port import Store
from parfocal.store.results import RESULTS
from parfocal.store.transaction import Transaction, transact


def save(store: Store, query: SaveResult) -> SavedResult:
    def write(transaction: Transaction) -> SavedResult:
        fields = dict(query.examination)
        if case := query.examination.case:
            fields["case"] = get_case(transaction, case).accession
        numbers = count(1) if query.number is None else [query.number]
        for number in numbers:
            if RESULTS.get(transaction, key := _key(query.actor, number)) is None:
                RESULTS.put(
                    transaction,
                    key,
                    saved := SavedResult(number=number, saved_by=query.actor, **fields),
                )
                return saved
        raise Conflict(f"you have already saved an image {query.number}; choose another number")

    return transact(store, write)


def listed(store: Store, query: ListResults) -> list[SavedResult]:
    if query.case:
        found = [one for one in RESULTS.scan(store) if folded(one.case or "") == folded(query.case)]
    else:
        own = [key for key in store.keys(RESULTS.name) if key.startswith(_key(query.actor, ""))]
        found = list(RESULTS.many(store, own).values())
    return sorted(found, key=lambda one: one.number)


def remove(store: Store, query: RemoveResult) -> None:
    transact(store, lambda t: RESULTS.put(t, _key(query.actor, query.number), None))


def _key(user: str, number: int | str) -> str:
    return f"{content_id(folded(user))}/{number}"

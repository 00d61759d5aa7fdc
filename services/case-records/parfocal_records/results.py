"""Saved searches."""

from itertools import count

from sqlalchemy import ColumnElement, select

from parfocal.contracts.base import content_id, folded
from parfocal.contracts.cases import case_id
from parfocal.contracts.results import ListResults, RemoveResult, SavedResult, SaveResult
from parfocal.errors import Conflict
from parfocal_records.cases import get_case
from parfocal_records.database import Rows, Transaction
from parfocal_records.indexes import file_rows
from parfocal_records.schema import results, terms

MATCHES = ("matches", "further_matches")


def rows_of(saved: SavedResult) -> Rows:
    """Give the rows that hold a saved search."""
    key, case = _id_of(saved.saved_by, saved.number), saved.case and case_id(saved.case)
    yield (
        results,
        {"id": key, "account": folded(saved.saved_by), "case_id": case, "document": saved},
    )
    yield from file_rows(key, saved.files())
    for name in MATCHES if saved.result else ():
        for match in filter(lambda one: one.case, getattr(saved.result, name)):
            yield terms, {"owner": key, "kind": "match", "ending": case_id(match.case)}


def forget_matches(transaction: Transaction, erased_id: str) -> list[str]:
    """Take one case's cells out of the searches saved for others, and give their files."""
    showing = select(terms.c.owner).where(terms.c.ending == erased_id, terms.c.kind == "match")
    files = []
    for saved in _read(transaction, results.c.id.in_(showing)):
        kept = {}
        for name in MATCHES:
            matches = getattr(saved.result, name)
            kept[name] = [one for one in matches if case_id(one.case or "") != erased_id]
            files += [one.image.file for one in matches if one not in kept[name]]
        result = saved.result and saved.result.model_copy(update=kept)
        transaction.remove(results, results.c.id == _id_of(saved.saved_by, saved.number))
        transaction.add(rows_of(saved.model_copy(update={"result": result})))
    return files


def _save(transaction: Transaction, command: SaveResult) -> SavedResult:
    fields = dict(command.examination)
    if case := command.examination.case:
        fields["case"] = get_case(transaction, case).accession
    own = select(results.c.id).where(results.c.account == folded(command.actor))
    taken = set(transaction.values(own))
    for number in count(1) if command.number is None else [command.number]:
        if _id_of(command.actor, number) not in taken:
            saved = SavedResult(number=number, saved_by=command.actor, **fields)
            transaction.add(rows_of(saved))
            return saved
    raise Conflict(f"you have already saved an image {command.number}; choose another number")


def _list(transaction: Transaction, query: ListResults) -> list[SavedResult]:
    if query.case:
        return _read(transaction, results.c.case_id == case_id(query.case))
    return _read(transaction, results.c.account == folded(query.actor))


def _remove(transaction: Transaction, command: RemoveResult) -> None:
    transaction.remove(results, results.c.id == _id_of(command.actor, command.number))


def _read(transaction: Transaction, where: ColumnElement[bool]) -> list[SavedResult]:
    documents = transaction.values(select(results.c.document).where(where).order_by(results.c.id))
    return sorted((SavedResult(**one) for one in documents), key=lambda saved: saved.number)


def _id_of(user: str, number: int) -> str:
    return content_id(folded(user), str(number))


HANDLERS = {SaveResult: _save, ListResults: _list, RemoveResult: _remove}

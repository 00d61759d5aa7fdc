"""Opening and listing cases."""

from parfocal.contracts.base import folded
from parfocal.contracts.cases import AddCase, Case, case_id
from parfocal.errors import Conflict
from parfocal.store.cases import CASES
from parfocal.store.port import Store
from parfocal.store.transaction import Transaction, transact


def add(store: Store, query: AddCase) -> Case:
    def write(transaction: Transaction) -> Case:
        key = case_id(query.accession)
        case = CASES.get(transaction, key) or Case(
            id=key, accession=query.accession, patient=None, opened_by=query.actor
        )
        patient = (
            (query.patient or case.patient) if query.replace else case.patient or query.patient
        )
        if folded(query.patient or "") not in ("", folded(patient or "")):
            raise Conflict(
                f"case {case.accession!r} belongs to another patient; replace corrects it"
            )
        case = case.model_copy(update={"patient": patient})
        CASES.put(transaction, key, case)
        return case

    return transact(store, write)


def newest_first(store: Store) -> list[Case]:
    return sorted(CASES.scan(store), key=lambda case: case.opened, reverse=True)

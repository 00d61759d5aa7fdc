"""Opening and listing cases, and correcting their patient."""

from sqlalchemy import Row, select

from parfocal.contracts.base import folded
from parfocal.contracts.cases import AddCase, Case, GetCase, ListCases, case_id
from parfocal.errors import Conflict, Unknown
from parfocal_records import screens
from parfocal_records.database import Rows, Transaction
from parfocal_records.indexes import term_rows
from parfocal_records.schema import cases


def case_of(transaction: Transaction, row: Row) -> Case:
    """Make a case of its row. A viewer gets no former patient, who may be another person."""
    return Case(**row._asdict() | ({"former_patients": []} if transaction.viewer else {}))


def rows_of(case: Case) -> Rows:
    """Give the rows that hold a case."""
    yield cases, dict(case)
    yield from term_rows(case.id, "accession", case.accession)
    for patient in (case.patient, *case.former_patients):
        yield from term_rows(case.id, "patient", patient)


def find_case(transaction: Transaction, accession: str) -> Case | None:
    """Read a case, if it is there."""
    row = transaction.row(select(cases).where(cases.c.id == case_id(accession)))
    return case_of(transaction, row) if row else None


def get_case(transaction: Transaction, accession: str) -> Case:
    """Read a case, or raise `Unknown`."""
    if (case := find_case(transaction, accession)) is None:
        raise Unknown(f"there is no case {accession!r}; add it first")
    return case


def _add(transaction: Transaction, command: AddCase) -> Case:
    if (old := find_case(transaction, command.accession)) is None:
        facts = {"accession": command.accession, "patient": command.patient}
        case = Case(id=case_id(command.accession), opened_by=command.actor, **facts)
        transaction.add(rows_of(case))
        transaction.count("cases", 1)
        return case
    same = folded(command.patient or "") == folded(old.patient or "")
    if command.patient in (None, old.patient) or (same and not command.replace):
        return old
    if old.patient and not command.replace:
        raise Conflict(f"case {old.accession!r} belongs to another patient; replace corrects it")
    former = old.former_patients + ([old.patient] if old.patient else [])
    case = old.model_copy(update={"patient": command.patient, "former_patients": former})
    transaction.remove(cases, cases.c.id == case.id)
    transaction.add(rows_of(case))
    screens.follow_patient(transaction, case, command.actor)
    return case


HANDLERS = {
    AddCase: _add,
    GetCase: lambda transaction, query: get_case(transaction, query.accession),
    ListCases: lambda transaction, _: [
        case_of(transaction, row)
        for row in transaction.rows(select(cases).order_by(cases.c.opened.desc()))
    ],
}

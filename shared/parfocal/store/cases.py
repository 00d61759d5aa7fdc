"""Cases."""

from parfocal.contracts.cases import Case, case_id
from parfocal.errors import Unknown
from parfocal.store.port import Reader
from parfocal.store.tables import Followed

CASES = Followed("case", Case)


def get_case(reader: Reader, accession: str) -> Case:
    if (case := CASES.get(reader, case_id(accession))) is None:
        raise Unknown(f"there is no case {accession!r}; add it first")
    return case

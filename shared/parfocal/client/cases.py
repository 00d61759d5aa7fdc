"""Cases."""

from parfocal.client.link import Link
from parfocal.contracts.cases import AddCase, Case, GetCase, ListCases


class CaseCalls(Link):
    def add_case(self, accession: str, *, patient: str | None = None) -> Case:
        """Adding it again changes nothing; with another patient, it is refused."""
        return self._ask(AddCase(accession=accession, patient=patient), Case)

    def case(self, accession: str) -> Case:
        return self._ask(GetCase(accession=accession), Case)

    def cases(self) -> list[Case]:
        """The newest first."""
        return self._ask(ListCases(), list[Case])

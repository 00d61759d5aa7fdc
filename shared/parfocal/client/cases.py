"""Cases."""

from parfocal.client.link import Link
from parfocal.contracts.cases import AddCase, Case, GetCase, ListCases


class CaseCalls(Link):
    def add_case(
        self, accession: str, *, patient: str | None = None, replace: bool = False
    ) -> Case:
        """Another patient needs `replace`. Signed reports keep theirs."""
        return self._ask(AddCase(accession=accession, patient=patient, replace=replace), Case)

    def case(self, accession: str) -> Case:
        return self._ask(GetCase(accession=accession), Case)

    def cases(self) -> list[Case]:
        """The newest first."""
        return self._ask(ListCases(), list[Case])

"""Cases, and finding work among very many."""

from parfocal.client.link import Link
from parfocal.contracts.cases import AddCase, Case, GetCase, ListCases
from parfocal.contracts.worklist import (
    FindCases,
    FindScreens,
    FindSlides,
    FoundCases,
    FoundScreens,
    FoundSlides,
)


class CaseCalls(Link):
    def add_case(
        self, accession: str, *, patient: str | None = None, replace: bool = False
    ) -> Case:
        """Open a case. Changing its patient needs `replace`; signed reports keep theirs."""
        return self._ask(AddCase(accession=accession, patient=patient, replace=replace))

    def case(self, accession: str) -> Case:
        """Read the case with this accession number."""
        return self._ask(GetCase(accession=accession))

    def cases(self) -> list[Case]:
        """List the cases, the newest first."""
        return self._ask(ListCases())

    def find_cases(self, search: str = "", *, limit: int = 200) -> FoundCases:
        """Find cases, with their slides and screens, by part of an accession, patient or slide."""
        return self._ask(FindCases(search=search, limit=limit))

    def find_slides(self, search: str = "", *, limit: int = 200) -> FoundSlides:
        """Search the slides: an exact name first, then by name."""
        return self._ask(FindSlides(search=search, limit=limit))

    def find_screens(self, search: str = "", *, limit: int = 200) -> FoundScreens:
        """Search the screens: those that need a signature first, then the newest."""
        return self._ask(FindScreens(search=search, limit=limit))

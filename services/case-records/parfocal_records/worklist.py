"""Searching cases, slides and screens, in replicas of the few words that each is found by."""

from collections import defaultdict
from heapq import nsmallest
from typing import NamedTuple

from parfocal.contracts.base import folded
from parfocal.contracts.cases import Case
from parfocal.contracts.screens import ScreenSummary
from parfocal.contracts.slides import Slide
from parfocal.contracts.worklist import CaseWork, Find, FoundCases, FoundScreens, FoundSlides
from parfocal.store.cases import CASES
from parfocal.store.port import Store
from parfocal.store.screens import SUMMARIES
from parfocal.store.slides import SLIDES
from parfocal.store.tables import Replica
from parfocal_records.screens import with_slide_names


class Card(NamedTuple):
    id: str
    case: str | None
    name: str  # folded, as are the words
    words: str
    rank: tuple
    slide_id: str | None = None


def _case_card(case: Case) -> Card:
    words = f"{folded(case.accession)}\n{folded(case.patient or '')}"
    return Card(case.id, case.accession, folded(case.accession), words, (-case.opened.timestamp(),))


def _slide_card(slide: Slide) -> Card:
    name = folded(slide.name)
    return Card(slide.id, slide.case, name, f"{name} {folded(slide.case or '')}", (name,))


def _screen_card(screen: ScreenSummary) -> Card:
    words = folded(f"{screen.slide} {screen.case or ''}")
    rank = (screen.state == "signed", -screen.screened.timestamp())
    return Card(screen.id, screen.case, "\n", words, rank, screen.slide_id)


class Worklist:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cases = Replica(store, CASES, _case_card)
        self._slides = Replica(store, SLIDES, _slide_card)
        self._screens = Replica(store, SUMMARIES, _screen_card)

    def load(self) -> None:
        for replica in (self._cases, self._slides, self._screens):
            replica.current()

    def cases(self, query: Find) -> FoundCases:
        wanted, slides = folded(query.search), self._slides.current().values()
        by_slide = {card.case for card in slides if wanted in card.name} if wanted else set()
        found = [
            card
            for card in self._cases.current().values()
            if (wanted in card.words or card.case in by_slide)
            and _is_within(card.case, None, query)
        ]
        cases = CASES.many(self._store, _first(found, query)).values()
        shown = {case.accession for case in cases}
        slides_of, screens_of = defaultdict(list), defaultdict(list)
        for slide in SLIDES.many(self._store, _of_cases(self._slides, shown)).values():
            slides_of[slide.case].append(slide)
        for screen in self._summaries(_of_cases(self._screens, shown)):
            screens_of[screen.case].append(screen)
        rows = [
            CaseWork(case=one, slides=slides_of[one.accession], screens=screens_of[one.accession])
            for one in cases
        ]
        return FoundCases(rows=rows, total=len(found))

    def slides(self, query: Find) -> FoundSlides:
        wanted = folded(query.search)
        found = [
            card
            for card in self._slides.current().values()
            if wanted in card.words and _is_within(card.case, card.id, query)
        ]
        slides = SLIDES.many(self._store, _first(found, query))
        return FoundSlides(slides=list(slides.values()), total=len(found))

    def screens(self, query: Find) -> FoundScreens:
        wanted, slides = folded(query.search), self._slides.current()
        renamed = {key for key, card in slides.items() if wanted in card.name} if wanted else set()
        found = [
            card
            for card in self._screens.current().values()
            if (wanted in card.words or card.slide_id in renamed)
            and _is_within(card.case, None, query)
        ]
        return FoundScreens(screens=self._summaries(_first(found, query)), total=len(found))

    def _summaries(self, ids: list[str]) -> list[ScreenSummary]:
        screens = SUMMARIES.many(self._store, ids).values()
        return with_slide_names(self._store, list(screens))


def _is_within(case: str | None, slide_id: str | None, query: Find) -> bool:
    return not query.within or case in query.within.cases or slide_id in query.within.slides


def _first(cards: list[Card], query: Find) -> list[str]:
    wanted = folded(query.search)
    return [card.id for card in nsmallest(query.limit, cards, lambda c: (c.name != wanted, c.rank))]


def _of_cases(replica: Replica[Card], cases: set[str]) -> list[str]:
    cards = [card for card in replica.current().values() if card.case in cases]
    return [card.id for card in sorted(cards, key=lambda card: card.rank)]

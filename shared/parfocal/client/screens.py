"""Screening a smear, reviewing its cells, and signing its report."""

from collections.abc import Sequence
from typing import Any

from parfocal.client.link import Image
from parfocal.client.navigation import NavigationCalls
from parfocal.contracts.base import Point
from parfocal.contracts.screens import (
    AddComment,
    Amend,
    ChangeScreen,
    DecideCells,
    GetReport,
    GetScreen,
    ListScreens,
    NoteViewed,
    Report,
    ReportFormat,
    Role,
    Screen,
    ScreenSummary,
    SetScreenCase,
    Sign,
)


class ScreenCalls(NavigationCalls):
    """`revision` is the screen's, as the reviewer saw it. A change that would undo what somebody
    else has done since raises `Conflict`.
    """

    def screen(
        self,
        slide: str,
        library: str,
        *,
        count: int | None = 100,
        mark_classes: Sequence[str] = (),
        not_counted: Sequence[str] = (),
        per_100: Sequence[str] = (),
        case: str | None = None,
    ) -> Screen:
        raise NotImplementedError

    def screen_live(
        self,
        slide: str,
        library: str,
        *,
        objective: str | None = None,
        count: int | None = 100,
        mark_classes: Sequence[str] = (),
        not_counted: Sequence[str] = (),
        per_100: Sequence[str] = (),
        case: str | None = None,
    ) -> Screen:
        raise NotImplementedError

    def screens(self, slide: str | None = None, case: str | None = None) -> list[ScreenSummary]:
        """The newest first."""
        return self._ask(ListScreens(slide=slide, case=case), list[ScreenSummary])

    def get_screen(self, screen_id: str) -> Screen:
        return self._ask(GetScreen(screen=screen_id), Screen)

    def reclassify(
        self,
        screen_id: str,
        cell_ids: Sequence[str],
        label: str,
        *,
        role: Role | None = None,
        revision: int | None = None,
    ) -> Screen:
        """To any class. `role` says how it is counted, if its name does not."""
        return self._review(
            DecideCells, screen_id, revision, cells=cell_ids, label=label, role=role
        )

    def reject_cells(
        self, screen_id: str, cell_ids: Sequence[str], *, revision: int | None = None
    ) -> Screen:
        """As artefacts. They stay in the record, and reclassifying brings them back."""
        return self._review(DecideCells, screen_id, revision, cells=cell_ids, label=None)

    def add_missed_cell(
        self,
        screen_id: str,
        point: Point,
        label: str,
        *,
        role: Role | None = None,
        picture: Image | None = None,
    ) -> Screen:
        raise NotImplementedError

    def comment(self, screen_id: str, text: str) -> Screen:
        return self._review(AddComment, screen_id, text=text)

    def note_viewed(self, screen_id: str, label: str) -> Screen:
        return self._review(NoteViewed, screen_id, label=label)

    def set_screen_case(
        self, screen_id: str, accession: str, *, revision: int | None = None
    ) -> Screen:
        return self._review(SetScreenCase, screen_id, revision, accession=accession)

    def sign(self, screen_id: str, *, conclusion: str = "", revision: int | None = None) -> Screen:
        """Freeze a report. It needs `revision` unless the last change was your own."""
        return self._review(Sign, screen_id, revision, conclusion=conclusion)

    def amend(self, screen_id: str, reason: str) -> Screen:
        """Open a signed screen again. Its report stands until the next one is signed."""
        return self._review(Amend, screen_id, reason=reason)

    def report(self, screen_id: str, version: int | None = None) -> Report:
        """By default, the last that was signed."""
        return self._ask(GetReport(screen=screen_id, version=version), Report)

    def export_report(
        self, screen_id: str, format: ReportFormat, version: int | None = None
    ) -> bytes:
        raise NotImplementedError

    def _review(
        self, kind: type[ChangeScreen], screen_id: str, revision: int | None = None, **fields: Any
    ) -> Screen:
        return self._ask(kind(screen=screen_id, revision=revision, **fields), Screen)

"""Screening a smear, reviewing its cells, and signing its report."""

import io
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from PIL.Image import fromarray

from parfocal.client.link import Image, pixels
from parfocal.client.live_screening import LiveScreening
from parfocal.contracts.base import Point
from parfocal.contracts.screening import Order, ScreenSlide
from parfocal.contracts.screens import (
    AddComment,
    AddMissedCell,
    Amend,
    ChangeScreen,
    CountedAs,
    Counting,
    DecideCells,
    GetReport,
    GetScreen,
    ListScreens,
    NoteViewed,
    Report,
    ReportFormat,
    Screen,
    ScreenSummary,
    SetScreenCase,
    Sign,
)
from parfocal.contracts.slides import GetSlideById, View
from parfocal.errors import BadInput
from parfocal.images.picture import encode_png, read_picture
from parfocal.reports import fhir, page, spreadsheet
from parfocal.slides.pose import similarity
from parfocal.smears.route import MARGIN_UM, picture_side_px

USUAL_RADIUS_UM = 4  # of a cell that was added, and so never outlined
PRINT_QUALITY = 92


class ScreenCalls(LiveScreening):
    """Screening, review and signing.

    `revision` is the screen's, as the reviewer saw it. A change that would undo what somebody
    else has done since raises `Conflict`.
    """

    def screen(
        self,
        slide: str,
        library: str | None = None,
        *,
        count: int | None = 100,
        mark_classes: Sequence[str] = (),
        not_counted: Sequence[str] = (),
        per_100: Sequence[str] = (),
        case: str | None = None,
    ) -> Screen:
        """Count white cells on a slide's map, up to the field that fills `count`; None for all.

        Undecided cells come in `groups` of like ones; with no library, that is all of them. With
        one, they and those of `mark_classes` get marks. Platelets, erythroblasts and the like are
        known by their usual names; `not_counted` and `per_100` name other classes.
        """
        order = _order(slide, library, count, mark_classes, not_counted, per_100, case)
        return self.get_screen(self._run(ScreenSlide(order=order)).id)

    def screen_live(
        self,
        slide: str,
        library: str | None = None,
        *,
        objective: str | None = None,
        count: int | None = 100,
        mark_classes: Sequence[str] = (),
        not_counted: Sequence[str] = (),
        per_100: Sequence[str] = (),
        case: str | None = None,
    ) -> Screen:
        """Do as `screen`, at the microscope, with the mapped slide on it. `stop` cancels it."""
        order = _order(slide, library, count, mark_classes, not_counted, per_100, case)
        return self.get_screen(self._screen_live(order, objective).id)

    def screens(self, slide: str | None = None, case: str | None = None) -> list[ScreenSummary]:
        """List the screens, the newest first."""
        return self._ask(ListScreens(slide=slide, case=case))

    def get_screen(self, screen_id: str) -> Screen:
        """Read a screen as it now stands, with its cells."""
        return self._ask(GetScreen(screen=screen_id))

    def reclassify(
        self,
        screen_id: str,
        cell_ids: Sequence[str],
        label: str,
        *,
        role: CountedAs | None = None,
        revision: int | None = None,
    ) -> Screen:
        """Give cells any class. `role` says how it is counted, if its name does not."""
        if label is None:
            raise BadInput("name the class, or reject the cells")
        return self._review(
            DecideCells, screen_id, revision, cells=cell_ids, label=label, role=role
        )

    def reject_cells(
        self, screen_id: str, cell_ids: Sequence[str], *, revision: int | None = None
    ) -> Screen:
        """Reject cells as artefacts. They stay in the record; reclassifying brings them back."""
        return self._review(DecideCells, screen_id, revision, cells=cell_ids, label=None)

    def add_missed_cell(
        self,
        screen_id: str,
        point: Point,
        label: str,
        *,
        role: CountedAs | None = None,
        picture: Image | None = None,
    ) -> Screen:
        """Add a cell at a point of the slide. Its picture is cut from the map, unless given."""
        screen = self.get_screen(screen_id)
        slide = self._ask(GetSlideById(slide_id=screen.slide_id))
        side_px = picture_side_px(slide.pixel_size_um or screen.provenance.estimated_pixel_size_um)
        change = AddMissedCell(
            screen=screen_id,
            point=point,
            radius_px=side_px / 2 * USUAL_RADIUS_UM / MARGIN_UM,
            picture="0" * 64,  # until the point is known to be sound
            label=label,
            role=role,
        )
        x, y = change.point
        if not (0 <= x <= slide.width and 0 <= y <= slide.height):
            size = f"{slide.width} x {slide.height} pixels"
            raise BadInput(f"({x:.0f}, {y:.0f}) is off the slide, which is {size}")
        if picture is None:
            corner = complex(round(x - side_px / 2), round(y - side_px / 2))
            picture = self.view(slide.name, similarity(1, corner), (side_px, side_px))
        file = self.keep(encode_png(View(image=pixels(picture)).image))
        return self._ask(change.model_copy(update={"picture": file}))

    def comment(self, screen_id: str, text: str) -> Screen:
        """Add a comment, which the report will carry."""
        return self._review(AddComment, screen_id, text=text)

    def note_viewed(self, screen_id: str, label: str, *, revision: int | None = None) -> Screen:
        """Note that you have seen every cell of a class, or with "rejected" every rejected one.

        It does not count if the class, the case or the patient has changed since `revision`.
        """
        return self._review(NoteViewed, screen_id, revision, label=label)

    def set_screen_case(
        self, screen_id: str, accession: str, *, revision: int | None = None
    ) -> Screen:
        """Say which case a screen belongs to."""
        return self._review(SetScreenCase, screen_id, revision, accession=accession)

    def sign(
        self, screen_id: str, *, conclusion: str | None = None, revision: int | None = None
    ) -> Screen:
        """Freeze a report. It needs `revision` unless all changes were your own.

        An amendment keeps the last report's conclusion, unless another is given.
        """
        screen = self._review(Sign, screen_id, revision, conclusion=conclusion)
        self._await_learning(screen.slide_id)
        return screen

    def amend(self, screen_id: str, reason: str) -> Screen:
        """Open a signed screen again. Its report stands until the next one is signed."""
        screen = self._review(Amend, screen_id, reason=reason)
        self._await_learning(screen.slide_id)
        return screen

    def report(self, screen_id: str, version: int | None = None) -> Report:
        """Read a signed report: by default, the last."""
        return self._ask(GetReport(screen=screen_id, version=version))

    def export_report(
        self, screen_id: str, format: ReportFormat, version: int | None = None
    ) -> bytes:
        """Encode a report as "html" to print, "csv", or "fhir": a DiagnosticReport in JSON."""
        if format not in get_args(ReportFormat):
            raise BadInput(f"a report's format is html, csv or fhir, not {format!r}")
        report = self.report(screen_id, version)
        if format == "html":
            return page.to_page(report, lambda file: _jpeg(read_picture(self.file(file))))
        return fhir.to_fhir(report) if format == "fhir" else spreadsheet.to_spreadsheet(report)

    def _review(
        self, kind: type[ChangeScreen], screen_id: str, revision: int | None = None, **fields: Any
    ) -> Screen:
        return self._ask(kind(screen=screen_id, revision=revision, **fields))


def _order(
    slide: str,
    library: str | None,
    count: int | None,
    mark_classes: Sequence[str],
    not_counted: Sequence[str],
    per_100: Sequence[str],
    case: str | None,
) -> Order:
    return Order(
        slide=slide,
        library=library,
        count=count,
        mark_classes=mark_classes,
        counting=Counting(not_counted=not_counted, per_100=per_100),
        case=case,
    )


def _jpeg(image: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    fromarray(image).save(encoded, "JPEG", quality=PRINT_QUALITY, subsampling=0)
    return encoded.getvalue()

"""What a screen and its report say, in the same words on paper, in files and at the terminal."""

from datetime import UTC, datetime

from parfocal.contracts.cells import chance_words, likeliest_words
from parfocal.contracts.screens import (
    CLUMP,
    NO_NUCLEUS,
    WITHOUT_LIBRARY,
    ClassCount,
    Provenance,
    Report,
    ScreenedCell,
)

TITLE = "White cell differential"
UNDECIDED = {
    CLUMP: "no decision: a clump",
    NO_NUCLEUS: "no decision: no nucleus",
    WITHOUT_LIBRARY: "no library",
}
SUPERSEDED = "This version is superseded by a later one."
NEEDS_AMENDMENT = (
    "The case or its patient was corrected after signing, so the report needs amendment."
)


def moment(time: datetime) -> str:
    """Format a time in UTC, to the minute."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def result_of(share: ClassCount) -> str:
    """Word a class's result: a percentage, a number per 100 white cells, or "not counted"."""
    if share.percent is None:
        return "not counted"
    if share.role == "white cell":
        return f"{share.percent:.1f}%"
    return f"{share.percent:.1f} {share.role}"


def interval_of(share: ClassCount) -> str:
    """Word a class's confidence interval, or give '' if it has none."""
    return "{:.1f} to {:.1f}%".format(*share.interval) if share.interval else ""


def suggestion_of(cell: ScreenedCell) -> str:
    """Word the class that was suggested for a cell and its confidence, or why there is none."""
    if (suggestion := cell.suggestion) is None:
        return "missed"
    if suggestion.label:
        return f"{suggestion.label}, {chance_words(suggestion.confidence or 0)}"
    undecided = UNDECIDED.get(suggestion.reason or "", "no decision")
    return ". ".join(filter(None, [undecided, likeliest_words(suggestion.likeliest)]))


def decision_of(cell: ScreenedCell) -> str:
    """Word what a reviewer decided about a cell and who it was, or give '' if nobody has."""
    if (decision := cell.decision) is None:
        return ""
    return f"{decision.label or 'rejected'}, by {decision.by}"


def identity_of(report: Report) -> dict[str, str]:
    """Give the lines that identify a report, by their headings."""
    screen = report.screen
    return {
        "Case": screen.case or "",
        "Patient": report.patient or "not recorded",
        "Slide": screen.slide,
        "Report": f"{screen.id}, version {report.version}",
        "Signed": f"{moment(report.signed)} by {report.signed_by}",
    }


def method_of(report: Report) -> dict[str, str]:
    """Give the lines that say how the count was made, by their headings."""
    screen, made = report.screen, report.screen.provenance
    source = f"at the microscope, at {made.objective}" if made.objective else "from the scan"
    pixels = f", {made.pixel_size_um:.3g} µm a pixel" if made.pixel_size_um else ""
    if made.estimated_pixel_size_um:
        pixels = f", about {made.estimated_pixel_size_um:.2g} µm a pixel, judged by the red cells"
    return {
        "Screened": f"{moment(screen.screened)} by {screen.screened_by}, {source}{pixels}",
        "Library": _library_of(made),
        "Software": f"Parfocal {made.software} at screening, {report.software} at signing",
        "Not counted": ", ".join(screen.counting.not_counted) or "no class",
        "Per 100 white cells": ", ".join(screen.counting.per_100) or "no class",
    }


def warnings_of(report: Report) -> list[str]:
    """List a report's warnings, first any that it is superseded or needs an amendment."""
    since = [SUPERSEDED] * report.superseded + [NEEDS_AMENDMENT] * report.needs_amendment
    return since + report.screen.warnings


def amendments_of(report: Report) -> list[str]:
    """Word each amendment, with its version, author, time and reason."""
    return [
        f"Amended for version {version} by {amendment.by}, {moment(amendment.at)}: "
        + amendment.reason
        for version, amendment in enumerate(report.screen.amendments, 2)
    ]


def comments_of(report: Report) -> list[str]:
    """Word each comment, with its author and time."""
    return [f"{one.by}, {moment(one.at)}: {one.text}" for one in report.screen.comments]


def _library_of(made: Provenance) -> str:
    if made.has_library:
        return f"{made.library}, version {made.library_version}, {made.library_size:,} cells"
    library = f"{made.library}, which had no cells to compare with" if made.library else "none"
    return f"{library}; a person named every cell"

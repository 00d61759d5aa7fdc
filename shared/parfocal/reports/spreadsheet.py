"""A report as one CSV table. The first column says what each row is."""

from collections.abc import Iterator

from parfocal.contracts.screens import ClassCount, Report, ScreenedCell
from parfocal.reports import wording
from parfocal.smears.counting import role_of
from parfocal.tabular import to_csv

COLUMNS = (
    *("row", "case", "version", "class", "role", "count", "percent", "low", "high"),
    *("cell", "x", "y", "suggestion", "confidence", "reason", "decision", "decided_by", "decided"),
    *("picture", "text"),
)


def to_spreadsheet(report: Report) -> bytes:
    """Encode a report as CSV, with its case and version on every row."""
    key = {"case": report.screen.case, "version": report.version}
    return to_csv(COLUMNS, (key | row for row in _rows(report)))


def _rows(report: Report) -> Iterator[dict]:
    screen = report.screen
    for name, text in (wording.identity_of(report) | wording.method_of(report)).items():
        yield {"row": name.lower(), "text": text}
    for name, texts in {
        "warning": wording.warnings_of(report),
        "amendment": wording.amendments_of(report),
        "comment": wording.comments_of(report),
        "conclusion": [report.conclusion],
    }.items():
        yield from ({"row": name, "text": text} for text in texts if text)
    yield {"row": "white cells", "count": screen.differential.white_cells}
    yield from map(_class_row, screen.differential.classes)
    for cell in screen.cells:
        yield _cell_row(cell) | {"role": cell.label and role_of(cell.label, screen.counting)}


def _class_row(share: ClassCount) -> dict:
    low, high = share.interval or (None, None)
    return {
        "row": "class",
        "class": share.label,
        "role": share.role,
        "count": share.count,
        "percent": share.percent and round(share.percent, 1),
        "low": low,
        "high": high,
    }


def _cell_row(cell: ScreenedCell) -> dict:
    x, y = cell.centre
    row: dict = {"row": "cell", "class": cell.label, "cell": cell.id, "picture": cell.picture}
    if machine := cell.suggestion:
        confidence = machine.confidence and round(machine.confidence, 3)
        row |= {"suggestion": machine.label, "confidence": confidence, "reason": machine.reason}
    if person := cell.decision:
        decided = person.at.isoformat(timespec="seconds")
        row |= {"decision": person.label or "rejected", "decided_by": person.by, "decided": decided}
    return row | {"x": x, "y": y}

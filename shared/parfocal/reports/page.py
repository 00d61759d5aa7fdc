"""A report as one HTML file that prints well and needs nothing else."""

import base64
from collections.abc import Callable, Iterable, Iterator
from html import escape
from importlib.resources import files

from parfocal.contracts.screens import Report, Screen, ScreenedCell
from parfocal.reports import wording
from parfocal.smears.counting import as_suggested

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
HEADINGS = ("Class", "Machine suggested", "Signed", "Result", "95% interval")
LEGEND = (
    "Under each cell: the machine's suggestion and its confidence, then in bold a person's "
    "decision, where one was made. The others were accepted with their class."
)
LEGEND_WITHOUT_LIBRARY = (
    "The machine had no library. Under each cell, in bold: a person's decision."
)


class Html(str):
    """Markup. Every other string is escaped on its way into the page."""


def to_page(report: Report, jpeg_of: Callable[[str], bytes]) -> bytes:
    """Encode a report as one HTML page. `jpeg_of` reads a cell's picture."""
    footer = f"Case {report.screen.case}, report {report.screen.id}, version {report.version}"
    style = files(__package__).joinpath("page.css").read_text()
    head = _tag(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'),
        _tag("title", f"{wording.TITLE}: {footer}"),
        _tag("style", Html(style.replace("var(--footer)", _css_string(footer)))),
    )
    body = _tag("body", *_findings(report), *_galleries(report.screen, jpeg_of))
    return f'<!doctype html>\n<html lang="en">{head}{body}</html>\n'.encode()


def _findings(report: Report) -> Iterator[Html]:
    yield _tag("h1", wording.TITLE + (", amended" if report.version > 1 else ""))
    yield _facts(wording.identity_of(report))
    yield from (_tag("p", text, kind="warning") for text in wording.warnings_of(report))
    yield _tag("h2", f"White cells counted: {report.screen.differential.white_cells}")
    yield _table(report.screen)
    for heading, texts in {
        "Conclusion": [report.conclusion] if report.conclusion else [],
        "Amendments": wording.amendments_of(report),
        "Comments": wording.comments_of(report),
    }.items():
        if texts:
            yield _tag("h2", heading)
            yield from (_tag("p", text) for text in texts)
    yield _tag("h2", "Method")
    yield _facts(wording.method_of(report))


def _table(screen: Screen) -> Html:
    suggested = as_suggested(screen.cells)
    undecided, rejected = suggested.pop(None, 0), screen.differential.rejected
    rows: list[tuple] = [
        (
            share.label,
            suggested.pop(share.label, 0),
            share.count,
            _tag("b", wording.result_of(share)),
            wording.interval_of(share),
        )
        for share in screen.differential.classes
    ]
    rows += [(label, count, 0, "", "") for label, count in suggested.most_common()]
    has_library = screen.provenance.has_library
    rows += [("No decision", undecided, 0, "", "")] * bool(undecided and has_library)
    rows += [("Rejected as artefacts", 0, rejected, "not counted", "")] * bool(rejected)
    head, *rows = (row if has_library else (row[0], *row[2:]) for row in (HEADINGS, *rows))
    return _tag("table", _tag("thead", _row("th", head)), *(_row("td", row) for row in rows))


def _galleries(screen: Screen, jpeg_of: Callable[[str], bytes]) -> Iterator[Html]:
    if screen.cells:
        yield _tag("h2", "Cells")
        legend = LEGEND if screen.provenance.has_library else LEGEND_WITHOUT_LIBRARY
        yield _tag("p", _tag("small", legend), kind="legend")
    for label in (*(share.label for share in screen.differential.classes), None):
        if cells := [cell for cell in screen.cells if cell.label == label]:
            yield _tag("h3", f"{label or 'Rejected as artefacts'} ({len(cells)})")
            yield _tag("div", *(_figure(cell, jpeg_of(cell.picture)) for cell in cells))


def _figure(cell: ScreenedCell, jpeg: bytes) -> Html:
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    machine, person = wording.suggestion_of(cell), wording.decision_of(cell)
    caption = _tag("figcaption", _tag("small", machine), _tag("b", person))
    return _tag("figure", Html(f'<img alt="Cell {escape(cell.id)}" src="{source}">'), caption)


def _facts(facts: dict[str, str]) -> Html:
    return _tag("dl", *(Html(_tag("dt", name) + _tag("dd", text)) for name, text in facts.items()))


def _row(tag: str, values: Iterable[object]) -> Html:
    return _tag("tr", *(_tag(tag, value) for value in values))


def _tag(name: str, *children: object, kind: str | None = None) -> Html:
    inside = "".join(one if isinstance(one, Html) else escape(str(one)) for one in children)
    opening = f'{name} class="{kind}"' if kind else name
    return Html(f"<{opening}>{inside}</{name}>")


def _css_string(text: str) -> str:
    letters = (letter if letter.isalnum() else f"\\{ord(letter):x} " for letter in text)
    return f'"{"".join(letters)}"'

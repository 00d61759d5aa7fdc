"""`parfocal smears`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from parfocal.cli import terminal
from parfocal.cli.terminal import Json, Overwrite, connected, counted, say, say_records, when
from parfocal.errors import BadInput, Unknown, file_errors
from parfocal.files import refuse_to_overwrite, write_file

if TYPE_CHECKING:
    from parfocal.client import Lab
    from parfocal.contracts.screens import Screen

app = terminal.group("Screen blood smears, review their cells and sign their reports.")

FORMATS: dict[str, Any] = {".csv": "csv", ".json": "fhir", ".html": "html"}
ROLES: dict[str | None, Any] = {
    "white": "white cell",
    "per-100": "per 100 white cells",
    "not-counted": "not counted",
}

ScreenId = Annotated[str, typer.Argument(metavar="SCREEN", help="Its id, as `list` shows it.")]
CellIds = Annotated[
    list[str] | None, typer.Argument(metavar="CELL...", help="As `cells` shows them.")
]
Groups = Annotated[
    list[int] | None,
    typer.Option("--group", metavar="N", help="Its undecided cells. Can be repeated."),
]
LeftOut = Annotated[
    list[str] | None,
    typer.Option("--except", metavar="CELL", help="An odd one of the group. Can be repeated."),
]
Case = Annotated[str | None, typer.Option(metavar="ACCESSION")]
Label = Annotated[str, typer.Option("--as", metavar="CLASS", help="The library may lack it.")]
Revision = Annotated[int | None, typer.Option(help="The screen's, as you saw it.")]
Role = Annotated[
    Literal["white", "per-100", "not-counted"] | None,
    typer.Option(help="How the class is counted, if its name does not tell."),
]


def _classes(help: str) -> Any:
    return typer.Option(metavar="CLASS", help=f"{help} Can be repeated.")


@app.command()
def screen(
    slide: str,
    library: Annotated[
        str | None, typer.Option(metavar="NAME", help="With none, like cells come in groups.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="White cells to count.")] = 100,
    whole: Annotated[bool, typer.Option("--all", help="Count the whole slide.")] = False,
    live: Annotated[
        bool, typer.Option("--live", help="At the microscope, not on the map.")
    ] = False,
    objective: Annotated[str | None, typer.Option(help="For --live.")] = None,
    mark: Annotated[list[str] | None, _classes("Mark its cells, like the undecided.")] = None,
    not_counted: Annotated[list[str] | None, _classes("Leave it out, like platelets.")] = None,
    per_100: Annotated[list[str] | None, _classes("Give it per 100 white cells.")] = None,
    case: Case = None,
    as_json: Json = False,
) -> None:
    """Find the white cells, suggest their classes, and give the differential."""
    if objective and not live:
        raise BadInput("an objective is for screening at the microscope; add --live")
    order: dict[str, Any] = {
        "count": None if whole else count,
        "mark_classes": mark or (),
        "not_counted": not_counted or (),
        "per_100": per_100 or (),
        "case": case,
    }
    with connected() as lab:
        if live:
            result = lab.screen_live(slide, library, objective=objective, **order)
        else:
            result = lab.screen(slide, library, **order)
    _show(result, as_json)
    raise typer.Exit(terminal.ANSWER if result.cells else terminal.NOT_FOUND)


@app.command("list")
def list_(
    slide: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    case: Case = None,
    as_json: Json = False,
) -> None:
    """List the screens, the newest first."""
    with connected() as lab:
        say_records(
            lab.screens(slide, case),
            as_json,
            "There are no screens; make one with `parfocal smears screen`.",
            screen=lambda screen: screen.id,
            slide=lambda screen: screen.slide,
            case=lambda screen: screen.case,
            state=lambda screen: screen.state + ", needs amendment" * screen.needs_amendment,
            white_cells=lambda screen: screen.differential.white_cells,
            undecided=lambda screen: screen.differential.undecided,
            screened=lambda screen: when(screen.screened),
        )


@app.command()
def show(screen: ScreenId, as_json: Json = False) -> None:
    """Show the differential, and what stands in the way of signing."""
    with connected() as lab:
        _show(lab.get_screen(screen), as_json)


@app.command()
def cells(
    screen: ScreenId,
    pictures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write each cell's, as CELL.png.")
    ] = None,
    groups: Groups = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """List the cells: the undecided first, in their groups, then by class."""
    from parfocal.images.picture import read_picture, write_picture
    from parfocal.reports.wording import decision_of, suggestion_of

    with connected() as lab:
        whole = lab.get_screen(screen)
        found = sorted(whole.cells, key=lambda cell: (cell.label or "", cell.group or 0))
        found.sort(key=lambda cell: cell.standing != "undecided")
        if groups:
            members = set(_members(whole, groups))
            found = [cell for cell in found if cell.id in members]
        if pictures:
            files = {pictures / f"{cell.id}.png": cell.picture for cell in found}
            terminal.check_outputs([], overwrite, *files)
            with file_errors(pictures):
                pictures.mkdir(parents=True, exist_ok=True)
            for path, file in files.items():
                write_picture(path, read_picture(lab.file(file)), overwrite=overwrite)
    say_records(
        found,
        as_json,
        "No cell was found.",
        cell=lambda cell: cell.id,
        group=lambda cell: cell.group,
        at=lambda cell: "{:.0f},{:.0f}".format(*cell.centre),
        machine=suggestion_of,
        person=lambda cell: decision_of(cell) or None,
        mark=lambda cell: cell.mark,
    )


@app.command()
def reclassify(
    screen: ScreenId,
    label: Label,
    cells: CellIds = None,
    groups: Groups = None,
    left_out: LeftOut = None,
    role: Role = None,
    revision: Revision = None,
    as_json: Json = False,
) -> None:
    """Give cells, or a group of them, a class."""
    with connected() as lab:
        ids = _chosen(lab, screen, cells, groups, left_out)
        _show(lab.reclassify(screen, ids, label, role=ROLES.get(role), revision=revision), as_json)


@app.command()
def reject(
    screen: ScreenId,
    cells: CellIds = None,
    groups: Groups = None,
    left_out: LeftOut = None,
    revision: Revision = None,
    as_json: Json = False,
) -> None:
    """Reject artefacts, or a group of them."""
    with connected() as lab:
        ids = _chosen(lab, screen, cells, groups, left_out)
        _show(lab.reject_cells(screen, ids, revision=revision), as_json)


@app.command()
def add_cell(
    screen: ScreenId,
    point: Annotated[str, typer.Option(metavar="X,Y", help="In the slide's pixels.")],
    label: Label,
    role: Role = None,
    as_json: Json = False,
) -> None:
    """Add a cell that was missed."""
    place = terminal.numbers(point, 2, "--point")
    with connected() as lab:
        _show(lab.add_missed_cell(screen, place, label, role=ROLES.get(role)), as_json)


@app.command()
def comment(screen: ScreenId, text: str, as_json: Json = False) -> None:
    """Add a comment, which the report will carry."""
    with connected() as lab:
        _show(lab.comment(screen, text), as_json)


@app.command()
def viewed(
    screen: ScreenId,
    labels: Annotated[list[str], typer.Argument(metavar="CLASS...")],
    revision: Revision = None,
    as_json: Json = False,
) -> None:
    """Note that you have looked at every cell of a class, or at every `rejected` one."""
    with connected() as lab:
        for label in labels:
            result = lab.note_viewed(screen, label, revision=revision)
    _show(result, as_json)


@app.command()
def set_case(
    screen: ScreenId, accession: str, revision: Revision = None, as_json: Json = False
) -> None:
    """Say which case a screen belongs to."""
    with connected() as lab:
        _show(lab.set_screen_case(screen, accession, revision=revision), as_json)


@app.command()
def sign(
    screen: ScreenId,
    conclusion: Annotated[
        str | None, typer.Option(metavar="TEXT", help="An amendment keeps the last by default.")
    ] = None,
    revision: Revision = None,
    as_json: Json = False,
) -> None:
    """Sign the report. After that, only an amendment changes it."""
    with connected() as lab:
        _show(lab.sign(screen, conclusion=conclusion, revision=revision), as_json)


@app.command()
def amend(
    screen: ScreenId, reason: Annotated[str, typer.Option(metavar="TEXT")], as_json: Json = False
) -> None:
    """Open a signed screen for changes. Signing it again makes the next version."""
    with connected() as lab:
        _show(lab.amend(screen, reason), as_json)


@app.command()
def export(
    screen: ScreenId,
    file: Path,
    version: Annotated[int | None, typer.Option(help="By default, the last.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the signed report as .html, .csv or FHIR .json."""
    if file.suffix.lower() not in FORMATS:
        raise BadInput(f"{file}: name a report .html, .csv or .json")
    refuse_to_overwrite(file, overwrite)
    with connected() as lab:
        content = lab.export_report(screen, FORMATS[file.suffix.lower()], version)
    write_file(file, content, overwrite=overwrite)
    say(f"Wrote {file}.")


def _chosen(
    lab: Lab,
    screen: str,
    cells: list[str] | None,
    groups: list[int] | None,
    left_out: list[str] | None,
) -> list[str]:
    if not (cells or groups):
        raise BadInput("name some cells, or a --group")
    members = _members(lab.get_screen(screen), groups) if groups else []
    odd = set(left_out or ())
    if strangers := sorted(odd - set(members)):
        raise Unknown(f"{strangers[0]!r} is no undecided cell of a group that was named")
    return [*(cells or ()), *(cell for cell in members if cell not in odd)]


def _members(screen: Screen, numbers: list[int]) -> list[str]:
    groups = screen.groups
    if missing := [number for number in numbers if number not in groups]:
        raise Unknown(f"screen {screen.id} has no undecided cell in a group {missing[0]}")
    return [cell for number in numbers for cell in groups[number]]


def _show(screen: Screen, as_json: bool) -> None:
    from parfocal.reports.wording import interval_of, result_of

    if as_json:
        return terminal.say_json(screen)
    counts = screen.differential
    say(f"Screen {screen.id} of {screen.slide}, revision {screen.revision}: {screen.state}")
    patient = f", patient {screen.patient}" if screen.patient else ""
    say(f"{counted(counts.white_cells, 'white cell')}, case {screen.case or 'not set'}{patient}")
    rows = [(one.label, one.count, result_of(one), interval_of(one)) for one in counts.classes]
    if counts.undecided:
        rows.insert(0, ("undecided", counts.undecided, f"{counts.undecided_percent:.1f}%", ""))
    if rows:
        terminal.say_table(("class", "cells", "result", "95% interval"), rows, indent="  ")
    if groups := screen.groups:
        sizes = (f"{number} ({counted(len(ids), 'cell')})" for number, ids in groups.items())
        say(f"Groups of undecided cells: {', '.join(sizes)}.")
        say(f"Name one with `parfocal smears reclassify {screen.id} --group N --as CLASS`.")
    for line in (*screen.warnings, *(f"{one.by}: {one.text}" for one in screen.comments)):
        say(line)
    if screen.conclusion:
        say(f"Conclusion of report {screen.reports}: {screen.conclusion}")
    if screen.obstacles:
        say(f"It cannot be signed yet. {' '.join(screen.obstacles)}")
        say(f"See its cells with `parfocal smears cells {screen.id} --pictures FOLDER`.")

"""`parfocal scope`: what joins the microscope to slides and marks."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parfocal.cli import terminal
from parfocal.cli.marks import MarkId, Slide, way_to, words_of
from parfocal.cli.terminal import Json, Overwrite, connected, counted, report, say, say_json

if TYPE_CHECKING:
    from parfocal.contracts.marks import LiveView

app = typer.Typer()

Objective = Annotated[str | None, typer.Option(help="By default, the one in place.")]


@app.command()
def scan(
    name: Annotated[str, typer.Option(help="Of the slide that the scan becomes.")],
    objective: Objective = None,
    region_um: Annotated[
        str | None,
        typer.Option(metavar="X0,Y0,X1,Y1", help="By default, the stage's whole travel."),
    ] = None,
    case: Annotated[str | None, typer.Option(metavar="ACCESSION", help="Its case.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Take another slide's name.")] = False,
    as_json: Json = False,
) -> None:
    """Scan the tissue, and map it. After an interruption, the same command resumes."""
    region = terminal.numbers(region_um, 4, "--region-um")
    with connected() as lab:
        result = lab.scan(name, objective=objective, region_um=region, case=case, replace=replace)
    slide, guessed = result.slide, [tile.file for tile in result.tiles if not tile.matched]
    size = f"{slide.width} x {slide.height} pixels from {counted(len(result.tiles), 'tile')}"
    extras = f"{result.retaken} retaken, {result.resumed} from an interrupted scan"
    report(result, as_json, f"{slide.name} is mapped: {size} ({extras}).")
    if guessed and not as_json:
        say(f"Placed by the stage alone: {', '.join(guessed)}")


@app.command()
def go(mark: MarkId, objective: Objective = None, as_json: Json = False) -> None:
    """Drive to a mark, however the slide was put back."""
    with connected() as lab:
        arrival = lab.go_to_mark(mark, objective=objective)
    moves = counted(arrival.moves, "move")
    report(arrival, as_json, f"At mark {mark}, within {arrival.error_um:.2f} µm, after {moves}.")


@app.command()
def follow(
    slide: Slide,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    as_json: Json = False,
) -> None:
    """Say where a hand-moved slide is, and the way to the next mark, until interrupted."""
    said = None
    with connected() as lab, closing(lab.follow(slide)) as views:
        for view in islice(views, frames):
            if as_json:
                say_json(view.model_dump(exclude={"frame"}))
            elif said != (said := _describe(view)):
                say(said)


def _describe(view: LiveView) -> str:
    if view.fix is None:
        return "not located"
    parts = ["at ({:.0f}, {:.0f})".format(*view.fix.centre)]
    parts += [f"in view: {words_of(seen.mark)}" for seen in view.inside[:3]]
    if view.next_mark:
        parts.append(f"next, {way_to(view.next_mark)}")
    if view.why_not_counted:
        parts.append(f"not counted: {view.why_not_counted}")
    return "; ".join(parts)


@app.command()
def coverage(
    picture: Path,
    slide: Slide,
    user: Annotated[str | None, typer.Option(help="By default, you.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw what a user has looked at while following."""
    from parfocal.images.picture import write_picture

    terminal.check_outputs([], overwrite, picture)
    with connected() as lab:
        write_picture(picture, lab.picture_of_coverage(slide, user=user), overwrite=overwrite)
    say(f"Wrote {picture}.")


@app.command()
def clear_coverage(slide: Slide) -> None:
    """Forget what you have looked at, to screen a slide afresh."""
    with connected() as lab:
        lab.clear_coverage(slide)
    say(f"Nothing of {slide} counts as looked at.")

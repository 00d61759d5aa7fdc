"""`parfocal marks`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parfocal.cli import terminal
from parfocal.cli.slides import AnySlide
from parfocal.cli.terminal import (
    Images,
    Json,
    Overwrite,
    connected,
    counted,
    numbers,
    report,
    say,
    say_records,
    when,
)

if TYPE_CHECKING:
    from parfocal.contracts.marks import AddedMarks, Mark, MarkElsewhere, MarksAround

app = terminal.group("Virtual marks: make them, see them from a camera field, exchange them.")

Slide = Annotated[str, typer.Option(metavar="NAME", help="The slide.")]
MarkId = Annotated[str, typer.Argument(metavar="MARK", help="An id from `marks list`.")]
Point = Annotated[str | None, typer.Option(metavar="X,Y", help="A point.")]
Box = Annotated[str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="A box.")]
Polygon = Annotated[str | None, typer.Option(metavar="'X,Y X,Y ...'", help="A polygon.")]
Label = Annotated[str | None, typer.Option(help="A class, such as 'tumour'.")]
Description = Annotated[str | None, typer.Option(help="What is to be seen there.")]
Revision = Annotated[
    int | None, typer.Option(help="The one you saw; needed once somebody else has edited it.")
]
Cropped = Annotated[
    bool | None,
    typer.Option(
        "--crop/--no-crop",
        help="Count from the scanned area, as QuPath does. [default: for GeoJSON]",
    ),
]
COMPASS = "right, down and right, down, down and left, left, up and left, up, up and right"
ELSEWHERE_SHOWN = 10


def _figure(point: str | None, box: str | None, polygon: str | None) -> dict[str, Any]:
    corners = None if polygon is None else [numbers(xy, 2, "--polygon") for xy in polygon.split()]
    return {
        "point": numbers(point, 2, "--point"),
        "box": numbers(box, 4, "--box"),
        "polygon": corners,
    }


def _where(mark: Mark) -> str:
    x, y = mark.figure.centre
    return f"{mark.figure.kind} at ({x:.1f}, {y:.1f})"


def words_of(mark: Mark) -> str:
    """Join a mark's label and description, for printing."""
    return ": ".join(filter(None, (mark.label, mark.description))) or "(no description)"


@app.command()
def add(
    slide: AnySlide = None,
    point: Point = None,
    box: Box = None,
    polygon: Polygon = None,
    label: Label = None,
    description: Description = None,
    field: Annotated[
        Path | None,
        typer.Option(metavar="IMAGE", help="Coordinates are on this camera field, which is kept."),
    ] = None,
    objective: Annotated[str | None, typer.Option(help="That the field was taken with.")] = None,
    focus_um: Annotated[float | None, typer.Option(help="That the field was taken at.")] = None,
    as_json: Json = False,
) -> None:
    """Mark a place on a slide, or on a camera field (by default, its centre)."""
    with connected() as lab:
        mark = lab.add_mark(
            slide,
            **_figure(point, box, polygon),
            label=label,
            description=description or "",
            field=field,
            objective=objective,
            focus_um=focus_um,
        )
    report(mark, as_json, f"Mark {mark.id} is a {_where(mark)} on the slide.")


@app.command("list")
def list_(
    slide: Slide,
    removed: Annotated[bool, typer.Option("--removed", help="Those that were removed.")] = False,
    as_json: Json = False,
) -> None:
    """List a slide's marks."""
    with connected() as lab:
        say_records(
            lab.marks(slide, removed=removed),
            as_json,
            "There are no such marks.",
            mark=lambda mark: mark.id,
            revision=lambda mark: mark.revision,
            where=_where,
            author=lambda mark: mark.author,
            description=words_of,
        )


@app.command()
def edit(
    mark: MarkId,
    point: Point = None,
    box: Box = None,
    polygon: Polygon = None,
    label: Label = None,
    description: Description = None,
    revision: Revision = None,
    as_json: Json = False,
) -> None:
    """Change a mark. Its history keeps what it was."""
    with connected() as lab:
        figure = _figure(point, box, polygon)
        new = lab.edit_mark(mark, **figure, label=label, description=description, revision=revision)
    report(new, as_json, f"Mark {new.id} is at revision {new.revision}.")


@app.command()
def remove(mark: MarkId, revision: Revision = None, as_json: Json = False) -> None:
    """Hide a mark. `restore` brings it back."""
    with connected() as lab:
        report(lab.remove_mark(mark, revision=revision), as_json, f"Removed mark {mark}.")


@app.command()
def restore(mark: MarkId, revision: Revision = None, as_json: Json = False) -> None:
    """Bring back a removed mark."""
    with connected() as lab:
        report(lab.restore_mark(mark, revision=revision), as_json, f"Restored mark {mark}.")


@app.command()
def history(mark: MarkId, as_json: Json = False) -> None:
    """Show every revision of a mark."""
    with connected() as lab:
        say_records(
            lab.mark_history(mark),
            as_json,
            "",
            revision=lambda past: past.revision,
            by=lambda past: past.changed_by,
            on=lambda past: when(past.changed),
            where=lambda past: "removed" if past.removed else _where(past),
            description=words_of,
        )


@app.command()
def around(images: Images, slide: AnySlide = None, as_json: Json = False) -> None:
    """Say which marks are in each camera field, and which way the others lie."""

    def handle(path: Path, image: Any) -> bool:
        marks = lab.marks_around(image, slide)
        if as_json:
            terminal.say_json({"image": str(path)}, marks or {"slide": None})
        elif marks is None:
            say(f"{path}: not found")
        else:
            _say_around(path, marks)
        return marks is not None

    with connected() as lab:
        terminal.for_each_image(images, as_json, handle)


def _say_around(path: Path, marks: MarksAround) -> None:
    inside = counted(len(marks.inside), "mark")
    say(f"{path}: on {marks.slide}, with {inside} in the field and {len(marks.elsewhere)} outside")
    for seen in marks.inside:
        x, y = seen.figure.centre
        say(f"  at ({x:.0f}, {y:.0f}): {words_of(seen.mark)}")
    for far in marks.elsewhere[:ELSEWHERE_SHOWN]:
        say(f"  {way_to(far)}")


def way_to(far: MarkElsewhere) -> str:
    """Word how far off a mark is and in which direction, followed by its own words."""
    distance = f"{far.distance_um:.0f} µm" if far.distance_um else f"{far.distance_px:.0f} px"
    way = COMPASS.split(", ")[round(far.direction_deg / 45) % 8]
    return f"{distance} {way}: {words_of(far.mark)}"


@app.command()
def carry(source: str, target: str, as_json: Json = False) -> None:
    """Copy a slide's marks to another scan of the same glass."""
    with connected() as lab:
        _end(lab.carry_marks(source, target), target, as_json)


@app.command("import")
def import_(file: Path, slide: Slide, cropped: Cropped = None, as_json: Json = False) -> None:
    """Read marks from a QuPath .geojson file or a .csv file."""
    with connected() as lab:
        _end(lab.import_marks(file, slide, cropped=cropped), slide, as_json)


def _end(result: AddedMarks, slide: str, as_json: bool) -> None:
    repeats = len(result.marks) - result.added
    sentence = f"Added {counted(result.added, 'mark')} to {slide}"
    report(result, as_json, sentence + (f"; {repeats:,} already there." if repeats else "."))
    terminal.end_with(result.problems)


@app.command()
def export(
    file: Path,
    slide: Slide,
    cropped: Cropped = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write marks to a QuPath .geojson file or a .csv file."""
    with connected() as lab:
        count = lab.export_marks(slide, file, cropped=cropped, overwrite=overwrite)
    report({"marks": count}, as_json, f"Exported {counted(count, 'mark')} to {file}.")

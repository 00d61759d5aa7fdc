"""`parfocal cells`: keeping libraries."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parfocal.cli import terminal
from parfocal.cli.cells import At, ContourFile, Library, Region, pick
from parfocal.cli.terminal import (
    Json,
    Overwrite,
    Picture,
    PixelSize,
    complain,
    connected,
    counted,
    report,
    say,
    say_records,
    say_table,
)
from parfocal.errors import BadInput

if TYPE_CHECKING:
    from parfocal.contracts.learning import Agreed, ClassAgreement
    from parfocal.contracts.libraries import Evaluation

app = typer.Typer()

CellIds = Annotated[list[str], typer.Argument(metavar="CELL...", help="Ids from `cells list`.")]
Truth = Annotated[str | None, typer.Option(help="How the label was established.")]
SUSPECTS_SHOWN = 10


@app.command()
def add(
    source: Annotated[
        Path,
        typer.Argument(
            readable=False, help="A folder of label folders, a CSV file, or with --label one image."
        ),
    ],
    library: Library,
    pixel_size_um: PixelSize = None,
    truth: Truth = None,
    label: Annotated[str | None, typer.Option(help="The label of one image.")] = None,
    case: Annotated[str | None, typer.Option(metavar="ACCESSION", help="Its case.")] = None,
    region: Region = None,
    at: At = None,
    contour: ContourFile = None,
    as_json: Json = False,
) -> None:
    """Add diagnosed cells to a library, which is made if it is new."""
    facts: dict[str, Any] = {"pixel_size_um": pixel_size_um, "truth": truth}
    if label is None and (case or region or at or contour):
        raise BadInput("--case, --region, --at and --contour are for one image; give its --label")
    with connected() as lab:
        if label is None:
            result = lab.add_cells(source, library, **facts)
        else:
            result = lab.add_cell(
                source, library, label=label, case=case, **facts, **pick(region, at, contour)
            )
    repeats = f"; {result.already_there:,} already there" if result.already_there else ""
    repeats += (
        f", {result.corrected:,} with a new contour or pixel size" if result.corrected else ""
    )
    report(result, as_json, f"Added {counted(result.added, 'cell')} to {result.library}{repeats}.")
    if unsized := result.pixel_size_assumed:
        complain(
            f"the pixel size of {counted(unsized, 'cell')} is only assumed, since no red cells "
            "could be measured; if you know it, add them again with --pixel-size-um"
        )
    if result.described_by == "built-in":
        complain(
            "the pretrained model is not here, so the library has only the built-in description, "
            "which is less sure of other laboratories' cells"
        )
    for name in result.without_cell:
        complain(f"no cell was found in {name}; it is kept, but will never be a match")
    terminal.end_with(result.problems)


@app.command("list")
def list_(
    library: Annotated[str | None, typer.Option(metavar="NAME", help="List its cells.")] = None,
    label: Annotated[str | None, typer.Option(help="Only cells with this label.")] = None,
    as_json: Json = False,
) -> None:
    """List the libraries, or the cells of one."""
    with connected() as lab:
        if library is None:
            say_records(
                (one.model_dump(exclude={"chunks", "model"}) for one in lab.libraries()),
                as_json,
                "There are no libraries yet; make one with `parfocal cells add` or `learn`.",
                library=lambda one: one["name"],
                cells=lambda one: one["size"],
                pixel_um=lambda one: one["pixel_size_um"],
                model=lambda one: one["described_by"],
                learning=lambda one: "on" if one["learning"] else "off",
                classes=lambda one: ", ".join(f"{k} {n}" for k, n in one["classes"].items()),
            )
            return
        say_records(
            lab.cells(library, label=label),
            as_json,
            "There are no such cells.",
            cell=lambda cell: cell.id,
            label=lambda cell: cell.label,
            case=lambda cell: cell.case,
            truth=lambda cell: cell.truth,
            image=lambda cell: cell.image.name + ("" if cell.box else " (no cell found)"),
        )


@app.command()
def relabel(
    cells: CellIds,
    library: Library,
    label: Annotated[str, typer.Option(help="The new label.")],
    truth: Truth = None,
    as_json: Json = False,
) -> None:
    """Give cells another label."""
    with connected() as lab:
        result = lab.relabel_cells(cells, library, label=label, truth=truth)
    report(result, as_json, f"Relabelled {counted(len(set(cells)), 'cell')} as {label}.")


@app.command()
def remove(cells: CellIds, library: Library, as_json: Json = False) -> None:
    """Remove cells from a library."""
    with connected() as lab:
        result = lab.remove_cells(cells, library)
    report(result, as_json, f"{result.name} now has {counted(result.size, 'cell')}.")


@app.command()
def remove_library(name: str, as_json: Json = False) -> None:
    """Remove a whole library."""
    with connected() as lab:
        result = lab.remove_library(name)
    report(result, as_json, f"Removed {result.name} and its {counted(result.size, 'cell')}.")


@app.command()
def export(folder: Path, library: Library, as_json: Json = False) -> None:
    """Write a library's images, clips and facts to a new folder that `cells add` reads."""
    with connected() as lab:
        count = lab.export_cells(library, folder)
    report({"cells": count}, as_json, f"Exported {counted(count, 'cell')} to {folder}.")


@app.command()
def learn(
    library: Library,
    off: Annotated[bool, typer.Option("--off", help="Stop; it keeps what it has learned.")] = False,
    as_json: Json = False,
) -> None:
    """Have a library, which is made if it is new, learn people's labels from signed reports."""
    with connected() as lab:
        result = lab.set_learning(library, not off)
    does = "does not learn from reports" if off else "learns from each report that is signed"
    report(result, as_json, f"{result.name} has {counted(result.size, 'cell')}, and {does}.")


@app.command()
def agreement(library: Library, as_json: Json = False) -> None:
    """Show how often signed reports kept a library's suggestions, by class and by month."""
    with connected() as lab:
        result = lab.agreement(library)
    if as_json or not result.months:
        report(result, as_json, f"No signed report has suggestions of {result.library} yet.")
        return
    rows = (
        [
            one.label,
            *_kept(one),
            one.rejected,
            ", ".join(f"{k} {n}" for k, n in one.changed.items()),
        ]
        for one in result.classes
    )
    say_table(["class", "suggested", "kept", "rejected", "changed to"], rows)
    say()
    periods = [*result.months.items(), ("in all", result)]
    rows = ([name, *_kept(one), one.no_decision] for name, one in periods)
    say_table(["month", "suggested", "kept", "no decision"], rows)


def _kept(of: Agreed | ClassAgreement) -> tuple[int, str]:
    return of.suggested, f"{of.kept} ({of.kept / of.suggested:.1%})" if of.suggested else "0"


@app.command()
def evaluate(
    library: Library,
    folds: Annotated[int, typer.Option(help="Parts to split the library into.")] = 10,
    picture: Picture = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Cross-validate a library, and list the cells most likely mislabelled."""
    terminal.check_outputs([], overwrite, picture)
    with connected() as lab:
        evaluation = lab.evaluate(library, folds=folds)
    terminal.say_json(evaluation) if as_json else _say_evaluation(evaluation)
    if picture:
        from parfocal.images.picture import write_picture
        from parfocal.pictures.evaluation import draw_evaluation

        write_picture(picture, draw_evaluation(evaluation), overwrite=overwrite)


def _say_evaluation(evaluation: Evaluation) -> None:
    classes = evaluation.classes
    say(f"{evaluation.library}: {counted(evaluation.cells, 'cell')} in {evaluation.folds} folds")
    for title, scores in evaluation.titled_scores():
        say()
        say(f"{title}: {scores.accuracy:.1%} right, J = {scores.j:.3f} of {len(classes)}")
        rows = ([name, *row] for name, row in zip(classes, scores.confusion, strict=True))
        say_table(["true \\ suggested", *classes, "no decision"], rows, "  ")
    if suspects := evaluation.suspects[:SUSPECTS_SHOWN]:
        say()
        say("Most likely mislabelled:")
        rows = ([cell.id, cell.label, cell.looks_like, cell.image.name] for cell in suspects)
        say_table(["cell", "label", "looks like", "image"], rows, "  ")

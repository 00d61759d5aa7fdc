"""`parfocal slides`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parfocal.cli import terminal
from parfocal.cli.terminal import (
    Images,
    Json,
    Overwrite,
    Picture,
    PixelSize,
    connected,
    report,
    say,
    say_records,
)
from parfocal.errors import BadInput

if TYPE_CHECKING:
    from parfocal.contracts.slides import Place, Survey

app = terminal.group("Map scanned slides, and find camera fields on them.")

AnySlide = Annotated[
    str | None, typer.Option(metavar="NAME", help="The slide; by default all are searched.")
]


@app.command()
def add(
    file: Annotated[Path, typer.Argument(readable=False, help="A slide file or an image.")],
    name: Annotated[str | None, typer.Option(help="By default, the file's.")] = None,
    pixel_size_um: PixelSize = None,
    case: Annotated[str | None, typer.Option(metavar="ACCESSION", help="Its case.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the name from another slide, and remove that.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Keep a copy of a slide, and map it."""
    with connected() as lab:
        slide = lab.add_slide(file, name, pixel_size_um=pixel_size_um, case=case, replace=replace)
    scale = f"{slide.pixel_size_um:g} µm each" if slide.pixel_size_um else "of unknown size"
    names = " = ".join([slide.name, *slide.other_names])
    report(slide, as_json, f"{names} is mapped: {slide.width} x {slide.height} pixels, {scale}.")


@app.command()
def locate(
    images: Images,
    slide: AnySlide = None,
    pixel_size_um: PixelSize = None,
    near: Annotated[
        str | None, typer.Option(metavar="X,Y", help="The last position on --slide; saves time.")
    ] = None,
    section: Annotated[
        bool, typer.Option("--section", help="--slide is a neighbouring section, not this glass.")
    ] = False,
    picture: Picture = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Say where each camera field lies."""
    from parfocal.images.picture import write_picture

    def handle(path: Path, image: Any) -> bool:
        if section and slide:
            survey = lab.survey_section(image, slide)
        else:
            survey = lab.survey(image, slide, pixel_size_um=pixel_size_um, near=last_position)
        if picture and survey.fix:
            write_picture(picture, lab.picture_of_fix(image, survey.fix), overwrite=overwrite)
        if as_json:
            nowhere = {"slide": None, "matrix": None, "equal_places": survey.equal_places}
            terminal.say_json({"image": str(path)}, survey.fix or nowhere)
        else:
            _say_survey(path, survey, in_full=len(images) == 1)
        return survey.fix is not None

    if section and not slide:
        raise BadInput("--section needs --slide")
    last_position = terminal.numbers(near, 2, "--near")
    terminal.check_outputs(images, overwrite, picture)
    with connected() as lab:
        terminal.for_each_image(images, as_json, handle)


def _say_survey(path: Path, survey: Survey, in_full: bool) -> None:
    if (fix := survey.fix) is None:
        places = "; ".join(map(_where, survey.equal_places))
        say(f"{path}: several places fit equally: {places}" if places else f"{path}: not found")
        return
    say(f"{path}: {fix.summary}")
    if in_full:
        say(f"  {fix.votes} votes, {fix.inliers} inliers, correlation {fix.correlation:.2f}")
        for scan in fix.other_scans:
            say(f"  the same glass: {_where(scan)}")
        for other in fix.runners_up:
            say(f"  runner-up: {_where(other)}, score {other.score:.2f}")


def _where(place: Place) -> str:
    return f"{place.slide} at ({place.centre[0]:.1f}, {place.centre[1]:.1f})"


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the slides."""
    with connected() as lab:
        say_records(
            lab.slides(),
            as_json,
            "There are no slides yet; add one with `parfocal slides add`.",
            slide=lambda slide: " = ".join([slide.name, *slide.other_names]),
            pixels=lambda slide: f"{slide.width} x {slide.height}",
            pixel_um=lambda slide: slide.pixel_size_um and f"{slide.pixel_size_um:.4g}",
            case=lambda slide: slide.case,
            added=lambda slide: terminal.when(slide.added),
        )


@app.command()
def rename(name: str, new_name: str, as_json: Json = False) -> None:
    """Give a slide another name."""
    with connected() as lab:
        slide = lab.rename_slide(name, new_name)
    report(slide, as_json, f"{name} is now {slide.name}.")


@app.command()
def remove(
    name: str,
    with_marks: Annotated[bool, typer.Option("--with-marks", help="Erase its marks too.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a slide."""
    with connected() as lab:
        report(lab.remove_slide(name, with_marks=with_marks), as_json, f"Removed {name}.")


@app.command()
def reindex(name: str, as_json: Json = False) -> None:
    """Map a slide again from its stored file. Its marks stay."""
    with connected() as lab:
        report(lab.reindex_slide(name), as_json, f"{name} is mapped.")

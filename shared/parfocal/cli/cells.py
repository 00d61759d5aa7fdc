"""`parfocal cells`: asking about images."""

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
    counted,
    say,
    say_json,
    say_table,
)
from parfocal.errors import BadInput
from parfocal.files import read_text, write_file

if TYPE_CHECKING:
    from parfocal.contracts.cells import SearchResult

app = terminal.group("Outline blood cells, and compare them with libraries of diagnosed ones.")

Library = Annotated[str, typer.Option(metavar="NAME", help="The library.")]
Region = Annotated[str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="Look only in this box.")]
At = Annotated[str | None, typer.Option(metavar="X,Y", help="Take the cell here, not the central.")]
ContourFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A corrected contour, from `cells measure`.")
]
Resolution = Annotated[float, typer.Option(help="A multiple of the default; higher is finer.")]


def pick(region: str | None, at: str | None, contour: Path | None) -> dict[str, Any]:
    """Turn --region, --at and a contour's file into the fields of a `Pick`."""
    from pydantic import ValidationError

    from parfocal.contracts.base import explain
    from parfocal.contracts.cells import Contour

    text = read_text(contour) if contour else None
    try:
        corrected = None if text is None else Contour.model_validate_json(text)
    except (ValidationError, BadInput) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise BadInput(f"{contour}: not a contour ({cause})") from None
    return {
        "region": terminal.numbers(region, 4, "--region"),
        "at": terminal.numbers(at, 2, "--at"),
        "contour": corrected,
    }


@app.command()
def segment(
    images: Images,
    region: Region = None,
    colour_resolution: Resolution = 1,
    spatial_resolution: Resolution = 1,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write 128 on cytoplasm, 255 on nuclei.")
    ] = None,
    picture: Picture = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Outline every nucleated cell."""
    from parfocal.images.picture import write_picture
    from parfocal.pictures.cells import draw_outlines

    def handle(path: Path, image: Any) -> bool:
        found = lab.segment(
            image,
            region=terminal.numbers(region, 4, "--region"),
            colour_resolution=colour_resolution,
            spatial_resolution=spatial_resolution,
        )
        if mask:
            write_picture(mask, found.mask(), overwrite=overwrite)
        if picture:
            write_picture(picture, draw_outlines(image, found.cells), overwrite=overwrite)
        if as_json:
            say_json({"image": str(path)}, found)
            return True
        say(f"{path}: {counted(len(found.cells), 'nucleated cell')}")
        for cell in found.cells:
            clump = ", a clump that could not be split" * cell.clump
            say(f"  box {','.join(map(str, cell.box))}{', cut off' * cell.cut_off}{clump}")
        return True

    terminal.check_outputs(images, overwrite, mask, picture)
    with connected() as lab:
        terminal.for_each_image(images, as_json, handle)


@app.command()
def measure(
    images: Images,
    pixel_size_um: PixelSize = None,
    region: Region = None,
    at: At = None,
    contour: ContourFile = None,
    save_contour: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the spline handles, to correct.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure one cell of each image."""
    from parfocal.client.link import pixel_size

    def handle(path: Path, image: Any) -> bool:
        size_um = pixel_size(path, pixel_size_um)
        cell = lab.measure(image, pixel_size_um=size_um, **pick(region, at, contour))
        if cell and save_contour:
            handles = cell.contour().model_dump_json(indent=1).encode()
            write_file(save_contour, handles, overwrite=overwrite)
        if as_json:
            say_json({"image": str(path), "cell": cell})
        elif cell is None:
            say(f"{path}: no cell")
        else:
            say(f"{path}: the cell in box {','.join(map(str, cell.box))}")
            other_unit = ("_px", "_px2") if size_um else ()
            rows = [
                (k, f"{v:.4g}") for k, v in cell.measurements.items() if not k.endswith(other_unit)
            ]
            say_table(("measurement", "value"), sorted(rows), "  ")
        return cell is not None

    terminal.check_outputs(images, overwrite, save_contour)
    with connected() as lab:
        terminal.for_each_image(images, as_json, handle)


@app.command()
def search(
    images: Images,
    library: Library,
    k: Annotated[int, typer.Option("-k", "--neighbours", help="How many cells vote.")] = 7,
    attributes: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Compare only by these: shape,texture,area,colour."),
    ] = None,
    texture: Annotated[str, typer.Option(help="mahalanobis or bhattacharyya.")] = "mahalanobis",
    exclude_case: Annotated[
        str | None, typer.Option(metavar="ACCESSION", help="Leave out this case's cells.")
    ] = None,
    pixel_size_um: PixelSize = None,
    region: Region = None,
    at: At = None,
    contour: ContourFile = None,
    picture: Picture = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Show the most similar diagnosed cells, and their vote."""
    from parfocal.client.link import pixel_size

    options: dict[str, Any] = pick(region, at, contour) | {
        "k": k,
        "attributes": attributes and attributes.lower().replace(",", " ").split(),
        "texture": texture,
        "exclude_case": exclude_case,
    }

    def handle(path: Path, image: Any) -> bool:
        result = lab.search(
            image, library, pixel_size_um=pixel_size(path, pixel_size_um), **options
        )
        if picture:
            from parfocal.images.picture import write_picture

            write_picture(picture, lab.picture_of_search(image, result), overwrite=overwrite)
        if as_json:
            say_json({"image": str(path)}, result)
        else:
            say(f"{path}: {result.verdict}")
            if exclude_case:
                say(f"  {counted(result.left_out, 'cell')} of case {exclude_case} left out")
            if len(images) == 1:
                _say_evidence(result)
        return True

    terminal.check_outputs(images, overwrite, picture)
    with connected() as lab:
        terminal.for_each_image(images, as_json, handle)


def _say_evidence(result: SearchResult) -> None:
    if result.matches:
        rows = []
        for match in result.matches:
            distances = [f"{d:.2f}" for d in (match.distance, *match.attribute_distances.values())]
            rows.append([match.label, *distances, match.case, match.image.name, match.id])
        attributes = result.matches[0].attribute_distances
        say_table(["label", "distance", *attributes, "case", "image", "cell"], rows, "  ")
    say(f"Library {result.library} knows only: {', '.join(result.classes) or 'nothing yet'}.")
    if result.unfamiliar:
        say("It has few cells of such a stain and camera, so it is more cautious; add some.")
    if size_um := result.assumed_pixel_size_um:
        is_estimate = result.pixel_size_source == "estimated"
        how = "estimated from the red cells" if is_estimate else "assumed to be the library's"
        say(f"The pixel size was {how}: about {size_um:.2g} µm.")

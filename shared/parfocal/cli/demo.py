"""`parfocal demo`: the product on a simulated microscope, in a home that is thrown away."""

import itertools
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from parfocal.cli import terminal
from parfocal.cli.terminal import Json, Overwrite, connected, say
from parfocal.runtime.tools import tool

UNSET = dict.fromkeys(
    ("url", "broker_url", "store_url", "database_url", "microscope", "microscope_file"), ""
)


def demo(
    slide: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A real slide, instead of a synthetic one.")
    ] = None,
    cells: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Real cells, a folder for each label.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: a new parfocal-demo.png]")
    ] = None,
    workstation: Annotated[
        bool | None,
        typer.Option(
            "--open/--no-open", help="Then open the workstation. [default: in a terminal]"
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: any free]")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Try Parfocal on a simulated microscope, with nothing to set up."""
    from parfocal.cli.tour import GUEST, furnish, tour
    from parfocal.images.picture import write_picture
    from parfocal.synthetic.scene import prepare

    if workstation is None:
        workstation = port is not None or (sys.stdout.isatty() and not as_json)
    tell = (lambda _: None) if as_json else say
    terminal.check_outputs([], overwrite, picture)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the home is still removed
    with tempfile.TemporaryDirectory(prefix="parfocal-demo-") as scratch:
        scene = prepare(Path(scratch), slide, cells)
        settings = {"home": Path(scratch, "home"), "simulated_slide": scene.slide, "user": GUEST}
        with connected(**settings, **UNSET) as lab:
            findings, drawing = tour(lab, scene, tell)
            picture = picture or _unused_name(overwrite)
            write_picture(picture, drawing, overwrite=overwrite)
            terminal.report(findings | {"picture": picture}, as_json, f"Picture: {picture}")
            if workstation:
                furnish(lab, scene)
                say("Nothing that you do here is kept. Ctrl-C ends it.")
                serve = tool("workstation")
                serve(lab, say, port=port or 0, guest=GUEST, browse=sys.stdout.isatty())


def _unused_name(overwrite: bool) -> Path:
    names = (f"parfocal-demo{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    folder = Path() if os.access(".", os.W_OK) else Path(tempfile.mkdtemp(prefix="parfocal-"))
    return next(path for path in map(folder.joinpath, names) if overwrite or not path.exists())

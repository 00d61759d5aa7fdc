"""The `parfocal` command. Its modules import the client only when a command runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from parfocal.cli import (
    cases,
    cells,
    demo,
    jobs,
    libraries,
    marks,
    operations,
    scope,
    serve,
    slides,
    smears,
    stitching,
    users,
    voice,
    workflows,
)
from parfocal.cli.compile import compile_kernels
from parfocal.cli.terminal import FAILURE, complain, group, status_of
from parfocal.errors import ParfocalError

app = group("Know where the microscope is on a slide, and what it is looking at.")
app.command()(demo.demo)
app.command()(serve.up)
app.command()(serve.serve)
for command in (
    operations.doctor,
    operations.backup,
    operations.restore,
    operations.sweep,
    operations.asyncapi,
):
    app.command()(command)
app.command("compile")(compile_kernels)
slides.app.command()(stitching.stitch)
cells.app.add_typer(libraries.app)
scope.app.add_typer(workflows.app)
for module in (cells, slides, marks, smears, scope, cases, users, jobs, voice):
    app.add_typer(module.app, name=module.__name__.rpartition(".")[2])


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"parfocal {version('parfocal')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line, and turn an error into a message and an exit status."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our work is parallel already
    gc.set_threshold(50_000)  # importing makes many objects and little garbage
    atexit.register(gc.freeze)  # and the system frees them quicker than the collector
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="parfocal")
    except ParfocalError as error:
        complain(str(error))
        sys.exit(status_of(error))
    except OSError as error:
        complain(str(error))
        os._exit(FAILURE)  # an orderly exit would try the output again, and fail again

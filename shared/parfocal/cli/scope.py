"""`parfocal scope`."""

from pathlib import Path
from typing import TYPE_CHECKING

from parfocal.cli.terminal import Json, Overwrite, connected, group, report
from parfocal.files import refuse_to_overwrite

if TYPE_CHECKING:
    from parfocal.contracts.microscope import StagePosition

app = group("Move the microscope's stage, and capture its camera's field.")


def _report(position: "StagePosition", as_json: bool) -> None:
    report(position, as_json, f"The stage is at ({position.x_um:g}, {position.y_um:g}) µm.")


@app.command(context_settings={"ignore_unknown_options": True})  # so that -5 is a number
def move(x_um: float, y_um: float, as_json: Json = False) -> None:
    """Move the stage, in micrometres."""
    with connected() as lab:
        _report(lab.move(x_um, y_um), as_json)


@app.command()
def where(as_json: Json = False) -> None:
    """Read the stage's position."""
    with connected() as lab:
        _report(lab.position(), as_json)


@app.command()
def capture(file: Path, overwrite: Overwrite = False, as_json: Json = False) -> None:
    """Save the camera's field."""
    from parfocal.images.picture import write_picture

    refuse_to_overwrite(file, overwrite)
    with connected() as lab:
        frame = lab.capture()
    write_picture(file, frame.image, overwrite=overwrite)
    report(dict(frame) | {"image": str(file)}, as_json, f"Wrote {file}.")

"""`parfocal scope`: working the microscope."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parfocal.cli import terminal
from parfocal.cli.terminal import Json, Overwrite, connected, numbers, report, say, say_table
from parfocal.errors import BadInput
from parfocal.files import refuse_to_overwrite
from parfocal.runtime.tools import tool

if TYPE_CHECKING:
    from parfocal.contracts.microscope import Lease, Position

app = terminal.group("Work the microscope: move, focus, calibrate, scan, and go back to marks.")

By = Annotated[bool, typer.Option("--by", help="From where it is now.")]
TAKES_NEGATIVES = {"ignore_unknown_options": True}


def _where(position: Position) -> str:
    parts = (
        position.x_um is not None and f"stage ({position.x_um:.2f}, {position.y_um:.2f}) µm",
        position.focus_um is not None and f"focus {position.focus_um:.2f} µm",
        f"objective {position.objective or 'unknown'}",
        position.lamp_percent is not None and f"lamp {position.lamp_percent:g}%",
    )
    return ", ".join(part for part in parts if part)


def _who(lease: Lease) -> str:
    watchers = f"; watching: {', '.join(lease.watchers)}" if lease.watchers else ""
    asking = f"; asking for them: {', '.join(lease.asking)}" if lease.asking else ""
    return f"{lease.holder or 'Nobody'} holds the controls{watchers}{asking}."


def _report(position: Position, as_json: bool) -> None:
    report(position, as_json, _where(position))


@app.command()
def status(as_json: Json = False) -> None:
    """Say where the microscope is, and who holds it."""
    with connected() as lab:
        now = lab.microscope()
    report(now, as_json, f"{now.name}{' (simulated)' if now.simulated else ''}: {_where(now)}")
    if not as_json:
        say(f"Calibrated: {', '.join(now.calibration.optics) or 'no objective'}.")
        say(_who(now.lease) + (f" Busy: {now.prompt or now.busy}" if now.busy else ""))


@app.command()
def stop() -> None:
    """Halt all motion, whoever started it, and drop what is queued."""
    with connected() as lab:
        lab.stop()
    say("Stopped.")


@app.command(context_settings=TAKES_NEGATIVES)
def move(x_um: float, y_um: float, by: By = False, as_json: Json = False) -> None:
    """Move the stage, in micrometres."""
    with connected() as lab:
        _report(lab.move(x_um, y_um, relative=by), as_json)


@app.command(context_settings=TAKES_NEGATIVES)
def focus(focus_um: float, by: By = False, as_json: Json = False) -> None:
    """Move the focus, in micrometres."""
    with connected() as lab:
        _report(lab.focus(focus_um, relative=by), as_json)


@app.command()
def lamp(percent: float, as_json: Json = False) -> None:
    """Set the lamp, from 0 to 100."""
    with connected() as lab:
        _report(lab.lamp(percent), as_json)


@app.command()
def objective(name: str, as_json: Json = False) -> None:
    """Change the objective."""
    with connected() as lab:
        _report(lab.objective(name), as_json)


@app.command()
def capture(file: Path, overwrite: Overwrite = False, as_json: Json = False) -> None:
    """Save the camera's field."""
    from parfocal.images.picture import write_picture

    refuse_to_overwrite(file, overwrite)
    with connected() as lab:
        frame = lab.capture()
    write_picture(file, frame.image, overwrite=overwrite)
    report(dict(frame) | {"image": str(file)}, as_json, f"Wrote {file}.")


@app.command()
def autofocus(as_json: Json = False) -> None:
    """Find the focus."""
    with connected() as lab:
        found = lab.autofocus()
    report(found, as_json, f"In focus at {found.focus_um:.2f} µm, after {found.frames} frames.")


@app.command()
def calibrate(
    objectives: Annotated[
        list[str] | None, typer.Argument(metavar="[OBJECTIVE]...", help="By default, all dry ones.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure the microscope from its pictures. Put stained tissue in view first."""
    with connected() as lab:
        found = lab.calibrate(objectives or None)
    report(found, as_json, "Backlash: {:.2f} µm in x, {:.2f} µm in y".format(*found.backlash_um))
    rows = (
        [
            name,
            f"{optics.pixel_size_um:.4f}",
            f"{optics.camera_angle_deg:.2f}°",
            "one" if optics.flipped else "none",
            ", ".join(f"{um:.1f}" for um in optics.offset_um),
        ]
        for name, optics in found.optics.items()
    )
    if not as_json:
        say_table(["objective", "µm a pixel", "camera", "flipped axis", "offset x, y, z µm"], rows)


@app.command()
def hold() -> None:
    """Keep the controls between commands, until interrupted."""
    with connected() as lab:
        say(_who(lab.take_controls()))
        threading.Event().wait()


@app.command()
def ask(as_json: Json = False) -> None:
    """Ask the holder for the controls."""
    with connected() as lab:
        report(lease := lab.ask_for_controls(), as_json, _who(lease))


@app.command()
def hand_over(user: str, as_json: Json = False) -> None:
    """Give the controls to another user."""
    with connected() as lab:
        report(lease := lab.hand_over(user), as_json, _who(lease))


@app.command()
def admit(
    user: str,
    dismiss: Annotated[bool, typer.Option("--dismiss", help="The opposite.")] = False,
    as_json: Json = False,
) -> None:
    """Let a user watch, while you hold the controls."""
    with connected() as lab:
        report(lease := lab.dismiss(user) if dismiss else lab.admit(user), as_json, _who(lease))


@app.command()
def check(
    file: Annotated[Path | None, typer.Argument(help="[default: PARFOCAL_MICROSCOPE_FILE]")] = None,
    move: Annotated[bool, typer.Option("--move", help="Also a few micrometres and back.")] = False,
) -> None:
    """Try each part of a microscope, and show the traffic. Nothing moves unless you say so."""
    from parfocal.settings import load_settings

    settings = load_settings(microscope_file=file)
    if settings.microscope_file is None:
        raise BadInput("name the microscope's TOML file")
    passed = tool("check-microscope")(settings, say, move)
    raise typer.Exit(terminal.ANSWER if passed else terminal.FAILURE)


@app.command()
def by_hand(
    slide: Annotated[Path | None, typer.Option(metavar="FILE", help="Put on another.")] = None,
    shift_um: Annotated[str | None, typer.Option(metavar="X,Y", help="Put it back so.")] = None,
    turn_deg: Annotated[float | None, typer.Option(help="Put it back turned.")] = None,
    stage_um: Annotated[str | None, typer.Option(metavar="X,Y", help="Push the stage.")] = None,
    objective: Annotated[str | None, typer.Option(help="Turn the nosepiece.")] = None,
    defocus_um: Annotated[float | None, typer.Option(help="Turn the focus knob.")] = None,
    as_json: Json = False,
) -> None:
    """Do to a simulated microscope what a person would, and show where it truly looks."""
    with connected() as lab:
        truth = lab.by_hand(
            slide=slide,
            shift_um=numbers(shift_um, 2, "--shift-um"),
            turn_deg=turn_deg,
            stage_um=numbers(stage_um, 2, "--stage-um"),
            objective=objective,
            defocus_um=defocus_um,
        )
    place = "({:.1f}, {:.1f})".format(*truth.centre)
    report(
        truth, as_json, f"It looks at {place} of its file, {truth.defocus_um:.2f} µm from focus."
    )

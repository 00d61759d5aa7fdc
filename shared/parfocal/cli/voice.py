"""`parfocal voice`."""

from pathlib import Path
from typing import Annotated

import typer

from parfocal.cli.terminal import (
    ANSWER,
    BAD_INPUT,
    NOT_FOUND,
    Json,
    complain,
    group,
    report,
    say_json,
    say_records,
)
from parfocal.errors import BadInput, file_errors
from parfocal.voice.commands import COMMANDS, Command, Parsed

app = group("Spoken commands.")


@app.command()
def hear(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.wav...", readable=False)],
    as_json: Json = False,
) -> None:
    """Say which command each recording is, if any. Nothing is carried out."""
    raise typer.Exit(max([_report_on(path, as_json) for path in files]))


@app.command()
def commands(as_json: Json = False) -> None:
    """List what can be said, typed or pressed."""
    say_records(
        COMMANDS,
        as_json,
        "There are no commands.",
        phrase=lambda command: command.phrase.format(n="N"),
        N=_numbers,
        view=lambda command: command.view,
        key=lambda command: command.key,
        spoken=lambda command: "yes" if command.spoken else "no",
    )


def _report_on(path: Path, as_json: bool) -> int:
    """Report on one file and give its exit status. An unreadable one does not stop the others."""
    try:
        heard = _hear_file(path)
    except BadInput as error:
        complain(str(error))
        if as_json:
            say_json({"file": str(path), "command": None, "error": str(error)})
        return BAD_INPUT
    phrase = heard.phrase if heard else None
    report({"file": str(path), "command": phrase}, as_json, f"{path}: {phrase or 'no command'}")
    return ANSWER if heard else NOT_FOUND


def _hear_file(path: Path) -> Parsed | None:
    from parfocal.voice import audio, hearing

    with file_errors(path), path.open("rb") as file:
        wav = file.read(audio.LARGEST_BYTES + 1)
    try:
        return hearing.hear(wav)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error


def _numbers(command: Command) -> str | None:
    numbers = command.numbers
    if numbers and len(numbers) == numbers[-1] - numbers[0] + 1:
        return f"{numbers[0]} to {numbers[-1]}"
    return ", ".join(map(str, numbers)) or None

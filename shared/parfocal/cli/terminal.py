"""What all commands share: options, printing, progress and exit status."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from parfocal.errors import BadInput, NotFound, ParfocalError
from parfocal.files import refuse_to_overwrite

if TYPE_CHECKING:
    from parfocal.client import Lab
    from parfocal.contracts.libraries import Problem

ANSWER, NOT_FOUND, BAD_INPUT, FAILURE = range(4)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]
Images = Annotated[list[Path], typer.Argument(metavar="IMAGE...", readable=False)]
Picture = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the result.")]
PixelSize = Annotated[float | None, typer.Option(help="Micrometres per pixel, if known.")]


class _Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List the commands, wrapping each one's first sentence, which Typer would cut short."""
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, one.get_short_help_str(200)) for name, one in self.commands.items()]
            )


def group(description: str) -> typer.Typer:
    """Make a group of commands with plain help and plain tracebacks."""
    return typer.Typer(
        cls=_Group,
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def status_of(error: ParfocalError) -> int:
    """Choose the exit status for an error."""
    if isinstance(error, NotFound):
        return NOT_FOUND
    return BAD_INPUT if isinstance(error, BadInput) else FAILURE


def one_line(text: object) -> str:
    """Put text on one line, and make it unable to command the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", str(text))


def say(text: str = "") -> None:
    """Print one line on standard output, at once."""
    print(one_line(text), flush=True)


def complain(text: str) -> None:
    """Print one line on standard error, after the program's name."""
    print(f"parfocal: {one_line(text)}", file=sys.stderr, flush=True)


def say_json(*parts: Any) -> None:
    """Print records and dictionaries, merged into one JSON object. Pixels are left out."""
    from pydantic_core import to_jsonable_python

    merged: dict[str, object] = {}
    for part in parts:
        merged |= to_jsonable_python(part, fallback=lambda _: None)
    print(json.dumps(_without_masks(merged)), flush=True)


def _without_masks(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_masks(item) for item in value]
    if isinstance(value, dict):
        return {k: _without_masks(v) for k, v in value.items() if (k, v) != ("mask", None)}
    return value


def report(record: Any, as_json: bool, sentence: str) -> None:
    """Print the record as JSON, or else the sentence."""
    say_json(record) if as_json else say(sentence)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print rows in aligned columns, with a dash for None."""
    lines = [list(header), *(["-" if v is None else one_line(v) for v in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say((indent + "  ".join(map(str.ljust, line, widths, strict=True))).rstrip())


def say_records(
    records: Iterable[Any], as_json: bool, none: str, **columns: Callable[[Any], object]
) -> None:
    """Print records as lines of JSON, or as a table of `columns`, or `none` for an empty table."""
    if as_json:
        for record in records:
            say_json(record)
    elif rows := [[column(record) for column in columns.values()] for record in records]:
        say_table([name.replace("_", " ") for name in columns], rows)
    else:
        say(none)


def counted(number: int, noun: str) -> str:
    """Word a count with its noun, as in "1 cell" and "1,200 cells"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(moment: Any) -> str:
    """Format a moment in local time, to the minute."""
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def numbers(text: str | None, count: int, option: str) -> Any:
    """Parse an option's `count` numbers with commas between, or give None if it was not given."""
    if text is None:
        return None
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if len(values) != count:
        raise BadInput(f"{option} takes {count} numbers with commas between, not {text!r}")
    return values


def check_outputs(images: Sequence[Path], overwrite: bool, *outputs: Path | None) -> None:
    """Refuse an output file that would have to show several images, or overwrite unasked."""
    for output in filter(None, outputs):
        if len(images) > 1:
            raise BadInput(f"{output} can show only one image, and {len(images)} were given")
        refuse_to_overwrite(output, overwrite)


def end_with(problems: Sequence[Problem]) -> None:
    """Print what was skipped and exit, with a status that tells a script if anything was."""
    for problem in problems:
        complain(f"skipped {problem.source}: {problem.reason}")
    raise typer.Exit(BAD_INPUT if problems else ANSWER)


def for_each_image(
    paths: Sequence[Path], as_json: bool, handle: Callable[[Path, Any], bool]
) -> None:
    """Pass each image to `handle`, which says whether it found an answer, and then exit.

    One unreadable file does not stop the others.
    """
    from parfocal.images.picture import read_picture

    status = ANSWER
    for path in paths:
        try:
            image = read_picture(path)
        except BadInput as error:
            complain(str(error))
            if as_json:
                say_json({"image": str(path), "error": str(error)})
            status = BAD_INPUT
        else:
            status = max(status, ANSWER if handle(path, image) else NOT_FOUND)
    raise typer.Exit(status)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


def show_notices() -> None:
    """Show the log's notices about compiling and the cell model, and nothing else of it."""
    # What embedded services log reaches the user as the command's own error.
    logging.getLogger("parfocal").addHandler(logging.NullHandler())
    for name in ("parfocal.compiled", "parfocal.pretrained"):
        logging.getLogger(name).handlers = [_Notices()]


@contextmanager
def connected(**settings: Any) -> Iterator[Lab]:
    """Connect for one command, with progress and prompts on the terminal."""
    from parfocal.cli.progress import ProgressDisplay
    from parfocal.client import connect

    def ask(prompt: str) -> bool:
        display.clear()
        print(f"{one_line(prompt)} Press Enter when done.", file=sys.stderr, flush=True)
        return bool(sys.stdin.readline())

    show_notices()
    with (
        ProgressDisplay() as display,
        connect(progress=display.show, prompt=ask, **settings) as lab,
    ):
        try:
            yield lab
        except KeyboardInterrupt:
            if job := display.unfinished_job:
                complain(f"job {job} is kept; `parfocal jobs wait` finishes it, `cancel` drops it")
            raise

"""The one table of commands that voice, keys, buttons and the typed command box share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

View = Literal["microscope", "cells", "any"]


@dataclass(frozen=True)
class Command:
    id: str
    phrase: str  # lower case, with {n} where a number goes
    title: str  # for a button
    view: View
    key: str | None = None  # a KeyboardEvent.key
    numbers: tuple[int, ...] = ()
    spoken: bool = True


@dataclass(frozen=True)
class Parsed:
    id: str
    number: int | None
    phrase: str  # lower case with digits, such as "set light 45"


def _span(first: int, last: int) -> tuple[int, ...]:
    return tuple(range(first, last + 1))


COMMANDS: Sequence[Command] = (
    Command("set_light", "set light {n}", "Set light", "microscope", numbers=_span(0, 100)),
    Command("set_focus", "set focus {n}", "Set focus", "microscope", numbers=_span(0, 99)),
    Command("change_objective", "change {n}", "Objective", "microscope", numbers=_span(1, 6)),
    Command("transfer", "transfer", "Transfer", "microscope", "t"),
    Command("move_left", "move left", "Move left", "microscope", "ArrowLeft"),
    Command("move_right", "move right", "Move right", "microscope", "ArrowRight"),
    Command("move_up", "move up", "Move up", "microscope", "ArrowUp"),
    Command("move_down", "move down", "Move down", "microscope", "ArrowDown"),
    Command("update_system", "update the system", "Update", "microscope", "u"),
    Command("open_image", "open image {n}", "Open image", "cells", numbers=_span(0, 99)),
    Command("save_image", "save image {n}", "Save image", "cells", numbers=_span(0, 99)),
    Command("segment", "segment the image", "Segment", "cells", "g"),
    Command("search", "search the database", "Search", "cells", "s"),
    Command("show_retrievals", "show {n} retrievals", "Retrievals", "cells", numbers=(2, 4, 8)),
    Command("first_retrievals", "show first retrievals", "First", "cells", "i"),
    Command("next_retrievals", "show next retrievals", "Next", "cells", "n"),
    Command("previous_retrievals", "show previous retrievals", "Previous", "cells", "p"),
    Command("show_video", "show video", "Video", "cells", "v"),
    Command("clinical_data", "clinical data {n}", "Clinical data", "cells", numbers=_span(1, 8)),
    Command("stop", "stop", "Stop", "any", "Escape"),
    Command("next_mark", "next mark", "Next mark", "microscope", "m"),
    # These are everyday words at a microscope, and each would move it.
    Command("autofocus", "autofocus", "Autofocus", "microscope", "a", spoken=False),
    Command("focus_up", "focus up", "Focus up", "microscope", "e", spoken=False),
    Command("focus_down", "focus down", "Focus down", "microscope", "d", spoken=False),
    Command("follow", "follow", "Follow", "microscope", "f", spoken=False),
    Command("scan", "scan", "Scan", "microscope", "c", spoken=False),
)

_UNITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = (
    *("ten", "eleven", "twelve", "thirteen", "fourteen"),
    *("fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
NUMBER_WORDS = (
    *_UNITS,
    *_TEENS,
    *(f"{tens} {unit}".strip() for tens in _TENS for unit in ("", *_UNITS[1:])),
    "one hundred",
)


def parse(text: str) -> Parsed | None:
    """Find the command that the whole text is, in any case or spacing, with digits or words."""
    return _by_wording().get(_tidy(text))


def wordings(command: Command) -> Iterator[tuple[str, Parsed]]:
    """Yield the command with each of its numbers, as it is said, and what that means."""
    if not command.numbers:
        yield command.phrase, Parsed(command.id, None, command.phrase)
    for number in command.numbers:
        meaning = Parsed(command.id, number, command.phrase.format(n=number))
        yield command.phrase.format(n=NUMBER_WORDS[number]), meaning


@cache
def _by_wording() -> dict[str, Parsed]:
    in_words = {said: meaning for command in COMMANDS for said, meaning in wordings(command)}
    return in_words | {meaning.phrase: meaning for meaning in in_words.values()}


def _tidy(text: str) -> str:
    # Only a hyphen between letters is a space: "forty-five" is 45, and "-5" is not 5.
    text = re.sub(r"(?<=[a-z])-(?=[a-z])|(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", " ", text.lower())
    return " ".join(re.sub(r"^0+(?=\d)", "", word) for word in text.split())

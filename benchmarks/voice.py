"""How many spoken commands are heard, and how much ordinary talk is obeyed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path
from zlib import crc32

import numpy as np
import typer

from benchmarks.utterances import ROOMS, Room, Voice, utterance
from parfocal.cli.terminal import say_table
from parfocal.voice.commands import COMMANDS, Parsed, wordings
from parfocal.voice.hearing import hear

# Settings are chosen on the tuning voices and sentences alone.
VOICES = {
    "tuning": (
        Voice("espeak-ng", "en-us"),
        Voice("espeak-ng", "en-gb"),
        Voice("flite", "kal16"),
        Voice("flite", "awb"),
        Voice("piper", "en_US-john-medium"),
    ),
    "report": (
        Voice("espeak-ng", "en-us+f3"),
        Voice("espeak-ng", "en-gb-x-rp+m3"),
        Voice("flite", "rms"),
        Voice("flite", "slt"),
        Voice("piper", "en_US-ljspeech-medium"),
        Voice("piper", "en_GB-cori-high"),
    ),
}


@dataclass(frozen=True)
class Trial:
    text: str
    meant: Parsed | None
    voice: Voice
    room: Room
    wav: bytes


def trials(part: str, voice: Voice) -> Iterator[Trial]:
    """Every spoken command in every room, then every sentence of talk in one room."""
    rng = np.random.default_rng(crc32(voice.name.encode()))
    for command in (command for command in COMMANDS if command.spoken):
        choices = list(wordings(command))
        for room in ROOMS:
            text, meant = choices[rng.integers(len(choices))]
            yield Trial(text, meant, voice, room, utterance(f"{text}.", voice, room, rng))
    for text in (Path(__file__).parent / "talk" / f"{part}.txt").read_text().splitlines():
        room = ROOMS[rng.integers(len(ROOMS))]
        yield Trial(text, None, voice, room, utterance(text, voice, room, rng))


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    heard: Parsed | None
    cpu_s: float


def _attempt(trial: Trial) -> Outcome:
    started = time.process_time()
    heard = hear(trial.wav)
    return Outcome(trial, heard, time.process_time() - started)


def _row(name: str, outcomes: Sequence[Outcome]) -> list[str]:
    commands = [outcome for outcome in outcomes if outcome.trial.meant]
    talk = [outcome for outcome in outcomes if not outcome.trial.meant]
    right = sum(outcome.heard == outcome.trial.meant for outcome in commands)
    wrong = sum(outcome.heard is not None for outcome in commands) - right
    obeyed = sum(outcome.heard is not None for outcome in talk)
    heard = f"{right}/{len(commands)} ({right / len(commands):.0%})"
    return [name, heard, str(wrong), f"{obeyed}/{len(talk)}"]


def main(part: str = "report", one_in: int = 3) -> None:
    """Each voice takes one trial in `one_in`, and the next voice takes the following ones."""
    by_voice = {}
    for turn, voice in enumerate(VOICES[part]):
        name = f"{voice.engine} {voice.name}"
        if voice.installed():
            share = islice(trials(part, voice), turn % one_in, None, one_in)
            by_voice[name] = [_attempt(trial) for trial in share]
        else:
            print(f"{name} is not installed, and is left out")
    if not by_voice:
        return
    outcomes = [outcome for group in by_voice.values() for outcome in group]
    by_room = {room.name: [o for o in outcomes if o.trial.room == room] for room in ROOMS}
    groups = by_voice | by_room | {"all": outcomes}
    say_table(["", "commands heard", "misheard", "talk obeyed"], starmap(_row, groups.items()))
    for outcome in outcomes:
        if outcome.heard not in (None, outcome.trial.meant):
            print(f"{outcome.trial.voice.name}: {outcome.trial.text!r} as {outcome.heard.phrase!r}")
    median, slow = np.percentile([outcome.cpu_s for outcome in outcomes], [50, 99])
    print(f"processor time an utterance: median {median:.2f} s, 99th percentile {slow:.2f} s")


if __name__ == "__main__":
    typer.run(main)

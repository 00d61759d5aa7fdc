"""Which command a recording is, if any. Refusing one is better than obeying talk.

A grammar finds a command in any sound. So it only proposes, and two rejectors weigh the proposal.
"""

from functools import cache

from parfocal.voice.audio import RATE_HZ, read_wav, trim
from parfocal.voice.commands import COMMANDS, Parsed, parse
from parfocal.voice.grammar import Grammar
from parfocal.voice.witness import Witness

LONGEST_COMMAND_S = 5
# These three were chosen on the tuning set of benchmarks/voice.py.
LEAST_LEAD = -300
LEAD_PER_DOUBT = 1000
# What acts on the microscope needs more evidence than what changes only the screen.
MOST_DOUBT = {"microscope": 1.5, "any": 2.0, "cells": 3.5}

_VIEWS = {command.id: command.view for command in COMMANDS}
# How the witness may write a command. "Change to" is left out: it is also unfinished talk.
_RESPELLINGS = {"retrievals": "retrieval", "show two": "show to", "show four": "show for"}


def hear(wav: bytes) -> Parsed | None:
    """The command that the whole recording is. Threads may call this at once."""
    sound = trim(read_wav(wav))
    if sound is None or len(sound) > LONGEST_COMMAND_S * RATE_HZ:
        return None
    grammar, witness = _listeners()
    proposal = grammar.propose(sound)
    if proposal is None or proposal.lead < LEAST_LEAD:
        return None
    command = parse(proposal.words)
    if command is None:
        return None
    doubt = witness.doubt(sound, _spellings(proposal.words, command.phrase))
    doubt -= proposal.lead / LEAD_PER_DOUBT
    return command if doubt <= MOST_DOUBT[_VIEWS[command.id]] else None


@cache
def _listeners() -> tuple[Grammar, Witness]:
    return Grammar(), Witness()


def _spellings(in_words: str, in_digits: str) -> set[str]:
    spellings = {in_words, in_digits}
    for ours, theirs in _RESPELLINGS.items():
        spellings |= {spelling.replace(ours, theirs) for spelling in spellings}
    return spellings

"""Which command a recording is, if any. Refusing one is better than obeying talk.

A grammar finds a command in any sound. So it only proposes, and two rejectors weigh the proposal.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from parfocal.voice.audio import RATE_HZ, read_wav, trim
from parfocal.voice.commands import Parsed, parse
from parfocal.voice.confusables import confusables, normalise_transcript
from parfocal.voice.grammar import Grammar, Proposal
from parfocal.voice.rescoring import CLEAR_MARGIN, Rescorer

LONGEST_COMMAND_S = 5

# These were chosen on the tuning set of benchmarks/voice.py.
LEAD_PER_DOUBT = 500
GRAMMAR_MARGIN_PER_DOUBT = 100
CLEAR_GRAMMAR_MARGIN = 200
# The more that talk resembles a command, the surer it must be. One not listed gets the strictest.
STRICTEST_DOUBT = -2.5  # "moved left", "moved down" and "changed five" barely sound their "d"
MOST_DOUBT = {
    **dict.fromkeys(("move_right", "update_system"), 1.0),
    **dict.fromkeys(("set_light", "set_focus", "move_up", "save_image"), 2.5),
    **dict.fromkeys(("next_mark", "stop", "clinical_data"), 2.8),
    **dict.fromkeys(("transfer", "open_image", "search", "show_video", "show_retrievals"), 5.0),
    **dict.fromkeys(("first_retrievals", "next_retrievals", "previous_retrievals"), 5.0),
    "segment": 17.0,  # the rescorer makes little of it in a mechanical voice
}
WORTH_ASKING = 15.0

# How the rescorer may write a command. "Change to" is left out: it is also unfinished talk.
_RESPELLINGS = {"retrievals": "retrieval", "show two": "show to", "show four": "show for"}


@dataclass(frozen=True)
class Heard:
    command: Parsed
    sure: bool  # if not, a person must confirm it


def hear(wav: bytes) -> Parsed | None:
    """Give the command that the whole recording surely is. Threads may call this at once."""
    return heard.command if (heard := listen(wav)) and heard.sure else None


def listen(wav: bytes) -> Heard | None:
    """Give the command that the recording surely or probably is, and which of the two."""
    sound = trim(read_wav(wav))
    if sound is None or len(sound) > LONGEST_COMMAND_S * RATE_HZ:
        return None
    grammar, _ = _recognisers()
    proposal = grammar.propose(sound)
    if proposal is None or (command := parse(proposal.words)) is None:
        return None
    doubt = _doubt(sound, proposal, command)
    sure = doubt <= MOST_DOUBT.get(command.id, STRICTEST_DOUBT)
    return Heard(command, sure) if sure or doubt <= WORTH_ASKING else None


def warm_up() -> None:
    """Load the models now, so that the first command does not wait for them."""
    _recognisers()


def _doubt(sound: np.ndarray, proposal: Proposal, command: Parsed) -> float:
    """Give the rescorer's doubt, less for a good fit, and more for a close confusable."""
    grammar, rescorer = _recognisers()
    spellings = _spellings(proposal.words, command.phrase)
    scores = rescorer.rescore(sound, spellings, set().union(*map(confusables, spellings)))
    if scores is None:
        return math.inf
    others = (confusables(proposal.words) | {normalise_transcript(scores.transcript)}) - {
        proposal.words
    }
    grammar_margin = grammar.margin(sound, proposal, others)
    return (
        scores.doubt
        - proposal.lead / LEAD_PER_DOUBT
        + (CLEAR_MARGIN - scores.margin)
        + max(0, CLEAR_GRAMMAR_MARGIN - grammar_margin) / GRAMMAR_MARGIN_PER_DOUBT
    )


@cache
def _recognisers() -> tuple[Grammar, Rescorer]:
    return Grammar(), Rescorer()


def _spellings(in_words: str, in_digits: str) -> set[str]:
    spellings = {in_words, in_digits}
    for ours, theirs in _RESPELLINGS.items():
        spellings |= {spelling.replace(ours, theirs) for spelling in spellings}
    return spellings

"""Which command a recording is, if any. Refusing one is better than obeying talk.

A grammar finds a command in any sound. So it only proposes, and two rejectors weigh the proposal.
"""

from functools import cache

from parfocal.voice.audio import RATE_HZ, read_wav, trim
from parfocal.voice.commands import Parsed, parse
from parfocal.voice.grammar import Grammar
from parfocal.voice.witness import Witness

LONGEST_COMMAND_S = 5

# These were chosen on the tuning set of benchmarks/voice.py.
LEAD_PER_DOUBT = 1000
MOST_DOUBT = 1.5
# Commands that move nothing may be less sure, the more so the less any talk resembles them.
MOST_DOUBT_IF_HARMLESS = {
    "stop": 2.0,
    **dict.fromkeys(("transfer", "open_image", "save_image", "search", "clinical_data"), 3.5),
    **dict.fromkeys(("show_video", "show_retrievals", "first_retrievals"), 7.0),
    **dict.fromkeys(("next_retrievals", "previous_retrievals"), 7.0),
    "segment": 10.0,
}

# How the witness may write a command. "Change to" is left out: it is also unfinished talk.
_RESPELLINGS = {"retrievals": "retrieval", "show two": "show to", "show four": "show for"}


def hear(wav: bytes) -> Parsed | None:
    """The command that the whole recording is. Threads may call this at once."""
    sound = trim(read_wav(wav))
    if sound is None or len(sound) > LONGEST_COMMAND_S * RATE_HZ:
        return None
    grammar, witness = _listeners()
    proposal = grammar.propose(sound)
    if proposal is None or (command := parse(proposal.words)) is None:
        return None
    doubt = witness.doubt(sound, _spellings(proposal.words, command.phrase))
    doubt -= proposal.lead / LEAD_PER_DOUBT
    return command if doubt <= MOST_DOUBT_IF_HARMLESS.get(command.id, MOST_DOUBT) else None


def warm_up() -> None:
    """Load the models now, so that the first command does not wait for them."""
    _listeners()


@cache
def _listeners() -> tuple[Grammar, Witness]:
    return Grammar(), Witness()


def _spellings(in_words: str, in_digits: str) -> set[str]:
    spellings = {in_words, in_digits}
    for ours, theirs in _RESPELLINGS.items():
        spellings |= {spelling.replace(ours, theirs) for spelling in spellings}
    return spellings

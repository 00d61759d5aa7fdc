"""Which command a recording is, if any. Refusing one is better than obeying talk."""

from functools import cache

from parfocal.voice.audio import read_wav, trim
from parfocal.voice.commands import Parsed, parse
from parfocal.voice.grammar import Grammar

LEAST_LEAD = 900


def hear(wav: bytes) -> Parsed | None:
    """The command that the whole recording is. Threads may call this at once."""
    sound = trim(read_wav(wav))
    proposal = None if sound is None else _grammar().propose(sound)
    return parse(proposal.words) if proposal and proposal.lead >= LEAST_LEAD else None


@cache
def _grammar() -> Grammar:
    return Grammar()

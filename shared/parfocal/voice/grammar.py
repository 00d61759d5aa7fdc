"""The command that a sound is most like, by pocketsphinx, and how well it fits."""

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pocketsphinx import Decoder, get_model_path

from parfocal.voice.commands import COMMANDS, wordings

_NOT_IN_DICTIONARY = {"retrievals": "R IH T R IY V AH L Z"}
_START, _FINISH = 0, 1
_DITHER = 3e-4  # the acoustic model has never met digital silence
_LOG_BASE = 1.0001  # of pocketsphinx's scores
_BEAMS = {"beam": 1e-80, "pbeam": 1e-80, "wbeam": 1e-60}  # wide, since the grammar is small


@dataclass(frozen=True)
class Proposal:
    words: str
    score: float
    lead: float  # of that score over that of the best free string of phones


@dataclass(frozen=True)
class _Path:
    text: str
    score: float


class Grammar:
    """Threads can share it, and take turns."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        # Scoring every state in every frame makes scores from different searches comparable.
        decoder = Decoder(lm=None, loglevel="FATAL", compallsen=True, bestpath=False, **_BEAMS)
        for word, phones in _NOT_IN_DICTIONARY.items():
            decoder.add_word(word, phones)
        decoder.add_allphone_file("phones", get_model_path("en-us/en-us-phone.lm.bin"))
        self._decoder = decoder
        spoken = (command for command in COMMANDS if command.spoken)
        self._define("commands", (said for command in spoken for said, _ in wordings(command)))

    def propose(self, sound: np.ndarray) -> Proposal | None:
        pcm = _pcm(sound)
        if (command := self._search("commands", pcm)) and (phones := self._search("phones", pcm)):
            return Proposal(command.text, command.score, command.score - phones.score)
        return None

    def margin(self, sound: np.ndarray, proposal: Proposal, confusables: Iterable[str]) -> float:
        """Measure how far the proposal outscores the best confusable whose words are known."""
        with self._lock:
            self._decoder.activate_search("commands")  # a search in use cannot be replaced
            self._define("confusables", filter(self._can_say, confusables))
            best = self._search("confusables", _pcm(sound))
        return proposal.score - best.score if best else math.inf

    def _can_say(self, text: str) -> bool:
        return bool(text) and all(map(self._decoder.lookup_word, text.split()))

    def _define(self, name: str, texts: Iterable[str]) -> None:
        self._decoder.add_fsg(name, self._decoder.create_fsg(name, _START, _FINISH, _arcs(texts)))

    def _search(self, name: str, pcm: bytes) -> _Path | None:
        with self._lock:
            self._decoder.activate_search(name)
            self._decoder.reinit_feat()  # forget the last recording's noise
            self._decoder.start_utt()
            self._decoder.process_raw(pcm, full_utt=True)
            self._decoder.end_utt()
            best = self._decoder.hyp()
        return _Path(best.hypstr, math.log(best.score, _LOG_BASE)) if best and best.score else None


def _pcm(sound: np.ndarray) -> bytes:
    dither = np.random.default_rng(0).normal(scale=_DITHER, size=len(sound))
    return ((sound + dither) * np.iinfo(np.int16).max).astype(np.int16).tobytes()


def _arcs(texts: Iterable[str]) -> list[tuple[int, int, float, str]]:
    """Build a tree of words, in which texts that begin alike share their beginning."""
    states: dict[tuple[str, ...], int] = {(): _START}
    arcs = []
    for text in sorted(texts):
        *leading, last = text.split()
        state = _START
        for count, word in enumerate(leading, 1):
            following = states.setdefault(tuple(leading[:count]), len(states) + 1)
            arcs.append((state, following, 1.0, word))
            state = following
        arcs.append((state, _FINISH, 1.0, last))
    return sorted(set(arcs))

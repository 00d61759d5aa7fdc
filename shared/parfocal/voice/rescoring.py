"""Rescoring a proposed command with a recogniser that knows all of English.

A surprise is minus the natural logarithm of a probability.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from parfocal.voice.audio import RATE_HZ
from parfocal.voice.recogniser import END, Recogniser, Step

CLEAR_MARGIN = 4.0  # a confusable that is this much more surprising than the command is beaten

_PAUSES = (RATE_HZ // 10, RATE_HZ // 2)  # without them the model stammers on short sounds
_SURELY_FINISHED = 0.85  # the probability that the transcript ends after the command
_CONFUSED = 4.0  # that the recogniser can make no sense of a sound is no evidence for a command
_HOPELESS = 18.0  # a surprise beyond which no transcript is followed
_LONGEST_TOKENS = 16
_PUNCTUATION = ".,!?"


@dataclass(frozen=True)
class Scores:
    transcript: str  # what the recogniser would write itself, in lower case
    doubt: float  # how much more surprising the command is than that
    margin: float  # the best confusable's surprise less the command's, up to CLEAR_MARGIN


class Rescorer:
    def __init__(self) -> None:
        self._recogniser = Recogniser()
        self._folded = [text.lower().replace("-", " ") for text in self._recogniser.spellings]
        self._tokens: dict[str, list[int]] = defaultdict(list)
        for token, text in enumerate(self._folded):
            self._tokens[text].append(token)
        self._endings = [END, *(token for mark in _PUNCTUATION for token in self._tokens[mark])]

    def rescore(
        self, sound: np.ndarray, spellings: Collection[str], confusables: Collection[str]
    ) -> Scores | None:
        """Score a command against the free transcript and against its confusables.

        None if the sound cannot be the command in any of its spellings.
        """
        start = self._recogniser.begin(np.pad(sound, _PAUSES))
        surprise = self._write(start, spellings, at_most=_HOPELESS)
        if surprise >= _HOPELESS:
            return None
        transcript, own_surprise = self._write_freely(start)
        doubt = surprise - min(surprise, own_surprise, _CONFUSED)
        confusable = self._write(start, confusables, at_most=surprise + CLEAR_MARGIN)
        return Scores(transcript, doubt, confusable - surprise)

    def _write(self, start: Step, phrases: Collection[str], *, at_most: float) -> float:
        """Find the least surprise at one of the phrases and nothing more, by Dijkstra's search."""
        texts = {f" {phrase}" for phrase in phrases}
        frontier: list[tuple[float, str, int, int | None, Step]] = [(0.0, "", 0, None, start)]
        seen: set[str] = set()
        while frontier:
            surprise, written, _, token, step = heapq.heappop(frontier)
            if written in seen:
                continue
            seen.add(written)
            step = step if token is None else self._recogniser.follow(step, token)
            if written in texts and step.probabilities[self._endings].sum() >= _SURELY_FINISHED:
                return surprise
            rests = [text[len(written) :] for text in texts if text.startswith(written)]
            pieces = {rest[:end] for rest in rests for end in range(1, len(rest) + 1)}
            for piece in pieces & self._tokens.keys():
                token, more = self._choose(step, piece)
                if surprise + more < at_most:
                    entry = (surprise + more, written + piece, len(seen), token, step)
                    heapq.heappush(frontier, entry)
        return at_most

    def _write_freely(self, step: Step) -> tuple[str, float]:
        """Transcribe by the likeliest token each time, and give the surprise at the words."""
        transcript, surprise = "", 0.0
        for _ in range(_LONGEST_TOKENS):
            token = int(step.probabilities.argmax())
            if token == END:
                break
            if token not in self._endings:
                token, more = self._choose(step, self._folded[token])
                surprise += more
            transcript += self._folded[token]
            step = self._recogniser.follow(step, token)
        return transcript, surprise

    def _choose(self, step: Step, piece: str) -> tuple[int, float]:
        """Give the likeliest token for a piece of text, and the surprise at it in any case."""
        tokens = self._tokens[piece]
        chances = step.probabilities[tokens]
        return tokens[chances.argmax()], -math.log(max(chances.sum(), math.exp(-_HOPELESS)))

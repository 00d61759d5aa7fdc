"""A second opinion on a proposed command, from a recogniser that knows all of English.

A surprise is minus the natural logarithm of a probability.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from parfocal.voice.audio import RATE_HZ
from parfocal.voice.recogniser import END, Recogniser, Step

_PAUSES = (RATE_HZ // 10, RATE_HZ // 2)  # without them the model stammers on short sounds
_SURELY_FINISHED = 0.85  # the probability that the transcript ends after the command
_CONFUSED = 4.0  # that the recogniser can make no sense of a sound is no evidence for a command
_HOPELESS = 18.0  # a surprise beyond which no transcript is followed
_LONGEST_TOKENS = 16
_PUNCTUATION = ".,!?"


class Witness:
    def __init__(self) -> None:
        self._recogniser = Recogniser()
        self._folded = [text.lower().replace("-", " ") for text in self._recogniser.spellings]
        self._tokens: dict[str, list[int]] = defaultdict(list)
        for token, text in enumerate(self._folded):
            self._tokens[text].append(token)
        self._endings = [END, *(token for mark in _PUNCTUATION for token in self._tokens[mark])]

    def doubt(self, sound: np.ndarray, spellings: Collection[str]) -> float:
        """How much more surprising the command is than what the recogniser would write itself."""
        start = self._recogniser.begin(np.pad(sound, _PAUSES))
        surprise = self._write(start, [f" {spelling}" for spelling in spellings])
        return surprise - self._write_freely(start, at_most=min(surprise, _CONFUSED))

    def _write(self, start: Step, texts: Collection[str]) -> float:
        """The least surprise at one of the texts and nothing after it, by Dijkstra's search."""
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
                if surprise + more < _HOPELESS:
                    entry = (surprise + more, written + piece, len(seen), token, step)
                    heapq.heappush(frontier, entry)
        return math.inf

    def _write_freely(self, step: Step, *, at_most: float) -> float:
        """The surprise at the transcript made of the likeliest token each time."""
        surprise = 0.0
        for _ in range(_LONGEST_TOKENS):
            likeliest = int(step.probabilities.argmax())
            if likeliest in self._endings or surprise >= at_most:
                break
            token, more = self._choose(step, self._folded[likeliest])
            surprise += more
            step = self._recogniser.follow(step, token)
        return min(surprise, at_most)

    def _choose(self, step: Step, piece: str) -> tuple[int, float]:
        """The likeliest token for a piece of text, and the surprise at it in any letter case."""
        tokens = self._tokens[piece]
        chances = step.probabilities[tokens]
        return tokens[chances.argmax()], -math.log(max(chances.sum(), math.exp(-_HOPELESS)))

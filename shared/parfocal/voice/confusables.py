"""The talk that sounds most like a command, which the command must be told from."""

import re

from parfocal.voice.commands import NUMBER_WORDS

_WORDS_BEFORE = ("i", "we", "you", "they", "to", "a", "the", "and", "don't", "not", "no", "never")
_INFLECTIONS = {
    "change": ("changed", "changes", "changing"),
    "image": ("images",),
    "light": ("lights",),
    "mark": ("marked", "marks", "marker"),
    "move": ("moved", "moves", "moving"),
    "open": ("opened", "opens"),
    "right": ("rights",),
    "save": ("saved", "saves"),
    "search": ("searched", "searches"),
    "segment": ("segmented", "segments"),
    "set": ("sets",),
    "show": ("showed", "shows"),
    "stop": ("stopped", "stops"),
    "system": ("systems",),
    "transfer": ("transferred", "transfers"),
    "update": ("updated", "updates"),
    "video": ("videos",),
}
_TEENS_AND_TENS = [(10 + digit, 10 * digit) for digit in range(3, 10)]
_TWINS = {
    spell(number): spell(twin)
    for pair in _TEENS_AND_TENS
    for number, twin in (pair, pair[::-1])
    for spell in (str, NUMBER_WORDS.__getitem__)
}


def confusables(text: str) -> set[str]:
    """Vary the text: with a word before it, one word inflected, or 17 for 70 and the like."""
    words = text.split()
    near = [[before, *words] for before in _WORDS_BEFORE]
    for place, word in enumerate(words):
        near += [[*words[:place], form, *words[place + 1 :]] for form in _INFLECTIONS.get(word, ())]
    if twin := _TWINS.get(words[-1]):
        near.append([*words[:-1], twin])
    return {" ".join(confusable) for confusable in near}


def normalise_transcript(transcript: str) -> str:
    """Keep the words alone, with numbers spelt out as they are in commands."""
    spelt = {str(number): words for number, words in enumerate(NUMBER_WORDS)}
    return " ".join(spelt.get(word, word) for word in re.findall(r"[a-z']+|\d+", transcript))

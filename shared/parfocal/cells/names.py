"""What the usual names of classes say about them."""

import re
import unicodedata
from collections.abc import Sequence

# Whole words anywhere in a label, so that "Giant_Platelets" and "late normoblast" are known too.
NO_WHITE_CELL = (
    r"platelet|thrombocyte|plt|megakaryocyte|art[ei]fact|debris|dirt|precipitate"
    r"|red (blood )?cell|rbc|erythrocyte"
)
BESIDE_WHITE_CELLS = (
    r"(pro)?(erythro|normo|megalo)blast|erb|nrbc|nucleated (rbc|red|erythrocyte)"
    r"|smudged?|smear cell|basket cell|gumprecht"
)
MONONUCLEAR = r"l[yi]|(l[yi](m|mph|nf)|mon?)(o|o[cz][yi]t(e|en|o|i)?)?"
GRANULOCYTE = (
    r"[sb]?ne|neu(t(ro\w*)?)?|pmn|poly(morph\w*)?|seg(ment\w*)?|band|stab\w*"
    r"|eos?|eosin\w*|ba|bas(o|o(ph|f)il\w*)?"
)
NORMAL = rf"{MONONUCLEAR}|{GRANULOCYTE}|normal"
QUALIFIERS = r"mature|typical|small|large|cell|form|granulo[cz]yt\w*"
BLAST = r"\w*blast\w{0,2}"


def has_word(label: str, names: str) -> bool:
    """Tell whether a label holds one of these names, in any letter case, singular or plural."""
    return bool(re.search(rf"\b({names})s?\b", _words(label)))


def is_normal(label: str) -> bool:
    """Tell whether a class is one of the white cells of normal blood."""
    # Every word must agree, so that "reactive lymphocyte" is not.
    agree = all(has_word(word, f"{NORMAL}|{QUALIFIERS}") for word in _words(label).split())
    return agree and has_word(label, NORMAL)


def is_abnormal(label: str) -> bool:
    """Tell whether a class is of white cells, and not known by its name to be normal."""
    return not (is_normal(label) or has_word(label, f"{NO_WHITE_CELL}|{BESIDE_WHITE_CELLS}"))


def abnormal_among(labels: Sequence[str]) -> list[bool]:
    """Tell which classes are abnormal. None is, if the names are in words that are not known."""
    are_known = any(map(is_normal, labels))
    return [are_known and is_abnormal(label) for label in labels]


def is_blast(label: str) -> bool:
    """Tell whether a class is of blasts of white cells."""
    return is_abnormal(label) and has_word(label, BLAST)


def _words(label: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", label))  # no accents
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", plain)
    return re.sub(r"[\W\d_]+", " ", spaced).casefold().strip()

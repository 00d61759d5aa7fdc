"""What the usual names of classes say about them."""

import re

# Whole words anywhere in a label, so that "Giant_Platelets" and "late normoblast" are known too.
NO_WHITE_CELL = (
    r"platelet|thrombocyte|plt|megakaryocyte|art[ei]fact|debris|dirt|precipitate"
    r"|red (blood )?cell|rbc|erythrocyte"
)
BESIDE_WHITE_CELLS = (
    r"(pro)?(erythro|normo|megalo)blast|erb|nrbc|nucleated (rbc|red|erythrocyte)"
    r"|smudged?|smear cell|basket cell|gumprecht"
)
# Every word of a label, so that "reactive lymphocyte" is not.
NORMAL = re.compile(
    r"((neu(t(r[oó]\w*)?)?|l[yi](m|mph|nf)(o[cz][yi]t\w*)?|mono([cz][yi]t\w*)?|eos(in\w*)?"
    r"|bas(o|[oó](ph|f)il\w*)?|seg(ment\w*)?|band|stab\w*|normal|mature|typical|small|large"
    r"|cell|granulo[cz]yt\w*)s?\b ?)+"
)


def has_word(label: str, names: str) -> bool:
    """Tell whether a label holds one of these names, in any letter case, singular or plural."""
    return bool(re.search(rf"\b({names})s?\b", _words(label)))


def is_normal(label: str) -> bool:
    """Tell whether a class is one of the white cells of normal blood."""
    return bool(NORMAL.fullmatch(_words(label)))


def is_abnormal(label: str) -> bool:
    """Tell whether a class is of white cells, and not known by its name to be normal."""
    return not (is_normal(label) or has_word(label, f"{NO_WHITE_CELL}|{BESIDE_WHITE_CELLS}"))


def _words(label: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label)
    return re.sub(r"[\W\d_]+", " ", spaced).casefold().strip()

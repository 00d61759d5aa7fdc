"""Dead letters: why each was refused, and the message that a retry sends."""

from parfocal.contracts.base import content_id
from parfocal.contracts.jobs import DeadLetter
from parfocal.errors import Unknown
from parfocal.store.port import Reader
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction

LETTERS = Table("dead letter", DeadLetter)
_BODIES = "dead letter body"


def letter_id(body: bytes) -> str:
    """Derive a dead letter's id from its message, so that a repeat is the same letter."""
    return content_id(body)[:12]


def keep(transaction: Transaction, letter: DeadLetter, retry_with: bytes) -> None:
    """Store a dead letter, and the message to retry with if it has a job or there is room."""
    LETTERS.put(transaction, letter.id, letter)
    # Refused messages must not take the room that is kept for other jobs.
    if letter.job or transaction.store.usage().has_room:
        transaction.put(_BODIES, letter.id, retry_with)


def read(reader: Reader, key: str) -> tuple[DeadLetter, bytes]:
    """Read a dead letter and its message, which is empty if it was not kept."""
    if (letter := LETTERS.get(reader, key)) is None:
        raise Unknown(f"there is no dead letter {key!r}")
    return letter, reader.get(_BODIES, [key])[0] or b""


def drop(transaction: Transaction, key: str) -> DeadLetter:
    """Delete a dead letter and its message, and give the letter."""
    letter, _ = read(transaction, key)
    LETTERS.put(transaction, key, None)
    transaction.put(_BODIES, key, None)
    return letter

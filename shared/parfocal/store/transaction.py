"""Read, decide and write as one step, in spite of other writers."""

import random
import time
from collections.abc import Callable, Sequence
from itertools import count

from parfocal.store.port import Batch, Store


class Transaction:
    """Collects writes. They are committed only if nothing that was read has changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.batch = Batch()

    def get(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        read, written = self.batch.expected, self.batch.writes
        if unread := [key for key in keys if (table, key) not in read]:
            values = self.store.get(table, unread)
            read.update(zip([(table, key) for key in unread], values, strict=True))
        return [written.get((table, key), read[table, key]) for key in keys]

    def put(self, table: str, key: str, value: bytes | None) -> None:
        self.batch.writes[table, key] = value

    def drop(self, table: str) -> None:
        self.batch.drops.append(table)

    def append(self, log: str, entry: bytes) -> None:
        self.batch.appends.append((log, entry))


def transact[Result](store: Store, change: Callable[[Transaction], Result]) -> Result:
    """Run `change` until it commits."""
    for attempt in count():
        transaction = Transaction(store)
        try:
            result = change(transaction)
        except Exception:
            # An error that came of reading in the middle of another's change is no error.
            if store.commit(Batch(expected=transaction.batch.expected)):
                raise
        else:
            if store.commit(transaction.batch):
                break
        time.sleep(random.uniform(0, 0.002 * min(attempt, 25)))
    return result

"""From the store's outbox to the bus. What a crash leaves unsent, any process sends later."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from parfocal.contracts.jobs import ROOM
from parfocal.errors import Unavailable
from parfocal.store import jobs
from parfocal.store.port import Batch, Store
from parfocal.store.transaction import Transaction, transact

STALE_AFTER_S = 5  # by then, whoever wrote to the outbox has sent it or died


class Outbox:
    def __init__(
        self,
        store: Store,
        send: Callable[[str, Sequence[bytes]], None],
        is_ours: Callable[[str], bool],
    ) -> None:
        """Make an outbox that sends the steps of the jobs whose ids `is_ours` accepts."""
        self._store, self._send, self._is_ours = store, send, is_ours

    def transact[Result](self, change: Callable[[Transaction], Result]) -> Result:
        """Commit, then send the steps that the change has posted."""
        result, batch = transact(self._store, lambda one: (change(one), one.batch))
        with suppress(Unavailable):
            self._relay(sorted(key for table, key in batch.writes if table == jobs.OUTBOX.name), 0)
        return result

    def recover(self) -> None:
        self._relay(self._store.keys(jobs.OUTBOX.name), STALE_AFTER_S)
        if paused := jobs.PAUSED.many(self._store, self._store.keys(jobs.PAUSED.name)):
            has_room = self._store.usage().has_room
            due = [key for key, step in paused.items() if has_room or step.awaits != ROOM]
            self.transact(lambda transaction: jobs.resume(transaction, due))

    def _relay(self, keys: Sequence[str], older_than_s: float) -> None:
        bodies, cleared = defaultdict(list), []
        for key, unsent in jobs.OUTBOX.many(self._store, keys).items():
            if abs(time.time() - unsent.since) < older_than_s:  # a clock may be ahead
                continue
            if (step := jobs.steps_of(unsent.job).get(self._store, unsent.step)) is None:
                cleared.append(key)
            elif self._is_ours(unsent.job):
                cleared.append(key)
                bodies[step.service].append(step.body.encode())
        for service, batch in bodies.items():
            self._send(service, batch)
        if cleared:
            self._store.commit(Batch(writes={(jobs.OUTBOX.name, key): None for key in cleared}))

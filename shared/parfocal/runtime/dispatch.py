"""What is done around every query's handler: decoding, deadlines, and telling of failure."""

import logging
import time
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from parfocal.bus import claim_check
from parfocal.bus.port import Delivery
from parfocal.contracts import wire
from parfocal.contracts.base import Query
from parfocal.errors import BadInput, Forbidden, ParfocalError, Unavailable
from parfocal.images.volume import Files
from parfocal.runtime.authorisation import Admission
from parfocal.runtime.meter import Meter
from parfocal.store.arrays import Replaced

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self,
        name: str,
        handlers: Mapping[type[Query], Callable[[Any], object]],
        files: Files,
        meter: Meter,
        admission: Admission | None,
    ) -> None:
        """With no `admission`, it answers only the services."""
        self._name, self._handlers = name, handlers
        self._files, self._meter, self._admission = files, meter, admission

    def __call__(self, letter: Delivery) -> bytes:
        try:
            query = self._decode(letter)
            with self._meter.timing(self._name, "query", type(query).__name__):
                reply = wire.encode_reply(self._run(query))
            if letter.outsider and len(reply) > wire.MAX_BODY_BYTES:
                raise BadInput("the reply is too large for the broker; ask over HTTPS")
            return claim_check.wrap(self._files, reply)
        except Exception as error:
            return wire.encode_failure(public_error(error, self._name))

    def _decode(self, letter: Delivery) -> Any:
        if letter.outsider is None:
            return wire.decode_message(claim_check.unwrap(self._files, letter.body), self._handlers)
        if self._admission is None:
            raise Forbidden(f"{self._name} takes messages only from Parfocal's own services")
        query = self._admission.decode(letter.body, letter.outsider)
        if type(query) not in self._handlers:
            raise BadInput(f"{type(query).__name__} is no query for {self._name}")
        return query

    def _run(self, query: Query) -> object:
        if query.deadline is not None and time.time() > query.deadline:
            raise Unavailable(f"the request expired before {self._name} could take it")
        handle = self._handlers[type(query)]
        try:
            return handle(query)
        except Replaced:
            return handle(query)


def public_error(error: Exception, service: str) -> ParfocalError:
    """What the caller is told. A bug's words are not logged: they may be a patient's."""
    if isinstance(error, ParfocalError):
        return error
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s in %s\n%s", type(error).__name__, service, frames)
    return Unavailable(f"{service} failed: {type(error).__name__}: {error}".splitlines()[0])

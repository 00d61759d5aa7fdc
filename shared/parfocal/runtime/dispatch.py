"""What is done around every request's handler: decoding, deadlines, and telling of failure."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from parfocal.bus import claim_check
from parfocal.bus.port import Delivery
from parfocal.contracts import wire
from parfocal.contracts.cases import RECORDS
from parfocal.contracts.message import Request
from parfocal.errors import BadInput, Forbidden, Outage, public_error
from parfocal.images.volume import Files
from parfocal.runtime.authorisation import Guard
from parfocal.runtime.meter import Meter
from parfocal.store.arrays import Replaced


@dataclass(frozen=True)
class Dispatcher:
    name: str
    handlers: Mapping[type[Request], Callable[[Any], object]]
    files: Files
    meter: Meter
    # With these it answers other logins too, and passes on what they have for case-records.
    outside: tuple[Guard, Callable[[Request], bytes]] | None = None

    def __call__(self, delivery: Delivery) -> bytes:
        try:
            if delivery.outsider is not None:
                return self._answer_outsider(delivery.body, delivery.outsider)
            body = claim_check.unwrap(self.files, delivery.body)
            return claim_check.wrap(
                self.files, self.answer(wire.decode_message(body, self.handlers))
            )
        except Exception as error:
            return wire.encode_failure(public_error(error, self.name))

    def answer(self, request: Request) -> bytes:
        """Handle a request, and encode its reply or its failure."""
        try:
            with self.meter.timing(self.name, "query", type(request).__name__):
                return wire.encode_reply(self._run(request))
        except Exception as error:
            return wire.encode_failure(public_error(error, self.name))

    def _answer_outsider(self, body: bytes, sender: str) -> bytes:
        if self.outside is None:
            raise Forbidden(f"{self.name} takes messages only from Parfocal's own services")
        guard, send = self.outside
        request = guard.decode(body, sender)
        own = type(request) in self.handlers
        if not (isinstance(request, Request) and (own or request.service == RECORDS)):
            raise BadInput(f"{type(request).__name__} is no query for {self.name}")
        if (
            len(reply := guard.exchange(request, self.answer if own else send))
            > wire.MAX_BODY_BYTES
        ):
            raise BadInput("the reply is too large for the broker; ask over HTTPS")
        return reply

    def _run(self, request: Request) -> object:
        if not request.urgent and request.deadline is not None and time.time() > request.deadline:
            raise Outage(f"the request expired before {self.name} could take it")
        handle = self.handlers[type(request)]
        try:
            return handle(request)
        except Replaced:
            return handle(request)

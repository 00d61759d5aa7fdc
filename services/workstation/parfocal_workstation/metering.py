"""Counting requests and logging bugs, without an address or a word that may be a patient's."""

import time

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from parfocal.errors import public_error
from parfocal.runtime.meter import Meter, Outcome

NO_ROUTE = "no route"  # the page's files, and what the guard turns away
BUG = {"detail": "The workstation failed; its log says where."}


class Metering:
    def __init__(self, app: ASGIApp, meter: Meter) -> None:
        self._app, self._meter = app, meter

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, status = time.monotonic(), 0

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_noting_status)
        except ClientDisconnect:
            status = 400
        except Exception as error:  # the server would log its words
            public_error(error, "workstation")
            if scope["type"] == "http" and not status:
                await JSONResponse(BUG, 500)(scope, receive, send)
            status = 500
        if scope["type"] == "http":
            route = getattr(scope.get("route"), "path", NO_ROUTE)
            outcome: Outcome = "failed" if status >= 500 else "refused" if status >= 400 else "ok"
            self._meter.observe("workstation", "http", route, time.monotonic() - began, outcome)

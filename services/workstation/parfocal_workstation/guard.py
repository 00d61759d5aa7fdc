"""What every request passes before any route sees it: host, origin, session or token, and size."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from parfocal.contracts.access import IDLE_S
from parfocal.contracts.message import Account
from parfocal.errors import ParfocalError
from parfocal_workstation.sessions import RECHECK_S, Sessions
from parfocal_workstation.tokens import bearer_token

CALLBACK_PATH = "/auth/callback"  # only the page again, since another site sends the browser there
OPEN_PATHS = ("/", "/healthz", "/openapi.json", CALLBACK_PATH)
OPEN_PREFIXES = ("/auth/", "/static/")
STOP_PATHS = ("/api/microscope/stop", "/api/link/stop")  # they must not wait for case-records
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MIB = 1 << 20
BODY_LIMITS = {
    "/api/slides": 64 << 30,
    "/api/images": 200 * MIB,
    "/api/voice/hear": 8 * MIB,
    "/api/link/messages": 800 * MIB,
    "/api/link/files": 64 << 30,
    "/api/link/parcels": 800 * MIB,
}
JSON_LIMIT = 4 * MIB
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; "
        "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'; "
        "form-action 'self'; object-src 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Origins:
    public_url: str | None

    def knows_host(self, connection: HTTPConnection) -> bool:
        """Tell whether the request names this computer's loopback or its public host.

        Another name may be a stranger's, pointed at this computer to get round the browser.
        """
        return connection.url.hostname in (
            *LOOPBACK_NAMES,
            urlsplit(self.public_url or "").hostname,
        )

    def is_own_page(self, connection: HTTPConnection) -> bool:
        """Tell whether a request is from this site's page, or from a program.

        A program sends neither header, and has no cookie to be tricked out of.
        """
        site, origin = (connection.headers.get(name) for name in ("sec-fetch-site", "origin"))
        own = (f"http://{connection.headers.get('host')}", (self.public_url or "").rstrip("/"))
        return site in (None, "same-origin", "none") and (origin is None or origin in own)


async def signed_in(connection: HTTPConnection, sessions: Sessions, active: bool) -> Account | None:
    """Find a request's account. A token speaks for it alone, whatever cookie comes with it."""
    stops = connection.scope["path"] in STOP_PATHS
    if (token := bearer_token(connection)) is not None:
        return await sessions.tokens.account(token, within_s=IDLE_S if stops else RECHECK_S)
    if not (key := connection.session.get("key")):
        return None
    if stops:
        session = sessions.recall(key, active=False, within_s=IDLE_S)
    else:
        session = sessions.recall(key, active=active)
    session = session or await run_in_threadpool(sessions.check, key, active=active)
    connection.state.has_password = bool(session and session.has_password)
    return session.account if session else None


class Guard:
    def __init__(self, app: ASGIApp, sessions: Sessions, origins: Origins) -> None:
        self._app, self._sessions, self._origins = app, sessions, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        connection = HTTPConnection(scope)
        limit = BODY_LIMITS.get(scope["path"], JSON_LIMIT)
        try:
            await self._check(connection, limit)
        except HTTPException as refusal:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code)
            return await response(scope, receive, send_with_headers)
        await self._app(scope, _limited(receive, limit), send_with_headers)

    async def _check(self, connection: HTTPConnection, limit: int) -> None:
        path = connection.scope["path"]
        is_open = path in OPEN_PATHS or path.startswith(OPEN_PREFIXES)
        if not self._origins.knows_host(connection):
            raise HTTPException(421, "This workstation does not go by that name.")
        if not is_open or (path.startswith("/auth/") and path != CALLBACK_PATH):
            try:
                active = (
                    "x-background" not in connection.headers and connection.scope["type"] == "http"
                )
                connection.state.account = await signed_in(connection, self._sessions, active)
            except ParfocalError as error:
                raise HTTPException(503, str(error)) from None
            if not is_open and connection.state.account is None:
                if bearer_token(connection) is not None:
                    raise HTTPException(401, "This token is wrong, expired or revoked.")
                raise HTTPException(401, "Sign in first.")
            if not self._origins.is_own_page(connection):
                raise HTTPException(403, "Requests from other sites are refused.")
        if int(connection.headers.get("content-length", 0)) > limit:
            raise _too_large(limit)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The upload is past the limit of {limit // MIB:,} MiB.")


def _limited(receive: Receive, limit: int) -> Receive:
    """Count a body's bytes against the limit, since it may not state its length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise _too_large(limit)
        return message

    return counting

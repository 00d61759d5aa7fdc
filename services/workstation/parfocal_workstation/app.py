"""The application: its routes, its middleware and what they share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.sessions import SessionMiddleware

from parfocal.client import Lab
from parfocal.contracts.access import GetCookieSecret
from parfocal.errors import BadInput, Conflict, Forbidden, NotFound, ParfocalError, Unknown
from parfocal_workstation.guard import CALLBACK_PATH, Guard, Origins
from parfocal_workstation.metering import Metering
from parfocal_workstation.provider import Provider
from parfocal_workstation.routes import (
    accounts,
    activities,
    auth,
    cases,
    cells,
    libraries,
    link,
    live,
    marks,
    microscope,
    operations,
    review,
    slides,
    voice,
)
from parfocal_workstation.sessions import Sessions
from parfocal_workstation.station import Station

STATIC = Path(__file__).with_name("static")
STATUSES = (
    (Unknown, 404),
    (Conflict, 409),
    (Forbidden, 403),
    (BadInput, 400),
    (NotFound, 422),
    (ParfocalError, 503),
)
ROUTES = (
    auth,
    accounts,
    activities,
    cases,
    cells,
    libraries,
    slides,
    marks,
    microscope,
    live,
    review,
    voice,
    operations,
    link,
)


def create_app(
    lab: Lab, sessions: Sessions, origins: Origins, provider: Provider | None = None
) -> FastAPI:
    """Build the application to serve: routes, the page's files, middleware and shared state."""
    app = describe_app()
    app.state.station = Station(lab, sessions, origins, provider)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Guard, sessions=sessions, origins=origins)
    app.add_middleware(
        SessionMiddleware,
        secret_key=lab.node.ask(GetCookieSecret()),
        session_cookie="parfocal",
        max_age=None,
        same_site="strict",
        https_only=origins.public_url is not None,
    )
    app.add_middleware(Metering, meter=lab.meter)
    return app


def describe_app() -> FastAPI:
    """Build the routes alone, which is enough for their OpenAPI description."""
    app = FastAPI(
        title="Parfocal",
        version=version("parfocal"),
        description="Sign in at /auth/sign-in; its cookie opens the rest, as does a bearer token.",
        docs_url=None,  # these pages would load scripts from the internet
        redoc_url=None,
        lifespan=_lifespan,
        exception_handlers={ParfocalError: _refusal, RequestValidationError: _invalid},
    )
    for module in ROUTES:
        app.include_router(module.router, tags=[module.__name__.rpartition(".")[2]])

    @app.get("/healthz")
    def health() -> dict[str, str]:
        return {"status": "ready"}

    @app.get(CALLBACK_PATH, include_in_schema=False)
    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.station.live.close()


async def _refusal(_: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in STATUSES if isinstance(error, kind))
    return JSONResponse({"detail": str(error)}, status)


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    """Report an invalid request in one line, and without the value: it may be a password."""
    fault = error.errors()[0]
    where = ".".join(map(str, fault["loc"][1:]))
    return JSONResponse({"detail": f"{where}: {fault['msg']}"}, 400)

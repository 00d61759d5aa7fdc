"""Signing in and out. These routes are open to strangers."""

import threading

from fastapi import APIRouter, HTTPException, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from parfocal.contracts.access import IDLE_S, Credentials, Record
from parfocal.contracts.base import Name
from parfocal.contracts.message import Account, Operation, Policy, Role, Subject
from parfocal.errors import BadInput
from parfocal_workstation.forms import Form
from parfocal_workstation.guard import CALLBACK_PATH
from parfocal_workstation.provider import Identity, Provider

router = APIRouter(prefix="/auth")
STRANGER = "a stranger"
_hashing = threading.Semaphore(2)  # each takes 64 MiB, and strangers can ask for it


class SignIn(Form):
    name: Name
    password: str = Field(max_length=1000, repr=False)


class Invitation(Form):
    token: str = Field(max_length=200)


class FirstAccount(Invitation, SignIn):
    roles: list[Role] = Field(max_length=4)  # besides administrator


class Me(Form):
    account: Account | None
    has_password: bool
    provider: bool  # whether the hospital's own sign-in is set up
    idle_s: int = IDLE_S


class Redirect(Form):
    url: str


@router.get("/me")
def me(request: Request) -> Me:
    """Say who is signed in, if anyone, and whether the hospital's own sign-in is set up."""
    return _me(request, request.state.account)


@router.post("/sign-in")
def sign_in(request: Request, form: SignIn) -> Me:
    """Sign in with a name and a password. Repeated wrong guesses bring a growing wait."""
    station = request.app.state.station
    address = request.client.host if request.client else ""
    if not _hashing.acquire(timeout=5):
        raise HTTPException(429, "Too many people are signing in; try again.")
    try:
        credentials = station.sessions.verify(form.name, form.password, address)
    finally:
        _hashing.release()
    if credentials is None:
        # People type their password into the name field, so only a real name is recorded.
        known = [
            one.name for one in station.lab.users() if one.name.casefold() == form.name.casefold()
        ]
        _record_refusal(request, known[0] if known else STRANGER, f"signing in from {address}")
        raise HTTPException(401, "The name or the password is wrong.")
    return _begin(request, credentials)


@router.post("/provider/begin")
async def begin_at_provider(request: Request) -> Redirect:
    """Begin the hospital's own sign-in, and get the address to send the browser to."""
    site = request.app.state.station.origins.public_url or str(request.base_url)
    return Redirect(url=await _provider(request).begin(request, site.rstrip("/") + CALLBACK_PATH))


@router.get("/provider/finish")
async def finish_at_provider(request: Request) -> Me:
    """Finish the hospital's own sign-in, given the query that the browser came back with.

    That visit came from another site, so it had no cookie. This one is the page's own.
    """
    identity = await _provider(request).finish(request)
    return await run_in_threadpool(_admit, request, identity)


@router.post("/invitation")
def open_invitation(request: Request, invitation: Invitation) -> Me:
    """Sign the demonstration's guest in, or else answer with no account: make the first."""
    station = request.app.state.station
    guest = station.sessions.guest
    station.sessions.check_token(invitation.token, spend=guest is not None)
    return _begin(request, station.lab.credentials(guest)) if guest else _me(request, None)


@router.post("/first-account")
def make_first_account(request: Request, form: FirstAccount) -> Me:
    """Use the invitation to make the first account, an administrator's, and sign it in."""
    station = request.app.state.station
    station.sessions.check_token(form.token, spend=False)
    lab = station.lab.acting_as(form.name)
    lab.add_user(
        form.name,
        form.password,
        ["administrator", *set(form.roles) - {"administrator"}],
        only_if_first=True,
    )
    station.sessions.check_token(form.token, spend=True)
    return _begin(request, lab.credentials(form.name))


@router.post("/sign-out")
def sign_out(request: Request) -> Me:
    """End this browser's session."""
    request.app.state.station.sessions.end(request.session.pop("key", None))
    return _me(request, None)


def _begin(request: Request, credentials: Credentials) -> Me:
    sessions = request.app.state.station.sessions
    sessions.end(request.session.get("key"))
    address = request.client.host if request.client else ""
    request.session["key"], session = sessions.begin(credentials.account.name, address)
    request.state.has_password = session.has_password
    return _me(request, session.account)


def _me(request: Request, account: Account | None) -> Me:
    has_password = bool(account and getattr(request.state, "has_password", False))
    provider = request.app.state.station.provider is not None
    return Me(account=account, has_password=has_password, provider=provider)


def _record_refusal(request: Request, user: str, words: str) -> None:
    """Enter a refused sign-in in the trail, since no message was sent that could be refused."""
    policy = Policy(action="was refused", words=words)
    operation = Operation(kind="SignIn", policy=policy, subject=Subject())
    request.app.state.station.lab.node.ask(Record(actor=user, operation=operation))


def _provider(request: Request) -> Provider:
    if (provider := request.app.state.station.provider) is None:
        raise HTTPException(404, "This workstation has no sign-in provider.")
    return provider


def _admit(request: Request, identity: Identity) -> Me:
    lab = request.app.state.station.lab
    try:
        if "microscope" in lab.credentials(identity.name).account.roles:
            raise BadInput("it is a microscope's account")
        credentials = lab.sign_in_through_provider(identity.name, identity.subject)
    except BadInput as error:
        name = identity.name[:200]
        _record_refusal(request, STRANGER, f"signing in through the provider as {name!r}: {error}")
        raise HTTPException(
            403,
            f"The hospital knows you as {name}, but no account here is open to you under that "
            "name. Ask a Parfocal administrator; the audit trail has the reason.",
        ) from None
    return _begin(request, credentials)

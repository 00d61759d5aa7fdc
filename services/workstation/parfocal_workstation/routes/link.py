"""Remote access for the client: its messages and its files. See docs/remote.md."""

import time
from pathlib import Path, PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from parfocal.contracts import base, wire
from parfocal.contracts.access import OpenOriginal, OpenPicture
from parfocal.contracts.cells import Search
from parfocal.contracts.jobs import KeepFile
from parfocal.contracts.microscope import Stop
from parfocal.contracts.operations import Beat
from parfocal.contracts.slides import AddSlide
from parfocal.errors import BadInput, ParfocalError, Unavailable, Unknown
from parfocal.images.picture import encode_png
from parfocal_workstation.access import Caller, may
from parfocal_workstation.forms import Form
from parfocal_workstation.images import FileId
from parfocal_workstation.uploads import receive

router = APIRouter(prefix="/api/link")
BYTES = "application/octet-stream"
MAX_MEMBERS = 20_000


class Greeting(Form):
    user: str
    microscope: str
    time: float  # seconds since 1970, by which deadlines are judged


@router.get("/greeting")
def greet(caller: Annotated[Caller, may(page=False)]) -> Greeting:
    """Get your account's name, the server's microscope, and the time on its clock."""
    microscope = caller.lab.node.microscope
    return Greeting(user=caller.account.name, microscope=microscope, time=time.time())


@router.post("/messages", response_class=Response)
async def send_message(caller: Annotated[Caller, may(page=False)], request: Request) -> Response:
    """Send a message and get its reply, as on the queues. A job is answered once recorded."""
    return Response(
        await run_in_threadpool(_answer, caller, await request.body()), media_type=BYTES
    )


@router.post("/stop", response_class=Response)
async def send_stop(caller: Annotated[Caller, may(Stop)], request: Request) -> Response:
    """Send a Stop message. It is obeyed even while case-records is away."""
    body = await request.body()
    wire.decode_message(body, [Stop])  # nothing else may pass on a token that was not checked now
    return Response(await run_in_threadpool(_answer, caller, body), media_type=BYTES)


@router.post("/files")
async def put_file(caller: Annotated[Caller, may(KeepFile, page=False)], request: Request) -> str:
    """Store the request's body as a file, and get its id for a message to name."""
    volume = caller.lab.node.volume
    with caller.lab.scratch() as folder:
        await receive(request, volume, upload := Path(folder, "upload"))
        return await run_in_threadpool(volume.put_written, upload.rename)


@router.post("/files/{digest}/keep")
def keep_file(caller: Annotated[Caller, may(KeepFile, page=False)], digest: FileId) -> bool:
    """Ask whether the file with this SHA-256 is here already, and need not be sent."""
    return caller.lab.node.volume.keep(digest)


@router.post("/folders")
def put_folder(
    caller: Annotated[Caller, may(AddSlide)],
    members: Annotated[dict[str, FileId], Body(max_length=MAX_MEMBERS)],
) -> str:
    """Join stored files, under their relative names, into one slide of several files."""
    for name in members:
        parts = PurePosixPath(name).parts
        if not parts or parts[0].startswith("/") or ".." in parts or {"\\", "\0", ":"} & set(name):
            raise BadInput("a slide's files must lie in its own folder")
    return caller.lab.node.volume.put_folder(
        {name: _path(caller, one) for name, one in members.items()}
    )


@router.get("/files", response_class=Response)
def get_file(caller: Annotated[Caller, may(page=False)], file: base.FileId) -> Response:
    """Get a file: the original for staff; for others, a match's or signed report's picture."""
    if caller.account.is_staff:
        caller.ask(OpenOriginal(file=file))
        return FileResponse(_path(caller, file), media_type=BYTES)
    library = caller.station.library_of_match(caller.account.name, file)
    caller.ask(OpenPicture(file=file, library=library))
    return Response(encode_png(caller.station.images.pixels(file)), media_type="image/png")


@router.post("/parcels")
async def put_large_message(
    caller: Annotated[Caller, may(Beat, page=False)], request: Request
) -> str:
    """Store a gateway's reply that is too large for the broker."""
    return await run_in_threadpool(caller.lab.node.volume.put_message, await request.body())


def _answer(caller: Caller, body: bytes) -> bytes:
    node, account = caller.lab.node, caller.account
    try:
        message = node.guard.decode(body, account.name)
        reply = node.answer_outsider(message, account)
    except ParfocalError as error:
        return wire.encode_failure(error)
    if isinstance(message, Search) and not account.is_staff and not wire.failure_in(reply):
        caller.station.note_matches(account.name, wire.decode_reply(reply, Search.reply))
    return reply


def _path(caller: Caller, file: str) -> Path:
    try:
        if (path := caller.lab.file(file)).is_file():
            return path
    except Unavailable:  # whose words name a path on the server
        pass
    raise Unknown("there is no such file")

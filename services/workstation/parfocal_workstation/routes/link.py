"""The client's way in from afar: its messages and its files. See docs/remote.md."""

import time
from pathlib import Path, PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from parfocal.contracts import base, wire
from parfocal.errors import BadInput, ParfocalError, Unavailable, Unknown, file_errors
from parfocal.images.picture import encode_png
from parfocal_workstation.access import Anyone, Caller, Staff
from parfocal_workstation.forms import Form
from parfocal_workstation.images import FileId

router = APIRouter(prefix="/api/link")
BYTES = "application/octet-stream"
MAX_MEMBERS = 20_000


class Greeting(Form):
    user: str
    microscope: str
    time: float  # seconds since 1970, by which deadlines are judged


@router.get("/greeting")
def greet(caller: Anyone) -> Greeting:
    microscope = caller.lab.node.microscope
    return Greeting(user=caller.account.name, microscope=microscope, time=time.time())


@router.post("/messages", response_class=Response)
async def send_message(caller: Anyone, request: Request) -> Response:
    """The body and the reply are as on the queues. A job is answered once it is recorded."""
    body = await request.body()
    try:
        reply = await run_in_threadpool(caller.lab.node.admit, body, caller.account.name)
    except ParfocalError as error:
        reply = wire.encode_failure(error)
    return Response(reply, media_type=BYTES)


@router.post("/files")
async def put_file(caller: Anyone, request: Request) -> str:
    """The body is the file itself. The answer is its id, for a message to name."""
    await run_in_threadpool(_may_store, caller)
    volume = caller.lab.node.volume
    volume.check_room(int(request.headers.get("content-length", 0)))
    with file_errors(volume.transit, Unavailable), caller.lab.scratch() as folder:
        with (upload := Path(folder, "upload")).open("wb") as file:
            async for chunk in request.stream():
                volume.check_room(len(chunk))
                await run_in_threadpool(file.write, chunk)
        return await run_in_threadpool(volume.put_written, upload.rename)


@router.post("/files/{digest}/keep")
def keep_file(caller: Anyone, digest: FileId) -> bool:
    """Whether the file with this SHA-256 is here already, and need not be sent."""
    _may_store(caller)
    return caller.lab.node.volume.keep(digest)


@router.post("/folders")
def put_folder(
    caller: Staff, members: Annotated[dict[str, FileId], Body(max_length=MAX_MEMBERS)]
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
def get_file(caller: Anyone, file: base.FileId) -> Response:
    """For the staff, the original. For others, a picture of a cell that their search matched."""
    if caller.is_staff:
        caller.saw("original files, from afar")
        return FileResponse(_path(caller, file), media_type=BYTES)
    offered = caller.lab.node.admission.has_offered(caller.account.name, file)
    caller.require(offered, "This file is not shared with you.")
    return Response(encode_png(caller.station.images.pixels(file)), media_type="image/png")


@router.post("/parcels")
async def put_parcel(caller: Anyone, request: Request) -> str:
    """A gateway's reply that is too large for the broker."""
    await run_in_threadpool(caller.require, caller.has("microscope"), "This needs a microscope.")
    return await run_in_threadpool(caller.lab.node.volume.put_message, await request.body())


def _may_store(caller: Caller) -> None:
    allowed = caller.is_staff or caller.has("microscope")
    caller.require(allowed, "This needs a technologist or pathologist.")


def _path(caller: Caller, file: str) -> Path:
    try:
        if (path := caller.lab.file(file)).is_file():
            return path
    except Unavailable:  # whose words name a path on the server
        pass
    raise Unknown("there is no such file")

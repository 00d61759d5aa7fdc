"""Taking in a file that is too large to hold."""

from pathlib import Path

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from parfocal.images.volume import Volume, disk_errors


async def receive(request: Request, volume: Volume, path: Path) -> None:
    """Write a request's body to a file, unless that would take the disk's reserve."""
    with disk_errors(volume.transit):
        volume.check_room(int(request.headers.get("content-length", 0)))
        with path.open("wb") as file:
            async for chunk in request.stream():
                volume.check_room(len(chunk))
                await run_in_threadpool(file.write, chunk)

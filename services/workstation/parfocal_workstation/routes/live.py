"""The socket that carries the live view.

The server sends each changed `Scene` as text, and JPEG frames as bytes. The page answers each
frame with `{"seen": true}`, and gets the newest when it is ready for more. So a slow page misses
frames, and holds nobody up.
"""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import Field, ValidationError
from starlette.concurrency import run_in_threadpool

from parfocal.errors import ParfocalError
from parfocal_workstation.access import Anyone, Visit, named
from parfocal_workstation.forms import Form
from parfocal_workstation.guard import signed_in
from parfocal_workstation.room import Scene, Seat

router = APIRouter(prefix="/api/microscope")
FRAMES_IN_FLIGHT = 2
SIGNED_OUT = 4401
Share = Annotated[float, Field(ge=0, le=1)]


class FromPage(Form):
    seen: bool = False
    watching: bool | None = None
    pointer: tuple[Share, Share] | None = None


class Connection:
    def __init__(self, socket: WebSocket, visit: Visit) -> None:
        self._socket, self._visit, self._room = socket, visit, visit.station.room
        self.seat = Seat(visit.account, visit.lab)
        self._in_flight = 0

    async def listen(self) -> None:
        while True:
            told = FromPage.model_validate_json(await self._socket.receive_text())
            self._in_flight = max(self._in_flight - told.seen, 0)
            if told.watching is not None:
                self.seat.watching = told.watching
            if "pointer" in told.model_fields_set:
                self._room.point(self.seat, told.pointer)
            self.seat.news.set()

    async def tell(self) -> None:
        sent_text = sent_picture = recorded = None
        while await self.seat.news.wait():
            self.seat.news.clear()
            account = await signed_in(self._socket, self._visit.station.sessions, active=False)
            if account is None:
                return await self._socket.close(SIGNED_OUT)
            self.seat.account = account
            scene, picture = self._room.scene(self.seat), self._room.picture
            looking = scene.may_watch and self.seat.watching
            if looking and recorded != (subject := _subject(scene)):
                await run_in_threadpool(self._visit.saw, subject)
                recorded = subject
            if sent_text != (sent_text := scene.model_dump_json()):
                await self._socket.send_text(sent_text)
            if (
                looking
                and picture
                and picture is not sent_picture
                and self._in_flight < FRAMES_IN_FLIGHT
            ):
                self._in_flight += 1
                await self._socket.send_bytes(sent_picture := picture)


def _subject(scene: Scene) -> str:
    slide = scene.whereabouts.slide if scene.whereabouts else None
    return f"the live view of {named(slide)}" if slide else "the live view"


@router.websocket("/live")
async def live(socket: WebSocket, visit: Anyone) -> None:
    await socket.accept()
    connection = Connection(socket, visit)
    visit.station.room.enter(connection.seat)
    tasks = [asyncio.create_task(side()) for side in (connection.listen, connection.tell)]
    try:
        for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
            with suppress(
                WebSocketDisconnect, ValidationError, ParfocalError, KeyError, RuntimeError
            ):
                ended.result()
    finally:
        for task in tasks:
            task.cancel()
        visit.station.room.leave(connection.seat)
        await asyncio.to_thread(visit.lab.close)


@router.get("/scene")
async def scene(visit: Anyone) -> Scene:
    """What the socket at /api/microscope/live would say now."""
    with suppress(ParfocalError):
        await run_in_threadpool(visit.station.room.refresh)
    return visit.station.room.scene(Seat(visit.account, visit.lab))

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

from parfocal.contracts.access import WatchLive
from parfocal.errors import ParfocalError
from parfocal_workstation.access import Anyone, Caller
from parfocal_workstation.forms import Form
from parfocal_workstation.guard import signed_in
from parfocal_workstation.live_session import Participant, Scene

router = APIRouter(prefix="/api/microscope")
FRAMES_IN_FLIGHT = 2
SIGNED_OUT = 4401
Fraction = Annotated[float, Field(ge=0, le=1)]


class FromPage(Form):
    seen: bool = False
    watching: bool | None = None
    pointer: tuple[Fraction, Fraction] | None = None


class Connection:
    def __init__(self, socket: WebSocket, caller: Caller) -> None:
        self._socket, self._caller, self._live = socket, caller, caller.station.live
        self.participant = Participant(caller.account, caller.lab)
        self._in_flight = 0

    async def listen(self) -> None:
        while True:
            told = FromPage.model_validate_json(await self._socket.receive_text())
            self._in_flight = max(self._in_flight - told.seen, 0)
            if told.watching is not None:
                self.participant.watching = told.watching
            if "pointer" in told.model_fields_set:
                self._live.point(self.participant, told.pointer)
            self.participant.news.set()

    async def tell(self) -> None:
        sent_text = sent_picture = recorded = None
        while await self.participant.news.wait():
            self.participant.news.clear()
            account = await signed_in(self._socket, self._caller.station.sessions, active=False)
            if account is None:
                return await self._socket.close(SIGNED_OUT)
            self.participant.account = account
            scene, picture = self._live.scene(self.participant), self._live.picture
            looking = scene.may_watch and self.participant.watching
            if looking and recorded != (subject := _subject(scene)):
                await run_in_threadpool(self._caller.ask, WatchLive(slide_id=subject or None))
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
    return slide.id if slide else ""


@router.websocket("/live")
async def live(socket: WebSocket, caller: Anyone) -> None:
    """Stream the scene and the frames to one page, until it leaves or is signed out."""
    await socket.accept()
    connection = Connection(socket, caller)
    caller.station.live.enter(connection.participant)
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
        caller.station.live.leave(connection.participant)
        await asyncio.to_thread(caller.lab.close)


@router.get("/scene")
async def scene(caller: Anyone) -> Scene:
    """Get what the socket at /api/microscope/live would say now."""
    with suppress(ParfocalError):
        await run_in_threadpool(caller.station.live.refresh)
    now = caller.station.live.scene(Participant(caller.account, caller.lab, watching=True))
    if slide_id := _subject(now):
        await run_in_threadpool(caller.ask, WatchLive(slide_id=slide_id))
    return now

"""Everyone at the microscope: one stream of frames and one state, shared by all."""

import asyncio
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import cv2
from pydantic import Field

from parfocal.client import Lab
from parfocal.contracts.base import Model, Point, folded
from parfocal.contracts.message import Account
from parfocal.contracts.microscope import Frame, Status
from parfocal.errors import Cancelled, Conflict, ParfocalError
from parfocal_workstation.images import jpeg
from parfocal_workstation.tracking import Tracker, Whereabouts

FRAMES_A_SECOND = 20
STATUS_EVERY_S = 0.2
RETRY_S = 2
WIDEST_FRAME = 1280
JPEG_QUALITY = 85


class Scene(Model):
    """What one socket is told. Without `may_watch` it learns only who holds the controls."""

    status: Status | None = None
    trouble: str | None = None  # why there is no microscope, or no picture
    may_watch: bool = False
    holder: str | None = None
    present: list[str] = Field(default_factory=list)
    pointer: Point | None = None  # the holder's, as shares of the frame
    frame_size: tuple[int, int] | None = None
    whereabouts: Whereabouts | None = None


@dataclass(eq=False)
class Participant:
    account: Account
    lab: Lab  # holds the controls for as long as the socket is open
    watching: bool = False
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    news: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def user(self) -> str:
        return self.account.name


class LiveSession:
    def __init__(self, lab: Lab) -> None:
        self.picture: bytes | None = None
        self.tracker = Tracker(lab)
        self._lab = lab
        self._participants: list[Participant] = []
        self._status: Status | None = None
        self._trouble: str | None = None
        self._pointer: Point | None = None
        self._frame: Frame | None = None
        self._occupied = threading.Event()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._film, daemon=True)
        self._thread.start()

    def enter(self, participant: Participant) -> None:
        self._participants = [*self._participants, participant]
        self._occupied.set()

    def leave(self, participant: Participant) -> None:
        self._participants = [other for other in self._participants if other is not participant]
        if not self._participants:
            self._occupied.clear()

    def may_watch(self, account: Account) -> bool:
        if self._status is None:
            return False
        lease = self._status.lease
        if lease.holder is None:
            return account.is_staff
        return folded(account.name) in map(folded, (lease.holder, *lease.watchers))

    def scene(self, participant: Participant) -> Scene:
        holder = self._status.lease.holder if self._status else None
        if not self.may_watch(participant.account):
            return Scene(trouble=self._trouble, holder=holder)
        whereabouts = self.tracker.whereabouts if participant.watching else Whereabouts()
        return Scene(
            status=self._status,
            trouble=self._trouble,
            may_watch=True,
            holder=holder,
            present=sorted({other.user for other in self._participants if other.watching}),
            pointer=self._pointer if holder else None,
            frame_size=self._frame.image.shape[1::-1] if self._frame else None,
            whereabouts=whereabouts.as_shown_to(participant.account),
        )

    def point(self, participant: Participant, pointer: Point | None) -> None:
        if self._status and self._status.lease.holder == participant.user:
            self._pointer = pointer

    def take_controls(self, user: str) -> None:
        """Take the controls through a user's open page, so that they last between commands."""
        if own := [one for one in self._participants if folded(one.user) == folded(user)]:
            own[-1].lab.take_controls()
            self.refresh()

    def release_controls(self, user: str) -> None:
        for participant in self._participants:
            if participant.user == user:
                participant.lab.release_controls()
        self.refresh()

    def refresh(self) -> None:
        self._status = self._lab.microscope()
        self.tracker.notice_holder(self._status.lease.holder)

    def close(self) -> None:
        self._closed.set()
        self._occupied.set()
        self._thread.join()
        self.tracker.close()

    def _film(self) -> None:
        refreshed = 0.0
        while self._occupied.wait() and not self._closed.is_set():
            began, pause_s = time.monotonic(), 1 / FRAMES_A_SECOND
            try:
                if began - refreshed > STATUS_EVERY_S:
                    self._status, refreshed = self._status_or_none(), began
                if any(s.watching and self.may_watch(s.account) for s in self._participants):
                    self._shoot()
                else:
                    self.picture, pause_s = None, STATUS_EVERY_S
                    self.tracker.forget()
                self._trouble = None
            except Cancelled, Conflict:
                refreshed = 0  # a stop, or the controls have just changed hands
            except ParfocalError as error:
                self._trouble, self.picture, pause_s = str(error), None, RETRY_S
                self.tracker.forget()
            for participant in self._participants:
                with suppress(RuntimeError):  # its loop has ended
                    participant.loop.call_soon_threadsafe(participant.news.set)
            self._closed.wait(max(began + pause_s - time.monotonic(), 0.002))

    def _status_or_none(self) -> Status | None:
        try:
            self.refresh()
        except ParfocalError:
            self._status = None
            raise
        return self._status

    def _shoot(self) -> None:
        """Capture a frame in the holder's name; who gets it is checked for each socket."""
        holder = self._status.lease.holder if self._status else None
        frame = (self._lab.acting_as(holder) if holder else self._lab).capture(live=True)
        if self.picture and self._frame and frame.number == self._frame.number:
            return
        image = frame.image
        if (scale := WIDEST_FRAME / image.shape[1]) < 1:
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._frame, self.picture = frame, jpeg(image, JPEG_QUALITY)
        self.tracker.offer(frame)

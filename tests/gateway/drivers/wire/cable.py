"""A pseudo-terminal to a simulated controller, and all that can go wrong on the way."""

import os
import select
import termios
import threading
import tty
from collections.abc import Callable
from dataclasses import dataclass

TICK_S = 0.005
CONTROL_FLAGS, SPEED = 2, 5  # places in the list of a terminal's attributes


@dataclass(frozen=True)
class Fault:
    """What becomes of one reply."""

    change: Callable[[str], str] = str
    late_by: int = 0  # it, and all behind it, wait until this many more requests have come
    sent_early: int = 0  # characters that do not wait


class Cable:
    def __init__(self, controller, path):
        self.controller = controller
        self.path = path
        self.faults = {}  # for the first reply after a request that starts with the key
        self.is_cut = False  # beyond the adapter: the port stays, and nothing gets through
        self.framing = None  # the speed and the stop bits of the last request
        self._due, self._held, self._late_by = None, "", 0
        self.plug_in()

    def plug_in(self):
        self._far, self._near = os.openpty()
        tty.setraw(self._near)
        self.path.symlink_to(os.ttyname(self._near))
        self._pulled = threading.Event()
        self._carrier = threading.Thread(target=self._carry, daemon=True)
        self._carrier.start()

    def pull(self):
        """As with a USB adapter, the port itself goes."""
        if not self._pulled.is_set():
            self._pulled.set()
            self._carrier.join()
            self.path.unlink()
            os.close(self._far)
            os.close(self._near)

    def inject(self, text):
        os.write(self._far, text.encode("latin-1"))

    def _carry(self):
        while not self._pulled.is_set():
            if select.select([self._far], [], [], TICK_S)[0]:
                text = os.read(self._far, 4096).decode("latin-1")
                self._note_framing()
                for request in self.controller.split("" if self.is_cut else text):
                    self._exchange(request)
            self._reply(self.controller.volunteer())

    def _exchange(self, request):
        self._late_by = max(self._late_by - 1, 0)
        for start in list(self.faults):
            if request.startswith(start):
                self._due = self.faults.pop(start)
        self._reply(self.controller.answer(request))

    def _reply(self, reply):
        if reply and self._due:
            fault, self._due = self._due, None
            reply = fault.change(reply)
            self._send(reply[: fault.sent_early])
            reply, self._late_by = reply[fault.sent_early :], fault.late_by
        self._send(reply)

    def _send(self, text):
        self._held += text
        if self._held and not self._late_by:
            text, self._held = self._held, ""
            self.inject("" if self.is_cut else text)

    def _note_framing(self):
        settings = termios.tcgetattr(self._near)
        self.framing = (settings[SPEED], 2 if settings[CONTROL_FLAGS] & termios.CSTOPB else 1)
        # A pseudo-terminal drops parity, and Linux refuses settings of which none takes effect. So
        # that a port with parity can be opened again, leave a flag for the next opening to set.
        settings[CONTROL_FLAGS] &= ~termios.CLOCAL
        termios.tcsetattr(self._near, termios.TCSANOW, settings)

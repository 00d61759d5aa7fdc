"""Whether a message from outside the services may be acted on, and its entry in the audit trail."""

import threading
import time
from collections import defaultdict, deque
from contextlib import suppress

from parfocal.contracts import wire
from parfocal.contracts.access import Account, Action, is_staff, may_see
from parfocal.contracts.base import Command, Message, content_id, folded
from parfocal.contracts.cells import Search, SearchResult
from parfocal.contracts.jobs import GetJob
from parfocal.errors import Forbidden, ParfocalError, Unknown
from parfocal.images.volume import Volume, digests
from parfocal.store.accounts import CREDENTIALS, audit
from parfocal.store.jobs import get_job
from parfocal.store.libraries import LIBRARIES
from parfocal.store.port import Store
from parfocal.store.slides import SLIDES

FILES_OFFERED = 2000
SEEN_AGAIN_AFTER_S = 600
# The fields that say what a message is about. None of them holds a patient's identifier.
_SUBJECTS = (
    *("accession", "case", "slide", "slide_id", "source", "target", "library", "mark", "screen"),
    *("job", "letter", "name", "roles", "microscope"),
)


class Admission:
    def __init__(self, store: Store, volume: Volume) -> None:
        self._store, self._volume = store, volume
        self._lock = threading.Lock()
        self._seen: dict[tuple[str, str], float] = {}
        self._offered: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=FILES_OFFERED))

    def decode(self, body: bytes, sender: str) -> Message:
        """The message in the name of `sender`, whom the broker or the workstation vouches for."""
        from parfocal.contracts.public import PUBLIC

        if not sender:
            raise Forbidden("the message must carry its sender's login as its user_id")
        message = wire.decode_message(body, PUBLIC)
        _, roles, action = PUBLIC[type(message)]
        what = _described(message)
        try:
            account = self._account(sender, message.actor)
            if set(roles).isdisjoint(account.roles):
                raise Forbidden(f"this needs the role {' or '.join(roles)}")
            if not is_staff(account):
                self._check_reach(account, message, shared="viewer" in roles)
        except Forbidden:
            self.record(sender, "was refused", what)
            raise
        for digest in digests(message.files()):
            if not self._volume.keep(digest):
                raise Unknown(f"there is no file {digest}; send it first")
        if action:
            self.record(account.name, action, what)
        changes: dict[str, object] = {"actor": account.name}
        if isinstance(message, Command):  # so that no sender can name another's job
            changes |= {"id": content_id(folded(sender), message.id), "job": None}
        return message.model_copy(update=changes)

    def record(self, user: str, action: Action, what: str) -> None:
        """Before the deed. One entry stands for the same look or refusal again soon after."""
        key, repeats = (user, f"{action} {what}"), action in ("saw", "was refused")
        with self._lock:
            last = self._seen.get(key, -SEEN_AGAIN_AFTER_S)
            if not repeats or time.monotonic() - last >= SEEN_AGAIN_AFTER_S:
                audit(self._store, user, action, what)
                if len(self._seen) > 10_000:
                    self._seen.clear()
                self._seen[key] = time.monotonic()

    def note_reply(self, query: Message, reply: bytes) -> None:
        if isinstance(query, Search):
            with suppress(ParfocalError):
                result = wire.decode_reply(reply, SearchResult)
                matches = [*result.matches, *result.further_matches]
                with self._lock:
                    self._offered[query.actor].extend(match.image.file for match in matches)

    def has_offered(self, user: str, file: str) -> bool:
        """Whether it is the image of a match of one of their last searches."""
        with self._lock:
            return file in self._offered[user]

    def _account(self, sender: str, actor: str) -> Account:
        if folded(actor) != folded(sender):
            raise Forbidden(f"{sender!r} cannot act as another user")
        found = CREDENTIALS.get(self._store, folded(sender))
        if found is None or found.account.disabled:
            raise Forbidden(f"{sender!r} has no account, or it is disabled")
        return found.account

    def _check_reach(self, account: Account, message: Message, shared: bool) -> None:
        """Others than the staff see only their own jobs, and what is shared with them."""
        if isinstance(message, GetJob) and get_job(self._store, message.job).actor != account.name:
            raise Forbidden("that job is another user's")
        fields = dict(message) if shared else {}
        if "library" in fields:
            key = LIBRARIES.key_of(self._store, fields["library"])
            if key not in account.shared_libraries:
                raise Forbidden(f"no library named {fields['library']!r} is shared with you")
        if "slide" in fields:
            slide = SLIDES.find(self._store, fields["slide"] or "")
            if not slide or not may_see(account, slide.case, slide.id):
                raise Forbidden("name a slide that is shared with you")


def _described(message: Message) -> str:
    fields = dict(message) | dict(getattr(message, "order", ()))
    about = [f"{name} {fields[name]}" for name in _SUBJECTS if fields.get(name)]
    return ", ".join([type(message).__name__, *about])

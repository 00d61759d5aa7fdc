"""What all of a workstation's requests share."""

from collections import OrderedDict, defaultdict

from parfocal.client import Lab
from parfocal.client.link import Identity
from parfocal.contracts.cases import CountErasures
from parfocal.contracts.cells import SearchResult
from parfocal.contracts.message import Account
from parfocal_workstation.activities import Activities
from parfocal_workstation.guard import Origins
from parfocal_workstation.images import Images
from parfocal_workstation.live_session import LiveSession
from parfocal_workstation.provider import Provider
from parfocal_workstation.sessions import Sessions

REBUILD_PATIENCE_S = 20  # of one request
MATCHES_REMEMBERED = 2000  # for each viewer


class Station:
    def __init__(
        self, lab: Lab, sessions: Sessions, origins: Origins, provider: Provider | None
    ) -> None:
        # For the workstation's own work, which is no user's.
        self.lab = Lab(lab.node, None, None, Identity(lab.user, "service", patience_s=0))
        self.sessions, self.origins, self.provider = sessions, origins, provider
        self.activities = Activities()
        self.images = Images(self.lab)
        self.live = LiveSession(self.lab)
        self._erasures = lab.node.ask(CountErasures())
        self._matches: dict[str, OrderedDict[str, str]] = defaultdict(OrderedDict)

    def lab_of(self, account: Account) -> Lab:
        """Give a connection whose every message is held to this account's roles."""
        identity = Identity(account.name, "outside", account, REBUILD_PATIENCE_S)
        return Lab(self.lab.node, None, None, identity)

    def notice_erasures(self) -> int:
        """Forget every copy if a case has been erased, since none knows which case it is of."""
        if self._erasures != (count := self.lab.node.ask(CountErasures())):
            self.images.forget()
            self.activities.forget_results()
            self.live.tracker.forget()
            self._erasures = count
        return count

    def note_matches(self, user: str, result: SearchResult) -> None:
        """Remember whose pictures a viewer's search has named."""
        own = self._matches[user]
        for match in (*result.matches, *result.further_matches):
            own[match.image.file] = result.library
            own.move_to_end(match.image.file)
        while len(own) > MATCHES_REMEMBERED:
            own.popitem(last=False)

    def library_of_match(self, user: str, file: str) -> str | None:
        return self._matches[user].get(file)

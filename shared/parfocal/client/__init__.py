"""`parfocal.connect()`: every workflow, for programs, the command line and the workstation."""

from os import PathLike

from parfocal.client.accounts import AccountCalls
from parfocal.client.cells import CellCalls
from parfocal.client.controls import OnPrompt
from parfocal.client.following import FollowCalls
from parfocal.client.libraries import LibraryCalls
from parfocal.client.link import Identity, OnProgress
from parfocal.client.operations import OperationCalls
from parfocal.client.scanning import ScanCalls
from parfocal.client.screens import ScreenCalls
from parfocal.runtime.node import Node
from parfocal.settings import load_settings


class Lab(
    CellCalls, LibraryCalls, ScreenCalls, FollowCalls, ScanCalls, AccountCalls, OperationCalls
):
    """A connection to the services. Safe to share between threads."""

    def acting_as(
        self, user: str, progress: OnProgress | None = None, prompt: OnPrompt | None = None
    ) -> Lab:
        """Give the same connection in another user's name."""
        same = self._identity if user == self.user else Identity(user, self._identity.via)
        return Lab(self._node, progress, prompt, same)


def connect(
    url: str | None = None,
    *,
    home: str | PathLike[str] | None = None,
    progress: OnProgress | None = None,
    prompt: OnPrompt | None = None,
    **settings: object,
) -> Lab:
    """Connect to embedded services, the environment's servers, or a workstation at `url`.

    Keywords override the PARFOCAL_* variables of the same name. `progress` hears of long work.
    `prompt` is told what a person must do at the microscope, and returns whether it was done.
    """
    chosen = load_settings(url=url, home=home, **({"store_url": ""} if url else {}) | settings)
    if chosen.url is None:
        return Lab(Node(chosen), progress, prompt)
    from parfocal.client.remote import Remote

    return Lab(Remote(chosen), progress, prompt)

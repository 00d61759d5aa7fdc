"""`parfocal.connect()`: every workflow, for programs, the command line and the workstation."""

from os import PathLike

from parfocal.bus.node import Node
from parfocal.client.cases import CaseCalls
from parfocal.client.cells import CellCalls
from parfocal.client.libraries import LibraryCalls
from parfocal.client.link import OnProgress
from parfocal.client.marks import MarkCalls
from parfocal.client.microscope import MicroscopeCalls
from parfocal.settings import load_settings


class Lab(CellCalls, LibraryCalls, MarkCalls, MicroscopeCalls, CaseCalls):
    """A connection to the services. Safe to share between threads."""


def connect(
    *,
    home: str | PathLike[str] | None = None,
    progress: OnProgress | None = None,
    **settings: object,
) -> Lab:
    """Embedded, or to the servers that the environment names.

    Keywords override the PARFOCAL_* variables of the same name. `progress` hears of long work.
    """
    return Lab(Node(load_settings(home=home, **settings)), progress)

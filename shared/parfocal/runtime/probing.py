"""When no connection can be made: which server is at fault."""

from collections.abc import Callable

from parfocal.contracts.operations import Finding
from parfocal.errors import Unavailable
from parfocal.operations.findings import fault, sentence
from parfocal.runtime.node import NotUpgraded, open_bus
from parfocal.settings import Settings, load_settings
from parfocal.store import open_store


def unreachable(error: Unavailable) -> list[Finding]:
    """Try each server in turn, and say which cannot be used."""
    if isinstance(error, NotUpgraded):
        return [fault(sentence(error), "Start case-records, and read its log.")]
    settings = load_settings()
    probes: dict[str, Callable[[Settings], None]] = {
        "Start Redis, or correct PARFOCAL_STORE_URL.": lambda given: open_store(given).close(),
        "Start RabbitMQ, or correct PARFOCAL_BROKER_URL.": lambda given: open_bus(given).close(),
    }
    found = []
    for remedy, probe in probes.items() if settings.store_url else ():
        try:
            probe(settings)
        except Unavailable as cause:
            found.append(fault(sentence(cause), remedy))
    otherwise = (
        "Check PARFOCAL_URL, and run `parfocal doctor` on the server."
        if settings.url
        else "Check that PARFOCAL_HOME can be written to, and that its disk has room."
    )
    return found or [fault(sentence(error), otherwise)]

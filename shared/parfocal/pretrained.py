"""Getting the pretrained network that describes cells: from its makers, or from a folder."""

import hashlib
import logging
import threading
import time
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from parfocal.contracts.libraries import BUILT_IN, PRETRAINED, Describer
from parfocal.errors import BadInput, Conflict, file_errors
from parfocal.settings import WEIGHTS_FILE

if TYPE_CHECKING:
    from parfocal.cells.network import Network

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA_256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
TRY_AGAIN_S = 3600  # after a download has failed
DISAGREEMENT = f"only some services have the model {PRETRAINED}; see PARFOCAL_CELL_MODEL"

log = logging.getLogger("parfocal.pretrained")
_lock = threading.Lock()
_next_try = 0.0


def best_describer(setting: str | None) -> Describer:
    """Say what can describe cells here. `setting` is PARFOCAL_CELL_MODEL."""
    return PRETRAINED if weights_file(setting) else BUILT_IN


def network_for(setting: str | None, describer: Describer) -> Network | None:
    """Give the network that a describer needs, if any, or raise `Conflict` if it is not here."""
    if describer == BUILT_IN:
        return None
    if (file := weights_file(setting)) is None:
        raise Conflict(DISAGREEMENT)
    with _lock:
        return _network(file)


def weights_file(setting: str | None) -> Path | None:
    """Find the weights in the folder that is set, else in the hub's cache, else at the hub."""
    if setting == BUILT_IN:
        return None
    if setting:
        return Path(setting, WEIGHTS_FILE).expanduser()
    with _lock:
        return _from_hub()


def _from_hub() -> Path | None:
    global _next_try
    import huggingface_hub as hub

    if isinstance(
        cached := hub.try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE, revision=REVISION), str
    ):
        return Path(cached)
    if time.monotonic() < _next_try:
        return None
    try:
        # Asked once first, since a download retries for 23 s where there is no internet.
        url = hub.hf_hub_url(REPOSITORY, WEIGHTS_FILE, revision=REVISION)
        hub.get_hf_file_metadata(url, token=False, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        log.warning("downloading the model %s (88 MB); this happens once", REPOSITORY)
        return Path(hub.hf_hub_download(REPOSITORY, WEIGHTS_FILE, revision=REVISION, token=False))
    except Exception as error:  # the hub, its HTTP client and the disk each have their own
        log.warning("the model cannot be had, so the built-in description serves: %s", error)
        _next_try = time.monotonic() + TRY_AGAIN_S
        return None


@cache
def _network(file: Path) -> Network:
    from safetensors.numpy import load

    from parfocal.cells.network import Network

    with file_errors(file):
        content = file.read_bytes()
    if hashlib.sha256(content).hexdigest() != SHA_256:  # other weights would give other vectors
        raise BadInput(f"{file} is damaged, or is not {REPOSITORY} at {REVISION[:7]}; replace it")
    return Network(load(content))

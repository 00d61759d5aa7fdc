"""Copies of libraries' models in the volume, so that a screen outlasts changes to its library."""

import hmac
from functools import lru_cache

from parfocal.cells.description import VERSION
from parfocal.cells.model import Model
from parfocal.contracts.libraries import Library
from parfocal.contracts.screening import KeptModel, Plan
from parfocal.errors import BadInput, Conflict
from parfocal.images.volume import Volume, disk_errors
from parfocal.store import secret
from parfocal.store.arrays import Replaced, unpack
from parfocal.store.libraries import KEPT_MODELS, arrays_of
from parfocal.store.port import Batch, Store

MODELS_IN_MEMORY = 4


class KeptModels:
    """The sweep spares a copy while a job names it, and for a day after it was last used."""

    def __init__(self, store: Store, volume: Volume) -> None:
        self._store, self._volume = store, volume
        self._load = lru_cache(MODELS_IN_MEMORY)(self._read)

    def keep(self, library: Library) -> KeptModel | None:
        """Copy a library's model, or give None if it has no cell to make one from."""
        if library.model is None:
            return None
        if (packed := self._store.get(arrays_of(library), [library.model])[0]) is None:
            raise Replaced
        file = self._volume.put_bytes(packed)
        self._store.commit(Batch(writes={(KEPT_MODELS, file): b"1"}))
        return KeptModel(file=file, version=library.version)

    def model_of(self, plan: Plan) -> Model | None:
        """Give the model that a screen began with, or None for a screen with no library."""
        if not plan.provenance.has_library:
            return None
        if plan.model is None or plan.model.version != VERSION:
            raise Conflict("another version of Parfocal began the screen; screen again")
        self._volume.keep(plan.model.file)  # if an erasure took it, the copy in memory serves
        return self._load(plan.model.file)

    def sealed(self, plan: Plan) -> Plan:
        """Seal a plan that a client will hold, and send back with each frame."""
        return plan.model_copy(update={"seal": self._seal_for(plan)})

    def check_seal(self, plan: Plan) -> None:
        """Refuse a client's plan if it names any file but the model that it was given."""
        if plan.model and not hmac.compare_digest(plan.seal, self._seal_for(plan)):
            raise BadInput("the plan's model is not the one that it was made with; plan again")

    def _seal_for(self, plan: Plan) -> str:
        if plan.model is None:
            return ""
        sealed = plan.model.model_dump_json().encode()
        return hmac.new(secret(self._store), sealed, "sha256").hexdigest()

    def _read(self, file: str) -> Model:
        with disk_errors(path := self._volume.path(file)):
            return Model.from_arrays(unpack(path.read_bytes()))

"""What the steps of a screening job have found, kept with the job until its screen is stored."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pydantic import TypeAdapter

from parfocal.contracts.screening import Findings, StoreScreen
from parfocal.contracts.wire import decode_message
from parfocal.store import jobs
from parfocal.store.arrays import Arrays
from parfocal.store.port import Store

_FINDINGS = TypeAdapter(list[Findings])


def as_part(fields: Sequence[Findings]) -> Arrays:
    """Encode a step's findings as a part of its job."""
    return {"findings": np.frombuffer(_FINDINGS.dump_json(list(fields)), np.uint8)}


def findings_of(store: Store, job_id: str) -> Iterator[Findings]:
    """Read what all of a job's steps found, in the order of its route."""
    return _findings_in(jobs.parts(store, job_id))


def findings_so_far(store: Store, job_id: str, before: int | None = None) -> Iterator[Findings]:
    """Read what a running job's finished steps found, up to one's number."""
    return _findings_in(jobs.parts_so_far(store, job_id, before))


def files_of_screening(store: Store, job_id: str) -> list[str]:
    """List the pictures that a running job has made, and the model that its fields still need."""
    files = [cell.picture for field in findings_so_far(store, job_id) for cell in field.cells]
    last = jobs.steps_of(job_id).get(store, jobs.LAST)
    if last and (model := decode_message(last.body.encode(), [StoreScreen]).plan.model):
        files.append(model.file)
    return files


def _findings_in(parts: Iterable[Arrays]) -> Iterator[Findings]:
    for part in parts:
        yield from _FINDINGS.validate_json(part["findings"].tobytes())

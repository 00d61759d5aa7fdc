"""The service: each message, and its handler."""

from functools import partial
from typing import Any

from parfocal.contracts import access, operations
from parfocal.contracts.cases import EraseRecords, FinishErasure
from parfocal.contracts.jobs import RecordJob
from parfocal.contracts.learning import GetAgreement, ImportUnlearned, IsLearning
from parfocal.contracts.marks import StoreCarried
from parfocal.contracts.screening import StoreScreen
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context, Service
from parfocal.store import jobs
from parfocal_records import (
    accounts,
    agreement,
    cases,
    catalogue,
    coverage,
    erasure,
    learning,
    marks,
    results,
    reviewing,
    screening,
    sessions,
    slides,
    status,
    trail,
    transfer,
    worklist,
)
from parfocal_records.database import Database
from parfocal_records.middleware import Middleware

MODULES = (
    accounts,
    cases,
    catalogue,
    coverage,
    erasure,
    learning,
    marks,
    results,
    reviewing,
    screening,
    sessions,
    slides,
    trail,
    worklist,
)
REQUESTS_AT_ONCE = 4  # so that a large import of marks holds no reader up


def start(context: Context) -> Service:
    """Open the database, and put the middleware around every handler."""
    store, volume = context.store, context.volume
    database = Database.of(context.settings)
    volume.claim_for_database(database.identity)
    middleware = Middleware(context, database)
    handlers: dict[Any, Any] = {
        access.Share: partial(accounts.share, store),
        EraseRecords: partial(erasure.erase_case, store),
        operations.GetRecordsStatus: partial(status.status, database, volume),
        operations.FindFiles: partial(status.find_files, database, volume),
        operations.ExportRecords: partial(transfer.export, volume),
        operations.PrepareImport: partial(transfer.prepare, volume),
        operations.ImportRecords: partial(transfer.merge, volume),
        ImportUnlearned: partial(learning.import_unlearned, volume),
        GetAgreement: partial(agreement.get_agreement, store),
        # These only need authorising and recording.
        **dict.fromkeys(
            (access.OpenOriginal, access.OpenPicture, access.WatchLive, IsLearning), lambda *_: None
        ),
    }
    for module in MODULES:
        handlers |= module.HANDLERS
    requests = {kind: partial(middleware.handle, handler) for kind, handler in handlers.items()}

    def finish_erasure(command: FinishErasure) -> None:
        requests[FinishErasure](command)
        database.scrub()

    def is_learning(query: IsLearning) -> bool:
        requests[IsLearning](query)
        return learning.is_learning(context, database, query.slide_id)

    def record_job(step: RecordJob) -> Finish:
        middleware.record(access.Record(id=step.id, actor=step.actor, operation=step.operation))
        return Finish(lambda transaction: jobs.get_job(transaction, step.job_id).result)

    return Service(
        requests={
            **requests,
            FinishErasure: finish_erasure,
            IsLearning: is_learning,
            access.Authorise: middleware.authorise,
            access.Record: middleware.record,
        },
        steps={
            StoreCarried: partial(marks.store_carried, context),
            StoreScreen: partial(screening.store_from_map, context),
            RecordJob: record_job,
        },
        requests_at_once=REQUESTS_AT_ONCE,
        administers_jobs=True,
        housekeeping=partial(status.forget_old_receipts, database),
        recover=partial(learning.start_learning, context, database),
        close=database.close,
    )

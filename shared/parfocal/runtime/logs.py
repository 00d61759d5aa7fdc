"""A service's log: one JSON object a line on standard error, or plain lines on a terminal."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from parfocal.jobs.worker import current_job


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if job := current_job.get():
            entry["job"] = job
        if record.exc_info and record.exc_info[0]:  # without its words, which may be a patient's
            entry["error"] = record.exc_info[0].__name__
            entry["traceback"] = "".join(traceback.format_tb(record.exc_info[2]))
        return json.dumps(entry)


def log_as_a_service() -> None:
    """Send the log to standard error: as JSON lines, or as plain lines on a terminal."""
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logging.getLogger("parfocal.jobs.worker").setLevel(logging.WARNING)
    else:
        handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.getLogger("parfocal").setLevel(logging.INFO)
    logging.getLogger("pika").setLevel(logging.CRITICAL)  # the adapter tells of outages, once each

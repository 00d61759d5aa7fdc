"""`parfocal doctor`, `backup`, `restore`, `sweep` and `asyncapi`."""

import json
import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parfocal.cli.terminal import (
    ANSWER,
    FAILURE,
    Json,
    connected,
    counted,
    end_with,
    report,
    say,
    say_json,
    say_table,
    when,
)
from parfocal.errors import Outage, ParfocalError, Unavailable

if TYPE_CHECKING:
    from parfocal.contracts.operations import Backup, Overview

log = logging.getLogger("parfocal.backup")
ERASURES_EVERY_S = 20
RETRY_S = 600  # after a scheduled backup has failed

Folder = Annotated[Path, typer.Argument(metavar="FOLDER")]


def doctor(as_json: Json = False) -> None:
    """Say what is wrong with the installation, and what to do. Exits with 3 on a fault."""
    from parfocal.runtime.probing import unreachable

    try:
        with connected() as lab:
            findings = (state := lab.overview()).findings
        if not as_json:
            _say_state(state)
    except Unavailable as error:
        findings = unreachable(error)
    for finding in findings:
        if as_json:
            say_json(finding)
        else:
            say(f"{finding.severity.capitalize()}: {finding.what}")
            say(f"    {finding.remedy}")
    if not (findings or as_json):
        say("Nothing is wrong.")
    raise typer.Exit(FAILURE if any(one.severity == "fault" for one in findings) else ANSWER)


def _say_state(state: Overview) -> None:
    if state.embedded:
        say("Parfocal runs in one process, with no servers.")
    else:
        rows = [(one.service, one.workers, one.depth, f"{one.age_s:.0f} s") for one in state.queues]
        say_table(["service", "workers", "steps to do", "oldest job"], rows)
    for storage in state.storage:
        limit = f" of {storage.limit_bytes / 1e9:,.1f}" if storage.limit_bytes else ""
        place = "volume's disk" if storage.place == "volume" else storage.place
        say(f"The {place} holds {storage.used_bytes / 1e9:,.1f}{limit} GB.")
    if state.last_backup:
        say(f"The last backup was made on {when(state.last_backup)}.")
    say()


def backup(
    folder: Folder,
    keep: Annotated[int, typer.Option(min=1, help="How many backups the folder keeps.")] = 7,
    every_hours: Annotated[
        float | None, typer.Option(min=0.0001, help="Go on making them, until stopped.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Copy all records and files to a folder, while work goes on. Only new files are copied."""
    if every_hours:
        _back_up_for_ever(folder, keep, 3600 * every_hours)
    with connected() as lab:
        made = lab.back_up(folder, keep=keep)
    report(made, as_json, f"Made {_described(made)} in {folder}.")


def _back_up_for_ever(folder: Path, keep: int, interval_s: float) -> None:
    from parfocal.client import connect
    from parfocal.operations.backup_folder import BackupFolder
    from parfocal.runtime.logs import log_as_a_service

    log_as_a_service()
    while True:
        try:
            # From the last one, so that restarts do not push the older backups out.
            last = max((one.made.timestamp() for one in BackupFolder(folder).backups()), default=0)
            due = time.monotonic() + min(last + interval_s - time.time(), interval_s)
            with connect() as lab:
                # Only this process may be able to reach the folder.
                while (left_s := due - time.monotonic()) > 0:
                    lab.note_erasures(folder)
                    time.sleep(min(left_s, ERASURES_EVERY_S))
                log.info("made %s", _described(lab.back_up(folder, keep=keep)))
        except ParfocalError as error:
            log.error("the backup failed: %s", error)
            time.sleep(min(ERASURES_EVERY_S if isinstance(error, Outage) else RETRY_S, interval_s))


def restore(
    folder: Folder,
    name: Annotated[
        str | None,
        typer.Option("--backup", help="Its name, or its date as 2027-01-31. [default: the last]"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Add a backup's contents to this installation. Nothing here is overwritten."""
    with connected() as lab:
        restored = lab.restore(folder, name)
    report(restored, as_json, f"Restored {_described(restored)}.")
    if restored.erased_cases and not as_json:
        say(f"Left out {counted(restored.erased_cases, 'case')} erased since it was made.")
    if restored.disabled_accounts and not as_json:
        say(f"These accounts arrived disabled: {', '.join(restored.disabled_accounts)}.")
        say("Let each in with `parfocal users change NAME --enable`.")
    end_with(restored.problems)


def _described(backup: Backup) -> str:
    return f"the backup {backup.name}, of all records and {counted(backup.files, 'file')}"


def sweep(as_json: Json = False) -> None:
    """Delete stored files that no cell, slide or mark refers to any more."""
    with connected() as lab:
        swept = lab.sweep()
    report(swept, as_json, f"Deleted {counted(swept.files, 'file')}, {swept.bytes / 1e6:.1f} MB.")


def asyncapi() -> None:
    """Print the AsyncAPI description of the queues."""
    from parfocal.operations.asyncapi import asyncapi as describe

    print(json.dumps(describe(), indent=1))

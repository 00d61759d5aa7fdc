"""`parfocal jobs` and `parfocal sweep`."""

from typing import Annotated

import typer

from parfocal.cli.terminal import Json, connected, counted, group, report, say_records, when

app = group("Long work: list it, wait for it, cancel it.")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the jobs, the newest first."""
    with connected() as lab:
        say_records(
            lab.jobs(),
            as_json,
            "There are no jobs.",
            job=lambda job: job.id,
            what=lambda job: job.title,
            by=lambda job: job.actor,
            since=lambda job: when(job.created),
            steps=lambda job: f"{job.done}/{job.total}" if job.total else None,
            state=lambda job: f"failed: {job.failure.message}" if job.failure else job.state,
        )


@app.command()
def wait(
    job: Annotated[str | None, typer.Argument(help="By default, all unfinished jobs.")] = None,
    as_json: Json = False,
) -> None:
    """Wait until a job is done. With no servers, this resumes an interrupted one."""
    with connected() as lab:
        for job_id in [job] if job else [one.id for one in lab.jobs() if not one.ended]:
            report(lab.wait(job_id), as_json, f"Job {job_id} is done.")


@app.command()
def cancel(job: str, as_json: Json = False) -> None:
    """Stop a job. Nothing of it is kept."""
    with connected() as lab:
        result = lab.cancel(job)
    report(result, as_json, f"Job {job} is {result.state}.")


def sweep(as_json: Json = False) -> None:
    """Delete stored files that no cell, slide or mark refers to any more."""
    with connected() as lab:
        swept = lab.sweep()
    report(swept, as_json, f"Deleted {counted(swept.files, 'file')}, {swept.bytes / 1e6:.1f} MB.")

"""`parfocal jobs`."""

from typing import Annotated, Any

import typer

from parfocal.cli.terminal import Json, connected, group, report, say, say_records, when

app = group("Long work: list it, wait for it, cancel it, and deal with dead letters.")


@app.command("list")
def list_(
    unfinished: Annotated[bool, typer.Option("--unfinished", help="Leave out the rest.")] = False,
    as_json: Json = False,
) -> None:
    """List the jobs, the newest first."""
    with connected() as lab:
        say_records(
            lab.jobs(unfinished=unfinished),
            as_json,
            "There are no jobs.",
            job=lambda job: job.id,
            what=lambda job: job.title,
            by=lambda job: job.actor,
            since=lambda job: when(job.created),
            steps=lambda job: f"{job.done}/{job.total}" if job.total else None,
            state=_state,
        )


@app.command()
def wait(
    job: Annotated[str | None, typer.Argument(help="By default, all unfinished jobs.")] = None,
    as_json: Json = False,
) -> None:
    """Wait until a job is done. With no servers, this resumes an interrupted one."""
    with connected() as lab:
        job_ids = [job] if job else [one.id for one in lab.jobs(unfinished=True)]
        for job_id in job_ids:
            report(lab.wait(job_id), as_json, f"Job {job_id} is done.")
    if not (job_ids or as_json):
        say("There are no unfinished jobs.")


@app.command()
def cancel(job: str, as_json: Json = False) -> None:
    """Stop a job. Nothing of it is kept."""
    with connected() as lab:
        result = lab.cancel(job)
    report(result, as_json, f"Job {job} is {result.state}.")


@app.command()
def dead_letters(as_json: Json = False) -> None:
    """List the messages that were refused, and the jobs that ran out of attempts."""
    with connected() as lab:
        say_records(
            lab.dead_letters(),
            as_json,
            "There are no dead letters.",
            letter=lambda letter: letter.id,
            at=lambda letter: when(letter.at),
            what=lambda letter: letter.what,
            sent_by=lambda letter: letter.sender or None,
            reason=lambda letter: letter.reason,
        )


@app.command()
def retry(letter: str, as_json: Json = False) -> None:
    """Start a dead letter's job again, and wait for it."""
    with connected() as lab:
        job = lab.wait(lab.retry_dead_letter(letter).id)
    report(job, as_json, f"Job {job.id} is done.")


@app.command()
def drop(letter: str, as_json: Json = False) -> None:
    """Forget a dead letter."""
    with connected() as lab:
        report(lab.drop_dead_letter(letter), as_json, f"Dead letter {letter} is dropped.")


def _state(job: Any) -> str:
    if job.failure:
        return f"failed: {job.failure.message}"
    return f"waits for {job.waiting_for}" if job.waiting_for else job.state

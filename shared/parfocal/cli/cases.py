"""`parfocal cases`."""

import sys
from typing import Annotated

import typer

from parfocal.cli.terminal import Json, connected, counted, group, report, say_records, when
from parfocal.errors import BadInput

app = group("Cases, by accession number.")


@app.command()
def add(
    accession: str,
    patient: Annotated[str | None, typer.Option(help="The patient's identifier.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Correct the patient.")] = False,
    as_json: Json = False,
) -> None:
    """Open a case."""
    with connected() as lab:
        case = lab.add_case(accession, patient=patient, replace=replace)
    report(case, as_json, f"Case {case.accession} is open.")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the cases, the newest first."""
    with connected() as lab:
        say_records(
            lab.cases(),
            as_json,
            "There are no cases yet; open one with `parfocal cases add`.",
            accession=lambda case: case.accession,
            patient=lambda case: case.patient,
            opened=lambda case: when(case.opened),
            by=lambda case: case.opened_by,
        )


@app.command()
def erase(
    accession: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a case for good: its slides, marks, screens, signed reports and library cells."""
    prompt = "This cannot be undone. Type the accession number again"
    if not (yes or (sys.stdin.isatty() and typer.prompt(prompt, err=True) == accession)):
        raise BadInput("nothing was erased; confirm with the same accession number, or --yes")
    with connected() as lab:
        erased = lab.erase_case(accession)
    parts = (counted(count, kind[:-1].replace("_", " ")) for kind, count in erased)
    report(erased, as_json, f"Erased case {accession}: {', '.join(parts)}.")

"""`parfocal users`."""

import sys
from typing import Annotated, Any

import typer

from parfocal.cli.terminal import Json, connected, group, report, say_records, when
from parfocal.errors import BadInput

app = group("The workstation's accounts, and its audit trail.")

Roles = Annotated[
    list[str] | None,
    typer.Option(
        "--role",
        metavar="ROLE",
        help="viewer, technologist, pathologist, administrator or microscope; repeatable.",
    ),
]


def _password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.readline().rstrip("\r\n")


def _lower(roles: list[str] | None) -> Any:
    return [role.lower() for role in roles] if roles else None


@app.command()
def add(
    name: str,
    roles: Roles = None,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="For a program, or the hospital's own sign-in.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Make an account; a viewer's, by default. The password is asked for, or piped in."""
    with connected() as lab:
        account = lab.add_user(
            name, None if no_password else _password(), _lower(roles) or ["viewer"]
        )
    report(account, as_json, f"{account.name} is {' and '.join(account.roles)}.")


@app.command()
def change(
    name: str,
    roles: Roles = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new one.")] = False,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
    unbind: Annotated[
        bool, typer.Option("--unbind", help="After a change of sign-in provider.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Change an account's roles or password, or disable it."""
    with connected() as lab:
        new = _password() if password else None
        account = lab.change_user(
            name, roles=_lower(roles), password=new, disabled=disabled, unbind=unbind
        )
        state = "disabled" if account.disabled else " and ".join(account.roles)
    report(account, as_json, f"{account.name} is {state}.")


@app.command()
def token(
    name: str,
    days: Annotated[float, typer.Option(help="Until it expires.")] = 365,
    revoke: Annotated[bool, typer.Option("--revoke", help="Make no new one.")] = False,
    as_json: Json = False,
) -> None:
    """Print a new token, for use over HTTPS. The account's last one stops working."""
    with connected() as lab:
        if revoke:
            account = lab.revoke_token(name)
            report(account, as_json, f"{account.name} has no token.")
        else:
            report({"token": (made := lab.new_token(name, days))}, as_json, made)


@app.command()
def share(
    name: str,
    case: Annotated[str | None, typer.Option(help="With its slides and signed reports.")] = None,
    slide: str | None = None,
    library: Annotated[str | None, typer.Option(help="To search over HTTPS.")] = None,
    clinical: Annotated[
        bool, typer.Option("--clinical", help="With the library's cases and clinical facts.")
    ] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop sharing it.")] = False,
    as_json: Json = False,
) -> None:
    """Share a case, a slide or a library with a viewer."""
    given = {"case": case, "slide": slide, "library": library}
    if not (what := ", ".join(f"{kind} {one}" for kind, one in given.items() if one)):
        raise BadInput("name a --case, a --slide or a --library")
    with connected() as lab:
        slide_id = lab.slide(slide).id if slide else None
        account = lab.share(
            name, case=case, slide_id=slide_id, library=library, shared=not stop, clinical=clinical
        )
        done = f"{'unshared' if stop else 'shared'} {what} with {account.name}"
    report(account, as_json, f"{done[0].upper()}{done[1:]}.")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the accounts."""
    with connected() as lab:
        say_records(
            lab.users(),
            as_json,
            "There are no users yet; `parfocal up` prints a link to make the first.",
            user=lambda account: account.name,
            roles=lambda account: "disabled" if account.disabled else ", ".join(account.roles),
        )


@app.command()
def audit(
    containing: Annotated[str, typer.Argument(help="A user, a case, a slide...")] = "",
    as_json: Json = False,
) -> None:
    """Print the audit trail, the newest first."""
    with connected() as lab:
        entries = (page := lab.audit_trail(containing=containing)).entries
        while page.earlier:
            page = lab.audit_trail(containing=containing, before=page.earlier)
            entries += page.entries
    say_records(
        entries,
        as_json,
        "There are no such entries.",
        at=lambda entry: when(entry.at),
        user=lambda entry: entry.user,
        action=lambda entry: entry.action,
        what=lambda entry: entry.what,
    )

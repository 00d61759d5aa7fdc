"""`parfocal users`."""

import sys
from typing import Annotated, Any

import typer

from parfocal.cli.terminal import Json, connected, group, report, say_records, when

app = group("The workstation's accounts, and its audit trail.")

Roles = Annotated[
    list[str] | None,
    typer.Option("--role", help="viewer, technologist, pathologist or administrator; repeatable."),
]


def _password() -> str:
    if sys.stdin.isatty():
        return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.readline().rstrip("\r\n")


def _lower(roles: list[str] | None) -> Any:
    return [role.lower() for role in roles] if roles else None


@app.command()
def add(name: str, roles: Roles = None, as_json: Json = False) -> None:
    """Make an account; a viewer's, by default. The password is asked for, or piped in."""
    with connected() as lab:
        account = lab.add_user(name, _password(), _lower(roles) or ["viewer"])
        lab.audit("changed", f"added the user {account.name} as {', '.join(account.roles)}")
    report(account, as_json, f"{account.name} is {' and '.join(account.roles)}.")


@app.command()
def change(
    name: str,
    roles: Roles = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new one.")] = False,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
    as_json: Json = False,
) -> None:
    """Change an account's roles or password, or disable it."""
    with connected() as lab:
        new = _password() if password else None
        account = lab.change_user(name, roles=_lower(roles), password=new, disabled=disabled)
        state = "disabled" if account.disabled else " and ".join(account.roles)
        lab.audit("changed", f"the user {account.name}: {state}{', new password' * password}")
    report(account, as_json, f"{account.name} is {state}.")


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

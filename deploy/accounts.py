#!/usr/bin/env python3
"""Let a program or a microscope's gateway use the open broker.

Each gets a login at the broker, and the Parfocal account of the same name, which has its roles.
The settings that it needs are printed once.
"""

import argparse
import re
import secrets
import subprocess
import sys

import site_settings
from site_settings import DEPLOY, OPEN_BROKER

SERVICES_LOGIN = "parfocal"
NOTHING, DEFAULT_EXCHANGE = "^$", r"^amq\.default$"
GATEWAY_QUEUES = r"^parfocal\.queries\.microscope-gateway"
# What a login may configure, write to and read.
SUBMITTER = (NOTHING, DEFAULT_EXCHANGE, NOTHING)
GATEWAY = (GATEWAY_QUEUES, DEFAULT_EXCHANGE, GATEWAY_QUEUES)


def login_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,39}", name):
        raise argparse.ArgumentTypeError("use up to 40 small letters, digits and hyphens")
    if name in (SERVICES_LOGIN, "guest"):
        raise argparse.ArgumentTypeError(f"{name} is reserved")
    return name


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    for action, purpose in (
        ("add-submitter", "a program that sends jobs and queries"),
        ("add-gateway", "the computer beside a microscope"),
        ("remove", "delete the login, close its connections and disable the account"),
    ):
        actions.add_parser(action, help=purpose).add_argument("name", type=login_name)
    actions.choices["add-submitter"].add_argument(
        "--role", choices=["viewer", "technologist", "pathologist"], default="technologist"
    )
    return parser.parse_args()


def inside(service: str, *command: str, secret: str = "") -> str:
    """A secret goes by standard input, since anyone can list a command's arguments."""
    whole = ["docker", "compose", "exec", "-T", service, *command]
    return subprocess.run(
        whole, cwd=DEPLOY, input=secret, text=True, stdout=subprocess.PIPE, check=True
    ).stdout.strip()


def broker(*arguments: str, secret: str = "") -> str:
    # With any option, even --quiet, `add_user` would wait for ever for its input.
    return inside("rabbitmq", "rabbitmqctl", *arguments, secret=secret)


def users(*arguments: str) -> str:
    return inside("workstation", "parfocal", "users", *arguments)


def add(name: str, role: str, permissions: tuple[str, str, str]) -> dict[str, str]:
    site = site_settings.read()
    if OPEN_BROKER not in site.get("COMPOSE_FILE", ""):
        sys.exit("error: the broker is closed; open it with `make deploy ARGS=--open-broker`")
    broker("add_user", name, secret=f"{(password := secrets.token_hex(24))}\n")
    try:
        # This fails for a name that is taken, so no login comes to act as an existing person.
        users("add", name, "--role", role, "--no-password")
    except subprocess.CalledProcessError:
        broker("delete_user", name)
        raise
    broker("set_permissions", name, *permissions)
    where = f"{site['HOST_NAME']}:{site.get('AMQPS_PORT') or 5671}"
    return {
        "PARFOCAL_BROKER_URL": f"amqps://{name}:{password}@{where}/%2F",
        "PARFOCAL_URL": site_settings.public_url(site),
        "PARFOCAL_TOKEN": users("token", name),
    }


def run(given: argparse.Namespace) -> dict[str, str]:
    if given.action == "add-submitter":
        return add(given.name, given.role, SUBMITTER)
    if given.action == "add-gateway":
        return add(given.name, "microscope", GATEWAY) | {"PARFOCAL_SERVICES_LOGIN": SERVICES_LOGIN}
    broker("delete_user", given.name)
    users("change", given.name, "--disable")
    return {}


if __name__ == "__main__":
    try:
        for variable, value in run(parse()).items():
            print(f"{variable}={value}")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"error: `{' '.join(failure.cmd)}` failed")
    except OSError as error:
        sys.exit(f"error: {error}")

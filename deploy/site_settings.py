"""The file .env, which compose reads: this site's settings and secrets."""

import os
import re
from pathlib import Path

DEPLOY = Path(__file__).resolve().parent
ENV_FILE = DEPLOY / ".env"
OPEN_BROKER = "compose.open-broker.yaml"
_SETTING = re.compile(r"""^ *(\w+) *= *(?:'(.*)'|"(.*)"|(.*?))(?: +#.*)? *$""")


def read() -> dict[str, str]:
    matches = (_SETTING.match(line) for line in _lines())
    return {match[1]: match[match.lastindex or 0] for match in matches if match}


def update(changes: dict[str, str]) -> None:
    """Keep every other line, and never leave the file half written or open to others."""
    kept = [line for line in _lines() if line.partition("=")[0].strip() not in changes]
    lines = kept + [f"{name}='{value}'" for name, value in changes.items()]
    draft = ENV_FILE.with_name(".env.draft")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write("\n".join(lines) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(ENV_FILE)


def public_url(settings: dict[str, str]) -> str:
    port = settings.get("HTTPS_PORT")
    return f"https://{settings['HOST_NAME']}{f':{port}' if port else ''}"


def _lines() -> list[str]:
    return ENV_FILE.read_text().splitlines() if ENV_FILE.exists() else []

"""Running the `parfocal` command as a process of its own."""

import json
import os
import subprocess
import sys


def environment(settings):
    return os.environ | {f"PARFOCAL_{name.upper()}": str(value) for name, value in settings.items()}


def start(settings, *arguments, **options):
    command = [sys.executable, "-m", "parfocal", *map(str, arguments)]
    return subprocess.Popen(command, env=environment(settings), text=True, **options)


def run(settings, *arguments, status=0, cwd=None):
    """Its JSON objects if asked for, else its output; or on failure, its complaint."""
    process = start(settings, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=cwd)
    out, errors = process.communicate(timeout=600)
    assert process.returncode == status and "Traceback" not in errors, errors
    if "--json" in arguments:
        return [json.loads(line) for line in out.splitlines()]
    return errors if status > 1 else out

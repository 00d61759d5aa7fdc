"""Builds the workstation's page into the wheel, so that running it needs no Node.js."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PAGE = Path(__file__).parent / "services" / "workstation" / "page"


class PageHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (PAGE / "node_modules").exists():
            subprocess.run(["npm", "ci", "--omit=dev", "--ignore-scripts"], cwd=PAGE, check=True)
        subprocess.run(["npm", "run", "build"], cwd=PAGE, check=True)

import shutil
import subprocess

import pytest

from tests.conftest import missing


@pytest.fixture
def espeak():
    if not shutil.which("espeak-ng"):
        missing("espeak-ng is not installed")


@pytest.fixture
def say(espeak, tmp_path):
    """The path of a WAV file in which the text is said."""

    def recording(text):
        path = tmp_path / f"{text}.wav"
        subprocess.run(["espeak-ng", "-v", "en-us", "-w", path, text], check=True)
        return path

    return recording

"""Spoken feedback, in the voice of the system's espeak-ng."""

import re
import subprocess
import tempfile
from pathlib import Path

from parfocal.errors import BadInput, Unavailable

LONGEST_CHARACTERS = 300
DEADLINE_S = 10
# espeak-ng obeys control characters, and reads what is in double brackets as phonemes.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\[\]]")


def speak(text: str) -> bytes:
    """Synthesise the text as a WAV file."""
    if len(text) > LONGEST_CHARACTERS:
        raise BadInput(f"at most {LONGEST_CHARACTERS} characters can be spoken at once")
    words = _NOT_TEXT.sub(" ", text).strip()
    if not words:
        raise BadInput("there is nothing to say")
    try:
        return _synthesise(words)
    except FileNotFoundError as error:
        raise Unavailable("there is no voice to speak with; install espeak-ng") from error
    except (OSError, subprocess.SubprocessError) as error:
        raise Unavailable("espeak-ng failed to speak") from error


def _synthesise(words: str) -> bytes:
    # Through a file, because on a pipe espeak-ng leaves a false length in the header.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "speech.wav"
        subprocess.run(
            ["espeak-ng", "-v", "en-us", "-b", "1", "-w", path, "--stdin"],
            input=words.encode(),
            capture_output=True,
            timeout=DEADLINE_S,
            check=True,
        )
        return path.read_bytes()

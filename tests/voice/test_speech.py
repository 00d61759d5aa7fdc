import io

import pytest
import soundfile

from parfocal.errors import BadInput, Unavailable
from parfocal.voice.speech import LONGEST_CHARACTERS, speak


def seconds(text):
    return soundfile.info(io.BytesIO(speak(text))).duration


def test_feedback_is_a_wav_file_with_a_true_length(espeak):
    wav = speak("Segmentation completed")
    assert int.from_bytes(wav[4:8], "little") == len(wav) - 8
    assert 1 < seconds("Segmentation completed") < 3


def test_text_stays_text(espeak, tmp_path):
    assert seconds("--version") > 0.3
    assert seconds('<break time="60s"/>') < 10
    assert speak("[[h@loU]]") == speak("h@loU")
    assert speak("\x0180Sslow") == speak("80Sslow")
    speak(f"$(touch {tmp_path}/made)")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("text", ["", " \n", "a" * (LONGEST_CHARACTERS + 1)])
def test_empty_or_long_text_is_refused(text):
    with pytest.raises(BadInput):
        speak(text)


def test_without_a_voice_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="install espeak-ng"):
        speak("Image 7 opened")

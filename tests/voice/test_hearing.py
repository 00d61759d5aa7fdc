import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr

from parfocal.errors import BadInput
from parfocal.voice.audio import LARGEST_BYTES, LONGEST_S
from parfocal.voice.commands import parse
from parfocal.voice.hearing import hear, listen, warm_up


def wav_of(samples, rate_hz=16_000, subtype="PCM_16"):
    file = io.BytesIO()
    soundfile.write(file, samples, rate_hz, subtype, format="WAV")
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    ["set light forty four", "segment the image", "show four retrievals", "next mark", "stop"],
)
def test_commands_are_heard(say, text):
    assert hear(say(text).read_bytes()) == parse(text)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "the nucleus looks irregular",
            "okay",
            "left",
            "don't move left yet",
            "do not move right",
        ),
        *("stop by my office", "next month", "set light two hundred", "change gloves", "follow"),
        *("moved left", "moves right", "changed one", "change to", "they update the system"),
    ],
)
def test_talk_is_not_obeyed(say, text):
    assert hear(say(text).read_bytes()) is None


@pytest.mark.parametrize(
    ("rate_hz", "subtype", "channels"),
    [(11_025, "PCM_U8", 1), (44_100, "PCM_24", 2), (96_000, "FLOAT", 6)],
)
def test_any_rate_depth_and_channel_count_with_noisy_silence(say, rate_hz, subtype, channels):
    speech = soxr.resample(*soundfile.read(say("search the database")), rate_hz)
    sound = np.pad(speech * 0.8, rate_hz)[:, None]
    sound = sound + np.random.default_rng(0).normal(scale=0.001, size=(len(sound), channels))
    assert hear(wav_of(sound, rate_hz, subtype)).id == "search"


def test_a_command_followed_by_talk_after_a_pause_is_not_obeyed(say):
    (command, rate_hz), (talk, _) = (soundfile.read(say(text)) for text in ("stop", "the clock"))
    assert hear(wav_of(np.concatenate([command, np.zeros(rate_hz), talk]), rate_hz)) is None


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(0),
        np.ones(1),
        np.zeros(16_000),
        np.full(16_000, 0.5),
        np.random.default_rng(0).normal(scale=0.1, size=32_000),
        np.pad(np.random.default_rng(1).normal(scale=0.2, size=5_000), 8_000),
        np.pad(np.sin(np.arange(6_000) / 5), 8_000),
    ],
    ids=["empty", "one sample", "silence", "offset", "hiss", "burst", "beep"],
)
def test_what_is_not_speech_is_no_command(samples):
    assert hear(wav_of(samples)) is None


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (bytes, "not a WAV"),
        (lambda: b"move left", "not a WAV"),
        (lambda: wav_of(np.zeros(100))[:30], "not a WAV"),
        (lambda: wav_of(np.full(100, np.nan), subtype="FLOAT"), "not numbers"),
        (lambda: wav_of(np.zeros(16_000 * LONGEST_S + 1)), "15 seconds"),
        (lambda: bytes(LARGEST_BYTES + 1), "32 MiB"),
    ],
)
def test_bad_input_is_named(make, reason):
    with pytest.raises(BadInput, match=reason):
        hear(make())


def test_after_warming_up_no_model_is_left_to_load(say, monkeypatch):
    warm_up()
    monkeypatch.delattr("parfocal.voice.hearing.Grammar")
    monkeypatch.delattr("parfocal.voice.hearing.Rescorer")
    assert hear(say("stop").read_bytes()).id == "stop"


def test_threads_and_order_change_no_answer(say):
    wavs = [say(text).read_bytes() for text in ("stop", "not yet", "open image forty four")]
    alone = [hear(wav) for wav in wavs]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(hear, wavs[::-1] * 2)) == alone[::-1] * 2


def test_a_doubtful_command_is_offered_and_not_obeyed(say):
    wav = say("move left").read_bytes()
    heard = listen(wav)
    assert (heard.command.phrase, heard.sure, hear(wav)) == ("move left", False, None)
    assert listen(say("could you pass me the next tray of slides").read_bytes()) is None

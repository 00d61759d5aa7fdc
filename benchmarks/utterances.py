"""Synthetic speech, as a push-to-talk microphone might deliver it."""

import hashlib
import io
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from scipy.signal import lfilter, resample_poly

CACHE = Path(tempfile.gettempdir()) / "parfocal-utterances"
SILENCE_S = (0.1, 0.9)


@dataclass(frozen=True)
class Voice:
    engine: str
    name: str

    def installed(self) -> bool:
        if self.engine == "piper":
            return bool(find_spec("piper") and find_spec("huggingface_hub"))
        return bool(shutil.which(self.engine))


@dataclass(frozen=True)
class Room:
    name: str
    rate_hz: int
    signal_to_noise_db: float | None


ROOMS = (
    Room("clean, 16 kHz", 16_000, None),
    Room("noise at 25 dB, 48 kHz", 48_000, 25),
    Room("noise at 15 dB, 44.1 kHz", 44_100, 15),
    Room("noise at 30 dB, 8 kHz", 8_000, 30),
)


def utterance(text: str, voice: Voice, room: Room, rng: np.random.Generator) -> bytes:
    """A WAV file of the text, at a random loudness and with some silence round it."""
    speech, rate_hz = soundfile.read(_synthesised(text, voice))
    speech = resample_poly(speech, room.rate_hz, rate_hz)
    speech *= rng.uniform(0.1, 0.8) / np.abs(speech).max()
    sound = np.pad(speech, (rng.uniform(*SILENCE_S, size=2) * room.rate_hz).astype(int))
    if room.signal_to_noise_db is not None:
        sound += _fan_noise(len(sound), rng) * speech.std() / 10 ** (room.signal_to_noise_db / 20)
    wav = io.BytesIO()
    soundfile.write(wav, sound, room.rate_hz, format="WAV")
    return wav.getvalue()


def _fan_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    noise = lfilter([1], [1, -0.9], rng.normal(size=length))
    return noise / noise.std()


def _synthesised(text: str, voice: Voice) -> Path:
    path = CACHE / f"{hashlib.sha256(f'{voice} {text}'.encode()).hexdigest()}.wav"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial.wav")
        _ENGINES[voice.engine](text, voice.name, partial)
        partial.rename(path)
    return path


def _espeak(text: str, name: str, path: Path) -> None:
    subprocess.run(["espeak-ng", "-v", name, "-w", path, text], check=True)


def _flite(text: str, name: str, path: Path) -> None:
    subprocess.run(["flite", "-voice", name, "-t", text, "-o", path], check=True)


def _piper(text: str, name: str, path: Path) -> None:
    from piper import SynthesisConfig

    repeatable = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = list(_piper_voice(name).synthesize(text, repeatable))
    speech = np.concatenate([chunk.audio_float_array for chunk in chunks])
    soundfile.write(path, speech, chunks[0].sample_rate)


@cache
def _piper_voice(name: str) -> Any:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    stem = f"en/{name.replace('-', '/')}/{name}.onnx"
    model, settings = (hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json"))
    return PiperVoice.load(model, settings)


_ENGINES = {"espeak-ng": _espeak, "flite": _flite, "piper": _piper}

"""Moonshine Tiny, an open-vocabulary recogniser, one token of a transcript at a time.

Jeffries et al., "Moonshine: Speech Recognition for Live Transcription and Voice Commands", 2024.
"""

import io
from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import onnxruntime

from parfocal.errors import Unavailable, file_errors

START, END = 1, 2
_HEADS, _HEAD_SIZE = 8, 36

Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Step:
    """Where a transcript has got to. Several continuations can share one."""

    probabilities: np.ndarray  # of each token coming next
    memory: Tensors
    followers: dict[int, Step] = field(default_factory=dict)  # each is worked out only once


class Recogniser:
    """Keeps nothing between calls, so threads can share it."""

    def __init__(self) -> None:
        # The package's own interface gives no probabilities, so only its model is used.
        package = distribution("moonshine-voice")
        folder = Path(str(package.locate_file("moonshine_voice/assets/tiny-en")))
        with file_errors(folder, Unavailable):
            self.spellings = _read_spellings(folder / "tokenizer.bin")
            self._encoder = _load(folder / "encoder_model.ort")
            self._decoder = _load(folder / "decoder_model_merged.ort")
        self._remembered = [
            output.name.replace("present", "past_key_values")
            for output in self._decoder.get_outputs()[1:]
        ]

    def begin(self, samples: np.ndarray) -> Step:
        """Listen to float32 samples at 16 kHz."""
        inputs = {"input_values": samples[None], "attention_mask": _ones(len(samples))}
        (sound,) = self._encoder.run(None, inputs)
        memory = dict.fromkeys(self._remembered, np.zeros((0, _HEADS, 1, _HEAD_SIZE), np.float32))
        memory |= {"encoder_hidden_states": sound, "encoder_attention_mask": _ones(sound.shape[1])}
        return self._decode(START, memory, first=True)

    def follow(self, step: Step, token: int) -> Step:
        if token not in step.followers:
            step.followers[token] = self._decode(token, step.memory, first=False)
        return step.followers[token]

    def _decode(self, token: int, memory: Tensors, *, first: bool) -> Step:
        inputs = {"input_ids": np.array([[token]]), "use_cache_branch": np.array([not first])}
        logits, *outputs = self._decoder.run(None, memory | inputs)
        # What depends only on the sound is worked out once, on the first step.
        learned = {
            name: output
            for name, output in zip(self._remembered, outputs, strict=True)
            if first or ".decoder." in name
        }
        odds = np.exp(logits[0, -1] - logits[0, -1].max())
        return Step(odds / odds.sum(), memory | learned)


def _ones(length: int) -> np.ndarray:
    return np.ones((1, length), np.int64)


def _load(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the same sums, and so the same answer, on any core count
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


def _read_spellings(path: Path) -> list[str]:
    # Each token is a byte of length and then its text, with a low block for a space.
    stream = io.BytesIO(path.read_bytes())
    spellings = []
    while length := stream.read(1):
        spellings.append(stream.read(length[0]).decode(errors="replace").replace("▁", " "))
    return spellings

"""From a WAV file to the samples that the recogniser takes."""

import io

import numpy as np
import soundfile
import soxr

from parfocal.errors import BadInput

RATE_HZ = 16_000
LONGEST_S = 15
LARGEST_BYTES = 32 * 2**20

_FRAME = RATE_HZ // 100
_MARGIN = 15 * _FRAME
_RANGE_DB = 40
_ABOVE_HUSH_DB = 6
_PEAK = 0.5


def read_wav(wav: bytes) -> np.ndarray:
    """Decode to one channel of float32 at `RATE_HZ`, whatever the rate, depth and channels."""
    if len(wav) > LARGEST_BYTES:
        raise BadInput(f"a recording may hold at most {LARGEST_BYTES // 2**20} MiB")
    try:
        with soundfile.SoundFile(io.BytesIO(wav)) as file:
            rate_hz = file.samplerate
            if file.frames > LONGEST_S * rate_hz:
                raise BadInput(f"a recording may last at most {LONGEST_S} seconds")
            samples = file.read(file.frames, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise BadInput("this is not a WAV recording") from error
    if not np.isfinite(samples).all():
        raise BadInput("the recording holds samples that are not numbers")
    return soxr.resample(samples.mean(axis=1), rate_hz, RATE_HZ)


def trim(samples: np.ndarray) -> np.ndarray | None:
    """Cut to the sound and a short margin, at a standard loudness. None for a steady hush."""
    frames = len(samples) // _FRAME
    if not frames:
        return None
    # Differences stress the faint hiss of "s" and "f" over the rumble of a fan.
    changes = np.diff(samples, prepend=0)[: frames * _FRAME].reshape(frames, _FRAME)
    level_db = 10 * np.log10(np.mean(changes**2, axis=1) + 1e-12)
    hush_db = np.percentile(level_db, 10)
    loud = np.flatnonzero(level_db > max(level_db.max() - _RANGE_DB, hush_db + _ABOVE_HUSH_DB))
    if not len(loud):
        return None
    sound = np.pad(samples, _MARGIN)[loud[0] * _FRAME : (loud[-1] + 1) * _FRAME + 2 * _MARGIN]
    return sound * (_PEAK / np.abs(sound).max())

"""An array of samples -> a WAV file, so that it meets the checks and the resampler of any other.

This calls the array's own methods, as the client does not load numpy.
"""

import io
import struct
from numbers import Real
from typing import Any, Protocol

from auricle.errors import BadAudio, BadRequest

MAX_CHANNELS = 64
SOURCE_RATES = range(1000, 768_001)
FEW_CHANNELS = 8

_INTEGERS, _FLOATS = 1, 3  # WAV's codes
_MOST_IN_RIFF = 2**32 - 64  # bytes
_SEE_DS64 = 2**32 - 1  # RF64 states its sizes apart, so they can pass 4 GB
_FRAMES_AT_ONCE = 2**18


class Array(Protocol):
    """NumPy's, PyTorch's or their like: [frames], [frames, channels] or [channels, frames]."""

    def __array__(self) -> Any: ...


def is_array(audio: object) -> bool:
    return hasattr(audio, "__array__") and not isinstance(audio, str | bytes)  # NumPy has those too


def as_numpy(array: Any) -> Any:
    if hasattr(array, "detach"):  # a tensor may be on a GPU, have a gradient or hold bfloat16
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() else array
    return array.__array__()


def check_layout(rate: int, channels: int) -> None:
    if rate not in SOURCE_RATES or not 1 <= channels <= MAX_CHANNELS:
        raise BadAudio(
            f"The audio has {channels} channels at {rate} Hz. Convert it to 1 to "
            f"{MAX_CHANNELS} channels at {SOURCE_RATES[0]} to {SOURCE_RATES[-1]} Hz."
        )


def as_wav(array: Array, sample_rate: int | None) -> bytes:
    """Full scale is 1 for floats, and the type's range for integers."""
    rate, frames = _rate(sample_rate), _frames(as_numpy(array))
    count, channels = frames.shape
    check_layout(rate, channels)
    kind, bits = frames.dtype.kind, 8 * frames.itemsize
    code, width = (_INTEGERS, 2) if (kind, bits) == ("i", 16) else (_FLOATS, 4)
    frame, file = channels * width, io.BytesIO()
    size = count * frame
    if wide := size > _MOST_IN_RIFF:
        file.write(struct.pack("<4sI4s", b"RF64", _SEE_DS64, b"WAVE"))
        file.write(struct.pack("<4sIQQQI", b"ds64", 28, 72 + size, size, count, 0))
    else:  # which is read without FFmpeg
        file.write(struct.pack("<4sI4s", b"RIFF", 36 + size, b"WAVE"))
    form = code, channels, rate, rate * frame, frame, 8 * width
    file.write(struct.pack("<4sIHHIIHH", b"fmt ", 16, *form))
    file.write(struct.pack("<4sI", b"data", _SEE_DS64 if wide else size))
    for start in range(0, count, _FRAMES_AT_ONCE):
        part = frames[start : start + _FRAMES_AT_ONCE]
        if code == _FLOATS and kind != "f":
            part = part / 2 ** (bits - 1) - (kind == "u")
        file.write(part.astype("<f4" if code == _FLOATS else "<i2", "C", copy=False))
    return file.getvalue()


def _rate(given: object) -> int:
    if given is None:
        raise BadRequest("An array does not say its sample rate. Give it, as in sample_rate=22050.")
    if not (isinstance(given, Real) and float(given).is_integer()):
        raise BadRequest(f"sample_rate must be a whole number of hertz, and it is {given!r}.")
    return int(float(given))


def _frames(samples: Any) -> Any:
    """[frames, channels]."""
    kind = samples.dtype.kind
    if kind not in "fiu" or (kind != "f" and samples.itemsize > 4):
        raise BadAudio(
            f"The array holds {samples.dtype}, which has no usual full scale. Give floats from -1 "
            "to 1, or the integers that the audio was recorded in, such as int16."
        )
    if samples.ndim not in (1, 2) or not samples.size:
        raise BadAudio(
            f"The array has the shape {samples.shape}. Give samples as [frames], "
            "[frames, channels] or [channels, frames]."
        )
    if kind != "f" and samples.itemsize == 4:
        _require_32_bits(samples)
    return samples[:, None] if samples.ndim == 1 else _frames_first(samples)


def _require_32_bits(samples: Any) -> None:
    """Samples of 16 bits that were only cast to a wider type would be heard as silence."""
    if 0 < (peak := max(int(samples.max()), -int(samples.min()))) <= 2**15:
        raise BadAudio(
            f"The array holds {samples.dtype} and its peak is {peak}, which is silence at that "
            "type's scale. If the samples have 16 bits, give array.astype('int16')."
        )


def _frames_first(samples: Any) -> Any:
    """Libraries differ on which axis is which, and there are more frames than channels."""
    rows, columns = samples.shape
    if columns == 1 or rows > max(columns, FEW_CHANNELS):
        return samples
    if rows == 1 or rows <= FEW_CHANNELS < columns:
        return samples.T
    raise BadAudio(
        f"The array has the shape {samples.shape}, so its rows could be clips, channels or frames. "
        f"For clips, give list(array) to classify_many. For over {FEW_CHANNELS} channels, give "
        "[frames, channels]."
    )

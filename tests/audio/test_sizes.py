import numpy as np
import pytest

from tests.audio.encode import encode, timed
from tests.audio.test_decode import read
from tests.makers import noise

# The container and its codec; the audio chunk's name; its size's offset from that, width and order.
FORMS = {
    "wav": ("wav", "pcm_s16le", b"data", 4, 4, "little"),
    "wav of 24 bits": ("wav", "pcm_s24le", b"data", 4, 4, "little"),
    "adpcm": ("wav", "adpcm_ms", b"data", 4, 4, "little"),
    "rf64": ("wav", "pcm_s16le", b"ds64", 16, 8, "little"),
    "w64": ("w64", "pcm_s16le", b"data", 16, 8, "little"),
    "aiff": ("aiff", "pcm_s16be", b"SSND", 4, 4, "big"),
    "caf": ("caf", "pcm_s16le", b"data", 4, 8, "big"),
}
TEXT = b"some words " * 200


def chunk(name, body, order="little"):
    return name + len(body).to_bytes(4, order) + body + bytes(len(body) % 2)


def made(form, size=None):
    container, codec, name, offset, width, order = FORMS[form]
    options = {"rf64": "always"} if form == "rf64" else None
    data = bytearray(timed([(0, noise(2))], container, codec, 16_000, options=options))
    if size is not None:
        at = data.index(name) + offset
        data[at : at + width] = size.to_bytes(width, order)
        if form not in ("rf64", "caf"):  # the size of the whole is as stale
            data[offset : offset + width] = (size and size + at).to_bytes(width, order)
    return bytes(data)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [0, 44, 6144])
def test_audio_past_a_stale_size_is_read(form, size):
    samples, recording = read(made(form, size))
    np.testing.assert_array_equal(samples, read(made(form))[0])
    assert ("header" in " ".join(recording.faults.warnings())) == bool(size)


@pytest.mark.parametrize("form", ["wav", "rf64", "aiff"])
@pytest.mark.parametrize(
    "trailer",
    [
        lambda order: chunk(b"LIST", b"INFO" + chunk(b"ICMT", TEXT), order),
        lambda order: chunk(b"id3 ", TEXT, order)[:-100],
        lambda order: chunk(b"odd1", TEXT + b"!", order) + chunk(b"odd2", TEXT, order),
        lambda _: b"ID3\3\0\0\0\0\x11\x18" + TEXT,
        lambda _: b"TAG" + TEXT[:125],
        lambda _: bytes(100_000),
    ],
    ids=["LIST", "cut-off id3", "unknown chunks", "ID3v2", "ID3v1", "reserved space"],
)
def test_what_follows_a_true_size_is_not_audio(form, trailer):
    samples, recording = read(made(form) + trailer(FORMS[form][-1]))
    np.testing.assert_array_equal(samples, read(made(form))[0])
    assert not list(recording.faults.warnings())


@pytest.mark.parametrize("size", [0, 44, 2**31])
def test_chunks_after_audio_of_a_wrong_size_are_not_audio(size):
    data = made("wav", size) + chunk(b"LIST", b"INFO" + TEXT) + chunk(b"id3 ", TEXT + b"!")
    np.testing.assert_array_equal(read(data)[0], read(made("wav"))[0])


def test_audio_between_silences_is_not_taken_for_reserved_space():
    quiet = np.zeros(50_000)
    data = bytearray(encode(np.r_[quiet, noise(1), quiet], "wav", "pcm_s16le"))
    at = data.index(b"data") + 4
    data[at : at + 4] = (44).to_bytes(4, "little")
    assert len(read(bytes(data))[0]) == 116_000

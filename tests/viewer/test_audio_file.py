import io

import numpy as np
import pytest

from auricle.audio.decode import Recording
from auricle.errors import Abandoned, NotFound
from auricle.viewer import readers
from auricle.viewer.audio_file import AudioFile
from auricle.viewer.tiles import BASE, COLUMNS, ROWS, unpack_sound
from tests.audio.encode import encode, timed
from tests.makers import noise, scene, wav

RATE, HZ = 32_000, 3000
SOUND = scene(70, (HZ, 40, 40.25), rate=RATE)  # three stretches, with a beep in the second


def cut_off():
    data = encode(np.tile(SOUND, 2), "mp3", "libmp3lame", RATE)
    return data[: len(data) // 2]


def damaged():
    data = bytearray(encode(SOUND, "flac", "flac", RATE))
    data[100_000:300_000] = bytes(200_000)
    return bytes(data)


def video(*parts, until_s=70):
    return timed(parts, "matroska", "flac", RATE, video=range(0, until_s, 5))


FILES = {
    "wav": lambda: wav(SOUND, RATE),
    "aiff": lambda: encode(np.stack([SOUND, SOUND], 1), "aiff", "pcm_s16be", RATE),
    "wma": lambda: encode(SOUND, "asf", "wmav2", RATE),
    "m4a": lambda: encode(SOUND, "ipod", "aac", RATE),
    "4 kHz": lambda: wav(scene(70, (1500, 40, 40.25), rate=4000), 4000),
    "cut-off mp3": cut_off,
    "damaged flac": damaged,
    "longer video": lambda: video((0, SOUND), until_s=120),
    "late audio": lambda: video((4, SOUND[4 * RATE :])),
    "gap": lambda: video((0, SOUND[: 10 * RATE]), (20, SOUND[20 * RATE :])),
}


def opened(data, duration_s=None, **options):
    return AudioFile(lambda: io.BytesIO(data), duration_s, **options)


def loudest(file, level, at_s):
    """The time and frequency of the loudest point in the tile at that time, and a column's span."""
    about = file.about()
    span_s = about["span"] * 2**level / about["sample_rate"]
    index = int(at_s // span_s)
    below = np.frombuffer(file.tile(level, index), np.uint8, offset=2).reshape(COLUMNS, ROWS)
    columns = np.flatnonzero(below.min(1) <= 12)  # within 6 dB
    height = (below[round(columns.mean())].argmin() + 0.5) / ROWS
    hz = about["corner_hz"] * np.expm1(height * np.log(7))
    return (index + (columns.mean() + 0.5) / COLUMNS) * span_s, hz, span_s / COLUMNS


@pytest.mark.parametrize("kind", FILES)
def test_the_picture_and_the_sound_are_on_the_decoders_timeline(kind):
    data = FILES[kind]()
    scanned = opened(data)
    about = scanned.about()
    rate = about["sample_rate"]
    with Recording(io.BytesIO(data)) as recording:
        decoded = np.concatenate(list(recording.blocks(rate)))
    assert about["duration_s"] == recording.duration_s
    beep_s = np.flatnonzero(np.abs(decoded) > 0.3).mean() / rate
    assert beep_s == pytest.approx(40.125, abs=0.1)

    for file in scanned, opened(data, recording.duration_s):
        for level in 3, BASE, BASE + 2:
            at_s, hz, column_s = loudest(file, level, beep_s)
            assert at_s == pytest.approx(beep_s, abs=column_s + 0.002)
            assert hz == pytest.approx(1500 if kind == "4 kHz" else HZ, rel=0.02)
        count = -(-len(decoded) // (about["span"] * 2**BASE))
        backwards = [unpack_sound(file.sound(index)) for index in reversed(range(count))]
        heard = np.concatenate(backwards[::-1])
        # AAC fills in its quietest bands with random numbers.
        assert np.abs(heard[: len(decoded)] - decoded).max() < (0.02 if kind == "m4a" else 1e-4)
        assert not heard[len(decoded) :].any()
        with pytest.raises(NotFound):
            file.sound(count)


def test_a_moment_in_a_long_file_is_read_without_the_rest():
    class Counted(io.BytesIO):
        total = 0

        def read(self, size):
            Counted.total += len(data := super().read(size))
            return data

    data = wav(noise(600))
    AudioFile(lambda: Counted(data), 600).tile(3, 100)
    assert 0 < Counted.total < len(data) / 20


def test_a_file_that_cannot_seek_is_heard_in_any_order_from_a_bounded_copy(monkeypatch):
    copy = io.BytesIO()
    monkeypatch.setattr(readers, "MAX_DECODED_BYTES", 2_200_000)  # two stretches
    monkeypatch.setattr(readers, "TemporaryFile", lambda: copy)
    samples = noise(150)
    file = opened(timed([(4, samples)], "matroska", "flac", 16_000, video=[0, 150]))
    expected = np.pad(samples, (4 * 16_000, 2**19))
    for index in 4, 1, 3, 2, 0, 4:
        heard = unpack_sound(file.sound(index))
        assert np.abs(heard - expected[index * 2**19 :][: 2**19]).max() < 1e-3
    assert 0 < len(copy.getvalue()) <= 2_200_000


def test_a_long_job_ends_when_its_caller_leaves():
    def check():
        raise Abandoned

    data = wav(noise(100))
    with pytest.raises(Abandoned):
        opened(data, check=check)
    with pytest.raises(Abandoned):
        opened(data, 100, check=check).tile(BASE + 2, 0)

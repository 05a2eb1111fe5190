import io
import os
import threading

import numpy as np
import pytest

from auricle.audio.decode import Recording
from auricle.audio.windows import windows
from auricle.errors import BadAudio, BadRequest, TooLarge
from tests.audio.encode import encode
from tests.makers import noise, tone, wav


def read(data, rate=16_000, **options):
    with Recording(io.BytesIO(data), **options) as recording:
        return np.concatenate(list(recording.blocks(rate))), recording


def pitch(samples, rate=16_000):
    return np.abs(np.fft.rfft(samples - samples.mean())).argmax() * rate / len(samples)


def pure(hz, seconds=1.0, rate=16_000):
    return tone(hz, seconds, rate, hiss=0)


@pytest.mark.parametrize(
    ("container", "codec", "tolerance"),
    [
        ("wav", "pcm_u8", 1e-2),
        ("wav", "pcm_s16le", 1e-4),
        ("wav", "pcm_s24le", 1e-6),
        ("wav", "pcm_s32le", 1e-6),
        ("wav", "pcm_s64le", 1e-6),
        ("wav", "pcm_f32le", 1e-7),
        ("wav", "pcm_f64le", 1e-7),
        ("wav", "pcm_mulaw", 2e-2),
        ("w64", "pcm_s16le", 1e-4),
        ("aiff", "pcm_s16be", 1e-4),
        ("au", "pcm_s16be", 1e-4),
        ("caf", "pcm_s16le", 1e-4),
        ("flac", "flac", 1e-4),
        ("ipod", "alac", 1e-4),
        ("wv", "wavpack", 1e-2),
    ],
)
def test_every_sample_type_gives_back_the_samples(container, codec, tolerance):
    samples, recording = read(encode(pure(440), container, codec))
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, pure(440), atol=tolerance)
    assert (recording.duration_s, recording.faults.damaged_packets) == (1, 0)


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        ("mp3", "libmp3lame"),
        ("ogg", "libopus"),
        ("webm", "libopus"),
        ("ipod", "aac"),
        ("adts", "aac"),
        ("mpegts", "mp2"),
        ("mpegts", "aac"),
        ("mpeg", "mp2"),
        ("mpeg", "libmp3lame"),
        ("avi", "libmp3lame"),
        ("asf", "wmav2"),
        ("ac3", "ac3"),
        ("wav", "adpcm_ms"),
    ],
)
def test_lossy_formats_keep_pitch_level_and_length(container, codec):
    samples, recording = read(encode(pure(440, rate=48_000), container, codec, 48_000))
    assert pitch(samples) == pytest.approx(440, abs=2)
    assert samples.std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)
    assert recording.duration_s == pytest.approx(1, abs=0.06)
    assert not list(recording.faults.warnings())


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100, 384_000])
def test_any_rate_gives_the_tone_as_if_recorded_at_the_tasks(rate):
    samples, recording = read(wav(pure(440, 9, rate), rate))  # longer than one block
    assert recording.sample_rate == rate
    np.testing.assert_allclose(samples[200:-200], pure(440, 9)[200:-200], atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 22_050, 44_101, 48_000])
@pytest.mark.parametrize("length", [5, 441, 10_000])
def test_resampling_keeps_the_length(rate, length):
    samples, _ = read(wav(noise(length / rate, rate), rate))
    assert len(samples) == pytest.approx(length * 16_000 / rate, abs=0.51)


def test_sound_above_the_tasks_band_does_not_fold_into_it():
    samples, _ = read(wav(pure(15_000, rate=48_000), 48_000))
    assert np.abs(samples[200:-200]).max() < 1e-3


@pytest.mark.parametrize(
    ("container", "codec", "layout", "count"),
    [
        ("wav", "pcm_s16le", "stereo", 2),
        ("wav", "pcm_s16le", "hexadecagonal", 16),
        ("flac", "flac", "7.1", 8),
        ("wv", "wavpack", "5.1", 6),  # WavPack decodes to one plane for each channel
        ("wv", "wavpack", "7.1", 8),
        ("wv", "wavpack", "hexadecagonal", 16),
    ],
)
def test_channels_are_averaged_or_one_is_chosen(container, codec, layout, count):
    channels = np.stack([pure(200 * (i + 1)) for i in range(count)], axis=1)
    data = encode(channels, container, codec, layout=layout)
    np.testing.assert_allclose(read(data)[0], channels.mean(1), atol=1e-2)
    np.testing.assert_allclose(read(data, channel=count - 1)[0], channels[:, -1], atol=1e-2)
    with pytest.raises(BadRequest, match=f"no channel {count}: the audio has {count}"):
        read(data, channel=count)


@pytest.mark.parametrize(("other", "gain"), [(0, 0.5), (-1, 1), (-0.9, 1)])
def test_a_dead_or_opposed_channel_does_not_erase_the_sound(other, gain):
    samples, _ = read(wav(np.stack([pure(440), other * pure(440)], axis=1)))
    np.testing.assert_allclose(samples, gain * pure(440), atol=1e-4)


def test_a_dc_offset_makes_no_click_when_resampled():
    sound = 0.1 * pure(440, rate=44_100)
    shifted, plain = (read(wav(sound + offset, 44_100))[0] for offset in (0.4, 0))
    np.testing.assert_allclose(shifted - shifted.mean(), plain - plain.mean(), atol=1e-4)


@pytest.mark.parametrize("offset", [0, 0.25])
def test_digital_silence_stays_silent_beside_a_sound_when_resampled(offset):
    quiet = np.zeros(2 * 44_100)
    samples, _ = read(wav(np.r_[quiet, noise(1, 44_100), quiet] + offset, 44_100))
    silent = [window.silent for window in windows([samples], 16_000)]
    assert (silent[0], silent[2], silent[4]) == (True, False, True)


@pytest.mark.parametrize("form", [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame")])
def test_a_cut_off_file_gives_what_is_there(form):
    data = encode(noise(4), *form)
    samples, recording = read(data[: len(data) // 2 + 1])
    assert recording.duration_s == pytest.approx(2, abs=0.4)
    np.testing.assert_allclose(samples[:-2000], read(data)[0][: len(samples) - 2000], atol=1e-6)


def test_a_damaged_packet_is_counted_and_the_audio_after_it_is_kept():
    data = bytearray(encode(np.r_[tone(440, 3), tone(880, 1)], "ipod", "aac"))
    data[len(data) // 3 : len(data) // 3 + 600] = b"\xff" * 600
    samples, recording = read(bytes(data))
    assert recording.faults.damaged_packets > 0
    assert pitch(samples[-8000:]) == pytest.approx(880, abs=4)


def test_joined_files_may_change_rate_and_channels():
    stereo = np.stack([pure(880, rate=48_000)] * 2, axis=1)
    data = encode(pure(440, rate=32_000), "mp2", "mp2", 32_000)
    samples, recording = read(data + encode(stereo, "mp2", "mp2", 48_000))
    assert recording.duration_s == pytest.approx(2, abs=0.1)
    assert (pitch(samples[:8000]), pitch(samples[-8000:])) == (440, 880)


def test_joined_files_may_change_layout_with_the_same_number_of_channels():
    channels = np.stack([pure(440, rate=48_000)] * 4, axis=1)
    parts = [encode(channels, "ac3", "ac3", 48_000, layout) for layout in ("4.0", "quad(side)")]
    assert read(b"".join(parts))[1].duration_s == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("tag", [b"Caf\xe9 Mu\xf1oz", b"\xff\xfe\xc3(\x80\x80\xed\xa0\x80!"])
@pytest.mark.parametrize("form", [("wav", "pcm_s16le"), ("flac", "flac"), ("ipod", "aac")])
def test_tags_that_are_not_utf8_do_not_matter(form, tag):
    data = encode(pure(440), *form, tags={"title": "some title"})
    assert b"some title" in data
    np.testing.assert_array_equal(read(data.replace(b"some title", tag))[0], read(data)[0])


@pytest.mark.parametrize("form", [("mp3", "libmp3lame"), ("flac", "flac"), ("matroska", "flac")])
def test_cover_art_or_video_is_passed_over(form):
    samples, recording = read(encode(pure(440), *form, picture=True))
    assert pitch(samples) == pytest.approx(440, abs=2)
    assert not list(recording.faults.warnings())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"<html>502 Bad Gateway</html>", "not audio.*<html>502"),
        (lambda: wav(pure(440))[:44], "no audio samples"),
        (lambda: wav(pure(440))[:20], "header is damaged"),
        (lambda: encode(None, "matroska", None, picture=True), "no audio track"),
        (lambda: encode(np.r_[pure(440), np.nan], "wav", "pcm_f32le"), "NaN"),
        (lambda: encode(np.r_[pure(440), np.inf], "wav", "pcm_f64le"), "infinite"),
        (lambda: wav(pure(100, rate=500), 500), "500 Hz"),
        (lambda: wav(np.zeros((100, 65))), "65 channels"),
        (lambda: wav(pure(440)).replace(b"\x10\0\0\0\1\0", b"\x10\0\0\0\x34\x12", 1), "codec"),
    ],
)
def test_a_refusal_names_its_cause(make, cause):
    with pytest.raises(BadAudio, match=cause):
        read(make())


@pytest.mark.parametrize("form", [("wav", "pcm_s16le"), ("adts", "aac")])
def test_audio_over_the_limit_is_refused_and_not_cut_short(form):
    with pytest.raises(TooLarge, match="longer than the limit"):
        read(encode(noise(3), *form), max_duration_s=2)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile named.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{path}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_cannot_open_the_file_that_it_names(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo(named := tmp_path / "named.wav")
    (path := tmp_path / "list.m3u8").write_text(playlist.format(path=named))
    writer = threading.Thread(target=lambda: open(named, "wb").close(), daemon=True)
    writer.start()  # blocks until something opens the pipe to read
    with path.open("rb") as file, pytest.raises(BadAudio, match="not audio"):
        Recording(file)
    writer.join(0.1)
    assert writer.is_alive()
    open(named, "rb").close()


def test_a_long_ogg_is_refused_before_any_of_it_is_decoded():
    data = encode(noise(12), "ogg", "flac")
    with pytest.raises(TooLarge):
        Recording(io.BytesIO(data), max_duration_s=10)
    assert read(data, max_duration_s=13)[1].duration_s == 12


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_f32le"])
def test_a_plain_wav_gives_what_ffmpeg_gives(codec, monkeypatch):
    data = encode(noise(17), "wav", codec)
    with monkeypatch.context() as patch:
        patch.delattr("auricle.audio.decode.recording.open_part")
        ours, _ = read(data, 22_050)
    monkeypatch.setattr("auricle.audio.decode.recording.plain_wav", lambda _: None)
    np.testing.assert_array_equal(ours, read(data, 22_050)[0])


def test_a_file_that_gives_less_than_is_asked_for_loses_no_audio():
    class Unbuffered(io.BytesIO):
        def read(self, size=-1):
            return super().read(min(size, 4095))

    data = wav(noise(17))
    with Recording(Unbuffered(data)) as recording:
        samples = np.concatenate(list(recording.blocks(16_000)))
    np.testing.assert_array_equal(samples, read(data)[0])

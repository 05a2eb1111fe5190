"""A time in a reply is the time in a player."""

import io
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from auricle.audio.decode import Piped
from auricle.errors import BadAudio, TooLarge
from tests.audio.encode import encode, timed
from tests.audio.test_decode import pitch, pure, read

RATE = 48_000
FORMS = [
    ("mp4", "aac"),
    ("matroska", "flac"),
    ("webm", "libopus"),
    ("mpegts", "aac"),
    ("mpeg", "mp2"),
    ("flv", "aac"),
    ("ogg", "libopus"),
    ("ogg", "flac"),
]
VIDEOS = FORMS[:5]


def sound(seconds, beep_s=None, rate=RATE):
    """Quiet noise, with a loud beep of 0.2 s."""
    samples = np.random.default_rng(0).normal(0, 0.01, round(seconds * rate))
    if beep_s is not None:
        beep = pure(1000, 0.2, rate)
        samples[round(beep_s * rate) :][: len(beep)] += beep
    return samples


def beeps(samples):
    """When each starts, in seconds."""
    loud = np.flatnonzero(np.abs(samples) > 0.3)
    return (loud[np.diff(loud, prepend=-16_000) > 8000] / 16_000).tolist()


def near(*seconds, within=0.05):
    return pytest.approx(list(seconds), abs=within)


def warned(recording):
    return " ".join(recording.faults.warnings())


def pictures(start_s, end_s):
    return np.arange(start_s, end_s, 0.2)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("gap_s", [0.3, 8])
def test_a_gap_becomes_silence_and_gets_a_warning(form, gap_s):
    samples, recording = read(timed([(0, sound(3, 1)), (3 + gap_s, sound(3, 0.5))], *form))
    assert beeps(samples) == near(1, 3.5 + gap_s)
    assert recording.duration_s == pytest.approx(6 + gap_s, abs=0.06)
    assert (samples == 0).sum() / 16_000 == pytest.approx(gap_s, abs=0.06)
    assert recording.faults.gaps_s == pytest.approx(gap_s, abs=0.03)
    assert recording.faults.first_gap_s == pytest.approx(3, abs=1 if form[0] == "ogg" else 0.1)
    assert "a gap at" in warned(recording)


@pytest.mark.parametrize("form", VIDEOS)
@pytest.mark.parametrize("late_s", [4, 30])
def test_audio_that_starts_after_the_pictures_keeps_its_time(form, late_s):
    data = timed([(late_s, sound(3, 1))], *form, video=pictures(0, late_s + 3))
    samples, recording = read(data)
    assert beeps(samples) == near(late_s + 1)
    assert recording.sample_rate == RATE and "a gap at 0.0 s" in warned(recording)


@pytest.mark.parametrize("form", [*FORMS, ("ogg", "vorbis")])
def test_a_stream_recorded_from_its_middle_starts_at_zero(form):
    samples, recording = read(timed([(40_000, sound(3, 2))], *form, layout="stereo"))
    assert beeps(samples) == near(2) and not warned(recording)


@pytest.mark.parametrize("form", [("mpegts", "aac"), ("mpeg", "mp2")])
def test_a_long_gap_in_a_broadcast_is_real_if_the_pictures_run_on(form):
    data = timed([(0, sound(2)), (30, sound(2, 1))], *form, video=pictures(0, 32))
    assert beeps(read(data)[0]) == near(31)


def test_a_broadcasts_clock_may_wrap():
    samples, recording = read(timed([(2**33 / 90_000 - 2, sound(4, 3))], "mpegts", "aac"))
    assert beeps(samples) == near(3) and not warned(recording)


@pytest.mark.parametrize("video", [False, True])
@pytest.mark.parametrize("starts_s", [(0, 0), (1000, 0), (0, 20), (0, 90_000), (5, 3)])
def test_joined_broadcasts_play_one_after_the_other(starts_s, video):
    data = b"".join(
        timed([(at, sound(2, 1))], "mpegts", "aac", video=pictures(at, at + 2) if video else None)
        for at in starts_s
    )
    samples, recording = read(data)
    assert beeps(samples) == near(1, 3, within=0.1) and "joined" in warned(recording)


@pytest.mark.parametrize(
    ("form", "rate"),
    [
        (("flac", "flac"), 16_000),
        (("mp3", "libmp3lame"), 16_000),
        (("mp3", "libmp3lame"), 48_000),
        (("wav", "pcm_s16le"), 48_000),
    ],
)
def test_joined_files_leave_no_gap(form, rate):
    first = encode(sound(3, 1, 16_000), *form)
    second = encode(sound(3, 1, rate), *form, rate, tags={"title": "long " * 2000})
    samples, recording = read(first + second)
    assert beeps(samples) == near(1, 4, within=0.3) and not recording.faults.gaps


def restamped(shift_s, seconds=8, beep_s=6):
    """Matroska in frames of 20 ms. `shift_s` gives each one's error from its true time."""
    samples = (sound(seconds, beep_s) * 2**15).astype("<i2").reshape(-1, RATE // 50)
    with av.open(buffer := io.BytesIO(), "w", format="matroska") as file:
        stream = file.add_stream("pcm_s16le", RATE, layout="mono")
        for index, frame in enumerate(samples):
            packet = av.Packet(frame.tobytes())
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            # The muxer insists only that decoding times rise.
            packet.dts = index
            packet.pts = max(index, round((index / 50 + shift_s(index / 50)) * 1000))
            file.mux(packet)
    return buffer.getvalue()


def test_an_overlap_is_left_out_so_later_times_are_kept():
    samples, recording = read(restamped(lambda at_s: -1.5 * (at_s >= 4)))
    assert beeps(samples) == near(4.5) and "overlap. 1.5 s" in warned(recording)


@pytest.mark.parametrize(
    "shift_s",
    [
        lambda at_s: 0.06 * np.sin(40 * at_s),
        lambda at_s: 5000 * (3 <= at_s < 3.1),
        lambda at_s: -2 * (3 <= at_s < 3.5),
    ],
    ids=["jitter", "stray ahead", "stray behind"],
)
def test_timestamps_that_come_back_into_line_move_nothing(shift_s):
    samples, recording = read(restamped(shift_s))
    np.testing.assert_array_equal(samples, read(restamped(lambda _: 0))[0])
    assert not warned(recording)


def test_timestamps_that_stand_still_lose_no_audio():
    samples, recording = read(restamped(lambda at_s: -at_s))
    assert beeps(samples) == near(6) and recording.duration_s == 8


@pytest.mark.parametrize("rate", [8000, 22_050])
@pytest.mark.parametrize(
    "form",
    [
        ("mp4", "aac"),
        ("mov", "libmp3lame"),
        ("matroska", "aac"),
        ("matroska", "libmp3lame"),
        ("webm", "vorbis"),
        ("ogg", "vorbis"),
        ("ogg", "flac"),
        ("mpegts", "aac"),
        ("flv", "aac"),
        ("adts", "aac"),
        ("mp3", "libmp3lame"),
    ],
)
def test_priming_and_rounded_timestamps_make_no_gap(form, rate):
    data = timed([(0, sound(12, 11, rate))], *form, rate, layout="stereo")
    with av.open(io.BytesIO(data)) as file:
        decoded = sum(frame.samples for frame in file.decode(audio=0))
    samples, recording = read(data, rate)
    assert len(samples) == decoded and not warned(recording)


@pytest.mark.parametrize("form", [("matroska", "flac"), ("ogg", "libopus"), ("flv", "aac")])
@pytest.mark.parametrize("hours", [20, 500])
def test_a_forged_timestamp_is_refused_before_its_silence_is_made(form, hours):
    data, blocks = timed([(0, sound(2)), (hours * 3600, sound(2))], *form), []
    with pytest.raises(BadAudio, match=f"{hours} hours of gaps"):
        blocks.extend(Piped(io.BytesIO(data)).source())
    assert sum(len(samples) / rate for rate, samples in blocks) < 3


def test_a_gap_counts_towards_the_limit():
    with pytest.raises(TooLarge):
        read(timed([(0, sound(2)), (60, sound(2))], "ogg", "libopus"), max_duration_s=30)


@pytest.mark.parametrize("live", [False, True])
def test_a_chained_ogg_may_change_codec_rate_and_channels(live):
    links = [
        ("libopus", 48_000, "mono"),
        ("libopus", 16_000, "stereo"),
        ("vorbis", 44_100, "stereo"),
        ("vorbis", 44_100, "stereo"),
        ("vorbis", 22_050, "stereo"),
        ("flac", 8000, "mono"),
    ]
    data = b"".join(
        timed([(0, sound(2, 1, rate))], "ogg", codec, rate, layout=layout)
        for codec, rate, layout in links
    )
    file = io.BytesIO(data)
    pipe = SimpleNamespace(read=lambda size: file.read(min(size, 100)), seekable=lambda: False)
    with Piped(pipe if live else file) as recording:
        samples = np.concatenate(list(recording.blocks(16_000)))
    assert beeps(samples) == near(1, 3, 5, 7, 9, 11, within=0.1) and not warned(recording)


def test_a_link_that_is_cut_off_does_not_hide_the_next():
    link = timed([(0, sound(3, 0.5))], "ogg", "libopus")
    assert len(beeps(read(link[:-2000] + link + link[:40] + link)[0])) == 3


@pytest.mark.parametrize(
    "form",
    [
        ("flac", "flac"),
        ("mp3", "libmp3lame"),
        ("adts", "aac"),
        ("ac3", "ac3"),
        ("ogg", "libopus"),
        ("ogg", "vorbis"),
        ("ogg", "flac"),
        ("ipod", "aac"),
        ("mpegts", "aac"),
    ],
)
@pytest.mark.parametrize("junk", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "random"])
def test_a_damaged_stretch_keeps_later_times(form, junk):
    data = bytearray(timed([(0, sound(20, 12))], *form, layout="stereo"))
    start, end = len(data) // 4, len(data) // 2
    data[start:end] = junk(end - start)
    samples, recording = read(bytes(data))
    assert beeps(samples)[-1:] == near(12, within=0.2 if form[0] == "adts" else 0.06)
    assert 4.5 < recording.faults.gaps_s < 7.1 and "lost" in warned(recording)


@pytest.mark.parametrize("codec", ["libopus", "vorbis"])
def test_the_first_ogg_page_after_damage_is_in_its_place(codec):
    data = timed([(0, sound(8, 5.5))], "ogg", codec, layout="stereo")
    pages = data.split(b"OggS")  # nothing, two of headers, and then one for each second
    assert beeps(read(b"OggS".join(pages[:5] + pages[8:]))[0]) == near(5.5)


@pytest.mark.parametrize("form", [("flac", "flac"), ("ogg", "flac"), ("ogg", "libopus")])
def test_damage_to_the_first_seconds_keeps_later_times(form):
    data = bytearray(timed([(0, sound(20, 12))], *form))
    start, end = 20_000 if form[0] == "flac" else 1000, len(data) // 4
    data[start:end] = bytes(end - start)
    assert beeps(read(bytes(data))[0]) == near(12, within=0.1)


def test_zeros_in_place_of_whole_mp3_frames_are_a_gap():
    data = bytearray(encode(sound(10, 8), "mp3", "libmp3lame", RATE))
    with av.open(io.BytesIO(data)) as file:
        places = [packet.pos for packet in file.demux()]
    data[places[100] : places[200]] = bytes(places[200] - places[100])
    assert beeps(read(bytes(data))[0]) == near(8)


@pytest.mark.parametrize("container", ["matroska", "mp4"])
@pytest.mark.parametrize(("default", "hz"), [(None, 440), (0, 440), (1, 880)])
def test_the_default_track_is_read_and_the_others_get_a_warning(container, default, hz):
    with av.open(buffer := io.BytesIO(), "w", format=container) as file:
        streams = [file.add_stream("aac", 16_000, layout="mono") for _ in range(2)]
        if default is not None:
            streams[default].disposition = av.stream.Disposition.default
        for stream, samples in zip(streams, (pure(440), pure(880)), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "flt", "mono")
            frame.sample_rate, frame.pts = 16_000, 0
            file.mux(stream.encode(frame) + stream.encode())
    samples, recording = read(buffer.getvalue())
    assert pitch(samples) == pytest.approx(hz, abs=2)
    assert f"2 audio tracks. Only track {hz // 440}" in warned(recording)


@pytest.mark.parametrize("share", [0.25, 0.26, 0.27, 0.28])
def test_damage_to_a_flac_makes_no_noise(share):
    data = bytearray(encode(sound(20, rate=16_000), "flac", "flac"))
    start, end = round(len(data) * share), len(data) // 2
    data[start:end] = b"\0\1" * ((end - start) // 2) + bytes((end - start) % 2)
    assert np.abs(read(bytes(data))[0]).max() < 0.06

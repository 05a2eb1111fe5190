import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auricle.audio.floor import HOPS
from auricle.audio.windows import sliding
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.errors import BadSetting
from auricle_training.progress import Progress
from auricle_workbench.index import Index
from auricle_workbench.index.embedder import Embedder
from auricle_workbench.index.placing import PART, parts, place
from auricle_workbench.spans import Span
from tests.audio.encode import timed
from tests.makers import noise, scene
from tests.training.sounds import write

KILLED = """
import os, signal, sys
from pathlib import Path
from auricle_workbench.index import Index, store

def die_before_the_second_commit(*paths, calls=[]):
    if calls.append(paths) or len(calls) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

store.sync, store._UNSAVED = die_before_the_second_commit, 100
Index.open([Path(sys.argv[1])], Path(sys.argv[2]), backbone=sys.argv[3])
"""


class Counting(Embedder):
    parts = 0

    def part(self, samples):
        self.parts += 1
        return super().part(samples)


@pytest.fixture(scope="module")
def engine(whisper):
    return Engine(Backbones(whisper), "cpu")


@pytest.fixture
def opened(engine, tmp_path):
    return lambda files, name="index": Index(
        files, tmp_path / name, Counting(engine, 16_000), Progress()
    )


def hisses(folder, count, seconds=4):
    return [write(folder / f"{seed}.wav", noise(seconds, seed=seed)) for seed in range(count)]


def contents(index):
    windows = np.arange(len(index))
    return [index.span(x) for x in windows], index.vectors(windows).tolist()


def rows_on_disk(index, folder):
    (file,) = folder.glob("*/vectors-*")
    return file.stat().st_size / (index.embedder.width + 8)


@settings(max_examples=40, deadline=None)
@given(st.integers(1, 3 * PART * 64), st.integers(100, 40_000))
def test_the_windows_cover_the_audio_and_are_among_those_of_detect(length, block):
    window, samples = 256, noise(length, rate=1)
    blocks = (samples[at : at + block] for at in range(0, length, block))
    hops = [
        number * PART + hop
        for number, part in enumerate(parts(blocks, window))
        for hop in place(part, window)
    ]
    assert hops[0] == 0 and hops[-1] == len(list(sliding([samples], window, HOPS))) - 1
    assert all(0 < step <= HOPS for step in np.diff(hops))


def test_each_sound_lies_in_the_middle_of_a_window():
    starts = np.arange(1, 50, 2.37)
    samples = scene(55, *((900, at, at + 0.6) for at in starts))
    middles = np.array(place(samples, 16_000)) / HOPS + 0.5
    assert np.abs(middles[:, None] - (starts + 0.3)).min(0).max() <= 0.2  # so it is whole
    assert len(middles) < 1.4 * 55


def test_a_window_has_the_vector_of_its_own_audio(opened, tmp_path):
    beeps = [(300 + 40 * at, at, at + 0.5) for at in range(0, 130, 2)]
    index = opened([*hisses(tmp_path, 1), write(tmp_path / "long.wav", scene(130.1, *beeps))])
    windows, embedder = np.arange(len(index))[::-7], index.embedder
    again = embedder.vectors(embedder.features(index.audio(index.span(x)) for x in windows))
    assert np.abs(index.vectors(windows) - again).max() < np.abs(again).max() / 200
    assert index.span(len(index) - 1).end_s == 130.1
    span = Span(tmp_path / "long.wav", 70, 72.1)
    reaching = [x for x in range(len(index)) if index.span(x).overlaps(span)]
    assert list(range(len(index))[index.overlapping(span)]) == reaching


@pytest.mark.parametrize("gap_s", [0, 8])  # a file with a gap cannot seek
def test_audio_is_read_at_a_players_times(opened, tmp_path, gap_s):
    sound, path = scene(40, (900, 32.5, 33)), tmp_path / "video.mkv"
    pieces = (0, sound[:16_000]), (1 + gap_s, sound[(1 + gap_s) * 16_000 :])
    path.write_bytes(timed(pieces, "matroska", "flac", 16_000))
    index = opened([path])
    assert index.audio(Span(path, 32, 34)) == pytest.approx(sound[512_000:544_000], abs=1e-3)
    assert len(index.audio(Span(path, 39, np.inf))) == pytest.approx(16_000, abs=16)


def test_only_new_audio_is_embedded(opened, tmp_path):
    files = hisses(tmp_path / "night", 3)
    assert opened(files).embedder.parts == 3
    assert opened(files).embedder.parts == 0
    before = files[0].stat()
    write(files[0], noise(4, seed=7))  # with its size and its time as they were
    os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    files[1] = files[1].rename(tmp_path / "night/moved.wav")
    files.append(shutil.copy(files[2], tmp_path / "copy.wav"))
    index = opened(files)
    assert index.embedder.parts == 1
    assert contents(index) == contents(opened(files, "fresh"))


def test_deleted_files_give_their_room_back_and_disturb_no_reader(opened, tmp_path):
    files = hisses(tmp_path / "night", 5)
    first = opened(files)
    expected = contents(first)
    assert len(opened(files[:1])) < rows_on_disk(first, tmp_path / "index") == len(first)
    for file in files[:4]:
        file.unlink()
    second = opened(files[4:])
    assert rows_on_disk(second, tmp_path / "index") == len(second)
    assert contents(second) == contents(opened(files[4:], "fresh"))
    assert contents(first) == expected


def test_files_on_an_unplugged_disk_are_not_forgotten(opened, tmp_path):
    files = hisses(tmp_path / "disk", 2)
    opened(files)
    (tmp_path / "disk").rename(tmp_path / "away")
    opened([write(tmp_path / "other/hiss.wav", noise(seed=9))])
    (tmp_path / "away").rename(tmp_path / "disk")
    assert opened(files).embedder.parts == 0


def test_it_resumes_inside_a_file_after_a_kill(opened, whisper, tmp_path):
    (path,) = hisses(tmp_path, 1, 290)
    line = [sys.executable, "-c", KILLED, path, tmp_path / "index", whisper.folder]
    assert subprocess.run(line).returncode == -signal.SIGKILL
    resumed, fresh = opened([path]), opened([path], "fresh")
    assert (resumed.embedder.parts, fresh.embedder.parts) == (3, 5)
    assert contents(resumed) == contents(fresh)
    assert rows_on_disk(resumed, tmp_path / "index") == len(resumed)


def test_two_can_index_at_once(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("auricle_workbench.index.store._UNSAVED", 1)
    files = hisses(tmp_path, 8)
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(opened, [files, files[::-1]])
    assert contents(one) == contents(opened(files, "fresh"))
    assert contents(other) == contents(opened(files[::-1], "fresh"))


def test_a_bad_file_is_left_out_with_its_reason(opened, tmp_path):
    text, empty, gone, pipe = (tmp_path / f"{x}.wav" for x in ("text", "empty", "gone", "pipe"))
    text.write_text("not audio")
    empty.touch()
    os.mkfifo(pipe)
    good = write(tmp_path / os.fsdecode(b"caf\xe9.wav"), noise())
    for _ in range(2):
        index = opened([text, empty, gone, pipe, good])
        assert [file.path for file in index.files] == [good]
        reasons = {text: "not audio", empty: "is empty", gone: "No such file", pipe: "a pipe"}
        assert all(reason in index.problems[path] for path, reason in reasons.items())


def test_a_file_that_is_still_being_written_waits(opened, tmp_path, monkeypatch):
    (path,) = hisses(tmp_path, 1)
    complete = path.read_bytes()

    def growing(blocks, window):
        yield from parts(blocks, window)
        path.write_bytes(complete + complete)

    with monkeypatch.context() as patch:
        patch.setattr("auricle_workbench.index.update.parts", growing)
        assert "changed while" in opened([path]).problems[path]
    path.write_bytes(complete)
    assert opened([path]).embedder.parts == 1


@pytest.mark.parametrize("name", ["vectors-0", "catalogue.sqlite"])
def test_a_damaged_index_says_what_to_delete(opened, tmp_path, name):
    files = hisses(tmp_path, 1)
    opened(files)
    (file,) = tmp_path.glob(f"index/*/{name}")
    file.write_bytes(b"damaged " * 20)
    with pytest.raises(BadSetting, match=f"damaged .* Delete {file.parent}"):
        opened(files)


def test_a_full_disk_is_not_blamed_on_a_recording(opened, tmp_path, monkeypatch):
    def full(*paths):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("auricle_workbench.index.store.sync", full)
    with pytest.raises(BadSetting, match=r"No space left.*--index"):
        opened(hisses(tmp_path, 1))

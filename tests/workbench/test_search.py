import json
import os

import numpy as np
import pytest

from auricle.errors import BadAudio
from auricle_training.progress import Progress
from auricle_workbench.index import Index
from auricle_workbench.search import search
from auricle_workbench.spans import Span
from tests.makers import noise, scene, tone, wav
from tests.servers import auricle
from tests.training.sounds import write
from tests.workbench.beeps import PITCHES, example, held, planted


@pytest.fixture
def opened(whisper, tmp_path):
    return lambda files, **options: Index.open(
        files, tmp_path / "index", backbone=str(whisper.folder), **options
    )


def test_the_command_prints_each_moment_once_and_names_a_bad_file(whisper, tmp_path):
    _, truth = planted(folder := tmp_path / "night", 3)
    (folder / "broken.wav").write_text("not audio")
    clip, given = example(tmp_path / "clip.wav", "middle").file, os.path.relpath(folder)
    flags = "--top", "30", "--json", "--index", tmp_path / "index", "--backbone", whisper.folder
    done = auricle("search", clip, given, *flags)
    assert done.returncode == 1 and f"{given}/broken.wav: The file is not audio" in done.stderr
    hits = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(hits) == 30 and list(hits[0]) == ["file", "start_s", "end_s", "score"]
    assert all(os.path.dirname(hit["file"]) == given for hit in hits)
    assert hits == sorted(hits, key=lambda hit: -hit["score"])
    spans = [Span(folder / os.path.basename(x["file"]), x["start_s"], x["end_s"]) for x in hits]
    assert [held(span, truth) == "middle" for span in spans] == [True] * 10 + [False] * 20
    assert all(sum(map(span.overlaps, spans)) == 1 for span in spans)


def test_quiet_around_the_example_changes_nothing(opened, tmp_path):
    index, tight = opened(planted(tmp_path, 2)[0]), example(tmp_path / "tight.wav", "low")
    loose = write(tmp_path / "loose.wav", scene(6, (PITCHES["low"], 4, 4.4)))
    found = [{hit.span for hit in search(index, x, 7)} for x in (tight, Span(loose, 0, np.inf))]
    assert found[0] == found[1]


def test_a_box_hears_only_its_band(opened, tmp_path):
    files, truth = planted(tmp_path, 2)
    index, chord = opened(files), write(tmp_path / "chord.wav", (tone(600) + tone(4000))[:6400] / 2)
    for name, band in {"low": (400, 900), "high": (3000, 5000)}.items():
        hits = search(index, Span(chord, 0, 0.4, band), 5)
        assert [held(hit.span, truth) for hit in hits] == [name] * 5


def test_a_long_example_finds_a_long_sound_as_one_hit(opened, tmp_path):
    path = write(tmp_path / "night.wav", scene(40, (600, 5, 5.9), (600, 20, 24), (4000, 30, 34)))
    first, second = search(opened([path]), example(tmp_path / "long.wav", "low", 4), 2)
    assert first.span.start_s == pytest.approx(20, abs=0.8)
    assert first.span.end_s == pytest.approx(24, abs=0.8)
    assert not first.span.overlaps(second.span)


def test_an_ultrasonic_example_gets_an_index_that_can_hear_it(opened, tmp_path):
    rate, path, clip = 96_000, tmp_path / "bats.wav", tmp_path / "call.wav"
    path.write_bytes(wav(scene(12, (40_000, 3, 3.3), (25_000, 8, 8.3), rate=rate), rate))
    clip.write_bytes(wav(tone(25_000, 0.3, rate), rate))
    call = Span(clip, 0, np.inf)
    index = opened([path], example=call)
    (hit,) = search(index, call, 1)
    assert hit.span.start_s <= 8 and hit.span.end_s >= 8.3
    low = example(tmp_path / "low.wav", "low")
    assert index.suited_to([low, call], Progress()) is index
    assert len(list((tmp_path / "index").iterdir())) == 1  # none was made for the low one
    assert opened([path]).suited_to([call], Progress()).embedder.rate == index.embedder.rate == rate


def test_a_single_short_recording_can_match(opened, tmp_path):
    clip = example(tmp_path / "clip.wav", "low", 0.9)
    (hit,) = search(opened([clip.file]), clip, 10)
    assert hit.span == Span(clip.file, 0, 0.9) and hit.score > 0


def test_silence_gives_no_hit_and_is_no_example(opened, tmp_path):
    silent = write(tmp_path / "silent.wav", np.zeros(48_000))
    assert search(opened([silent]), example(tmp_path / "clip.wav", "low"), 10) == []
    with pytest.raises(BadAudio, match="holds no sound"):
        search(opened([write(tmp_path / "hiss.wav", noise(3))]), Span(silent, 0, np.inf), 10)

"""Tasks with the same frozen branch get its features once."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from auricle import Local
from auricle.analysis import classify
from auricle.audio.presets import fast_front_end
from auricle.task.head import Head
from tests.makers import BEEPS, LOW, random_joined, random_task, scene, wav

CLIP = wav(scene(20, (700, 9, 9.5), rate=22_050), 22_050)
PCM = wav(scene(4))[44:]  # 13 windows


@pytest.fixture(scope="module")
def local(backbone, whisper, tmp_path_factory):
    local = Local(tmp_path_factory.mktemp("store"), backbone=[backbone, whisper])
    profile = replace(whisper.profile(), loud=True)
    own = {"front_end": whisper.front_end(1, 16_000), "profile": profile}
    louder = fast_front_end(16_000, 1).model_copy(update={"level": "kept"})
    for file in [
        *(random_task(whisper, f"head{n}", n, kind="linear", **own) for n in range(3)),
        *(
            random_joined(backbone, whisper, f"joined{n}", n, pooling="statistics")
            for n in range(2)
        ),
        random_task(backbone, "vit", kind="linear"),
        random_task(backbone, "kept", kind="linear", front_end=louder),
        random_task(backbone, "long", kind="linear", front_end=fast_front_end(16_000, 2)),
    ]:
        local.publish(file.to_bytes())
    return local


@pytest.fixture
def rows(local, monkeypatch):
    """How many windows each backbone has run."""
    counts, submit = Counter(), local.engine.scheduler.submit

    def counting(graph, rows, ticket):
        counts[local.engine.backbones[graph.backbone].name] += len(rows)
        return submit(graph, rows, ticket)

    monkeypatch.setattr(local.engine.scheduler, "submit", counting)
    return counts


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        (["head0", "head1", "head2"], {"whispering": 20}),
        (["joined0", "head0", "joined1"], {"whispering": 20, "tiny": 40}),
        (["vit", "kept", "long"], {"tiny": 50}),
    ],
    ids=["heads", "the frozen half of joined tasks", "not across front ends"],
)
def test_a_recording_shares_passes_and_changes_no_score(local, rows, tasks, expected):
    together = [outcome.result for outcome in local.classify_many(CLIP, tasks)]
    assert rows == expected
    assert together == [local.classify(CLIP, task) for task in tasks]


def test_silent_windows_keep_their_places_among_those_scored_together(local):
    samples, tasks = scene(40), ["head0", "head1"]
    samples[3 * 16_000 : 5 * 16_000] = samples[14 * 16_000 : 34 * 16_000] = 0

    together = [outcome.result for outcome in local.classify_many(wav(samples), tasks)]

    silent = [x.start_s for x in together[1].segments if not x.predictions]
    assert silent == [3, 4, *range(14, 34)]
    assert together == [local.classify(wav(samples), task) for task in tasks]


def test_shared_features_take_their_room_once(local, whisper, monkeypatch):
    runs, real = [], Head.score_together

    def counting(head, features, loudness):
        runs.append(len(features))
        return real(head, features, loudness)

    tasks = ["head0", "head1", "head2"]
    local.classify_many(CLIP, tasks)  # loading scores a window too
    profile = replace(whisper.profile(), loud=True)
    features = random_task(whisper, kind="linear", profile=profile).head().features
    monkeypatch.setattr(classify, "VALUES_AT_ONCE", 10 * (16_000 + features))
    monkeypatch.setattr(Head, "score_together", counting)

    local.classify_many(CLIP, tasks)

    assert runs == [10] * 6


def test_a_recording_is_resampled_once_for_a_rate_and_cut_once_for_a_window(local, monkeypatch):
    calls = []
    for name in "Resampler", "Cutter":
        step = getattr(classify, name)
        monkeypatch.setattr(classify, name, lambda n, step=step: calls.append(n) or step(n))
    local.classify_many(CLIP, ["head0", "vit", "long", "joined0"])
    assert sorted(calls) == [16_000, 16_000, 32_000]


def test_a_stream_shares_passes(local, rows):
    list(local.stream([PCM], ["head0", "joined0", "head1"], sample_rate=16_000, keep_steady=True))
    assert rows == {"whispering": 13, "tiny": 13}


def test_a_swap_in_a_stream_disturbs_no_other_task_and_passes_stay_shared(local, rows, beeps):
    audio = wav(scene(8, (BEEPS[LOW], 3.8, 4.4), (BEEPS[LOW], 6.5, 6.9)))[44:]
    for task in "steady", "swapped":
        local.publish(beeps, task)

    def chunks():
        yield audio[:131_200]  # 4.1 s
        local.publish(beeps.replace(b"beeps", b"boops"), "swapped")
        rows.clear()
        yield audio[131_200:]

    stream = partial(local.stream, sample_rate=16_000, keep_steady=True)
    messages = list(stream(chunks(), ["swapped", "steady"]))
    assert rows.total() == 16 + 1  # and the old version's last, short window
    alone = list(stream([audio], "steady"))
    assert [x for x in messages if x.task == "steady"] == alone
    ours = [x for x in messages if x.task == "swapped"]
    windows = [(x.version, x.start_s, x.end_s) for x in ours if x.type == "window"]
    assert windows[12:15] == [(1, 3, 4), (1, 3.25, 4.1), (2, 3.25, 4.25)]
    ours, theirs = ([x for x in each if x.type == "event"][-1] for each in (ours, alone))
    assert (ours.version, ours.start_s, ours.end_s) == (2, theirs.start_s, theirs.end_s)

import numpy as np
import pytest

from auricle.audio.windows import Window
from auricle_training.learn.choose.negatives import has_negatives, mine_negatives
from auricle_training.learn.features import Features
from auricle_training.learn.fit import HeldOut, Run, fit_classifier
from auricle_training.prepare.split import FOLDS
from auricle_training.prepare.variations import _overlapped, add_overlaps, add_speeds, isolated
from tests.makers import noise, scene, tone
from tests.training.sounds import BEEPS, annotate, beep, write

RATE = 16_000


@pytest.fixture
def mined(plan, folder, engine, said, tmp_path):
    """The windows that mining adds from these negatives."""

    def mined(*negatives):
        paths = [write(tmp_path / f"other/{n}.wav", x) for n, x in enumerate(negatives)]
        made = plan(folder(BEEPS), negatives=tuple(paths))
        run, before = Run(made, Features(engine), tmp_path, said), len(made.examples.windows)
        count = mine_negatives(run, fit_classifier(run, made.branches, made.learned, range(FOLDS)))
        added = np.arange(before, len(made.examples.windows))
        assert len(added) == count
        assert made.targets(added)[:, [x.background for x in made.labels]].all()
        return list(made.examples.samples(added))

    return mined


def peak_hz(samples):
    return np.abs(np.fft.rfft(samples, RATE)).argmax()


def test_mining_finds_the_sound_that_is_like_a_label(mined):
    lookalike = np.concatenate([noise(6), beep(2900)(0), beep(2900)(1), noise(6, seed=1)])

    found = mined(lookalike, *(noise(6, seed=seed) for seed in range(2, 8)))

    assert sum(abs(peak_hz(samples) - 2900) < 30 for samples in found) >= 4


def test_mining_adds_at_most_half_as_many_windows_as_are_labelled(mined):
    labelled = 2 * 12 * 4  # each clip, a crop and two mixes

    found = mined(np.concatenate([beep(3000)(seed) for seed in range(40)]), noise(60))

    assert len(found) == labelled // 2


def test_a_labelled_clips_copies_at_other_speeds_are_also_laid_over_negatives(
    plan, folder, tmp_path
):
    made = plan(folder(BEEPS), negatives=(write(tmp_path / "hum.wav", beep(7000, seconds=4)(0)),))
    examples, before = made.examples, len(made.examples.windows)

    add_speeds(examples, made.sides.train, 0)

    added = np.arange(before, len(examples.windows))
    spectra = [np.abs(np.fft.rfft(x)) for x in examples.samples(added)]
    humming = np.array([x[7000] > 0.03 * x.max() for x in spectra])
    labelled = ~np.array(examples.stretches)[examples.table.clip[added]]
    assert labelled.sum() == 4 * 24 and humming[labelled].sum() == 2 * 24
    assert not {x[:6000].argmax() for x in np.array(spectra)[labelled]} & {300, 3000}


def test_an_overlap_is_a_fainter_clip_of_the_same_fold(plan, folder, tmp_path):
    def own_pitch(seed):
        return tone(500 + 20 * seed, 1)

    sounds = {"a": own_pitch, "b": own_pitch, "background": own_pitch}
    made = plan(folder(sounds, 15), negatives=(write(tmp_path / "hiss.wav", noise(4)),))
    examples, before = made.examples, len(made.examples.windows)
    served = examples.served(made.whole_events)
    pitches = {examples.windows[x].clip: peak_hz(*examples.samples([x])) for x in served}

    add_overlaps(examples, made.whole_events, made.sides.fold, 0)

    added, fainter = np.arange(before, len(examples.windows)), []
    assert not made.targets(added)[:, [x.background for x in made.labels]].any()
    for clip, samples in zip(examples.table.clip[added], examples.samples(added), strict=True):
        spectrum = np.abs(np.fft.rfft(samples, RATE))
        levels = {x: 20 * np.log10(spectrum[hz] / spectrum.max()) for x, hz in pitches.items()}
        assert levels.pop(clip) == 0
        fainter += [(clip, other, db) for other, db in levels.items() if db > -30]
    assert len(added) == 30 and len(fainter) > 15  # a clip may draw itself
    for clip, other, db in fainter:
        assert made.sides.fold[clip] == made.sides.fold[other] and -25.1 < db < -7.9


def test_a_click_under_a_steady_sound_stays_under_it_at_its_loudest():
    steady, click = tone(500, 5), np.pad(tone(3000, 0.25), (0, 76_000))
    for seed in range(20):
        under = _overlapped(steady, click, np.random.default_rng(seed)) - steady
        assert 0 < Window.of(under).loudness < 10**-0.79 * Window.of(steady).loudness


def test_an_annotated_event_stays_in_one_piece_at_other_speeds(plan, tmp_path):
    spans = [(start, start + 0.6, "call") for start in range(3, 60, 4)]
    for seed in range(3):
        calls = scene(62, *((700, start, end) for start, end, _ in spans), seed=seed)
        annotate(tmp_path / f"recordings/{seed}.wav", calls, spans)
    made = plan(tmp_path / "recordings", window_s=1)
    examples, before = made.examples, len(made.examples.windows)

    add_speeds(examples, made.sides.train, 0)

    added = np.arange(before, len(examples.windows))
    events = added[~np.array(examples.stretches)[examples.table.clip[added]]]
    clean = events[np.arange(len(events)) % 4 < 2]  # each two copies are followed by their mixes
    powers = np.array([x.reshape(20, -1).var(1) for x in examples.samples(clean)])
    loud = powers > 0.1 * powers.max(1, keepdims=True)
    onsets = (np.diff(loud.astype(int), prepend=0) > 0).sum(1)
    assert len(clean) == 90 and (onsets == 1).mean() > 0.85


def test_labelled_clips_alone_have_nothing_to_mine(plan, folder):
    assert not has_negatives(plan(folder(BEEPS)))


def test_an_isolated_part_keeps_a_loud_stretch_and_lowers_the_rest():
    samples = noise(1)

    part = isolated(samples, np.random.default_rng(0))

    gains = np.abs(part) / np.abs(samples - samples.mean())
    assert 0.2 <= np.mean(gains > 0.999) <= 0.71
    assert gains.min() < 0.18


def test_a_task_that_makes_no_mistake_on_negatives_doubts_fewer_of_its_own_sounds(
    run, folder, hear, tmp_path
):
    paths = tuple(write(tmp_path / f"other/{n}.wav", noise(6, seed=n)) for n in range(5))
    file = run(folder(BEEPS), method="linear", negatives=paths)

    noisier = [beep(300)(seed) + noise(level=0.1, seed=seed) for seed in range(900, 910)]

    assert {(x.label, x.status) for x in (hear(file, x) for x in noisier)} == {("low", "ok")}
    assert file.manifest.max_distance > 0.5


def hums(count, seed):
    """A second of each of some pitches between the labels'."""
    pitches = np.random.default_rng(seed).uniform(600, 2000, count)
    return np.concatenate([tone(hz, hiss=0.2, seed=seed) for hz in pitches])


def clean(hz):
    return lambda seed: tone(hz + seed / 10, hiss=0.002, seed=seed)


def test_a_task_stands_behind_its_sounds_over_the_negatives(run, folder, hear, tmp_path):
    only = write(tmp_path / "other.wav", hums(30, seed=0))
    clips = folder({"high": clean(3000), "low": clean(300)})
    file = run(clips, method="linear", negatives=(only,))

    replies = [hear(file, clean(300)(seed) + 0.1 * hums(1, seed)) for seed in range(112, 132)]

    assert sum((x.label, x.status) == ("low", "ok") for x in replies) >= 17
    # Background is a right answer too, but some of these must be stopped by the limits.
    others = [noise(), *(clean(hz)(0) for hz in (600, 1500, 5000, 7000))]
    statuses = {hear(file, sound).status for sound in others}
    assert "uncertain" in statuses and "ok" not in statuses


def test_a_head_that_learnt_no_negatives_has_no_say_on_sounds_over_them(run, folder, tmp_path):
    only = write(tmp_path / "other.wav", noise(30))

    file = run(folder(BEEPS), method="linear", negatives=(only,))

    assert file.manifest.max_distance < 0.95  # to that head, they are unrelated to any label


def test_one_file_of_negatives_loosens_a_limit_only_by_the_mixes(
    run, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(HeldOut, "mixed", HeldOut.judged)  # so the clean clips alone set it
    only = write(tmp_path / "other.wav", noise(30))

    file = run(folder(BEEPS), method="linear", negatives=(only,))

    assert file.manifest.max_distance < 0.5


def test_two_windows_must_agree_in_a_task_from_clips_and_negatives(run, folder, tmp_path):
    clips, only = folder(BEEPS), write(tmp_path / "other.wav", noise(10))

    plain, wary = (run(clips, method="linear", negatives=x).manifest for x in ((), (only,)))

    assert [x.event_rules("low").min_windows for x in (plain, wary)] == [None, 2]


def test_a_recording_with_no_annotation_is_mined(plan, engine, said, tmp_path):
    header = "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
    for number in range(5):
        write(tmp_path / f"field/{number}.wav", beep(3000)(number))
        (tmp_path / f"field/{number}.Table.1.selections.txt").write_text(header + "1\t0\t1\towl\n")
        lookalike = np.concatenate([noise(2, seed=number), beep(2900)(number), noise(2)])
        write(tmp_path / f"field/empty{number}.wav", lookalike)
        (tmp_path / f"field/empty{number}.Table.1.selections.txt").write_text(header)
    made = plan(tmp_path / "field")
    run = Run(made, Features(engine), tmp_path, said)

    assert mine_negatives(run, fit_classifier(run, made.branches, made.learned, range(FOLDS)))

import json
import math
from pathlib import Path

import numpy as np
import pytest

from auricle import Local, Task
from auricle.analysis.votes import Basis, Hop, Vote
from auricle.api.operating_point import EventRequest, EventRules
from auricle.api.replies import Event
from auricle.audio.floor import STEP
from auricle.task.file import TaskFile
from auricle.task.head import Scored
from auricle.task.manifest import Evidence, Int8Record, Label
from auricle_training.data.clips import Clip
from auricle_training.data.read import read_data
from auricle_training.measure.events.counts import Counts
from auricle_training.measure.events.curves import Curves, measure_events
from auricle_training.measure.events.rules import refine_rules, rules_from_annotations, with_rules
from auricle_training.measure.events.sweep import Tally
from auricle_training.measure.events.truth import Annotated, annotated
from auricle_training.measure.events.tune import Goal, Tuned, choose_threshold, tuned_file
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from tests.makers import BEEPS, LOW, random_task, scene, tone, wav
from tests.servers import auricle
from tests.training.conftest import Transcript

PATH = Path("night.wav")
EVERYTHING = [(0, math.inf)]


def events(label, spans):
    return [Event(label=label, score=0.9, start_s=a, end_s=b, status="ok") for a, b in spans]


def record(folder, count, seed, unmarked=0):
    """Recordings of calls 0.6 s apart. The first `unmarked` have a call that nobody marked."""
    folder.mkdir()
    for number in range(count):
        random = np.random.default_rng([seed, number])
        starts = random.uniform(2, 4) + 0.9 * np.arange(6)
        calls = [(BEEPS[LOW], start, start + 0.3) for start in starts]
        extra = [(BEEPS[LOW], 10.5, 10.8)] * (number < unmarked)
        (folder / f"{number}.wav").write_bytes(
            wav(scene(12, *calls, *extra, seed=100 * seed + number))
        )
        rows = (f"{a:.3f}\t{b:.3f}\t{LOW}\n" for _, a, b in calls)
        (folder / f"{number}.txt").write_text("".join(rows))
    return folder


@pytest.fixture(scope="module")
def trained(backbone, tmp_path_factory):
    folder, said = tmp_path_factory.mktemp("calls"), Transcript()
    options = Options("calls", method="linear", backbone=str(backbone.folder))
    data = read_data(record(folder / "train", 5, seed=1, unmarked=1))
    train(data, options, folder / "calls.safetensors", said)
    record(folder / "other", 3, seed=2)
    return folder, said.text


@pytest.mark.parametrize("seed", range(20))
def test_precision_and_recall_are_those_of_mir_eval(seed):
    """Spans of 1 s overlap just when their onsets are within 1 s, which is its rule for a match."""
    transcription = pytest.importorskip("mir_eval.transcription")
    random, pitches = np.random.default_rng(seed), {"a": 220.0, "b": 440.0}

    def spans():
        starts = np.cumsum(1 + random.exponential(0.8, random.integers(5, 30))).round(3)
        return [(start, start + 1) for start in (starts + random.uniform(0, 1e-3)).tolist()]

    def notes(by_label):
        return (
            np.concatenate(list(by_label.values())),
            np.array([pitches[label] for label, own in by_label.items() for _ in own]),
        )

    truth, found = ({label: spans() for label in pitches} for _ in range(2))
    tally = Tally()
    tally.add(
        Annotated(PATH, truth, EVERYTHING), events("a", found["a"]) + events("b", found["b"]), 99
    )
    ours = tally.total.figures(tally.hours)
    *theirs, _ = transcription.precision_recall_f1_overlap(
        *notes(truth), *notes(found), onset_tolerance=1, offset_ratio=None
    )
    assert [ours["precision"], ours["recall"], ours["f1"]] == pytest.approx(theirs)


def test_one_event_over_many_calls_finds_one_and_a_call_in_pieces_is_also_false():
    tally = Tally()
    truth = {"a": [(0, 1), (2, 3), (4, 5)], "b": [(10, 20)]}
    found = events("a", [(0, 5)]) + events("b", [(10, 12), (15, 16)])
    tally.add(Annotated(PATH, truth, EVERYTHING), found, 1800)
    assert tally.counts == {"a": Counts(3, 1, 0, 3, 3), "b": Counts(1, 1, 1, 10, 3)}
    figures = tally.counts["b"].figures(tally.hours)
    rate = [figures[f"false_alarms_per_hour{end}"] for end in ("", "_low", "_high")]
    assert rate == pytest.approx(
        [2, 2 * 0.0253, 2 * 5.572], rel=1e-3
    )  # Garwood's, for a count of 1


def test_only_labelled_audio_is_judged_and_a_whole_clip_counts_once(backbone):
    spans = ("a", 0, 3), ("a", 3, 6), ("background", 6, 36)
    clips = [Clip(PATH, (x,), a, b) for x, a, b in spans] + [Clip(Path("clip.wav"), ("b",))]
    night, clip = annotated(clips, random_task(backbone).head())
    tally = Tally()
    tally.add(night, events("a", [(1, 5), (20, 21), (50, 51)]), 60)
    tally.add(clip, events("b", [(0, 1), (3, 4)]), 36)
    assert (tally.total.annotated, tally.total.found, tally.total.false_alarms) == (2, 2, 1)
    assert tally.hours == pytest.approx(0.02)


def test_each_label_gets_rules_from_its_own_annotations():
    truth = {"call": [(n, n + 0.4) for n in range(9)], "drone": [(0, 60), (100, math.inf)]}
    rules = rules_from_annotations([Annotated(PATH, truth, EVERYTHING)], 2).labels
    assert 0.1 < rules["call"].max_gap_s < 0.4 and rules["call"].min_duration_s < 0.2
    assert rules["drone"].max_gap_s == 2


def test_a_band_that_would_lose_calls_is_not_kept(backbone):
    """One call in thirty is high, and comes just after a low one."""
    file, sure = random_task(backbone), Scored(np.array([1.0, 0, 0]), 0, 1)

    def bands(high):
        sound, starts = np.zeros((30 * 3 * STEP, 16)), range(0, 30 * 3 * STEP, 3 * STEP)
        for start in starts:
            sound[start : start + STEP, 12 if start in high else 2] = 1
        vote = Vote(sure.scores, Basis.SOUND, [sure] * 4, 4)
        hops = [Hop(x, sound[x : x + STEP], vote, 30) for x in range(0, len(sound), STEP)]
        truth = Annotated(PATH, {"a": [(x / 32, (x + STEP) / 32) for x in starts]}, EVERYTHING)
        return refine_rules(file, rules_from_annotations([truth], 1), [(truth, hops)]).bands_hz

    assert bands(high=[]).keys() == {"a"}
    assert bands(high=[3 * STEP]) == {}


def test_training_leads_with_the_events_that_other_recordings_give(trained, backbone, tmp_path):
    folder, said = trained
    local = Local(tmp_path, backbone=str(backbone.folder))
    local.publish(folder / "calls.safetensors")
    file = TaskFile.from_bytes(local.download("calls"))
    clips = read_data(folder / "other").clips
    curves = measure_events(
        local.engine, local.engine.load(file), clips, EventRequest(), Progress()
    )
    served = [local.detect(path, "calls").events for path in (folder / "other").glob("*.wav")]
    assert sum(map(len, served)) == curves.own.total.reported
    own = file.manifest.evidence.events
    assert curves.own.total.f1 >= 0.9 and own["f1"] == pytest.approx(curves.own.total.f1, abs=0.1)
    assert own["annotated"] == 30 and said.index("Events: F1") < said.rindex("ccuracy")


def test_a_sound_of_another_pitch_does_not_join_two_calls(trained, backbone):
    file = TaskFile.from_bytes((trained[0] / "calls.safetensors").read_bytes())
    rules = file.manifest.events
    low_hz, high_hz = rules.bands_hz[LOW]
    assert 300 < low_hz < BEEPS[LOW] < high_hz < 1200

    samples = scene(8, (BEEPS[LOW], 4, 4.3), (BEEPS[LOW], 4.9, 5.2))
    samples[68_800:78_400] += tone(3000, 0.6, level=0.2, hiss=0)  # between them, 8 dB under

    def starts(file):
        task = Task(file.to_bytes(), backbone=backbone.folder)
        found = task.detect(samples, sample_rate=16_000, keep_uncertain=True)
        return [event.start_s for event in found.events]

    assert starts(file) == pytest.approx([4, 4.9], abs=0.1)
    without = with_rules(file, rules.model_copy(update={"bands_hz": {}}))
    assert starts(without) != starts(file)


def test_the_report_draws_the_curves_and_plays_the_call_that_was_not_annotated(trained):
    page = (trained[0] / "calls.html").read_text()
    alarms = page.split("<h2>False alarms</h2>")[1].split("<h2>")[0]
    assert "0.wav" in alarms and "data:audio/wav;base64,UklGR" in alarms
    assert "&lt;b&gt;x&lt;/b&gt;: precision and recall" in page and LOW not in page


def test_a_reviews_hits_give_no_rate_of_false_alarms_and_no_rules(trained, backbone, tmp_path):
    rows = ["file,start,end,label,review_asked"]
    for path in sorted((trained[0] / "train").glob("*.wav")):
        start = float(path.with_suffix(".txt").read_text().split()[0]) - 0.35
        rows += f"{path},{start:.2f},{start + 1:.2f},call,call", f"{path},0,1,background,call"
    (table := tmp_path / "labels.csv").write_text("\n".join(rows))
    out, said = tmp_path / "calls.safetensors", Transcript()
    options = Options("calls", method="linear", backbone=str(backbone.folder))
    manifest = train(read_data(table), options, out, said).manifest
    assert "an hour" not in said.text + out.with_suffix(".html").read_text()
    assert "say little of whole recordings" in said.text and "review" in manifest.evidence.split
    assert not manifest.evidence.events and not manifest.events.labels

    flags = out, table, "--backbone", backbone.folder
    refused = auricle("tune", *flags, "--max-false-alarms", 1, "--out", tmp_path / "tuned")
    assert refused.returncode == 1 and "no fair sample" in refused.stderr
    (negative := tmp_path / "n.wav").write_bytes(wav(scene(36)))
    done = auricle("eval", *flags, "--negatives", negative, "--json")
    assert json.loads(done.stdout)["overall"]["hours"] == pytest.approx(0.01)
    assert "Left out 10 hits" in done.stderr


def test_eval_and_tune_as_commands(trained, backbone, tmp_path):
    def run(*arguments):
        return auricle(*arguments, "--backbone", backbone.folder)

    task, data = trained[0] / "calls.safetensors", trained[0] / "other"
    (negative := tmp_path / "n.wav").write_bytes(wav(scene(36, (BEEPS[LOW], 9, 9.3))))
    result = json.loads(run("eval", task, data, "--negatives", negative, "--json").stdout)
    assert result["overall"]["hours"] == pytest.approx(0.02)
    assert result["false_alarms_per_hour"][LOW] >= 50 and result["recall"][LOW] >= 0.9
    curve = result["labels"][LOW]["curve"]
    assert curve[0]["recall"] > curve[-1]["recall"]

    out = tmp_path / "tuned.safetensors"
    done = run("tune", task, data, "--min-precision", 0.9, "--max-gap", 0.25, "--out", out)
    assert done.returncode == 0 and "too few" in done.stderr and "35 events" in done.stderr
    assert TaskFile.from_bytes(out.read_bytes()).manifest.event_rules(LOW).max_gap_s == 0.25
    found = run("detect", data / "0.wav", "--task", out)  # which runs its self-check
    assert len(found.stdout.splitlines()) == 6
    assert "one of" in run("tune", task, data, "--out", out).stderr


@pytest.mark.parametrize(
    ("goal", "scale", "threshold", "verdict"),
    [
        (Goal(min_precision=0.9), 100, 0.7, "shown"),
        (Goal(min_precision=0.9), 10, 0.9, "shown"),
        (Goal(min_precision=0.9), 1, 0.9, "likely"),
        (Goal(min_precision=0.995), 100, 0.9, "missed"),
        (Goal(max_false_alarms=4), 100, 0.7, "shown"),
        (Goal(max_false_alarms=1), 1, 0.9, "likely"),
    ],
)
def test_a_threshold_is_the_one_whose_interval_meets_the_goal(goal, scale, threshold, verdict):
    def tally(found, false):
        counts = Counts(40 * scale, round(found * scale), round(false * scale))
        return Tally(hours=scale, counts={"a": counts})

    across = {0.5: tally(38, 10), 0.7: tally(34, 3), 0.9: tally(30, 0.4)}
    label = Label(name="a", threshold=0.5)
    tuned = choose_threshold(label, Curves([label], across[0.5], across), goal)
    assert (tuned.point["threshold"], tuned.verdict) == (threshold, verdict)


@pytest.mark.parametrize(("output", "kept"), [("softmax", True), ("sigmoid", False)])
def test_tuning_drops_the_evidence_that_rested_on_the_old_thresholds(backbone, output, kept):
    int8 = Int8Record(scales=["x"], clips=99, same=1, accuracy_lost=0, risk=0, passed=True)
    evidence = Evidence(int8=int8, events={"f1": 1})
    file = random_task(backbone, format=1, output=output, evidence=evidence)
    tuned = [Tuned("a", {"threshold": 0.9}, "shown")]
    new = tuned_file(file, tuned, Goal(min_precision=0.9), EventRules())
    manifest = TaskFile.from_bytes(new.to_bytes()).manifest
    assert (manifest.evidence.int8 is not None, manifest.evidence.events) == (kept, {})
    assert (manifest.format, [x.threshold for x in manifest.labels]) == (1, [0.9, 0, 0])

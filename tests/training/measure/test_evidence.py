"""What a run says of its task, and whether `eval` and a server bear it out."""

import base64
import io
import re
import wave
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import save_file

from auricle import Local
from auricle.engine.openvino import runner as cpu
from auricle.errors import BadTaskFile
from auricle_training import int8_scales
from auricle_training.data.clips import Clip
from auricle_training.labels import normal_labels
from tests.makers import noise, tone, wav
from tests.training.sounds import BEEPS, annotate, beep, hiss, write


def table(data, rows, heading="file,label"):
    (path := data / "labels.csv").write_text("\n".join([heading, *rows]))
    return path


def test_every_clip_is_learnt_whichever_fold_it_is_in(run, folder, hear):
    data = folder({"a": hiss(), "b": hiss()}, 10)
    file = run(data, method="linear")
    evidence = file.manifest.evidence

    # Only a fit that has seen a clip of noise can know its label.
    assert {hear(file, hiss()(seed)).label for seed in range(10)} == {"a"}
    assert {hear(file, hiss()(100 + seed)).label for seed in range(10)} == {"b"}
    assert evidence.metrics["accuracy"] < 0.8
    assert "figures are from 20 clips, each scored by a fit without its fold" in evidence.split


def test_an_adapter_goes_on_to_learn_the_clips_that_checked_it(run, folder, plan):
    data = folder(BEEPS, 5)
    planned, before = plan(data), run(data, epochs=2)
    held = planned.examples.clips[int(np.argmax(planned.sides.fold == 0))]
    write(held.path, beep(1000)(0))
    assert not np.array_equal(
        run(data, epochs=2).tensors["adapter.up"], before.tensors["adapter.up"]
    )


def test_the_test_set_changes_no_tensor_and_eval_gives_its_figures(run, folder, measure):
    data = folder({"a": hiss(), "b": hiss(), "noise": hiss()}, 9)
    rows = [f"{x}/{i}.wav,{x},{i % 3}" for x in ("a", "b", "noise") for i in range(9)]
    clips, options = table(data, rows, "file,label,fold"), {"method": "linear", "test_fold": 0}
    before = run(clips, **options)
    write(data / "a/0.wav", np.zeros(16_000))
    write(data / "b/0.wav", noise(0.2))
    write(
        data / "noise/0.wav", np.r_[noise(1, seed=900), noise(1, seed=901), np.zeros(16_000 * 70)]
    )

    file = run(clips, **options)

    evidence, result = file.manifest.evidence, measure(file, clips, 0)
    assert all(np.array_equal(tensor, before.tensors[x]) for x, tensor in file.tensors.items())
    assert "the 9 test clips of fold 0" in evidence.split
    assert evidence.metrics == pytest.approx({x: result[x] for x in evidence.metrics}, abs=1e-3)
    assert evidence.recall == result["recall"]


def test_a_rare_label_is_measured_or_named(run, folder, said):
    data = folder({"common": beep(300)}, 20)
    write(data / "rare/0.wav", beep(3000)(0))
    assert run(data, method="linear").manifest.evidence.unmeasured == ["rare"]
    assert "Not measured, as no clips were held out: 'rare'" in said.text

    write(data / "rare/1.wav", beep(3000)(1))
    assert run(data, method="linear").manifest.evidence.recall.keys() == {"common", "rare"}
    assert "Balanced accuracy" in said.text


def test_an_anomaly_task_is_measured_on_normal_clips_and_on_faults(run, folder, measure, said):
    data = folder({"normal": beep(300), "fault": beep(900)}, 20)
    file = run(data, method="anomaly")
    evidence = file.manifest.evidence

    assert (evidence.clips_per_class, evidence.metrics["clips"]) == ({"normal": 20}, 40)
    for figures in evidence.metrics, measure(file, data):
        assert (figures["auc"], figures["detection_rate"]) == (1, 1)
        assert figures["false_alarm_rate"] <= 0.1
    assert "AUC 1.000. Faults detected: 100.0%" in said.text


def test_a_lone_label_is_normal_to_both_train_and_eval(run, folder, measure):
    file = run(data := folder({"pump": beep(300)}), method="anomaly")
    assert (
        file.manifest.evidence.recall.keys() == measure(file, data)["recall"].keys() == {"normal"}
    )


@pytest.mark.parametrize(
    ("names", "normal"),
    [("default no_fault fault-free undamaged Sinbad", True), ("faulty GearFault bad_1", False)],
)
def test_a_lone_label_is_normal_unless_it_names_a_fault(names, normal):
    assert {bool(normal_labels([Clip(Path(), (x,))])) for x in names.split()} == {normal}


def test_long_normal_audio_does_not_alarm_and_a_short_fault_does(run, folder, backbone, tmp_path):
    def machine(seed, seconds=20):
        return tone(300, seconds, hiss=0.3, seed=seed)

    def alarms(samples):
        audio = wav(samples)
        return local.classify(audio, "task").label == "anomaly", bool(
            local.detect(audio, "task").events
        )

    local = Local(tmp_path / "store", backbone=str(backbone.folder))
    local.publish(run(folder({"normal": machine}, 4), method="anomaly", window_s=1).to_bytes())
    faulty = machine(99, 40)
    faulty[500_000:532_000] = tone(2000, 2)

    assert np.sum([alarms(machine(seed, 40)) for seed in range(900, 903)], 0).max() <= 1
    assert alarms(faulty) == (True, True)


def test_a_multi_label_task_finds_a_rare_label_among_negatives(run, folder, hear, said, tmp_path):
    def both(seed):
        return beep(300)(seed) + tone(3000, level=0.1)

    data = folder({"low": beep(300), "both": both}, 40)
    rows = [f"low/{i}.wav,low" for i in range(40)] + [f"both/{i}.wav,low;rare" for i in range(4)]
    negatives = tuple(write(tmp_path / f"{seed}.wav", noise(5, seed=seed)) for seed in range(3))

    file = run(table(data, rows), method="linear", negatives=negatives)

    thresholds = {label.name: label.threshold for label in file.manifest.labels}
    for sound, found in (both, {"low", "rare"}), (beep(300), {"low"}), (hiss(), {"background"}):
        heard = hear(file, sound(999)).predictions
        assert {x.label for x in heard if x.score >= thresholds[x.label]} == found
    assert file.manifest.evidence.recall["rare"] == 1
    assert "Mean average precision 1.000, and mean F1 1.000" in said.text


def test_the_report_plays_the_whole_window_of_an_event_or_a_stretch(run, tmp_path):
    for seed in range(4):
        boxes = [(x + 1 / 3, x + 0.5, "cuckoo") for x in range(0, 20, 3)]
        annotate(tmp_path / "data" / f"{seed}.wav", noise(20, seed=seed), boxes)
    run(tmp_path / "data", method="linear", window_s=1)
    page = (tmp_path / "task.html").read_text()

    mistakes = page.partition("What is confused with what")[2].partition("<h2>")[0]
    sounds = [io.BytesIO(base64.b64decode(x)) for x in re.findall(r'base64,([^"]*)', mistakes)]
    assert {wave.Wave_read(sound).getnframes() for sound in sounds} == {16_000}
    assert re.search(r"Labelled “cuckoo”.*\n.*\n.*from \d+\.33 s", mistakes)


def test_the_self_check_is_written_and_catches_swapped_labels(run, folder, engine):
    file = run(folder(BEEPS), method="linear")
    engine.verified(engine.load(file))
    file.tensors["head.weight"] = file.tensors["head.weight"][::-1]
    with pytest.raises(BadTaskFile):
        engine.verified(engine.load(file))


def test_int8_is_tried_on_the_tasks_own_clips(run, folder, backbone, tmp_path, monkeypatch):
    sounds = [tone(200 + 600 * i) + noise(seed=i) for i in range(6)]
    save_file(int8_scales.measure(backbone, sounds), scales := tmp_path / "scales.safetensors")
    monkeypatch.setattr(cpu, "scales_file", lambda _: scales)

    def record(sounds, count, name):
        file = run(folder(sounds, count, name=name), method="linear", device="cpu")
        return file.manifest.evidence.int8

    clear, close = record(BEEPS, 20, "clear"), record({"a": hiss(), "b": hiss()}, 20, "close")

    assert (clear.clips, clear.same, clear.passed) == (40, 1, True)
    assert (close.scales, close.passed) == (clear.scales, False)
    assert record(BEEPS, 4, "few") is None

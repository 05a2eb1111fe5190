import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from auricle import Client
from auricle.backbones.vit import TimmVit
from auricle.errors import BadData, BadRequest
from auricle.task.file import TaskFile
from auricle_training.progress import Progress
from tests.formats.makings import save_backbone
from tests.makers import noise, random_joined, wav
from tests.servers import COMMAND, TOKEN
from tests.training.sounds import BEEPS, annotate, beep, hiss


def test_an_adapter_learns_and_leaves_the_backbone_bit_identical(run, folder, hear, monkeypatch):
    used, load = [], TimmVit.load
    monkeypatch.setattr(TimmVit, "load", lambda self: used.append((load(self), self)) or used[0][0])

    file = run(folder(BEEPS), epochs=5)

    ((backbone, found),) = used
    fresh = load(found).to(backbone.bias.dtype).state_dict()
    assert all(torch.equal(t.cpu(), fresh[name]) for name, t in backbone.state_dict().items())
    assert np.abs(file.tensors["adapter.up"]).max() > 0
    assert [hear(file, sound(999)).label for sound in BEEPS.values()] == list(BEEPS)


def test_a_killed_run_resumes_to_the_same_file(run, folder, said, tmp_path):
    class Dies(Progress):
        def say(self, message):
            if message.startswith("Epoch 2"):
                raise KeyboardInterrupt

    data = folder(BEEPS)
    whole = run(data, Progress(), "whole.safetensors", epochs=3)
    with pytest.raises(KeyboardInterrupt):
        run(data, Dies(), epochs=3)

    assert run(data, epochs=3).to_bytes() == whole.to_bytes()
    assert "Resuming after step 3" in said.text
    assert not list(tmp_path.glob("*.partial"))
    assert run(data, epochs=3, seed=1).to_bytes() != whole.to_bytes()


def test_the_paper_profile_follows_the_papers_recipe(run, folder):
    manifest = run(folder(BEEPS, 4), profile="paper").manifest
    recipe = manifest.evidence.recipe

    assert (
        manifest.profile.grid(manifest.front_end.mels, manifest.front_end.frames).shape,
        manifest.profile.depth,
    ) == ((12, 9), 12)
    assert (manifest.front_end.frame_length, manifest.front_end.hop) == (400, 160)
    assert (recipe["epochs"], recipe["batch"], recipe["rate"]) == (5, 128, 3e-4)
    assert not recipe["augmentations"]


def test_a_task_can_tell_40_khz_from_55_khz(run, folder, hear):
    shape = {"seconds": 0.25, "rate": 192_000}
    bats = {"40": beep(40_000, **shape), "55": beep(55_000, **shape)}

    file = run(folder(bats, rate=192_000), method="linear")

    assert (file.manifest.front_end.sample_rate, file.manifest.front_end.window_s) == (
        192_000,
        0.25,
    )
    for label, hz in ("40", 40_000), ("55", 55_000):
        reply = hear(file, beep(hz, seconds=0.25, rate=250_000)(999), 250_000)
        assert (reply.label, reply.warnings) == (label, [])
    assert "44100 Hz" in hear(file, noise(rate=44_100), 44_100).warnings[0]


def test_ordinary_sound_at_a_high_rate_is_heard_at_16_khz(run, folder):
    sounds = {"high": beep(3000, rate=48_000), "low": beep(300, rate=48_000)}
    assert (
        run(folder(sounds, rate=48_000), method="linear").manifest.front_end.sample_rate == 16_000
    )


def test_keep_level_tells_loud_from_quiet(run, folder, hear):
    sounds = {"loud": beep(500, level=0.5), "quiet": beep(500, level=0.01)}
    file = run(folder(sounds), method="linear", keep_level=True)
    assert [hear(file, sound(999)).label for sound in sounds.values()] == list(sounds)


def test_a_short_event_outvotes_a_loud_background_label(run, folder, hear):
    file = run(folder(BEEPS | {"Noise": lambda seed: noise(seed=seed)}), method="linear")
    long = noise(20, level=0.25, seed=999)
    assert hear(file, long).status == "background"

    long[13 * 16_000 : 14 * 16_000] = beep(300, level=0.1)(999)
    assert hear(file, long).label == "low"


def test_audio_unlike_the_training_clips_is_uncertain_and_keeps_a_label(run, folder, hear):
    file = run(folder(BEEPS, 40), method="linear")
    replies = [hear(file, beep(300)(seed)) for seed in range(900, 910)]
    stranger = hear(file, noise() * (np.arange(16_000) % 4000 < 500))

    assert sum(reply.status == "ok" for reply in replies) >= 8
    assert (stranger.status, stranger.label in BEEPS) == ("uncertain", True)


def test_an_anomaly_task_needs_only_normal_clips(run, folder, hear):
    file = run(folder({"pump": beep(300)}, 30) / "pump", method="anomaly")
    normal = [hear(file, beep(300)(seed)).label for seed in range(900, 910)]

    assert normal.count("normal") >= 8
    assert (
        hear(file, np.concatenate([beep(300, seconds=4)(999), beep(900)(999)])).label == "anomaly"
    )


def test_several_labels_on_a_clip_make_a_multi_label_task(run, folder, hear):
    def both(seed):
        return (beep(300)(seed) + beep(3000)(seed + 1000)) / 2

    data = folder(BEEPS | {"both": both})
    rows = [
        f"{x}/{i}.wav,{x.replace('both', 'high;low')}" for x in (*BEEPS, "both") for i in range(12)
    ]
    (data / "labels.csv").write_text("\n".join(["file,label", *rows]))

    file = run(data / "labels.csv", method="linear")

    assert file.manifest.output == "sigmoid"
    assert [p.score > 0.5 for p in hear(file, both(999)).predictions] == [True, True]
    assert [p.score > 0.5 for p in hear(file, beep(300)(999)).predictions] == [True, False]


def test_from_goes_on_with_a_new_label_and_refuses_to_forget_one(run, folder, hear, tmp_path):
    first = run(folder(BEEPS), out="first.safetensors", epochs=2)
    earlier = {"start_from": tmp_path / "first.safetensors", "method": "linear"}
    with pytest.raises(BadData, match="knows 'high'"):
        run(folder({"low": beep(300), "mid": beep(1000)}, name="without"), **earlier)

    file = run(folder(BEEPS | {"mid": beep(1000)}), **earlier)

    assert np.array_equal(file.tensors["adapter.up"], first.tensors["adapter.up"])
    assert hear(file, beep(1000)(999)).label == "mid"


def test_clips_that_cannot_be_used_are_listed(run, folder, said):
    data = folder(BEEPS)
    (data / "low" / "page.wav").write_text("<html>")
    (data / "low" / "zeros.wav").write_bytes(wav(np.zeros(100)))

    evidence = run(data, method="linear").manifest.evidence

    assert "page.wav: The file is not audio" in said.text
    assert "zeros.wav: It is digital silence" in said.text
    assert sum(evidence.clips_per_class.values()) == evidence.metrics["clips"] == 24


def test_one_label_is_refused(run, folder):
    with pytest.raises(BadData, match="two labels"):
        run(folder({"low": beep(300)}), method="linear")


def test_the_report_plays_mistakes_and_keeps_labels_as_text(run, folder, tmp_path):
    run(folder({"<b>x": beep(300), "y": beep(300)}, 30), method="linear")
    page = (tmp_path / "task.html").read_text()

    assert "&lt;b&gt;x" in page
    assert "<b>" not in page
    assert "data:audio/wav;base64,UklGR" in page


def test_the_command_trains_publishes_and_evaluates(
    folder, backbone, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AURICLE_ADMIN_TOKEN", TOKEN)
    monkeypatch.setenv("AURICLE_BACKBONE", str(backbone.folder))
    data, task = folder(BEEPS), "trained.beeps"

    train = ["train", data, "--task", task, "--epochs", "5", "--publish", server.url]
    subprocess.run([COMMAND, *train], check=True)
    result = json.loads(
        subprocess.check_output([COMMAND, "eval", f"{task}.safetensors", data, "--json"])
    )

    assert Client(server.url).classify(wav(beep(3000)(999)), task).label == "high"
    assert (result["accuracy"], result["clips"], result["majority_baseline"]) == (1, 24, 0.5)


def test_a_second_run_with_the_same_out_is_refused_and_the_first_goes_on(run, folder):
    class StartsAnother(Progress):
        def track(self, items, title, total):
            with pytest.raises(BadRequest, match="Another run is training"):
                run(data, method="linear")
            return items

    data = folder(BEEPS, 3)
    assert run(data, StartsAnother(), method="linear").manifest.label_names == list(BEEPS)


@pytest.mark.parametrize("method", ["auto", "adapter"])
def test_two_clips_make_a_task_that_claims_nothing(run, folder, hear, said, method):
    file = run(folder(BEEPS, 1), method=method, epochs=2 if method == "adapter" else None)
    assert [hear(file, sound(999)).label for sound in BEEPS.values()] == list(BEEPS)
    assert (file.manifest.evidence.metrics, file.manifest.evidence.unmeasured) == ({}, list(BEEPS))
    assert "nothing could be measured" in said.text


def test_one_annotated_recording_is_learnt_and_not_measured_on_itself(run, hear, tmp_path):
    samples = np.concatenate([x(seed) for seed in range(4) for x in (*BEEPS.values(), hiss(2))])
    events = [(4 * n + i, 4 * n + i + 1, x) for n in range(4) for i, x in enumerate(BEEPS)]
    annotate(tmp_path / "data/night.wav", samples, events)

    file = run(tmp_path / "data", window_s=1)

    assert hear(file, beep(300)(999)).label == "low"
    assert not file.manifest.evidence.metrics


@pytest.mark.parametrize(("rate", "hz"), [(8000, 3000), (384_000, 120_000)])
def test_whisper_hears_telephones_and_ultrasound(run, folder, hear, whisper, rate, hz):
    sounds = {"high": beep(hz, rate=rate), "low": beep(0.9 * hz, rate=rate)}
    file = run(folder(sounds, 4, rate), backbone=str(whisper.folder), keep_level=True)
    assert file.manifest.front_end.sample_rate == rate
    assert [hear(file, sound(999), rate).label for sound in sounds.values()] == list(sounds)


def test_the_longest_window_at_the_highest_rate_can_be_planned(plan, folder):
    data = folder({hz: beep(int(hz), rate=384_000) for hz in ("90000", "120000")}, 2, 384_000)
    planned = plan(data, window_s=10, sample_rate=384_000)
    assert planned.examples.size == 3_840_000 and len(planned.examples.fingerprints) == 4


def test_attention_is_the_one_that_is_asked_for(plan, folder):
    (branch,) = plan(folder(BEEPS, 1), attention="sls").branches
    assert branch.profile.attention == "sls"


def test_from_takes_a_released_format_1_file(run, folder, tmp_path):
    path = Path(__file__).parents[1] / "formats/1/adapter-softmax.safetensors"
    earlier, backbone = (
        TaskFile.from_bytes(path.read_bytes()),
        save_backbone(tmp_path / "arithmetic"),
    )

    file = run(folder(BEEPS, 5), start_from=path, backbone=backbone, drop_labels=True, epochs=1)

    assert file.manifest.branches == earlier.manifest.branches
    moved = np.abs(file.tensors["adapter.up"] - earlier.tensors["adapter.up"]).max()
    assert 0 < moved < 0.01


def test_from_keeps_both_branches_of_a_joined_task(run, folder, hear, backbone, whisper, tmp_path):
    earlier = random_joined(
        backbone, whisper, labels=list(BEEPS), profile=backbone.profile("default")
    )
    (path := tmp_path / "earlier").write_bytes(earlier.to_bytes())
    both = [str(backbone.folder), str(whisper.folder)]

    file = run(folder(BEEPS, 5), start_from=path, backbone=both, epochs=1)

    assert file.manifest.branches == earlier.manifest.branches
    assert not np.array_equal(file.learned[0]["adapter.up"], earlier.learned[0]["adapter.up"])
    assert [hear(file, sound(999)).label for sound in BEEPS.values()] == list(BEEPS)

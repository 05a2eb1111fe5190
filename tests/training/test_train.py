import io
import json
import subprocess

import numpy as np
import pytest
import torch

from auricle import Client
from auricle.analysis import classify as analysis
from auricle.audio.decode import Recording
from auricle.backbones.find import Backbones
from auricle.backbones.vit import TimmVit
from auricle.engine.engine import Engine
from auricle.engine.ticket import Ticket
from auricle.errors import BadData
from auricle_training.progress import Progress
from tests.makers import noise, tone, wav
from tests.servers import COMMAND, TOKEN


def beep(hz, **shape):
    return lambda seed: tone(hz * (1 + seed % 5 / 500), hiss=0.2, seed=seed, **shape)


BEEPS = {"high": beep(3000), "low": beep(300)}


@pytest.fixture(scope="module")
def hear(backbone):
    engine = Engine(Backbones(backbone), "cpu")

    def answer(file, samples, rate=16_000):
        with Recording(io.BytesIO(wav(samples, rate))) as recording:
            return analysis.classify(engine, [engine.load(file)], recording, 5, Ticket())[0]

    return answer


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
    assert "Resuming after step 2" in said.text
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

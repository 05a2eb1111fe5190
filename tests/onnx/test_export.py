import json
from dataclasses import replace

import numpy as np
import pytest

from auricle.audio.presets import fast_front_end, paper_front_end
from auricle.audio.windows import windows
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.model.profile import PROFILES
from auricle.onnx.model import to_onnx
from auricle.task.manifest import Label
from tests.makers import noise, random_standalone, random_task, tone
from tests.onnx_runtime import Session
from tests.servers import auricle

SILENCE = np.zeros(16_000, np.float32)
CLIPS = {
    "one window": tone(440) + noise(),
    "short, faint and off centre": tone(2000, 0.3, level=0.01) + 0.1,
    "shorter than a frame": noise(0.01),
    "a loud tail": np.r_[tone(440, level=0.05), noise(0.04, level=0.3)],
    "a quiet tail": np.r_[noise(2), tone(440, 0.04, level=0.01)],
    "an overlap": np.r_[tone(300), tone(5000, 0.4, level=0.4)],
    "silence and sounds": np.r_[SILENCE, noise(level=0.2), tone(900, level=0.3), tone(90, 1.2)],
    "a faint window": np.r_[tone(3000), noise(level=1e-4)],
    "silence": SILENCE + 0.25,
}
KALDI = paper_front_end(16_000, 1).model_copy(
    update={"convention": "kaldi", "taper": "hann", "mels": 32, "level": "kept", "floor_db": -70}
)
MIRRORED = fast_front_end(16_000, 1).model_copy(update={"padding": "mirror"})
SHALLOW = replace(PROFILES["fast"], pooled_blocks=(1,))


@pytest.fixture(scope="module")
def engine(backbone):
    return Engine(Backbones(backbone), "cpu", "fp32")


def served(engine, file, samples):
    scored = engine.score(engine.load(file), windows([samples], file.manifest.front_end.window))
    return file.head().combine([scores for _, scores in scored if scores])


def assert_as_served(session, engine, file):
    for name, samples in CLIPS.items():
        scores, label = session.run(["scores", "label"], {"samples": samples})
        clip, names = served(engine, file, samples), file.manifest.label_names
        assert label == (names[clip.scores.argmax()] if clip else ""), name
        np.testing.assert_allclose(scores, clip.scores if clip else 0, atol=2e-3, err_msg=name)


@pytest.mark.parametrize(
    "fields",
    [
        {"profile": replace(SHALLOW, attention="sls"), "temperature": 0.2, "front_end": MIRRORED},
        {"output": "sigmoid", "kind": "linear", "profile": replace(SHALLOW, attention="fta")},
        {
            "output": "anomaly",
            "labels": "ab",
            "max_distance": 0.8,
            "front_end": KALDI,
        },
    ],
    ids=["adapter with sls", "linear with fta and sigmoid", "anomaly with kaldi"],
)
def test_onnx_runtime_gives_the_served_scores_from_raw_samples(backbone, engine, fields):
    file = random_task(backbone, **{"profile": SHALLOW, "labels": "abcdefgh"} | fields)
    # Whatever noise is taken for is background, so that it must not outvote the tones.
    noisy = served(engine, file, noise()).scores.argmax()
    labels = [Label(name=x.name, background=i == noisy) for i, x in enumerate(file.manifest.labels)]
    file = replace(file, manifest=file.manifest.model_copy(update={"labels": tuple(labels)}))

    assert_as_served(Session(to_onnx(file, Backbones(backbone))), engine, file)


def test_the_command_exports_a_standalone_task_with_no_backbone(engine, tmp_path, capfd):
    file = random_standalone(labels=["собака", "b", "c"])
    (path := tmp_path / "task").write_bytes(file.to_bytes())

    done = auricle("export", path, "--out", out := tmp_path / "x.onnx", "--backbone", tmp_path)

    assert (done.returncode, done.stderr) == (0, "")
    assert_as_served(session := Session(out), engine, file)
    assert not capfd.readouterr().err  # the runtime has no warning
    about = session.get_modelmeta().custom_metadata_map
    assert (about["sample_rate"], json.loads(about["labels"])) == ("16000", ["собака", "b", "c"])
    assert b"site-packages" not in out.read_bytes()
    assert "task file itself" in auricle("export", path, "--out", path).stderr

import json
import shutil

import pytest
import torch

from auricle.backbones.backbone import Graph
from auricle.errors import BadData
from auricle.model.profile import PROFILES
from auricle_training.data.clips import Clip, DataSet
from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.studies import attention, continual, methods
from auricle_training.studies.study import Study
from auricle_training.studies.trials.subject import _capped
from auricle_training.studies.trials.table_2 import ADAPTER, METHODS
from tests.makers import tone
from tests.servers import auricle

SHALLOW = Graph(backbone="", learned=True, profile=PROFILES["fast"], mels=128, frames=32)


def beeps(*pitches):
    return {str(hz): lambda seed, hz=hz: tone(hz, hiss=0.2, seed=seed) for hz in pitches}


@pytest.fixture
def options(backbone):
    return Options("study", backbone=str(backbone.folder), epochs=2)


@pytest.fixture
def study(options, tmp_path):
    def start(*folders, progress=None, **settings):
        data = {path.name: read_data(path) for path in folders}
        return Study(data, options, tmp_path / "out", progress or Progress(), **settings)

    return start


@pytest.mark.parametrize("method", METHODS[1:], ids=lambda method: method.name)
def test_a_method_starts_as_the_backbone_and_each_parameter_learns(backbone, method):
    plain, body = (x.encoder(backbone, SHALLOW, "cpu") for x in (METHODS[0], method))
    x = torch.randn(2, 128, 32)
    if method.name != "prompt tuning":  # its tokens are attended to from the start
        torch.testing.assert_close(body(x), plain(x), atol=0.05, rtol=0)
    before, optimiser = [p.clone() for p in body.parameters()], torch.optim.Adam(body.learned())
    for _ in range(2):  # a bottleneck's first layer has no gradient until its second has moved
        (body(x) * torch.randn(body.width)).sum().backward()
        optimiser.step()
    moved = [not torch.equal(a, b) for a, b in zip(before, body.parameters(), strict=True)]
    assert moved == [p.requires_grad for p in body.parameters()]


def test_the_methods_study_counts_each_methods_parameters(study, folder, tmp_path):
    findings = methods.run(study(folder(beeps(300, 3000), 10)))
    text, numbers, plot = findings.write(tmp_path / "methods")

    d, r = 32, 64
    bottleneck = 2 * d * r + d + r
    in_a_block = [0, 4 * d, 9 * d, bottleneck, 32 * d, 4 * d * r, 2 * bottleneck]
    in_a_block += [2 * (bottleneck + 9 * r * r + r), 12 * d * d + 13 * d]
    rows, embedding = json.loads(numbers.read_text())["methods"], (256 + 1 + 1 + 196) * d
    for key, depth in ("parameters", 6), ("parameters_in_all_blocks", 12):
        expected = [depth * count for count in in_a_block]
        assert [row[key] for row in rows] == [*expected[:-1], expected[-1] + embedding]
    assert rows[0]["results"]["clips"]["accuracy"] == 1
    assert "| LoRA | 0.049 | 0.098 | 2.6 |" in text.read_text()
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_stopped_study_goes_on_to_the_same_adapter(study, folder, said, tmp_path):
    class Dies(Progress):
        def say(self, message):
            if message.startswith("Epoch 2"):
                raise KeyboardInterrupt

    def adapter(progress):
        started = study(data, progress=progress)
        return started.trials.run(started.subjects[0], ADAPTER).file.to_bytes()

    data = folder(beeps(300, 3000), 10)
    whole = adapter(Progress())
    shutil.rmtree(tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        adapter(Dies())

    assert adapter(said) == whole
    assert "Resuming" in said.text
    assert adapter(Dies()) == whole  # nothing is trained again
    next(data.glob("300/*")).unlink()
    with pytest.raises(KeyboardInterrupt):  # but other clips are
        adapter(Dies())


def test_the_sequential_model_changes_and_adapter_tasks_do_not(study, folder):
    first = folder(beeps(300, 3000), 10, name="first")
    second = folder(beeps(500, 1000, 5000), 6, name="second")
    figures = continual.run(study(first, second)).figures

    (before,), (after, _) = figures["stages"]["model-sequential"]
    assert before["calibration_error"] != after["calibration_error"]
    (before,), (after, other) = figures["stages"]["adapter-incremental"]
    assert before["scores_sha256"] == after["scores_sha256"] != other["scores_sha256"]
    assert figures["bit_identical"] == {"first": True}
    one, many, adapters = (cost["total"] for cost in figures["costs"].values())
    backbone, heads = many - one, 5 * (8 * 32 + 1)
    assert (one, adapters) == (backbone + heads, one + 2 * 12 * (2 * 32 * 64 + 32 + 578 * 64))


def test_the_attention_study_reproduces_table_1_and_trains_each_kind(study, folder):
    findings = attention.run(study(folder(beeps(300, 3000), 10)))
    table_1, table_4 = findings.tables.values()

    assert [(x["grid"], x["global pairs"], x["fta pairs"], x["k, fta"]) for x in table_1] == [
        ("12 x 9", "11,881", "2,377", "0.200"),
        ("12 x 49", "346,921", "36,457", "0.105"),
        ("12 x 100", "1,442,401", "135,601", "0.094"),
    ]
    assert [row["attention"] for row in table_4] == ["global", "fta", "sls"]
    assert len({x["calibration_error"] for x in findings.figures["results"]["clips"].values()}) == 3


def test_a_cap_keeps_rare_labels_and_the_whole_test_set(options, tmp_path):
    kinds = [("a", None)] * 90 + [("b", None)] * 5 + [("a", "validation"), ("a", "test")] * 30
    clips = [Clip(tmp_path / str(i), (x,), split=split) for i, (x, split) in enumerate(kinds)]
    kept = [(clip.labels[0], clip.split) for clip in _capped(clips, options, 20)]
    assert [kept.count(kind) for kind in dict.fromkeys(kinds)] == [15, 5, 2, 30]


def test_a_test_fold_is_for_the_data_that_has_folds(backbone, tmp_path):
    def subjects(*folds):
        data = {str(x): DataSet((Clip(tmp_path, ("a",), fold=x),), "") for x in folds}
        options = Options("study", backbone=str(backbone.folder), test_fold=5)
        return Study(data, options, tmp_path, Progress()).subjects

    assert [subject.options.test_fold for subject in subjects(5, None)] == [5, None]
    with pytest.raises(BadData, match="no fold 5"):
        _ = subjects(None)[0].plan


def test_the_continual_study_refuses_one_data_set(tmp_path):
    done = auricle("study", "continual", tmp_path)
    assert done.returncode and "two data sets" in done.stderr

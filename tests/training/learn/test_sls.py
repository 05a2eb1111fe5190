import numpy as np
import pytest

from auricle.backbones.sls import Sls
from auricle.errors import BadData, BadRequest
from auricle.local import Local
from auricle_training.data.read import read_data
from auricle_training.learn.network.recipe import TrainingSet, sls_recipe
from auricle_training.learn.network.teacher import taught_targets
from auricle_training.options import Options
from auricle_training.plan import make_plan
from auricle_training.progress import Progress
from tests.makers import noise, random_standalone, random_task, tone, wav

BEEPS = {
    "high": lambda seed: tone(3000, hiss=0.2, seed=seed),
    "low": lambda seed: tone(300, hiss=0.2, seed=seed),
}


def test_a_distilled_task_learns_resumes_and_passes_its_self_check(
    run, folder, backbone, said, tmp_path
):
    class Dies(Progress):
        def say(self, message):
            if message.startswith("Epoch 2"):
                raise KeyboardInterrupt

    data = folder(BEEPS, 8)
    run(data, out="teacher", method="linear")
    options = {"method": "sls", "teacher": tmp_path / "teacher", "epochs": 3}
    whole = run(data, Progress(), "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        run(data, Dies(), **options)

    assert run(data, **options).to_bytes() == whole.to_bytes()
    assert "Resuming after step 1" in said.text
    assert (whole.manifest.backbone, whole.manifest.evidence.recipe["teacher"]) == (None, "task")
    local = Local(tmp_path / "store", backbone=str(backbone.folder))
    # Batch norms take more steps than that to learn their statistics.
    local.publish(run(data, **options | {"epochs": 12}).to_bytes())
    assert [local.classify(wav(x(999)), "task").label for x in BEEPS.values()] == list(BEEPS)


def test_a_target_is_half_the_label_and_half_the_teachers_softened_scores(
    folder, backbone, tmp_path
):
    teacher = random_task(backbone, labels=["low", "other", "high"])
    teacher.tensors["head.weight"][:] = 0
    teacher.tensors["head.bias"][:] = np.log([9, 50, 1])  # so 3 to 1 at twice the temperature
    (path := tmp_path / "teacher").write_bytes(teacher.to_bytes())
    options = Options("task", "sls", backbone=str(backbone.folder), teacher=path)
    plan = make_plan(read_data(folder(BEEPS, 1)), options, tmp_path, Progress())

    targets = taught_targets(plan, Progress())

    np.testing.assert_allclose(targets, [[0.625, 0.375], [0.125, 0.875]], atol=1e-3)


@pytest.mark.parametrize("meaning", ["pitch", "tempo"])
def test_augmentation_spares_what_the_labels_mean(meaning):
    def sound(label, seed):
        if meaning == "pitch":
            return tone(1000 * 1.06**label, hiss=0.2, seed=seed)
        return noise(seed=seed) * (1.1 + np.sin(np.arange(16_000) * (8 + label) * np.pi / 8000))

    front_end, labels = Sls().front_end(1, 16_000), np.arange(100) % 5
    power = np.stack([front_end.mel_power(sound(x, i)) for i, x in enumerate(labels)])
    training_set = TrainingSet(power.__getitem__, np.eye(5)[labels], exclusive=True)
    chosen = sls_recipe(training_set, front_end).augmentations
    assert {"pitch", "tempo"} - set(chosen) == {meaning}


def test_from_goes_on_with_the_earlier_network(run, folder, tmp_path):
    earlier = random_standalone(labels=list(BEEPS))
    (tmp_path / "earlier").write_bytes(earlier.to_bytes())
    file = run(folder(BEEPS, 4), method="sls", start_from=tmp_path / "earlier", epochs=1)
    name = "stages.3.blocks.0.fc1.weight"
    assert (
        np.corrcoef(file.tensors[f"sls.{name}"].ravel(), earlier.tensors[f"sls.{name}"].ravel())[
            0, 1
        ]
        > 0.9
    )


def test_options_that_do_not_fit_are_refused(run, folder, backbone, tmp_path):
    data, adapter, tiny = folder(BEEPS, 2), tmp_path / "adapter", tmp_path / "tiny"
    adapter.write_bytes(random_task(backbone, labels=["low", "mid"]).to_bytes())
    tiny.write_bytes(random_standalone(output="sigmoid").to_bytes())
    for options, error, cause in [
        ({"teacher": adapter}, BadRequest, "is for --method sls"),
        ({"method": "sls", "teacher": adapter}, BadData, "no label 'high'"),
        ({"method": "sls", "teacher": tiny}, BadData, "output is sigmoid"),
        ({"method": "sls", "profile": "paper"}, BadRequest, "runs no backbone"),
        ({"method": "sls", "start_from": adapter}, BadRequest, "use --teacher"),
        ({"method": "linear", "start_from": tiny}, BadRequest, "needs --method sls"),
    ]:
        with pytest.raises(error, match=cause):
            run(data, **options)

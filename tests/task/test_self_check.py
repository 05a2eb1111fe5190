from dataclasses import replace

import numpy as np
import pytest

from auricle.audio.windows import Window
from auricle.errors import BadTaskFile
from auricle.local import Local
from auricle.task import self_check
from auricle.task.manifest import Evidence, SelfCheck
from tests.makers import random_task, tone, wav

OUTPUTS = pytest.mark.parametrize("output", ["softmax", "sigmoid", "anomaly"])


@pytest.fixture(scope="module")
def local(backbone, tmp_path_factory):
    return Local(tmp_path_factory.mktemp("store"), backbone=str(backbone.folder))


def changed(file, **fields):
    return replace(file, manifest=file.manifest.model_copy(update=fields))


def claiming(file, scores, signal=self_check.SIGNAL):
    return changed(file, evidence=Evidence(self_check=SelfCheck(signal=signal, scores=scores)))


def checked_task(local, output):
    labels = "ab" if output == "anomaly" else "abcdefgh"
    file = random_task(local.engine.backbones.first, labels=labels, output=output, max_distance=0.5)
    window = Window.of(self_check.signal(file.manifest.front_end))
    ((_, scored),) = local.engine.score(local.engine.load(file), iter([window]))
    return claiming(file, scored.scores.tolist())


@OUTPUTS
def test_a_file_goes_live_only_with_the_front_end_that_it_was_trained_with(local, output):
    file = checked_task(local, output)
    live = local.publish(file.to_bytes()).version
    wrong = file.manifest.front_end.model_copy(update={"centre_db": 20.0})
    with pytest.raises(BadTaskFile, match="fails its self-check"):
        local.publish(changed(file, front_end=wrong).to_bytes())
    assert local.task("random").version == live


@OUTPUTS
@pytest.mark.parametrize("scale", [1, 300])
def test_rounding_passes_whatever_the_heads_gain(backbone, output, scale):
    file = random_task(backbone, labels="ab", output=output, max_distance=0.5, temperature=0.3)
    size, random = len(file.tensors["head.scale"]), np.random.default_rng(0)
    head = replace(file, tensors=file.tensors | {"head.scale": np.full(size, scale)}).head()
    for features in random.normal(size=(200, size)) * random.uniform(0, 1, (200, 1)) ** 3:
        head.manifest = claiming(file, head.score(features).scores.tolist()).manifest
        self_check.verify(head, features + random.normal(0.02, 0.035, size), int8=True)


def test_a_file_that_another_server_stored_is_checked_before_it_answers(local):
    file = claiming(checked_task(local, "softmax"), [1] + [0] * 7)
    local.store.publish("unchecked", file.to_bytes(), file.manifest)
    with pytest.raises(BadTaskFile, match="self-check"):
        local.classify(wav(tone(440)), "unchecked")


def test_malformed_scores_are_refused_unless_the_signal_is_unknown(local, backbone):
    file = random_task(backbone)
    for scores in [[], [1], [2, 0, 0]]:
        with pytest.raises(BadTaskFile, match="one score"):
            local.publish(claiming(file, scores).to_bytes())
    assert local.publish(claiming(file, [], "a later signal").to_bytes()).created

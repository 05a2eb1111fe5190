from dataclasses import replace

import numpy as np
import pytest

from auricle.audio.windows import Window
from auricle.errors import BadTaskFile, Unavailable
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


def released(head, features):
    """A self-check as format 1 files have it."""
    return SelfCheck(signal=self_check.SIGNAL, scores=head.score(features).scores.tolist())


def checked_task(local, output, record=self_check.record):
    labels = "ab" if output == "anomaly" else "abcdefgh"
    file = random_task(local.engine.backbones.first, labels=labels, output=output, max_distance=0.5)
    window = Window.of(self_check.signal(file.manifest.front_end))
    ((_, features),) = local.engine.features(local.engine.load(file).branches, iter([window]))
    return changed(file, evidence=Evidence(self_check=record(file.head(), features)))


def two_labels(backbone, record, lead):
    """A file and its signal's features, where one label leads by `lead` times the head's gain."""
    file = random_task(backbone, labels="ab")
    weight = file.tensors["head.weight"].astype(np.float32)
    across = (weight[0] - weight[1]) / np.linalg.norm(weight[0] - weight[1])
    features = np.random.default_rng(0).normal(size=len(across)).astype(np.float32)
    features += (lead - features @ across) * across
    file = replace(file, tensors=file.tensors | {"head.weight": 300 * weight})
    return changed(file, evidence=Evidence(self_check=record(file.head(), features))), features


def swapped(file):
    return replace(file, tensors=file.tensors | {"head.weight": file.tensors["head.weight"][::-1]})


RECORDS = pytest.mark.parametrize("record", [self_check.record, released])


@RECORDS
@OUTPUTS
def test_a_file_goes_live_only_with_the_front_end_that_it_was_trained_with(local, output, record):
    file = checked_task(local, output, record)
    live = local.publish(file.to_bytes()).version
    wrong = file.manifest.front_end.model_copy(update={"centre_db": 20.0})
    with pytest.raises(BadTaskFile, match="fails its self-check"):
        local.publish(changed(file, front_end=wrong).to_bytes())
    assert local.task("random").version == live


@RECORDS
@OUTPUTS
@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize(("int8", "rounding"), [(False, 0.011), (True, 0.04)])
def test_rounding_passes_whatever_the_heads_gain(backbone, record, output, scale, int8, rounding):
    file = random_task(backbone, labels="ab", output=output, max_distance=0.5, temperature=0.3)
    size, random = len(file.tensors["head.scale"]), np.random.default_rng(0)
    head = replace(file, tensors=file.tensors | {"head.scale": np.full(size, scale)}).head()
    for features in random.normal(size=(200, size)) * random.uniform(0, 1, (200, 1)) ** 3:
        evidence = Evidence(self_check=record(head, features))
        head.manifest = changed(file, evidence=evidence).manifest
        errors = random.normal(0.5 * rounding, 0.87 * rounding, size)
        self_check.verify(head, features + errors, int8=int8)


@pytest.mark.parametrize(
    ("record", "lead", "int8"),
    [(self_check.record, 0.005, False), (self_check.record, 0.005, True), (released, 0.03, False)],
)
def test_a_two_label_task_whose_scores_are_flipped_is_refused(backbone, record, lead, int8):
    file, features = two_labels(backbone, record, lead)
    self_check.verify(file.head(), features, int8=int8)
    with pytest.raises(BadTaskFile, match="fails its self-check"):
        self_check.verify(swapped(file).head(), features, int8=int8)


def test_scores_may_differ_no_further_than_the_features_do(backbone):
    file, features = two_labels(backbone, self_check.record, 0.005)
    check = file.manifest.evidence.self_check
    flipped = Evidence(self_check=check.model_copy(update={"scores": check.scores[::-1]}))
    with pytest.raises(BadTaskFile, match="its scores"):
        self_check.verify(changed(file, evidence=flipped).head(), features)


def test_wrong_features_are_found_even_where_the_head_is_blind_to_them(backbone):
    file, features = two_labels(backbone, self_check.record, 1)
    weight = file.tensors["head.weight"]
    wrong = np.random.default_rng(1).normal(0, 0.05, len(features))
    wrong -= np.linalg.pinv(weight) @ (weight @ wrong)
    with pytest.raises(BadTaskFile, match="its features"):
        self_check.verify(file.head(), features + wrong)


def test_a_file_that_another_server_stored_is_checked_before_it_answers(local):
    file = claiming(checked_task(local, "softmax"), [1] + [0] * 7)
    local.store.publish("unchecked", file.to_bytes(), file.manifest)
    with pytest.raises(Unavailable, match="self-check"):
        local.classify(wav(tone(440)), "unchecked")


def test_malformed_scores_are_refused_unless_the_signal_is_unknown(local, backbone):
    file = random_task(backbone)
    for scores in [[], [1], [2, 0, 0]]:
        with pytest.raises(BadTaskFile, match="one score"):
            local.publish(claiming(file, scores).to_bytes())
    assert local.publish(claiming(file, [], "a later signal").to_bytes()).created

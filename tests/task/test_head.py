import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, mahalanobis
from scipy.special import expit, softmax

from auricle.onnx.head import in_torch
from auricle.task.file import TaskFile
from auricle.task.head import Scored
from auricle.task.manifest import Label
from tests.makers import random_task

LABELS = (Label(name="dog", threshold=0.5), Label(name="cat"), Label(name="hum", background=True))
DOG, CAT, HUM = [0.8, 0.1, 0.1], [0.01, 0.98, 0.01], [0.01, 0.01, 0.98]


@pytest.fixture
def manifest(backbone):
    return random_task(backbone).manifest.model_copy(update={"labels": LABELS})


def head(manifest):
    return TaskFile(manifest, {}).head()


def heard(scores, db=0, distance=0.0):
    return Scored(np.array(scores), distance, 10 ** (db / 10))


def label(manifest, windows):
    return manifest.label_names[head(manifest).combine(windows).scores.argmax()]


def test_a_short_event_decides_an_hour_of_quiet_noise(manifest):
    assert label(manifest, [heard(CAT, -20)] * 720 + [heard(DOG)]) == "dog"


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_a_short_event_decides_an_hour_of_louder_background(manifest, output):
    manifest = manifest.model_copy(update={"output": output})
    assert label(manifest, [heard(HUM)] * 720 + [heard(DOG, -50)]) == "dog"


def test_background_does_not_win_when_two_events_split_the_vote(manifest):
    assert label(manifest, [heard([0.55, 0, 0.45]), heard([0, 0.55, 0.45], -0.1)]) == "dog"


def test_equally_loud_windows_are_averaged(manifest):
    clip = head(manifest).combine([heard(DOG), heard(DOG), heard(CAT)])
    np.testing.assert_allclose(clip.scores, np.mean([DOG, DOG, CAT], axis=0))


def test_a_sigmoid_task_reports_every_event_but_none_in_faint_noise(manifest):
    manifest = manifest.model_copy(update={"output": "sigmoid"})
    assert list(head(manifest).combine([heard(DOG), heard(CAT, -30)]).scores) == [0.8, 0.98, 0.1]
    assert list(head(manifest).combine([heard(DOG), heard(CAT, -50)]).scores) == DOG


def test_the_strangest_window_decides_an_anomaly(manifest):
    manifest = manifest.model_copy(update={"output": "anomaly", "max_distance": 2})
    strange = heard(CAT, -30, distance=3)
    assert head(manifest).combine([heard(DOG, distance=1), strange]) is strange


def test_the_status_says_how_far_to_trust_the_label(manifest):
    manifest = manifest.model_copy(update={"max_distance": 0.5})
    assert head(manifest).status(heard(DOG)) == "ok"
    assert head(manifest).status(heard([0.4, 0.3, 0.3])) == "uncertain"
    assert head(manifest).status(heard(DOG, distance=0.6)) == "uncertain"
    assert head(manifest).status(head(manifest).combine([heard(HUM)] * 3)) == "background"
    assert head(manifest).combine([]) is None


@pytest.mark.parametrize("output", ["softmax", "sigmoid", "anomaly"])
def test_scores_follow_from_the_tensors_as_documented(backbone, output):
    task = random_task(backbone, labels="ab", output=output, temperature=2, max_distance=0.7)
    random = np.random.default_rng(0)
    features, centre, scale, *examples = random.normal(size=(7, len(task.tensors["head.scale"])))
    examples = examples / np.linalg.norm(examples, axis=1, keepdims=True)
    tensors = {"head.centre": centre, "head.scale": scale, "head.examples": examples}
    tensors["head.axes"] = axes = 0.9 * np.linalg.qr(examples.T)[0].T
    tensors = task.tensors | tensors | {"head.bias": np.array([0.5, -1])}
    z = (features - centre) * scale
    if output == "anomaly":
        distance = mahalanobis(z, 0 * z, np.eye(len(z)) - axes.T @ axes) / np.sqrt(len(z))
        expected = softmax([0, np.log(distance / 0.7) / 2])
    else:
        distance = cdist([z], examples, "cosine").min()
        logits = (tensors["head.weight"] @ z + tensors["head.bias"]) / 2
        expected = softmax(logits) if output == "softmax" else expit(logits)
    scored = TaskFile(task.manifest, tensors).head().score(features.astype(np.float32))
    np.testing.assert_allclose(scored.scores, expected, atol=1e-5)
    assert scored.distance == pytest.approx(distance, abs=1e-5)


@pytest.mark.parametrize("output", ["softmax", "sigmoid"])
def test_windows_score_together_as_they_do_alone(backbone, output):
    labels = [str(number) for number in range(70)]
    head = random_task(backbone, labels=labels, output=output, max_distance=0.1).head()
    head.tensors["weight"][:3] = head.tensors["examples"][:3]  # so each is near its own label's
    strange = np.random.default_rng(0).normal(size=(13, head.features))
    windows = [*strange[:6], *5 * head.tensors["examples"][:3], *strange[6:]]

    together = head.score_together(windows, range(16))

    assert {head.doubtful(scored) for scored in together} == {True, False}
    for loudness, (features, scored) in enumerate(zip(windows, together, strict=True)):
        alone = head.score(features)
        np.testing.assert_array_equal(scored.scores, alone.scores)
        assert (scored.distance, scored.loudness) == (alone.distance, loudness)


def test_audio_near_any_example_is_familiar_whatever_its_label(backbone):
    head = random_task(backbone, max_distance=0.1).head()
    examples = head.tensors["examples"]
    assert not any(head.doubtful(head.score(5 * example)) for example in examples)
    assert head.doubtful(head.score(examples[0] + examples[1]))


def test_an_event_under_louder_background_is_kept_in_a_sigmoid_task(manifest):
    sigmoid = head(manifest.model_copy(update={"output": "sigmoid"}))
    over_noise = heard([0.95, 0, 0.97])
    clip = sigmoid.combine([over_noise, heard([0, 0.9, 0]), heard(HUM)])

    assert (sigmoid.best(over_noise.scores), sigmoid.status(over_noise)) == (0, "ok")
    assert (clip.scores[0], sigmoid.best(clip.scores)) == (0.95, 0)
    assert sigmoid.status(heard([0.45, 0, 0.97])) == "background"


@pytest.mark.parametrize("count", [1, 12, 720, 17_000])
def test_normal_audio_of_any_length_seldom_alarms_and_one_faulty_window_does(backbone, count):
    """Normal distances are 10, give or take 1."""
    fields = {"max_distance": 11.65, "distance_growth": 1.65, "temperature": 0.1}
    anomaly = random_task(backbone, labels="ab", output="anomaly", **fields).head()

    def window(distance):
        return heard(softmax([0, 10 * np.log(distance / 11.65)]), distance=distance)

    def alarms(worst):
        return anomaly.combine([window(worst), *[window(1)] * (count - 1)]).scores[1] > 0.5

    def detected(distances):
        high = np.flatnonzero(distances > 12.5)
        return any(anomaly.in_recording(window(distances[i]), i).scores[1] > 0.5 for i in high)

    recordings = np.random.default_rng(0).normal(10, 1, (200, count))
    assert np.mean([alarms(x.max()) for x in recordings]) <= 0.07
    assert np.mean([detected(x) for x in recordings]) <= 0.07
    assert alarms(16) and detected(np.r_[recordings[0], 16])


@pytest.mark.parametrize("output", ["softmax", "sigmoid", "anomaly"])
def test_the_twin_for_onnx_gives_the_same_scores_and_label(backbone, output):
    file = random_task(
        backbone, output=output, max_distance=1, labels="abc"[: 2 + (output != "anomaly")]
    )
    anomaly = {"distance_growth": 0.1, "temperature": 0.1}
    manifest = file.manifest.model_copy(
        update=anomaly if output == "anomaly" else {"labels": LABELS}
    )
    served, random = TaskFile(manifest, file.tensors).head(), np.random.default_rng(0)
    twin = in_torch(served)
    for count in [1, 2, 3, 8] * 25:
        features = random.normal(size=(count, len(served.tensors["scale"]))).astype(np.float32)
        loudness = 10 ** random.uniform(-6, 0, count).astype(np.float32)
        loudness[1::3] = 0  # digital silence
        pairs = zip(features, loudness, strict=True)
        clip = served.combine([served.score(x, float(loud)) for x, loud in pairs if loud])

        scores = twin(torch.tensor(features), torch.tensor(loudness))

        np.testing.assert_allclose(scores, clip.scores, atol=1e-4)
        assert twin.best(scores) == served.best(clip.scores)


def test_a_format_1_file_keeps_its_label_and_loses_no_event(manifest):
    old = head(manifest.model_copy(update={"output": "sigmoid", "format": 1}))
    under_hum = heard([0.95, 0.01, 0.97])
    assert old.status(under_hum) == "background"
    assert old.combine([under_hum, heard([0.01, 0.6, 0.1])]).scores[0] == 0.95

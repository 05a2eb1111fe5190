import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from auricle.backbones.find import Backbones
from auricle.errors import BadTaskFile
from auricle.task.file import TaskFile
from tests.makers import random_task


@pytest.fixture
def task(backbone):
    return random_task(backbone, labels=("собака", 'a "b"\n', "c"))


def with_field(task, path, value):
    part = manifest = task.manifest.model_dump(mode="json")
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    return safetensors.numpy.save(task.tensors, {"auricle": json.dumps(manifest)})


def test_a_file_comes_back_whole_and_any_safetensors_reader_opens_it(task, backbone, tmp_path):
    (path := tmp_path / "task.safetensors").write_bytes(task.to_bytes())
    again = TaskFile.from_bytes(path.read_bytes())
    again.check(Backbones(backbone))
    assert again.manifest == task.manifest
    assert again.to_bytes() == task.to_bytes()
    with safetensors.safe_open(path, "np") as file:
        assert json.loads(file.metadata()["auricle"])["labels"][0]["name"] == "собака"
        np.testing.assert_array_equal(file.get_tensor("adapter.up"), task.tensors["adapter.up"])


@pytest.mark.parametrize("kept", [9, 100, 100_000, -1])
def test_a_truncated_file_is_refused_as_such(task, kept):
    with pytest.raises(BadTaskFile, match="truncated"):
        TaskFile.from_bytes(task.to_bytes()[:kept])


@pytest.mark.parametrize(
    "data", [b"", b"<html>", pickle.dumps({}), safetensors.numpy.save({"x": np.zeros(1)})]
)
def test_another_kind_of_file_is_refused(data):
    with pytest.raises(BadTaskFile, match="not a task file"):
        TaskFile.from_bytes(data)


def test_a_file_for_other_weights_of_the_same_name_is_refused(task, backbone):
    with pytest.raises(BadTaskFile, match="another backbone"):
        task.check(Backbones())


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("head.weight", lambda t: t[:2], "'head.weight' has shape"),
        ("adapter.down", lambda t: t.swapaxes(1, 2), "'adapter.down' has shape"),
        ("adapter.up", lambda t: np.where(t == t.max(), np.nan, t), "NaN"),
        ("head.bias", lambda t: t - np.inf, "infinity"),
        ("head.bias", lambda t: np.float32([0, np.nan, 0]), "NaN"),
        ("head.bias", lambda t: np.float32([0, 1e6, 0]), "beyond"),
        ("head.bias", lambda t: t.astype(np.int16), "int16"),
        ("head.bias", lambda t: None, "lacks the tensor 'head.bias'"),
        ("head.more", lambda t: np.zeros(1), "unknown tensor 'head.more'"),
    ],
)
def test_a_bad_tensor_is_refused_by_name(task, backbone, name, change, cause):
    tensors = task.tensors | {name: change(task.tensors.get(name))}
    data = replace(task, tensors={k: t for k, t in tensors.items() if t is not None}).to_bytes()
    with pytest.raises(BadTaskFile, match=cause):
        TaskFile.from_bytes(data).check(Backbones(backbone))


def test_bfloat16_is_refused(task):
    tensors = {"head.bias": torch.zeros(3, dtype=torch.bfloat16)}
    data = safetensors.torch.save(tensors, {"auricle": task.manifest.model_dump_json()})
    with pytest.raises(BadTaskFile, match="float16 or float32"):
        TaskFile.from_bytes(data)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["novelty"], 1),
        (["front_end", "novelty"], 1),
        (["profile", "novelty"], 1),
        (["backbone", "novelty"], 1),
        (["labels", 0, "novelty"], 1),
        (["kind"], "novelty"),
        (["output"], "novelty"),
        (["profile", "attention"], "novelty"),
        (["front_end", "taper"], "novelty"),
        (["temperature"], "2"),
        (["temperature"], float("nan")),
        (["task"], "../up"),
        (["task"], "line\n"),
    ],
)
def test_an_unknown_field_or_value_is_refused_by_name(task, path, value):
    with pytest.raises(BadTaskFile, match=".".join(map(str, path))):
        TaskFile.from_bytes(with_field(task, path, value))


def test_a_later_format_asks_for_an_upgrade(task):
    with pytest.raises(BadTaskFile, match=r"format 3.*Upgrade"):
        TaskFile.from_bytes(with_field(task, ["format"], 3))


def test_unknown_evidence_is_kept(task):
    read = TaskFile.from_bytes(with_field(task, ["evidence", "novelty"], {"a": [1]}))
    assert TaskFile.from_bytes(read.to_bytes()).manifest.evidence.novelty == {"a": [1]}

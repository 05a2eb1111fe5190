"""int8 from its scales to a served task. A CPU without exact kernels simulates them."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from auricle.audio.windows import Window
from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.openvino import precision
from auricle.engine.openvino import runner as cpu
from auricle.engine.openvino.int8 import quantise
from auricle.engine.runner import Row
from auricle.errors import BadSetting
from auricle.local import Local
from auricle.serving.loader import Loader
from auricle.serving.runtime import Runtime
from auricle.serving.task_writes import TaskWrites
from auricle.store.files import digest_of
from auricle.store.store import Store
from auricle.task import self_check
from auricle.task.manifest import Evidence, Int8Record
from auricle_training import int8_scales
from auricle_training.learn.ridge import moments
from auricle_training.measure.int8 import measure_int8
from tests.engine.test_runners import error, in_pytorch, spectrogram_for
from tests.makers import noise, random_task, tone, wav

SOUNDS = [tone(200 + 600 * i) + noise(seed=i) for i in range(6)]
TRUTH = np.eye(2, dtype=bool)[[0, 1] * 30]
CLIPS = [tone(3000 if high else 500, seed=i) + noise(seed=i) for i, high in enumerate(TRUTH[:, 1])]


@pytest.fixture(scope="module", autouse=True)
def scales(backbone, tmp_path_factory):
    path = tmp_path_factory.mktemp("scales") / "scales.safetensors"
    save_file(int8_scales.measure(backbone, SOUNDS), path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu, "scales_file", lambda _: path)
        yield path


@pytest.fixture(scope="module")
def engine(backbone, scales):
    return Engine(Backbones(backbone), "cpu", "int8")


@pytest.fixture
def compiled(monkeypatch):
    """Whether each graph that is compiled is in int8."""
    seen, compile_graph = [], cpu.CpuRunner._compile
    monkeypatch.setattr(
        cpu.CpuRunner, "_compile", lambda r, g: seen.append(g.int8) or compile_graph(r, g)
    )
    return seen


def features(engine, file, sounds, *, int8):
    graph = file.manifest.graph.model_copy(update={"int8": int8})
    branch = engine.branch(file.manifest.front_end, graph, file.learned[0])
    return np.stack([x for _, x in engine.features([branch], map(Window.of, sounds))])


def with_evidence(file, **fields):
    return replace(file, manifest=file.manifest.model_copy(update={"evidence": Evidence(**fields)}))


def adapter(backbone, gain):
    file = random_task(backbone, seed=7, labels=("low", "high"))
    up = {name: file.tensors[name] * np.float16(gain) for name in ("adapter.up", "adapter.up_bias")}
    return replace(file, tensors=file.tensors | up)


def measured(engine, file, clips=CLIPS):
    """With a head that tells the clips' two kinds apart, and a record of int8 on them."""
    floats, int8 = (features(engine, file, clips, int8=x) for x in (False, True))
    centre, scale = moments(floats, np.arange(len(floats)))
    weight = TRUTH.T @ ((floats - centre) * scale) / floats.size
    head = {"head.centre": centre, "head.scale": scale, "head.weight": weight.astype(np.float32)}
    file = replace(file, tensors=file.tensors | head)
    logits = [list(map(file.head().logits, x)) for x in (floats, int8)]
    names = engine.scales([file.manifest.graph])
    return with_evidence(file, int8=measure_int8("softmax", *logits, TRUTH, names))


def claiming_int8(engine, file, **evidence):
    names = engine.scales([file.manifest.graph])
    record = Int8Record(scales=names, clips=99, same=1, accuracy_lost=0, risk=0, passed=True)
    return with_evidence(file, int8=record, **evidence)


def test_every_cpu_rounds_an_int8_graph_as_pytorch_does(backbone, scales):
    file, quantised = adapter(backbone, 1), backbone.load()
    quantise(quantised, load_file(scales), adapted=True)
    runner, x = cpu.Cpu("fp32").runner(backbone), spectrogram_for(file)
    graph = file.manifest.graph.model_copy(update={"int8": True})

    (served,) = runner.run(graph, [Row(x, runner.load(backbone.inputs(graph, file.learned[0])))])

    rounded, exact = (in_pytorch(network, file, x) for network in (quantised, backbone.load()))
    assert 0 < error(rounded, exact) < 0.05  # though the scales never saw this adapter
    assert error(served, rounded) < 0.8 * error(served, exact)


def test_with_an_adapter_a_neuron_may_wake_to_several_times_its_range():
    torch.manual_seed(0)
    scales = {"0": torch.tensor([[-0.17], [1], [0]]).expand(3, 64)}
    awake, asleep = torch.full((1, 64), 4.0), torch.zeros(1, 64)
    linear = torch.nn.Linear(64, 8).requires_grad_(False)
    frozen, adapted = torch.nn.Sequential(linear), torch.nn.Sequential(linear)
    quantise(frozen, scales)
    quantise(adapted, scales, adapted=True)

    assert error(adapted(awake), linear(awake)) < 0.02 < 0.5 < error(frozen(awake), linear(awake))
    assert error(adapted(asleep), linear(asleep)) < 1e-4


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="VNNI is an x86 extension")
def test_a_cpu_without_vnni_knows_that_its_int8_overflows():
    code = "from auricle.engine.openvino.precision import int8_is_exact; print(int8_is_exact())"
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "False\n"


def test_a_layer_that_int8_harms_gets_no_scales(backbone, scales, monkeypatch):
    network = backbone.load()
    block = network.blocks[10]
    # Two channels hold one huge value, which the next layer cancels.
    block.fc1.weight[:2], block.fc1.bias[:2] = 1e3 * block.fc1.weight[0], 0
    block.fc2.weight[:, 1] = -block.fc2.weight[:, 0]
    monkeypatch.setattr(type(backbone), "load", lambda _: network)

    found = int8_scales.measure(backbone, SOUNDS)

    assert "blocks.10.fc2" in load_file(scales)
    assert "blocks.10.fc2" not in found
    assert "blocks.11.fc2" in found


def test_a_task_that_int8_leaves_alone_runs_in_it_where_that_is_wanted(
    backbone, engine, monkeypatch
):
    file = measured(engine, adapter(backbone, 1))
    assert engine.load(file).int8
    assert not Engine(Backbones(backbone), "cpu", "fp32").load(file).int8
    monkeypatch.setattr(precision, "int8_is_exact", lambda: False)  # simulating it is slower
    assert not Engine(Backbones(backbone), "cpu", "auto").load(file).int8


def test_a_task_that_int8_harms_is_served_in_floats(backbone, engine, compiled, tmp_path):
    file = adapter(backbone, 1)
    file.tensors["adapter.up_bias"][0, 0, 0] += 30  # far beyond the ranges of the scales
    file = measured(engine, file)
    assert file.manifest.evidence.int8.accuracy_lost > 0.2
    compiled.clear()

    local = Local(tmp_path, backbone=str(backbone.folder), device="cpu", precision="int8")
    local.publish(file.to_bytes())

    assert [local.classify(wav(x), "random").label for x in CLIPS[:8]] == ["low", "high"] * 4
    assert compiled == [False]


def test_no_record_or_one_for_other_scales_means_floats(backbone, engine):
    file = claiming_int8(engine, adapter(backbone, 1))
    stale = file.manifest.evidence.int8.model_copy(update={"scales": ["0" * 16]})
    assert engine.load(file).int8
    assert not engine.load(with_evidence(file, int8=stale)).int8
    assert not engine.load(with_evidence(file)).int8


def test_a_backbone_without_scales_serves_floats_and_refuses_an_int8_graph(
    backbone, engine, monkeypatch, tmp_path
):
    file = claiming_int8(engine, adapter(backbone, 1))
    monkeypatch.setattr(cpu, "scales_file", lambda _: tmp_path / "none")
    bare = Engine(Backbones(backbone), "cpu", "int8")
    assert bare.scales([file.manifest.graph]) == [None]
    assert not bare.load(file).int8
    with pytest.raises(BadSetting, match="no int8 scales"):
        features(bare, file, CLIPS[:1], int8=True)


def test_a_task_that_fell_back_to_floats_reloads_with_that_graph_ready(backbone, engine, compiled):
    file = adapter(backbone, 1)
    file.tensors["adapter.up_bias"][0, 0, 0] += 30
    (signal,) = features(engine, file, [self_check.signal(file.manifest.front_end)], int8=False)
    data = claiming_int8(engine, file, self_check=self_check.record(file.head(), signal)).to_bytes()
    loader = Loader(engine, None, 2**30)
    offer = partial(loader.offered, digest_of(data), lambda: data)
    graphs = offer().graphs
    loader.cache.drop(digest_of(data))
    for int8 in False, True:
        engine.device.graphs.drop(graphs[0].model_copy(update={"int8": int8}))
    compiled.clear()

    assert not offer().int8
    assert compiled == [False]


def test_the_precision_that_is_reported_is_what_the_tasks_run_in(backbone, engine, tmp_path):
    runtime, floats = Runtime(Store(tmp_path), engine, 100), engine.device.floats
    writes = TaskWrites(runtime)
    writes.publish(adapter(backbone, 1).to_bytes(), "a")
    assert (engine.precision, runtime.precision) == ("int8", floats)
    writes.publish(claiming_int8(engine, adapter(backbone, 1)).to_bytes(), "b")
    assert runtime.precision == f"int8+{floats}"
    writes.delete("a")
    assert runtime.precision == "int8"

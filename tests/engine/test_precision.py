"""No ARM machine runs these: they stand in for what OpenVINO reports there."""

import pytest

from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from auricle.engine.openvino import precision, runner
from auricle.engine.openvino.runner import Cpu
from tests.makers import random_task


def pretend(monkeypatch, *capabilities, arm):
    monkeypatch.setattr(precision, "_capabilities", lambda: capabilities)
    monkeypatch.setattr(precision, "_is_arm", lambda: arm)
    monkeypatch.setattr(precision, "int8_is_exact", lambda: True)


@pytest.mark.parametrize(
    ("arm", "capabilities", "wanted", "lowest", "floats"),
    [
        (True, ["FP16"], "auto", "fp16", "fp16"),
        (True, [], "auto", "fp32", "fp32"),
        (True, ["FP16"], "fp32", "fp32", "fp32"),
        (True, ["FP16"], "int8", "int8", "fp16"),
        (False, ["FP16", "BF16"], "auto", "int8", "bf16"),
        (False, ["FP16"], "auto", "int8", "fp32"),
    ],
)
def test_arm_takes_fp16_and_no_int8(monkeypatch, arm, capabilities, wanted, lowest, floats):
    pretend(monkeypatch, *capabilities, arm=arm)
    cpu = Cpu(wanted)
    assert (cpu.precision, cpu.floats) == (lowest, floats)


@pytest.mark.parametrize(("error", "chosen"), [(0, "fp16"), (float("nan"), "fp32"), (1, "fp32")])
def test_a_graph_that_is_wrong_in_fp16_runs_in_fp32(backbone, monkeypatch, error, chosen):
    class Overflowing(runner.Compiled):
        def __init__(self, model, config, lanes, threads, **how):
            super().__init__(model, config, lanes, threads, **how)
            self.error = error if config["INFERENCE_PRECISION_HINT"].size == 2 else 0

        def run(self, rows, **how):
            return [x + self.error for x in super().run(rows, **how)]

    pretend(monkeypatch, "FP16", arm=True)
    monkeypatch.setattr(runner, "Compiled", Overflowing)
    engine = Engine(Backbones(backbone), "cpu")
    assert engine.arithmetic([engine.verified(engine.load(random_task(backbone)))]) == chosen

import pytest

from auricle.backbones.find import Backbones
from auricle.engine.engine import Engine
from tests.makers import random_task


def test_a_window_costs_the_hosts_work_too_and_more_once_passes_stay_slow(backbone, monkeypatch):
    engine = Engine(Backbones(backbone), "cpu")
    (branch,) = engine.load(random_task(backbone)).branches

    def row_s(times):
        monkeypatch.setattr(engine.scheduler, "row_times", lambda _: times)
        return engine.row_s(branch, retime=False)

    assert row_s([0.006] + [0.02] * 20) == pytest.approx(0.0085)
    assert row_s([0.006] + [0.02] * 100) == row_s([]) == 0.02
    assert row_s([0.006]) == pytest.approx(0.0085)

import os

import pytest
import timm
import torch
from timm.models._hub import save_for_hf

from auricle.checkpoint import Checkpoint
from tests.s3 import Proxy, Seaweed
from tests.servers import Server, program


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="Run tests/soak at full size.")
    parser.addoption(
        "--no-skips", action="store_true", help="Fail a test that lacks what it needs."
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unskipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unskipped((yield), collector.config)


def _unskipped(report, config):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"--no-skips. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolated(request, tmp_path_factory):
    """No test reads or writes the user's token, settings or graphs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AURICLE_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        # A graph's name covers the code that made it, so runs can share them.
        patch.setenv("AURICLE_CACHE", str(request.config.cache.mkdir("auricle")))
        yield


@pytest.fixture(scope="session")
def tiny_vit():
    torch.manual_seed(0)
    model = timm.create_model("vit_tiny_patch16_224", num_classes=0, embed_dim=32, num_heads=2)
    for name, weight in model.named_parameters():  # timm's start is too near the identity
        weight.data += torch.randn_like(weight) * (0.02 if "patch_embed" in name else 0.1)
    return model.eval()


@pytest.fixture(scope="session")
def checkpoint(tiny_vit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones") / "tiny"
    arguments = {"embed_dim": 32, "num_heads": 2}
    save_for_hf(tiny_vit, str(folder), model_args=arguments, safe_serialization=True)
    return Checkpoint.find(str(folder))


@pytest.fixture(scope="session")
def server(checkpoint, tmp_path_factory):
    """One real server for the whole run. Each test uses task IDs of its own."""
    with Server(tmp_path_factory.mktemp("store"), "--backbone", checkpoint.folder) as running:
        yield running


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    pytest.importorskip("obstore", reason="obstore is in the extra `s3`")
    with Seaweed(program("weed"), tmp_path_factory.mktemp("seaweed")) as running:
        yield running


@pytest.fixture
def s3(seaweed, monkeypatch, request):
    for name, value in seaweed.env.items():
        monkeypatch.setenv(name, value)
    # SeaweedFS makes a race's loser wait for 2 s, and tests open many stores. Servers do check.
    if not request.node.get_closest_marker("races"):
        monkeypatch.setattr("auricle.store.bucket.Bucket._race", lambda _: True)
    return seaweed


@pytest.fixture
def proxy(s3, monkeypatch):
    """Stores that are opened from now on go through it."""
    with Proxy(s3) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        yield running

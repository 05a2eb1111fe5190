import os

import numpy as np
import pytest
import timm
import torch
from timm.models._hub import save_for_hf

from auricle import Client, Local
from auricle.backbones.find import find_backbone
from auricle_training.data.read import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from tests.makers import BEEPS, RUMBLE_HZ, scene, wav
from tests.s3 import Proxy, Seaweed
from tests.servers import TOKEN, Server, program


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
def backbone(tiny_vit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones") / "tiny"
    arguments = {"embed_dim": 32, "num_heads": 2}
    save_for_hf(tiny_vit, str(folder), model_args=arguments, safe_serialization=True)
    return find_backbone(str(folder))


@pytest.fixture(scope="session")
def tiny_whisper():
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
    halves = {f"{half}_{name}": x for half in ("encoder", "decoder") for name, x in sizes.items()}
    model = WhisperForConditionalGeneration(WhisperConfig(d_model=16, **halves))
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return model.eval()


@pytest.fixture(scope="session")
def whisper(tiny_whisper, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones") / "whispering"
    tiny_whisper.save_pretrained(folder)
    return find_backbone(str(folder))


@pytest.fixture(scope="session")
def server(backbone, tmp_path_factory):
    """One real server for the whole run. Each test uses task IDs of its own."""
    with Server(tmp_path_factory.mktemp("store"), "--backbone", backbone.folder) as running:
        yield running


@pytest.fixture(scope="session")
def beeps(backbone, tmp_path_factory):
    """A trained task file: a low beep, a high one, and a rumble that is background."""
    folder, random = tmp_path_factory.mktemp("beeps"), np.random.default_rng(0)
    rows = ["file,label"]
    for seed, (label, hz) in enumerate([*BEEPS.items(), ("background", RUMBLE_HZ)] * 30):
        start = random.uniform(0, 0.7)
        clip = scene(1, (hz, start, random.uniform(start + 0.1, 1)), seed=seed)
        (folder / f"{seed}.wav").write_bytes(wav(clip))
        rows.append(f"{seed}.wav,{label}")
    (folder / "clips.csv").write_text("\n".join(rows))
    options = Options("beeps", method="linear", backbone=str(backbone.folder))
    train(read_data(folder / "clips.csv"), options, out := folder / "task", Progress())
    return out.read_bytes()


@pytest.fixture(scope="session", params=["client", "local"])
def listener(request, server, backbone, beeps, tmp_path_factory):
    """A `Client`, and then a `Local`, that has the task `beeps`."""
    if request.param == "client":
        target = Client(server.url, token=TOKEN, retries=0)
    else:
        target = Local(tmp_path_factory.mktemp("store"), backbone=str(backbone.folder))
    target.publish(beeps)
    return target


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
        monkeypatch.setattr("auricle.store.backends.bucket.Bucket._race", lambda _: True)
    return seaweed


@pytest.fixture
def proxy(s3, monkeypatch):
    """Stores that are opened from now on go through it."""
    with Proxy(s3) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", running.url)
        yield running

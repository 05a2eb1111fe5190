import os

import numpy as np
import pytest
import timm
import torch
from timm.models._hub import save_for_hf

from auricle import Client, Local
from auricle.checkpoint import Checkpoint
from auricle_training.data.layouts import read_data
from auricle_training.options import Options
from auricle_training.progress import Progress
from auricle_training.train import train
from tests.makers import BEEPS, RUMBLE_HZ, scene, wav
from tests.servers import TOKEN, Server


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="Run tests/soak at full size.")


@pytest.fixture(scope="session", autouse=True)
def isolated(request, tmp_path_factory):
    """No test reads or writes the user's token, settings or graphs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AURICLE_")]:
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
def beeps(checkpoint, tmp_path_factory):
    """A trained task file: a low beep, a high one, and a rumble that is background."""
    folder, random = tmp_path_factory.mktemp("beeps"), np.random.default_rng(0)
    rows = ["file,label"]
    for seed, (label, hz) in enumerate([*BEEPS.items(), ("background", RUMBLE_HZ)] * 30):
        start = random.uniform(0, 0.7)
        clip = scene(1, (hz, start, random.uniform(start + 0.1, 1)), seed=seed)
        (folder / f"{seed}.wav").write_bytes(wav(clip))
        rows.append(f"{seed}.wav,{label}")
    (folder / "clips.csv").write_text("\n".join(rows))
    options = Options("beeps", method="linear", backbone=str(checkpoint.folder))
    train(read_data(folder / "clips.csv"), options, out := folder / "task", Progress())
    return out.read_bytes()


@pytest.fixture(scope="session", params=["client", "local"])
def listener(request, server, checkpoint, beeps, tmp_path_factory):
    """A `Client`, and then a `Local`, that has the task `beeps`."""
    if request.param == "client":
        target = Client(server.url, token=TOKEN, retries=0)
    else:
        target = Local(tmp_path_factory.mktemp("store"), backbone=str(checkpoint.folder))
    target.publish(beeps)
    return target

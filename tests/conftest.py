import os

import pytest
import timm
import torch
from timm.models._hub import save_for_hf

from auricle.checkpoint import Checkpoint
from tests.servers import Server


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

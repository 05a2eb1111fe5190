import hashlib

import pytest
from huggingface_hub import constants

from auricle import defaults
from auricle.backbones.find import BUILT_IN, find_backbone
from auricle.errors import BadSetting
from tests.damage import DAMAGE

REVISION = "a" * 40
SNAPSHOT = f"snapshots/{REVISION}"


@pytest.fixture
def hub(backbone, tmp_path, monkeypatch):
    """Lays the tiny ViT out as Hugging Face's cache does, and lists the files that it writes."""
    written = []

    def download(repository, force_download, **_):
        model = tmp_path / f"models--{repository.replace('/', '--')}"
        for folder in "blobs", "refs", SNAPSHOT:
            (model / folder).mkdir(parents=True, exist_ok=True)
        (model / "refs/main").write_text(REVISION)
        for name in "config.json", "model.safetensors":
            data = (backbone.folder / name).read_bytes()
            small = hashlib.sha1(b"blob %d\0" % len(data) + data)
            digest = small if name == "config.json" else hashlib.sha256(data)
            blob, link = model / "blobs" / digest.hexdigest(), model / SNAPSHOT / name
            if force_download or not blob.exists():
                blob.write_bytes(data)
                written.append(name)
            link.unlink(missing_ok=True)
            link.symlink_to(blob)
        return model / SNAPSHOT

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setitem(BUILT_IN, defaults.VIT_S, backbone.digest)
    return written


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "../../refs/main"])
@pytest.mark.parametrize("name", [defaults.VIT_S, "vit_other"])
def test_a_damaged_backbone_is_downloaded_again(backbone, hub, name, file, damage):
    DAMAGE[damage]((find_backbone(name).folder / file).resolve())
    assert find_backbone(name).digest == backbone.digest
    hub.clear()
    assert find_backbone(name).digest == backbone.digest and not hub


def test_a_damaged_backbone_that_cannot_be_replaced_says_so(hub, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    DAMAGE["half zeroed"](find_backbone(defaults.VIT_S).folder / "model.safetensors")
    monkeypatch.setattr("huggingface_hub.snapshot_download", full)
    with pytest.raises(BadSetting, match=r"damaged in the cache.*No space left"):
        find_backbone(defaults.VIT_S)


@pytest.mark.parametrize(("given_s", "used_s"), [(1_500_000_000, 86_400), (10, 10)])
def test_a_time_out_of_decades_is_cut_to_one_that_can_be_waited(hub, monkeypatch, given_s, used_s):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", given_s)
    find_backbone(defaults.VIT_S)
    assert used_s == constants.HF_HUB_ETAG_TIMEOUT


def test_a_download_is_announced_and_a_cached_backbone_is_not(hub, caplog):
    caplog.set_level("INFO", "auricle")
    find_backbone(defaults.VIT_S)
    find_backbone(defaults.VIT_S)
    assert caplog.text.count(f"Downloading timm/{defaults.VIT_S} from Hugging Face") == 1

import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from auricle import Client, Local, defaults
from auricle.backbones import find
from auricle.backbones.backbone import BackboneId
from auricle.backbones.find import BUILT_IN, Backbones, find_backbone
from auricle.errors import BadSetting, BadTaskFile, Unavailable
from auricle.store.store import Store
from auricle.task.file import TaskFile
from tests.makers import random_standalone, random_task, tone, wav
from tests.servers import ADMIN, TOKEN, Server, auricle

CLIP = wav(tone(440))


@pytest.fixture
def fetched(backbone, monkeypatch):
    """The names that are downloaded. Each gives the tiny ViT, which stands for ViT-S."""
    names = []
    monkeypatch.setitem(BUILT_IN, defaults.VIT_S, backbone.digest)

    def download(repository, **_):
        names.append(repository.removeprefix("timm/"))
        return backbone.folder

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return names


def empty_store(folder):
    Store(folder).initialise([])
    return folder


def naming(file, name, digest):
    fields = {"backbone": BackboneId(name=name, digest=digest)}
    return TaskFile(file.manifest.model_copy(update=fields), file.tensors)


def test_a_built_in_backbone_is_fetched_once_when_a_task_needs_it(backbone, fetched, tmp_path):
    local = Local(empty_store(tmp_path))
    assert local.classify(CLIP, local.publish(random_standalone().to_bytes()).task).label
    assert fetched == []
    files = [random_task(backbone, f"task{seed}", seed).to_bytes() for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(local.publish, files))
    assert local.classify(CLIP, "task3").label and fetched == [defaults.VIT_S]


def test_an_upload_cannot_choose_what_is_downloaded(backbone, fetched, tmp_path):
    local, file = Local(empty_store(tmp_path)), random_task(backbone)
    for name in "someone/else", defaults.VIT_S:
        with pytest.raises(BadTaskFile, match="not built in"):
            local.publish(naming(file, name, "0" * 64).to_bytes())
    local.publish(naming(file, "someone/else", backbone.digest).to_bytes())
    assert fetched == [defaults.VIT_S]


def test_other_weights_under_a_built_in_name_are_refused(fetched):
    with pytest.raises(BadSetting, match="digest"):
        find_backbone("whisper-tiny")
    with pytest.raises(Unavailable, match="digest"):
        Backbones().first  # noqa: B018
    assert fetched == [defaults.WHISPER, defaults.VIT_B]


@pytest.mark.parametrize(("retry_s", "tries"), [(0, 2), (3600, 1)])
def test_a_failed_download_is_tried_again_later(monkeypatch, retry_s, tries):
    calls = []

    def download(repository, **_):
        calls.append(repository)
        raise httpx.ReadError("The connection broke.")

    monkeypatch.setattr(find, "RETRY_S", retry_s)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    backbones = Backbones()
    for _ in range(2):
        with pytest.raises(Unavailable, match="connection broke"):
            backbones[BUILT_IN[defaults.WHISPER]]
    assert calls == [defaults.WHISPER] * tries


def test_a_server_that_cannot_download_answers_503_and_serves_the_rest(backbone, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    file = naming(random_task(backbone), defaults.VIT_S, BUILT_IN[defaults.VIT_S])
    with Server(tmp_path / "store", env=offline) as server:
        client = Client(server.url, token=TOKEN, retries=0)
        assert [task.task for task in client.tasks()] == ["esc50", "keywords"]
        for path, body in (
            ("tasks", file.to_bytes()),
            ("embed", CLIP),
            ("classify?task=esc50", CLIP),
        ):
            reply = httpx.post(f"{server.url}/{path}", content=body, headers=ADMIN)
            assert reply.status_code == 503 and "could not be downloaded" in reply.text
        assert client.classify(CLIP, client.publish(random_standalone().to_bytes()).task).label


def test_a_named_backbone_gets_no_seeds_that_it_cannot_run(backbone, fetched, tmp_path):
    assert list(Local(tmp_path, backbone=backbone.folder).tasks()) == [] == fetched


def test_the_variable_holds_one_folder_or_several(backbone, tmp_path):
    odd = shutil.copytree(backbone.folder, tmp_path / "my vit, tiny")
    (clip := tmp_path / "clip.wav").write_bytes(CLIP)
    Local(tmp_path / "store", backbone=odd).publish(random_task(backbone).to_bytes())
    command = "classify", clip, "--task", "random", "--store", tmp_path / "store"
    assert auricle(*command, AURICLE_BACKBONE=odd).returncode == 0
    done = auricle(*command, AURICLE_BACKBONE=f"{backbone.folder}, {tmp_path}")
    assert f"{tmp_path.name!r} is not a timm ViT" in done.stderr
    assert auricle(*command, "--backbone", odd, AURICLE_BACKBONE=tmp_path).returncode == 0

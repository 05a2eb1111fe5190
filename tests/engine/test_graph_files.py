import os
import resource
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from auricle.backbones.find import find_backbone
from auricle.engine.openvino import graph_files
from auricle.engine.openvino.graph_files import graph_file
from auricle.errors import CacheError, Unavailable
from auricle.model.profile import Profile
from tests.damage import DAMAGE
from tests.makers import random_task


@pytest.fixture(scope="module")
def graph(backbone):
    one_block = Profile((16, 16), "global", "mean", (1,))
    return random_task(backbone, kind="linear", profile=one_block).manifest.graph


@pytest.fixture
def whole(backbone, graph, tmp_path, monkeypatch):
    """The graph's folder in the usual cache. The test's own cache is empty."""
    folder = graph_file(backbone, graph, None).parent
    monkeypatch.setenv("AURICLE_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def exports(whole, monkeypatch):
    """Each export is a copy, which is quick."""
    made = []

    def export(backbone, graph, scales, out):
        made.append(out)
        for name in "graph.xml", "graph.bin":
            shutil.copy(whole / name, out.parent)

    monkeypatch.setattr(graph_files, "_export_in_child", export)
    return made


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["graph.xml", "graph.bin", "checksum"])
def test_a_damaged_graph_is_made_again_once(backbone, graph, whole, exports, name, damage):
    folder = graph_file(backbone, graph, None).parent
    DAMAGE[damage](folder / name)
    for _ in range(2):
        assert contents(graph_file(backbone, graph, None).parent) == contents(whole)
    assert len(exports) == 2


def test_a_whole_graph_needs_no_writing(backbone, graph, exports):
    folder = graph_file(backbone, graph, None).parent
    (folder / "lock").unlink()
    os.utime(folder, (0, 0))
    graph_file(backbone, graph, None)
    assert folder.stat().st_mtime == 0 and len(exports) == 1


def test_a_cache_that_cannot_be_written_says_so(backbone, graph, whole):
    Path(os.environ["AURICLE_CACHE"]).touch()  # root can write to a read-only folder
    with pytest.raises(CacheError, match=r"cannot be written.*Set AURICLE_CACHE"):
        graph_file(backbone, graph, None)


def test_a_cache_that_fills_up_says_so_and_keeps_no_half_graph(backbone, graph, whole, monkeypatch):
    real = graph_files.subprocess.Popen

    def limited(*arguments, **options):
        child = real(*arguments, **options)
        most = (whole / "graph.bin").stat().st_size // 2
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (most, most))
        return child

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or the limit would cut those files too
    monkeypatch.setattr(graph_files.subprocess, "Popen", limited)
    with pytest.raises(CacheError, match="no room"):
        graph_file(backbone, graph, None)
    assert not list(Path(os.environ["AURICLE_CACHE"]).rglob("graph.*"))


def test_no_graph_is_made_of_weights_that_have_changed(backbone, graph, whole, tmp_path, caplog):
    copy = find_backbone(str(shutil.copytree(backbone.folder, tmp_path / "copy")))
    tensors = safetensors.numpy.load_file(file := copy.folder / "model.safetensors")
    safetensors.numpy.save_file({name: 0 * x for name, x in tensors.items()}, file)
    with pytest.raises(Unavailable, match="could not be exported"):
        graph_file(copy, graph, None)
    assert "have changed since the start" in caplog.text

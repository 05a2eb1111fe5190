"""The exported OpenVINO graphs, cached on disk under a digest of all that went into them."""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from auricle.engine.openvino.runtime import ov
from auricle.errors import BadSetting
from auricle.model.checkpoint import Checkpoint
from auricle.task.manifest import Graph, SlsGraph

_HERE = Path(__file__).parent
_SOURCES = [_HERE / f"{name}.py" for name in ("export", "export_sls", "fold", "int8")]
_SOURCES += sorted(_HERE.parents[1].glob("model/**/*.py"))
_log = logging.getLogger("auricle")


def scales_file(checkpoint: Checkpoint) -> Path:
    """Where this release keeps the backbone's int8 scales, if it has them."""
    return _HERE / "scales" / f"{checkpoint.digest[:16]}.v1.safetensors"


def graph_file(checkpoint: Checkpoint, graph: Graph, scales: Path | None) -> Path:
    origin = checkpoint.digest.encode() + (scales.read_bytes() if scales else b"")
    return _cached(graph, origin, "export", str(checkpoint.folder), str(scales or ""))


def sls_graph_file(graph: SlsGraph) -> Path:
    return _cached(graph, b"", "export_sls")


def _cached(graph: Graph | SlsGraph, origin: bytes, module: str, *arguments: str) -> Path:
    """`origin` identifies the weights that are in the graph, and `module` exports it."""
    key = hashlib.sha256(origin + f" {graph.name} {ov.get_version()}".encode())
    for source in _SOURCES:
        key.update(source.read_bytes())
    cache = Path(os.environ.get("AURICLE_CACHE") or user_cache_path("auricle")) / "graphs"
    folder = cache / key.hexdigest()[:32]
    if not folder.exists():
        _log.info("Compiling the graph %s. It is cached for next time.", graph.name)
        try:
            _export(graph, folder, module, *arguments)
        except OSError as error:
            if not folder.exists():  # otherwise another process got there first
                raise BadSetting(
                    f"The graph cache cannot be written: {error.strerror}. Set AURICLE_CACHE to a "
                    "folder with space."
                ) from error
    return folder / "graph.xml"


def _export(graph: Graph | SlsGraph, folder: Path, module: str, *arguments: str) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft-") as scratch:
        draft = Path(scratch, "graph")
        draft.mkdir()
        # -P: a folder named auricle or torch in the working directory must not be imported.
        command = [sys.executable, "-P", "-m", f"auricle.engine.openvino.{module}"]
        command += [str(draft / "graph.xml"), graph.model_dump_json(), *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Exporting the graph {graph.name} failed:\n{done.stderr[-4000:]}")
        for path in draft.iterdir():  # a power cut must not leave half a graph under its name
            with path.open("rb") as file:
                os.fsync(file.fileno())
        draft.rename(folder)

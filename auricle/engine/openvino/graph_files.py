"""The exported OpenVINO graphs, cached on disk under a digest of all that went into them."""

import hashlib
import inspect
import logging
import pickle
import subprocess
import sys
from pathlib import Path

from auricle.atomic import drafted
from auricle.backbones.backbone import Backbone, Graph
from auricle.defaults import cache_folder
from auricle.engine.openvino.runtime import ov
from auricle.errors import BadSetting

_HERE = Path(__file__).parent
_SOURCES = [_HERE / "export.py", _HERE / "int8.py", *sorted(_HERE.parents[1].glob("model/**/*.py"))]
_XML = "graph.xml"
_ARITHMETIC = b"1"  # raise it when int8.py rounds in another way: that too voids tasks' records

_log = logging.getLogger("auricle")


def scales_file(backbone: Backbone) -> Path:
    """Where this release keeps the backbone's int8 scales, if it has them."""
    return _HERE / "scales" / f"{backbone.digest[:16]}.v1.safetensors"


def scales_name(file: Path) -> str | None:
    """A digest, so that a measurement with other scales counts for nothing."""
    if not file.exists():
        return None
    return hashlib.sha256(_ARITHMETIC + file.read_bytes()).hexdigest()[:16]


def graph_file(backbone: Backbone, graph: Graph, scales: Path | None) -> Path:
    key = hashlib.sha256(f"{graph.model_dump_json()} {ov.get_version()}".encode())
    kinds = (kind for kind in type(backbone).__mro__ if issubclass(kind, Backbone))
    sources = _SOURCES + [Path(inspect.getfile(kind)) for kind in kinds]
    for source in [*sources, scales] if scales else sources:
        key.update(source.read_bytes())
    cache = cache_folder() / "graphs"
    folder = cache / key.hexdigest()[:32]
    if not folder.exists():
        _log.info("Compiling the graph %s. It is cached for next time.", graph.name)
        try:
            _export(backbone, graph, scales, folder)
        except OSError as error:
            if not folder.exists():  # otherwise another process got there first
                raise BadSetting(
                    f"The graph cache cannot be written: {error.strerror}. Set AURICLE_CACHE to a "
                    "folder with space."
                ) from error
    return folder / _XML


def _export(backbone: Backbone, graph: Graph, scales: Path | None, folder: Path) -> None:
    with drafted(folder) as draft:
        draft.mkdir(parents=True)
        # -P: a folder named auricle or torch in the working directory must not be imported.
        command = [sys.executable, "-P", "-m", "auricle.engine.openvino.export"]
        arguments = pickle.dumps((backbone, graph, scales, draft / _XML))
        done = subprocess.run(command, input=arguments, capture_output=True)
        if done.returncode:
            cause = done.stderr[-4000:].decode(errors="replace")
            raise RuntimeError(f"Exporting the graph {graph.name} failed:\n{cause}")

"""The exported OpenVINO graphs, cached on disk under a digest of all that went into them.

A graph's checksum is written last and read at each load, so whatever is cut, overwritten, missing
or half made is exported again.
"""

import fcntl
import hashlib
import inspect
import logging
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

from auricle.backbones.backbone import Backbone, Graph
from auricle.backbones.find import has_changed
from auricle.defaults import cache_folder
from auricle.engine.openvino.runtime import ov
from auricle.errors import CacheError, Unavailable

_HERE = Path(__file__).parent
_SOURCES = [_HERE / "export.py", _HERE / "int8.py", *sorted(_HERE.parents[1].glob("model/**/*.py"))]
_XML, _BIN, _CHECKSUM, _LOCK = "graph.xml", "graph.bin", "checksum", "lock"
_ARITHMETIC = b"1"  # raise it when int8.py rounds in another way: that too voids tasks' records

_log = logging.getLogger("auricle")
_exporting = threading.Lock()  # an export takes a core, and about 1 GB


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
    folder = cache_folder() / "graphs" / key.hexdigest()[:32]
    if not _is_whole(folder):
        try:
            _make(backbone, graph, scales, folder)
        except OSError as error:
            _log.error("Cannot write to %s.", folder)
            raise CacheError(
                f"The graph cache cannot be written: {error.strerror or error}. Set AURICLE_CACHE "
                "to a folder that can be written and has space."
            ) from error
    return folder / _XML


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha256(folder.name.encode())
    for name in _XML, _BIN:
        with (folder / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest().encode()


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _make(backbone: Backbone, graph: Graph, scales: Path | None, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with _exporting, (folder / _LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_whole(folder):  # another process got there first
            return
        if (folder / _CHECKSUM).exists():
            _log.warning("The cached graph %s is damaged or incomplete.", graph.name)
        name = f"{graph.name} in int8" if graph.int8 else graph.name
        _log.info("Compiling the graph %s. It is cached for next time.", name)
        _empty(folder)  # not written over: a running server may map the files
        (folder / _CHECKSUM).write_bytes(b"none")  # a full disk shows now, before the long work
        try:
            _export_in_child(backbone, graph, scales, folder / _XML)
        except BaseException:
            _empty(folder)
            raise
        (folder / _CHECKSUM).write_bytes(_checksum(folder))


def _empty(folder: Path) -> None:
    for name in _XML, _BIN, _CHECKSUM:
        (folder / name).unlink(missing_ok=True)


def _export_in_child(backbone: Backbone, graph: Graph, scales: Path | None, out: Path) -> None:
    """So that a CPU server never holds torch in its memory."""
    # -P: a folder named auricle or torch in the working directory must not be imported.
    command = [sys.executable, "-P", "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, **pipes) as child:  # type: ignore[call-overload]
        pickle.dump((backbone, graph, scales, out), child.stdin)
        child.stdin.flush()
        cause = child.stderr.read()[-4000:].decode(errors="replace")
        if not child.wait():
            return
    if "iostream" in cause:  # all that OpenVINO says of a write that failed
        raise OSError("it has no room for the graph")
    _log.error("The export of %s ended with status %d.\n%s", graph.name, child.returncode, cause)
    raise Unavailable(
        f"The graph {graph.name} could not be exported. That takes about 1 GB of memory. The log "
        "has the cause."
    )


def _child() -> None:
    backbone, *others = pickle.load(sys.stdin.buffer)  # from the parent, as multiprocessing does

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # the pipe closes however the parent ends
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.nice(5)  # requests to the loaded graphs come first
    # A graph made of damaged weights would pass its checksum ever after.
    if has_changed(backbone):
        sys.exit(f"The weights of {backbone.name!r} have changed since the start. Start again.")
    from auricle.engine.openvino.export import export

    export(backbone, *others)


if __name__ == "__main__":
    _child()

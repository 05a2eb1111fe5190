"""Each kind of cached file, damaged in each way."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from huggingface_hub import constants

from auricle import Client
from auricle.backbones.find import Backbones
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.data import write_folders
from benchmarks.harness.tasks import SHIPPED, make_store, read_task, shipped
from tests.damage import DAMAGE
from tests.makers import wav
from tests.servers import Server

_DAMAGES = "cut", "zeroed", "deleted"


def caches(bench: Bench) -> Rows:
    """Damage one file, or all, and start again. The answers must be the same to the last bit.

    It works on copies of the shipped tasks' backbones, and downloads them again several times.
    """
    env, hub = bench.empty_cache(), bench.scratch / "hub"
    cache = Path(env["AURICLE_CACHE"])
    store = make_store(bench.scratch / "store", {task: shipped(task) for task in SHIPPED})
    clips = [wav(sound) for sound in bench.sounds(5, 4)]
    data = write_folders(bench.data.folds(1)[:: bench.size(4, 1)], bench.scratch / "clips")

    def serve() -> object:
        with Server(store, env=env) as server, Client(server.url, retries=0) as client:
            return [client.classify(clip, task) for clip in clips for task in SHIPPED]

    def train() -> object:
        file = read_task(bench.train(data, "--method", "linear", env=env))
        return {name: tensor.tobytes() for name, tensor in file.tensors.items()}

    def served_files() -> Iterator[tuple[str, list[Path]]]:
        graph = min(cache.glob("graphs/*/graph.bin"), key=os.path.getsize).parent
        for file in sorted(graph.iterdir()):
            yield f"a graph's {file.name}", [file]
        model = min(hub.glob("models--*"))
        for file in sorted(
            x for at in ("snapshots/*", "refs", "trees") for x in model.glob(f"{at}/*")
        ):
            yield f"a backbone's {file.relative_to(model)}", [file.resolve()]
        found = (x for folder in (cache, hub) for x in folder.rglob("*"))
        yield "every file", [x for x in found if x.is_file() and not x.is_symlink()]

    if not bench.tiny:  # which shares the user's graphs and backbones
        _copy_backbones(hub)
        env["HF_HUB_CACHE"] = str(hub)
        expected = serve()
        for name, files in served_files():
            yield from _damaged(name, files, _DAMAGES, serve, expected)
    damages = bench.size(_DAMAGES, _DAMAGES[:1])
    yield from _damaged("features", [cache / "features.sqlite"], damages, train, train())


def _damaged(
    name: str,
    files: Sequence[Path],
    damages: Sequence[str],
    run: Callable[[], object],
    expected: object,
) -> Rows:
    for damage in damages:
        present = [file for file in files if file.exists()]
        for file in present:
            DAMAGE[damage](file)
        begun = time.perf_counter()
        same = run() == expected
        seconds = time.perf_counter() - begun
        yield {"file": name, "damage": damage, "files": len(present), "same": same, "s": seconds}


def _copy_backbones(hub: Path) -> None:
    for task in SHIPPED:
        for backbone in shipped(task).check(Backbones()):
            model = Path(vars(backbone)["folder"]).parents[1]
            if not (copy := hub / model.relative_to(constants.HF_HUB_CACHE)).exists():
                shutil.copytree(model, copy, symlinks=True)

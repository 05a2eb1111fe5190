"""The costliest legal task files and requests, each on a server of its own."""

import io
import re
import resource
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np

from auricle import Client, defaults
from auricle.analysis import limits
from auricle.analysis.embed import MAX_VALUES
from auricle.audio.front_end import MAX_SAMPLE_RATE, MAX_WINDOW, FrontEnd
from auricle.audio.presets import RATE, fast_front_end
from auricle.backbones.backbone import Backbone
from auricle.backbones.find import find_backbone
from auricle.errors import AuricleError
from auricle.model.profile import Profile
from auricle.task.file import TaskFile
from auricle.task.manifest import MAX_LABEL_LENGTH, MAX_LABELS, Evidence
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.tasks import make_store, shipped
from tests.makers import noise, random_task, wav, with_front_end
from tests.servers import TOKEN, Server

_CAP_MB = 500  # on what a request may map, which counts threads' stacks and untouched pages too
_ONE_BLOCK = Profile((16, 16), "global", "mean", (1,))
_MOST_FEATURES = Profile((1, 16), "global", "rows", (1, 2, 3, 4, 5, 6))  # 260,352 from 128 mels
_QUICK = fast_front_end(RATE, 0.016, 16).model_copy(update={"mels": 16})  # one patch
_LONGEST = fast_front_end(MAX_SAMPLE_RATE, MAX_WINDOW / MAX_SAMPLE_RATE)
_MANY = [str(number) for number in range(MAX_LABELS)]
_LONG = [name.rjust(MAX_LABEL_LENGTH, "\1") for name in _MANY]  # six bytes each, in JSON


@dataclass(frozen=True)
class _Case:
    name: str
    files: Callable[[], Sequence[TaskFile]]
    ask: Callable[[Client, list[str]], object]


def memory(bench: Bench) -> Rows:
    """What a server's peak grows by. A request may take 300 MB, and runs under a cap.

    Publishing has no cap here. The caches keep part of what it takes: the weights and the graphs.
    """
    for number, case in enumerate(_cases(bench)):
        store = make_store(bench.scratch / str(number), {})
        with Server(store) as server, Client(server.url, token=TOKEN, retries=0) as client:
            yield {"case": case.name, **_measure(case, client, server.process.pid)}


def _measure(case: _Case, client: Client, pid: int) -> dict[str, Any]:
    row: dict[str, Any] = {"answer": "200"}
    try:
        before = _start_peak(pid)
        files = enumerate(case.files())
        tasks = [client.publish(file.to_bytes(), f"task-{i}").task for i, file in files]
        row["publishing, MB"] = _mb(pid, "VmHWM") - before
        gauges = re.findall(r"^auricle_(?:cache|graph)_bytes (.*)", client.metrics(), re.M)
        row["kept in the caches, MB"] = sum(float(size) for size in gauges) / 1e6
        row["beyond them, MB"] = row["publishing, MB"] - row["kept in the caches, MB"]
        cap = round((_mb(pid, "VmData") + _CAP_MB) * 1e6)
        resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
        before = _start_peak(pid)
        case.ask(client, tasks)
    except AuricleError as error:
        row["answer"] = error.code
    return row | {"request, MB": _mb(pid, "VmHWM") - before}


def _cases(bench: Bench) -> Iterator[_Case]:
    vit = find_backbone(defaults.VIT_S)
    one_second = partial(_classify, 1, defaults.TOP_K)
    too_fine = with_front_end(random_task(vit), frames=2048, fft=2**15)
    yield _Case("2,048 FFTs of 32,768 for 1 s", lambda: [too_fine], one_second)
    yield _Case("esc50, 1 s", lambda: [shipped("esc50")], one_second)
    if not bench.tiny:
        yield from _large_windows(vit)
        yield from _large_replies(vit)
        yield from _large_files(vit)


def _large_windows(vit: Backbone) -> Iterator[_Case]:
    slow = _tasks(vit, [fast_front_end(1000, MAX_WINDOW / 1000)])
    yield _Case(
        "70-minute windows beside esc50, 3 hours of FLAC",
        lambda: [*slow(), shipped("esc50")],
        lambda client, tasks: _many(client, tasks, [_quiet_flac(3 * 3600)]),
    )
    yield _Case(
        "the most tokens and FFTs, on ViT-B",
        _tasks(
            find_backbone(defaults.VIT_B),
            [_with(_LONGEST, frames=2048, hop=2048, mels=160)],
            profile=Profile((16, 16), "global", "rows", (12,)),
        ),
        partial(_classify, 35, defaults.TOP_K),
    )
    longest, sound = _tasks(vit, [_LONGEST]), noise(90, MAX_SAMPLE_RATE)
    yield _Case(
        "the longest window, /detect",
        longest,
        lambda client, tasks: client.detect(wav(sound, MAX_SAMPLE_RATE), *tasks, keep_steady=True),
    )
    yield _Case(
        "the longest window, /stream",
        longest,
        lambda client, tasks: list(
            client.stream(np.array_split(sound, 900), tasks, sample_rate=MAX_SAMPLE_RATE)
        ),
    )
    rates = range(MAX_SAMPLE_RATE, 0, -7)[: defaults.MAX_TASKS]
    yield _Case(
        "32 tasks at 32 high rates",
        _tasks(vit, [fast_front_end(rate, 0.42) for rate in rates]),
        lambda client, tasks: _many(client, tasks, [wav(noise(9, 1000), 1000)]),
    )
    yield _Case(
        "32 tasks with the most features",
        _tasks(
            vit,
            [_with(_QUICK, mels=128, floor_db=-50.0 - i) for i in range(defaults.MAX_TASKS)],
            profile=_MOST_FEATURES,
        ),
        lambda client, tasks: _many(client, tasks, [wav(noise(0.15))]),
    )


def _large_replies(vit: Backbone) -> Iterator[_Case]:
    def to_the_limit(top_k: int, client: Client, tasks: list[str]) -> None:
        """The refusal of a longer file says how long one may be."""
        (refused,) = client.classify_many(wav(np.zeros(2_000_000), 1000), tasks, top_k=top_k)
        assert refused.error
        hours = float(re.findall(r"limit of (\S+) hours", refused.error.message)[0])
        _classify(0.995 * 3600 * hours, top_k, client, tasks)

    for name, labels, top_k in [
        ("the most windows", _MANY[:12], defaults.TOP_K),
        ("the most scores", _MANY, 1),
        ("the most predictions", _MANY, MAX_LABELS),
        ("the most predictions of the longest labels", _LONG, MAX_LABELS),
    ]:
        yield _Case(name, _tasks(vit, [_QUICK], labels=labels), partial(to_the_limit, top_k))
    yield _Case(
        "64 files for 32 tasks, and every label",
        _tasks(vit, [_QUICK] * defaults.MAX_TASKS, labels=_MANY),
        lambda client, tasks: client.classify_many(
            [wav(noise(0.001))] * defaults.MAX_FILES, tasks, top_k=MAX_LABELS
        ),
    )
    yield _Case(
        "the most embeddings",
        _tasks(vit, [_QUICK]),
        lambda client, tasks: client.embed(wav(noise(MAX_VALUES // 384 * 0.016)), *tasks),
    )
    bursts = np.tile(np.pad(noise(0.004), (0, 1200)), limits.MAX_EVENTS // MAX_LABELS)
    yield _Case(
        "the most events",
        _tasks(vit, [_QUICK], labels=_MANY, output="sigmoid"),
        lambda client, tasks: client.detect(wav(bursts), *tasks, threshold=1e-6),
    )


def _large_files(vit: Backbone) -> Iterator[_Case]:
    one_window = partial(_classify, 0.016, defaults.TOP_K)
    notes = Evidence(recipe={"notes": [{}] * 199_000})
    yield _Case("the most values in a header", _tasks(vit, [_QUICK], evidence=notes), one_window)
    widest = [_with(_QUICK, mels=128)]
    largest = _tasks(vit, widest, profile=_MOST_FEATURES, labels=_MANY[:510])
    yield _Case("a task file of 256 MB", largest, one_window)


def _tasks(
    backbone: Backbone, front_ends: Sequence[FrontEnd], **fields: Any
) -> Callable[[], list[TaskFile]]:
    def make(seed: int, front_end: FrontEnd) -> TaskFile:
        usual = {"kind": "linear", "profile": _ONE_BLOCK}
        return random_task(backbone, seed=seed, front_end=front_end, **usual | fields)

    return lambda: [make(*pair) for pair in enumerate(front_ends)]


def _with(front_end: FrontEnd, **changes: float) -> FrontEnd:
    return front_end.model_copy(update=changes)


def _classify(seconds: float, top_k: int, client: Client, tasks: list[str]) -> None:
    client.classify(wav(noise(seconds)), *tasks, top_k=top_k)


def _many(client: Client, tasks: list[str], files: list[bytes]) -> None:
    for outcome in client.classify_many(files, tasks):
        if outcome.error:
            raise RuntimeError(outcome.error.message)


def _quiet_flac(seconds: int) -> bytes:
    """A second of noise every ten minutes, and digital silence between."""
    with av.open(buffer := io.BytesIO(), "w", "flac") as output:
        stream = output.add_stream("flac", RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        for second in range(seconds):
            samples = np.zeros(RATE, np.float32) if second % 600 else noise()
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate = RATE
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def _start_peak(pid: int) -> float:
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # VmHWM starts again from VmRSS
    return _mb(pid, "VmRSS")


def _mb(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6

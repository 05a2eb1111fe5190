"""What every benchmark shares: sounds, a bare HTTP client, timing in turns and the results."""

import http.client
import io
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import av
import numpy as np
import soxr

from auricle.audio.decode import Recording
from auricle.audio.front_end import Floats
from auricle.audio.presets import paper_front_end
from auricle.backbones.find import find_backbone
from auricle.backbones.transformer import Transformer
from auricle.model.profile import PROFILES
from auricle.task.file import TaskFile
from auricle_training.data.clips import Clip
from auricle_training.data.read import read_data
from tests.makers import noise, random_task, tone
from tests.servers import Server

RATE = 16_000
RESULTS = Path(__file__).parent / "results"
SHIPPED = Path(__file__).parents[1] / "adapters_store"


@dataclass
class Bench:
    scratch: Path
    data: Path | None  # holds esc50/ and speech-commands/
    backbone: Transformer = field(default_factory=find_backbone)

    @cached_property
    def fold_5(self) -> list[Clip]:
        assert self.data
        return [clip for clip in read_data(self.data / "esc50").clips if clip.fold == 5]

    def sounds(self, seconds: float, count: int = 20) -> list[Floats]:
        """Clips of ESC-50's fold 5, repeated or cut to length. Without the data, tones in noise."""
        if self.data:
            clips = [read(clip.path) for clip in self.fold_5[::20][:count]]
        else:
            clips = [tone(200 * (i + 1), 5) + noise(5, seed=i) for i in range(count)]
        # From the peak on, so that no cut is digital silence, which would run no graph.
        return [np.resize(np.roll(x, -x.argmax()), round(seconds * RATE)) for x in clips]

    def paper_task(self, seconds: int, seed: int = 0) -> TaskFile:
        """Untrained, which takes the same time."""
        front_end = paper_front_end(RATE, seconds)
        labels = [str(i) for i in range(50)]
        fields = {"front_end": front_end, "profile": PROFILES["paper"]}
        return random_task(self.backbone, f"paper-{seconds}", seed, labels, **fields)


def shipped(task: str) -> TaskFile:
    return TaskFile.from_bytes((SHIPPED / f"{task}.safetensors").read_bytes())


def variant(file: TaskFile, number: int) -> bytes:
    """Another adapter of the same size, near enough to pass the file's self-check."""
    up = file.tensors["adapter.up"].astype(np.float32) * (1 + number / 10_000)
    return TaskFile(file.manifest, file.tensors | {"adapter.up": up.astype(np.float16)}).to_bytes()


def read(path: Path) -> Floats:
    with path.open("rb") as file, Recording(file) as recording:
        return np.concatenate(list(recording.blocks(RATE)))


def encode(samples: Floats, container: str, codec: str, rate: int, bit_rate: int = 0) -> bytes:
    with av.open(buffer := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        stream.bit_rate = bit_rate
        resampled = soxr.resample(samples, RATE, rate)
        for start in range(0, len(resampled), 4096):
            frame = av.AudioFrame.from_ndarray(resampled[None, start : start + 4096], "flt", "mono")
            frame.sample_rate = rate
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return buffer.getvalue()


class Connection:
    """Posts as `curl -F file=@clip` does, on a connection that stays open."""

    def __init__(self, server: Server) -> None:
        self._http = http.client.HTTPConnection(urlsplit(server.url).netloc)
        self._used = time.monotonic()

    def classify(self, audio: bytes, task: str) -> dict[str, Any]:
        if time.monotonic() - self._used > 4:  # the server closes idle connections after 5 s
            self._http.close()
        head = b'--bench\r\nContent-Disposition: form-data; name="file"; filename="clip"\r\n\r\n'
        headers = {"Content-Type": "multipart/form-data; boundary=bench"}
        self._http.request(
            "POST", f"/classify?task={task}", head + audio + b"\r\n--bench--", headers
        )
        response = self._http.getresponse()
        reply = json.loads(response.read())
        self._used = time.monotonic()
        if response.status != 200:
            raise RuntimeError(reply)
        return reply


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def in_turns(
    calls: Mapping[str, Callable[[], object]], rounds: int = 10, turn_ms: float = 200
) -> dict[str, list[float]]:
    """Each call's times in ms. Short turns spread the machine's drift over all of them."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            turn = [timed(call)]
            while sum(turn) < turn_ms:
                turn.append(timed(call))
            times[name] += turn
    return times


def over(call: Callable[[Any], object], inputs: Iterable[Any]) -> Callable[[], object]:
    """Calls with the next input each time, round and round."""
    source: Iterator[Any] = cycle(inputs)
    return lambda: call(next(source))


def spread(times: list[float]) -> dict[str, float]:
    return {"median ms": float(np.median(times)), "p99 ms": float(np.percentile(times, 99))}


def peak_mb(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024

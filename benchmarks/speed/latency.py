"""One request at a time, in turns with the peer."""

import subprocess
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from huggingface_hub import InferenceClient

from auricle import Local
from benchmarks.harness.audio import RATE, encode
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import (
    describe,
    shipped,
)
from benchmarks.harness.timing import over, spread, timed
from tests.makers import wav
from tests.servers import COMMAND


def requests(bench: Bench) -> Rows:
    """A whole HTTP request with a 16 kHz WAV, against the peer's model call alone."""
    for seconds, task in (1, "keywords"), (5, "esc50"), (10, "esc50"):
        files = {
            task: shipped(task),
            (paper := f"paper-{seconds}"): bench.vit_b_task("paper", seconds),
        }
        bench.client.publish(files[paper].to_bytes(), paper)
        clips = [wav(sound) for sound in bench.sounds(seconds)]
        post = Connection(bench.server.url).classify
        calls = {name: over(partial(post, task=name), clips) for name in files}
        times = bench.in_turns(calls | {"peer": bench.peer(100 * seconds + 1)}, 20)
        for name, file in files.items():
            yield {
                "clip s": seconds,
                "task": name,
                "model": describe(file),
                **spread(times[name]),
                "peer ms": median(times["peer"]),
                "x faster": median(times["peer"]) / median(times[name]),
                "accuracy in its file": file.manifest.evidence.metrics.get("accuracy"),
            }


def forms(bench: Bench) -> Rows:
    """The same 5 s clips to `esc50`, in other file forms and through other interfaces."""
    sounds = bench.sounds(5, bench.size(20, 1))
    files = {
        "WAV 16 kHz": [wav(sound) for sound in sounds],
        "WAV 44.1 kHz": [encode(sound, "wav", "pcm_s16le", 44_100) for sound in sounds],
        "FLAC 44.1 kHz": [encode(sound, "flac", "flac", 44_100) for sound in sounds],
        "MP3 44.1 kHz": [encode(sound, "mp3", "libmp3lame", 44_100, 64_000) for sound in sounds],
        "Opus 48 kHz": [encode(sound, "ogg", "libopus", 48_000, 32_000) for sound in sounds],
    }
    post = partial(Connection(bench.server.url).classify, task="esc50")
    calls = {f"HTTP, {form}": over(post, audio) for form, audio in files.items()}
    for name, target in ("Client", bench.client), ("Local", Local(bench.server.store)):
        calls[f"{name}, WAV 16 kHz"] = over(
            partial(target.classify, task="esc50"), files["WAV 16 kHz"]
        )
    times = bench.in_turns(calls | {"peer": bench.peer(501)})
    theirs = median(times.pop("peer"))
    for name, ours in times.items():
        yield {"interface": name, **spread(ours), "x faster": theirs / median(ours)}


def interfaces(bench: Bench) -> Rows:
    """The other routes, through their own clients, on 5 s WAVs. Times are for one clip."""
    clips, client, many = [wav(x) for x in bench.sounds(5)], bench.client, bench.size(16, 2)
    hugging_face = InferenceClient(f"{bench.server.url}/hf/esc50", token="unused")
    routes: dict[str, Callable[[bytes], object]] = {
        "/classify": partial(client.classify, task="esc50"),
        "/classify, an array": lambda clip: client.classify(
            np.frombuffer(clip, "<i2", offset=44), "esc50", sample_rate=RATE
        ),
        f"/classify/many, {many} files": lambda clip: client.classify_many([clip] * many, "esc50"),
        "/detect": partial(client.detect, task="esc50", keep_steady=True),
        "/stream": lambda clip: list(client.stream([clip[44:]], "esc50", sample_rate=RATE)),
        "/embed": partial(client.embed, task="esc50"),
        "/hf, raw": hugging_face.audio_classification,
        "/hf, JSON": partial(hugging_face.audio_classification, top_k=5),
    }
    if not bench.tiny:  # it has a graph of its own
        routes["/embed, with no task"] = client.embed
    calls = {name: over(call, clips) for name, call in routes.items()}
    times = bench.in_turns(calls | {"peer": bench.peer(501)}, 6)
    theirs = median(times.pop("peer"))
    for name, each in times.items():
        ours = [ms / many for ms in each] if "many" in name else each
        yield {"route": name, **spread(ours), "x faster": theirs / median(ours)}


def command(bench: Bench) -> Rows:
    """Each command from its start to its exit, on one 5 s WAV."""
    (path := bench.scratch / "clip.wav").write_bytes(clip := wav(bench.sounds(5, 1)[0]))

    def seconds(*words: str) -> float:
        line = [COMMAND, *words, "--task", "esc50"]
        run = partial(subprocess.run, line, input=clip, check=True, capture_output=True)
        return median(timed(run) for _ in range(bench.size(3, 1))) / 1000

    for words in ["classify", str(path)], ["detect", str(path)], ["listen"]:
        yield {
            "command": words[0],
            "s, to a server": seconds(*words, "--url", bench.server.url),
            "s, in process": seconds(*words, "--store", bench.server.store),
        }

"""One request at a time, in turns with the peer."""

import subprocess
from functools import partial
from statistics import median

from huggingface_hub import InferenceClient

from auricle import Client, Local
from benchmarks.harness.audio import RATE, encode
from benchmarks.harness.bench import Bench, Rows
from benchmarks.harness.connection import Connection
from benchmarks.harness.tasks import (
    shipped,
)
from benchmarks.harness.timing import over, spread, timed
from tests.makers import wav
from tests.servers import COMMAND, TOKEN, Server


def requests(bench: Bench) -> Rows:
    """A whole HTTP request with a 16 kHz WAV, against the peer's model call alone."""
    with Server(bench.scratch / "requests") as server:
        for seconds, fast in (1, "keywords"), (5, "esc50"), (10, "esc50"):
            paper = (
                Client(server.url, token=TOKEN).publish(bench.paper_task(seconds).to_bytes()).task
            )
            clips = [wav(sound) for sound in bench.sounds(seconds)]
            post = Connection(server.url).classify
            calls = {task: over(partial(post, task=task), clips) for task in (fast, paper)}
            times = bench.in_turns(calls | {"peer": bench.peer(100 * seconds + 1)}, 20)
            for task, profile in (fast, "fast"), (paper, "paper"):
                trained = task == fast
                yield {
                    "clip s": seconds,
                    "profile": profile,
                    "task": task if trained else "untrained",
                    **spread(times[task]),
                    "peer ms": median(times["peer"]),
                    "x faster": median(times["peer"]) / median(times[task]),
                    "accuracy": shipped(task).manifest.evidence.metrics["accuracy"]
                    if trained
                    else None,
                }


def forms(bench: Bench) -> Rows:
    """The same 5 s clips to `esc50`, in other file forms and through other interfaces."""
    sounds = bench.sounds(5)
    files = {
        "WAV 16 kHz": [wav(sound) for sound in sounds],
        "WAV 44.1 kHz": [encode(sound, "wav", "pcm_s16le", 44_100) for sound in sounds],
        "FLAC 44.1 kHz": [encode(sound, "flac", "flac", 44_100) for sound in sounds],
        "MP3 44.1 kHz": [encode(sound, "mp3", "libmp3lame", 44_100, 64_000) for sound in sounds],
        "Opus 48 kHz": [encode(sound, "ogg", "libopus", 48_000, 32_000) for sound in sounds],
    }
    with Server(store := bench.scratch / "forms") as server:
        post, clips = partial(Connection(server.url).classify, task="esc50"), files["WAV 16 kHz"]
        calls = {f"HTTP, {form}": over(post, audio) for form, audio in files.items()}
        calls["Client, WAV 16 kHz"] = over(
            partial(Client(server.url).classify, task="esc50"), clips
        )
        calls["Local, WAV 16 kHz"] = over(partial(Local(store).classify, task="esc50"), clips)
        times = bench.in_turns(calls | {"peer": bench.peer(501)})
        theirs = median(times.pop("peer"))
        for name, ours in times.items():
            yield {"interface": name, **spread(ours), "x faster": theirs / median(ours)}


def interfaces(bench: Bench) -> Rows:
    """The other routes, through their own clients, on 5 s WAVs. Times are for one clip."""
    clips = [wav(sound) for sound in bench.sounds(5)]
    with Server(bench.scratch / "interfaces") as server, Client(server.url) as client:
        hugging_face = InferenceClient(f"{server.url}/hf/esc50", token="unused")
        calls = {
            "/classify": partial(client.classify, task="esc50"),
            "/classify/many, 16 files": lambda clip: client.classify_many([clip] * 16, "esc50"),
            "/detect": partial(client.detect, task="esc50", keep_steady=True),
            "/stream": lambda clip: list(client.stream([clip[44:]], "esc50", sample_rate=RATE)),
            "/embed": client.embed,
            "/hf, raw": hugging_face.audio_classification,
            "/hf, JSON": partial(hugging_face.audio_classification, top_k=5),
        }
        calls = {name: over(call, clips) for name, call in calls.items()}
        times = bench.in_turns(calls | {"peer": bench.peer(501)}, 6)
        theirs = median(times.pop("peer"))
        for name, each in times.items():
            ours = [ms / 16 for ms in each] if "many" in name else each
            yield {"route": name, **spread(ours), "x faster": theirs / median(ours)}


def command(bench: Bench) -> Rows:
    """Each command from its start to its exit, on one 5 s WAV."""
    (path := bench.scratch / "clip.wav").write_bytes(clip := wav(bench.sounds(5, 1)[0]))
    with Server(store := bench.scratch / "command") as server:

        def seconds(*words: object) -> float:
            line = [COMMAND, *words, "--task", "esc50"]
            run = partial(subprocess.run, line, input=clip, check=True, capture_output=True)
            return median(timed(run) for _ in range(3)) / 1000

        for words in ["classify", path], ["detect", path], ["listen"]:
            yield {
                "command": words[0],
                "s, to a server": seconds(*words, "--url", server.url),
                "s, in process": seconds(*words, "--store", store),
            }

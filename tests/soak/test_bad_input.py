import io
import random
import resource
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import av
import httpx
import numpy as np
import psutil
import pytest

from auricle.errors import BadTaskFile
from auricle.task.file import read_manifest
from tests.audio.encode import encode
from tests.makers import noise, random_task, tone, wav
from tests.servers import ADMIN, TOKEN

CAP_MB = 2048  # on top of what the warm server has
CODECS = [
    ("wav", "pcm_f32le"),
    ("aiff", "pcm_s16be"),
    ("caf", "alac"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("ogg", "libopus"),
    ("webm", "libopus"),
    ("ipod", "aac"),
    ("adts", "aac"),
    ("asf", "wmav2"),
]


@pytest.fixture
def http(soak, own_server, admin, backbone):
    """A server that cannot allocate past a cap, and that still works at the end."""
    admin.publish(random_task(backbone, "t").to_bytes())
    process, before_mb = psutil.Process(own_server.process.pid), soak.memory_mb(own_server)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + CAP_MB * 2**20,) * 2)
    with httpx.Client(base_url=own_server.url, headers=ADMIN, timeout=120, trust_env=False) as http:
        yield http
    soak.bar("memory growth, MB", soak.memory_mb(own_server) - before_mb, 512)
    admin.publish(random_task(backbone, "after").to_bytes())
    assert admin.classify(wav(tone(440)), "after").status == "ok"


def mutated(data, chance, header):
    """Most changes fall in the first `header` bytes, where they do the most harm."""
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randrange(min(len(data), header) if chance.random() < 0.7 else len(data))
        match chance.randrange(8):
            case 0:
                del data[at + 1 :]
            case 1:
                data[at:at] = data[at : at + chance.randrange(64)]
            case 2 | 3:
                data[at : at + 4] = chance.choice([b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f"])
            case 4 | 5:
                data[at] = chance.choice(b'0123456789-.e"[{')
            case _:
                data[at] ^= 1 << chance.randrange(8)
    return bytes(data)


def send_all(soak, what, bodies, send):
    statuses, slowest_s = [], 0
    for body in bodies:
        start = time.perf_counter()
        statuses.append(send(body).status_code)
        slowest_s = max(slowest_s, time.perf_counter() - start)
    failed = [(n, status) for n, status in enumerate(statuses) if status >= 500]
    soak.none(f"server errors on {what} {dict(Counter(statuses))}", failed, len(statuses))
    soak.bar("slowest reply, s", slowest_s, 10)
    assert 422 in statuses and min(statuses) < 300


def test_mutated_audio_is_classified_or_refused(soak, http):
    chance = random.Random(0)
    seeds = [wav(noise(0.5)), *(encode(noise(0.5), *codec) for codec in CODECS)]
    bodies = (mutated(chance.choice(seeds), chance, 200) for _ in range(soak.size(150, 5000)))
    paths = cycle(["/classify?task=t", "/detect?task=t", "/embed?task=t", "/hf/t"])
    send_all(soak, "mutated audio", bodies, lambda body: http.post(next(paths), content=body))


def test_mutated_task_files_are_served_or_refused(soak, http, backbone):
    forms = [{}, *({"kind": "linear", "output": o} for o in ("softmax", "sigmoid", "anomaly"))]
    tasks = [random_task(backbone, labels="ab", max_distance=0.5, **form) for form in forms]
    seeds, chance, clip = [task.to_bytes() for task in tasks], random.Random(0), wav(tone(440))

    def mutant():
        """Never a sound file with another graph, as compiling each would take most of the time."""
        seed = chance.choice(seeds)
        data = mutated(seed, chance, 8 + int.from_bytes(seed[:8], "little"))
        with suppress(BadTaskFile):
            if read_manifest(io.BytesIO(data)).graph != tasks[0].manifest.graph:
                return mutant()
        return data

    def publish_and_use(data):
        response = http.post("/tasks?task=t", content=data)
        return http.post("/classify?task=t", content=clip) if response.is_success else response

    bodies = (mutant() for _ in range(soak.size(150, 5000)))
    send_all(soak, "mutated task files", bodies, publish_and_use)


def test_requests_generated_from_the_schema_cause_no_server_error(soak, http, own_server, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{own_server.url}/openapi.json",
    ]
    command += [
        "--checks=not_a_server_error",
        "--seed=0",
        f"--header=Authorization: Bearer {TOKEN}",
    ]
    command += [f"--max-examples={soak.size(3, 100)}", "--suppress-health-check=all"]
    command += [f"--phases={soak.size('fuzzing', 'coverage,fuzzing')}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = [line.split() for line in http.get("/metrics").text.splitlines()]
    counts = {c[0]: int(float(c[1])) for c in counts if c[0].startswith("auricle_requests_total")}
    soak.none("server errors", [c for c in counts if 'status="5' in c], sum(counts.values()))


def silent_flac(hours):
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 3_600_000), np.int16), "s16", "mono")
    frame.sample_rate = 1000
    with av.open(buffer := io.BytesIO(), "w", format="flac") as file:
        stream = file.add_stream("flac", 1000, layout="mono", options={"frame_size": "32768"})
        for _ in range(hours):
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return buffer.getvalue()


def claiming(flac, samples):
    """With another length in its header, where 0 means unknown."""
    return flac[:22] + samples.to_bytes(4) + flac[26:]


def test_paths_playlists_and_days_of_audio_are_refused_and_open_nothing(
    soak, http, backbone, tmp_path
):
    (private := tmp_path / "private.wav").write_bytes(wav(tone(440)))
    data, before, responses = random_task(backbone).to_bytes(), set(tmp_path.rglob("*")), []
    for task in ["../t", "../../x", "t/../t", "..", "t\\..", "t\0", str(tmp_path / "x")]:
        path = "/tasks/" + quote(task, safe="").replace(".", "%2E")
        responses += [
            http.post("/classify", params={"task": task}, content=private.read_bytes()),
            http.post("/tasks", params={"task": task}, content=data),
            http.post("/tasks", data={"task": task}, files={"file": data}),
            http.get(f"{path}/file"),
            http.post(f"{path}/prune"),
            http.delete(path),
        ]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for target in [private, f"http://127.0.0.1:{listener.getsockname()[1]}/a.wav"]:
            for playlist in [
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            ]:
                responses.append(http.post("/classify?task=t", content=playlist))
        with pytest.raises(BlockingIOError):
            listener.accept()
    accepted = [r.request for r in responses if r.status_code not in (404, 422)]
    soak.none("paths and playlists not refused", accepted, len(responses))
    assert set(tmp_path.rglob("*")) == before

    flac = silent_flac(soak.size(1, 48))
    lengths = {"says so": (48 * 3_600_000, 1)} | soak.size({}, {"hides it": (0, 60)})
    for header, (samples, most_s) in lengths.items():
        response = http.post("/classify?task=t", content=claiming(flac, samples))
        assert response.status_code == 413
        what = f"s to refuse two days in {len(flac) // 1000} kB whose header {header}"
        soak.bar(what, response.elapsed.total_seconds(), most_s)

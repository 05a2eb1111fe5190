import numpy as np
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from auricle.api.replies import END
from auricle.store.history import History, Published
from auricle.store.store import Store
from auricle_server.telemetry.task_metrics import TaskMetrics
from tests.makers import random_task, tone, wav
from tests.servers import wait_until

CLIP = wav(tone(440))  # -9 dBFS


class Scrape:
    def __init__(self, text):
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def matching(self, name="", **labels):
        return [
            sample
            for sample in self.samples
            if sample.name == f"auricle_{name}" or not name
            if labels.items() <= sample.labels.items()
        ]

    def __call__(self, name, **labels):
        return sum(sample.value for sample in self.matching(name, **labels))

    def by(self, label, name, **labels):
        return {sample.labels[label]: sample.value for sample in self.matching(name, **labels)}


@pytest.fixture
def scrape(http):
    return lambda: Scrape(http.get("/metrics").text)


@pytest.fixture
def task(request, client, backbone):
    name = f"metrics.{request.node.originalname[-60:].lstrip('_')}"
    return client.publish(random_task(backbone, name).to_bytes()).task


def test_names_that_callers_invent_add_no_series(http, scrape, task):
    for _ in range(2):
        http.post(f"/classify?task={task}", content=CLIP)
    before = scrape()
    for path in "/classify?task=invented", f"/classify?task={task}&version=777", "/hf/invented":
        assert http.post(path, content=CLIP).status_code == 404
    http.get("/tasks/invented")
    http.get("/invented")
    after = scrape()
    assert after("requests_total", status="404") - before("requests_total", status="404") == 5
    assert after.matching(task=task) == before.matching(task=task)
    assert (after("ready"), after("queue_depth")) == (1, 0)
    for sample in after.samples:
        assert sample.name.startswith("auricle_") and "invented" not in str(sample.labels)


@pytest.mark.parametrize(
    ("path", "clips"), [("classify?task=", 1), ("hf/", 1), ("detect?task=", 0), ("embed?task=", 0)]
)
def test_each_audio_route_is_counted_and_timed(http, scrape, task, path, clips):
    before = scrape()
    audio = wav(np.concatenate([tone(440, 1, level=1e-3), tone(900, 1), tone(440, 1, level=1e-3)]))
    assert http.post(f"/{path}{task}", content=audio).status_code == 200
    after = scrape()

    def rise(name, **labels):
        return after(name, **labels) - before(name, **labels)

    assert rise("task_requests_total", task=task, version="1") == 1
    assert rise("classifications_total", task=task) == clips
    assert rise("audio_seconds_total") == pytest.approx(3)
    assert (rise("cache_hits_total"), rise("cache_misses_total")) == (1, 0)
    assert 0 < rise("batch_size_count") <= rise("batch_size_sum")
    stages = [
        rise("stage_seconds_sum", stage=s) for s in ("decode", "spectrogram", "queue", "model")
    ]
    route = {"hf/": "hugging_face"}.get(path, path.partition("?")[0])
    assert min(stages) > 0 and sum(stages) < rise("request_seconds_sum", route=route)


def test_many_files_count_under_each_task_and_their_audio_once(http, client, scrape, task):
    twin = client.publish(client.download(task), "metrics.twin").task
    before = scrape()
    http.post(f"/classify/many?task={task}&task={twin}", files=[("file", CLIP)] * 3)
    after = scrape()
    for name in task, twin:
        assert after("task_requests_total", task=name) == 1
        assert after("classifications_total", task=name) == 3
    assert after("audio_seconds_total") - before("audio_seconds_total") == pytest.approx(3)


def test_a_stream_is_counted_while_it_runs_and_by_how_it_ends(server, scrape, task):
    url = f"{server.url.replace('http', 'ws')}/stream?task={task}&sample_rate=16000&encoding=f32le"
    before = scrape()("audio_seconds_total")
    for ending in END, "wrong":
        with connect(url, proxy=None) as socket:
            socket.send(tone(440, 3).tobytes())
            wait_until(lambda: scrape()("level_dbfs_count", task=task))
            socket.send(ending)
            while "error" not in next(iter(socket), "error"):
                pass
    wait_until(lambda: scrape()("task_requests_total", task=task) == 2)
    assert scrape().by("fault", "task_errors_total", task=task) == {"client": 1, "server": 0}
    assert scrape()("audio_seconds_total") - before == pytest.approx(6)


def test_drift_is_the_spread_of_statuses_scores_and_levels(http, scrape, task):
    quiet_then_loud = np.concatenate([tone(440, level=1e-3), tone(440, level=0.08)])
    clips = [CLIP, wav(quiet_then_loud), wav(np.zeros(16_000))]
    replies = [http.post(f"/classify?task={task}", content=clip).json() for clip in clips]
    found, scores = scrape(), [reply["score"] for reply in replies[:2]]
    statuses = found.by("status", "classifications_total", task=task)
    assert statuses == {"ok": 2, "uncertain": 0, "background": 0, "silence": 1}
    for name, values in ("score", scores), ("level_dbfs", [-9, -25]):
        buckets = found.by("le", f"{name}_bucket", task=task)
        assert buckets == {le: sum(value <= float(le) for value in values) for le in buckets}
    assert found("score_sum", task=task) == pytest.approx(sum(scores))


def test_errors_count_against_the_version_that_had_them(
    server, http, client, scrape, task, backbone
):
    client.publish(random_task(backbone, task, 1).to_bytes(), live=False)
    client.start_rollout(task, 2, "canary", 1)
    assert http.post(f"/classify?task={task}", content=b"text").status_code == 422
    third = random_task(backbone, task, 2)
    digest = Store(server.store).publish(task, third.to_bytes(), third.manifest)[0].digest
    assert not scrape().matching(task=task, version="2")  # its roll-out is over
    next(server.store.glob(f"files/{task}/{digest}*")).write_bytes(b"")
    assert http.post(f"/classify?task={task}", content=CLIP).status_code == 503
    client.make_live(task, 1)
    client.start_rollout(task, 2, "canary", 1)
    assert http.post(f"/classify?task={task}", content=b"text").status_code == 422
    errors = scrape().matching("task_errors_total", task=task)
    found = {(s.labels["version"], s.labels["fault"]): s.value for s in errors if s.value}
    assert found == {("2", "client"): 1, ("3", "server"): 1}


def test_a_task_that_any_server_deletes_loses_its_series(server, client, scrape, task):
    client.classify(CLIP, task)
    wait_until(lambda: scrape().matching(task=task))
    Store(server.store).delete(task)
    assert not scrape().matching(task=task)


def test_a_thousand_swaps_leave_three_versions_series():
    history = History("t")
    metrics = TaskMetrics(lambda _: history, registry := CollectorRegistry())
    for version in range(1, 1001):
        entry = Published(version=version, live=True, digest="0" * 64, generation=0, graph="")
        history = history.after(entry)
        metrics.request("t", version, 200, [])
    for version in range(1, 1001):
        metrics.request("t", version, 200, [])
    requests = Scrape(generate_latest(registry).decode()).by("version", "task_requests_total")
    assert requests == {"999": 2, "1000": 2, "other": 998}

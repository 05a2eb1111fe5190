"""The shipped configuration, rules and dashboard, with a real Prometheus and a real server."""

import json
import math
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from auricle.client.client import Client
from auricle.store.store import Store
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN, Server, free_port, wait_until

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="prometheus and promtool are not both on PATH",
)

DOCKER = Path(__file__).parents[2] / "docker"
RULES = DOCKER / "prometheus/alerts.yml"
DASHBOARD = json.loads((DOCKER / "grafana/dashboards/auricle.json").read_text())
VARIABLES = {"$__rate_interval": "1m", "$__range": "1h", "$task": ".+"}
CLIP = wav(tone(440))


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def watched(backbone, tmp_path_factory):
    """A server with keys on, and a way to query the Prometheus that has seen its traffic."""
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    with Server(folder / "store", "--backbone", backbone.folder) as server:
        admin = Client(server.url, token=TOKEN)
        (folder / "metrics.key").write_text(admin.add_key("prometheus", "*", ["metrics"]).key)
        config = (DOCKER / "prometheus/prometheus.yml").read_text()
        config = config.replace("auricle:8000", server.url.removeprefix("http://"))
        config = re.sub(r"# (authorization|  credentials)", r"\1", config.replace("15s", "500ms"))
        (folder / "prometheus.yml").write_text(config)
        shutil.copy(RULES, folder)
        admin.publish(random_task(backbone, "good").to_bytes())
        damaged = random_task(backbone, "damaged", 1)
        Store(server.store).publish("damaged", damaged.to_bytes(), damaged.manifest)
        next(server.store.glob("files/damaged/*")).write_bytes(b"")
        http = httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False)

        def query(expression):
            reply = http.get(f"http://{address}/api/v1/query", params={"query": expression})
            return [
                float(row["value"][1]) for row in reply.raise_for_status().json()["data"]["result"]
            ]

        def seen():
            for task in "good", "damaged":
                http.post(f"{server.url}/classify?task={task}", content=CLIP)
            with suppress(httpx.HTTPError):  # it is starting
                return query('increase(auricle_task_errors_total{fault="server"}[1m]) > 0')

        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
        with (
            http,
            subprocess.Popen(["prometheus", *flags, f"--web.listen-address={address}"]) as process,
        ):
            try:
                wait_until(seen)
                yield http.get(f"{server.url}/metrics").text, query
            finally:
                process.kill()


def test_promtool_accepts_the_configuration_and_passes_the_rules_tests():
    promtool("check", "config", DOCKER / "prometheus/prometheus.yml")
    promtool("test", "rules", DOCKER / "prometheus/alerts.test.yml")
    tested = (DOCKER / "prometheus/alerts.test.yml").read_text()
    assert not [
        name for name in re.findall(r"alert: (\w+)", RULES.read_text()) if name not in tested
    ]


def test_promtool_accepts_the_metrics(watched):
    promtool("check", "metrics", text=watched[0])


def test_every_dashboard_query_returns_data(watched):
    _, query = watched
    expressions = [t["expr"] for panel in DASHBOARD["panels"] for t in panel.get("targets", [])]
    expressions += re.findall(r"label_values\((\w+)", json.dumps(DASHBOARD["templating"]))
    assert len(expressions) > 20
    for expression in expressions:
        expression = re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], expression)
        for each in expression, expression.split(" or ")[0]:  # a fallback to 0 could hide a slip
            values = query(each)
            assert values and all(map(math.isfinite, values)), each


def test_the_rules_read_series_that_the_server_has(watched):
    _, query = watched
    selectors = set(re.findall(r"(?<!:)\b(?:auricle_\w+|up(?={))(?:{.*?})?", RULES.read_text()))
    assert len(selectors) > 10
    assert [each for each in selectors if not query(each.replace("429", "200"))] == []

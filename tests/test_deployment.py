"""The deployment files, read by their own tools. No container engine or cluster is needed."""

import json
import pkgutil
import subprocess
from pathlib import Path

import pytest
import yaml

from auricle_server.settings import Settings
from tests.servers import program

ROOT = Path(__file__).parents[1]


def manifests():
    files = sorted(ROOT.glob("deploy/*.yaml"))
    return [each for file in files for each in yaml.safe_load_all(file.read_text())]


def ray_service():
    return next(each["spec"] for each in manifests() if each["kind"] == "RayService")


def services(*profiles):
    command = [program("docker-compose"), *(f"--profile={p}" for p in profiles), "config"]
    done = subprocess.run([*command, "--format=json"], cwd=ROOT, capture_output=True, text=True)
    assert not done.returncode and not done.stderr
    return json.loads(done.stdout)["services"]


def test_compose_starts_three_services_and_publishes_only_on_loopback():
    assert services().keys() == {"auricle", "prometheus", "grafana"}
    every = services("gpu", "train")
    assert {p["host_ip"] for each in every.values() for p in each.get("ports", [])} == {"127.0.0.1"}
    assert every["grafana"]["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_compose_mounts_what_monitoring_names():
    every = services("gpu")
    mounts = {
        volume["target"]: Path(volume["source"])
        for each in every.values()
        for volume in each["volumes"]
        if volume["type"] == "bind"
    }
    (job,) = yaml.safe_load((mounts["/etc/prometheus"] / "prometheus.yml").read_text())[
        "scrape_configs"
    ]
    (name,) = every["auricle-gpu"]["networks"]["default"]["aliases"]
    assert job["static_configs"] == [{"targets": [f"{name}:{every[name]['ports'][0]['target']}"]}]
    (provider,) = mounts["/etc/grafana/provisioning"].glob("dashboards/*")
    folder = yaml.safe_load(provider.read_text())["providers"][0]["options"]["path"]
    home = Path(every["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounts[folder] / home.relative_to(folder)).is_file()


def test_actionlint_accepts_the_workflows():
    command = [program("actionlint"), *ROOT.glob(".github/workflows/*.yml")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stdout


def test_the_manifests_fit_the_schemas_of_kubernetes():
    schemas = pytest.importorskip("kubernetes_validate", reason="it is in the extra `services`")
    cluster = ray_service()["rayClusterConfig"]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}} | group["template"]
        for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    ]
    for manifest in [*pods, *manifests()]:
        if manifest["kind"] != "RayService":
            schemas.validate(manifest, "1.33", strict=True)


def test_ray_builds_the_application_that_the_manifest_names():
    schema = pytest.importorskip("ray.serve.schema", reason="Ray is in the extra `ray`")
    config = yaml.safe_load(ray_service()["serveConfigV2"])
    (application,) = schema.ServeDeploySchema.model_validate(config).applications
    built = pkgutil.resolve_name(application.import_path)._bound_deployment
    assert [each.name for each in application.deployments] == [built.name]
    assert built.max_ongoing_requests > Settings().queue

"""The deployment files, read by their own tools. No container engine or cluster is needed."""

import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml
from packaging.requirements import Requirement

from auricle_server.settings import Settings
from tests.servers import Server, program

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text().replace("\\\n", "")


def manifests():
    files = sorted(ROOT.glob("deploy/*.yaml"))
    return [each for file in files for each in yaml.safe_load_all(file.read_text())]


def ray_service():
    return next(each["spec"] for each in manifests() if each["kind"] == "RayService")


def ray_pods():
    """As KubeRay makes them: the head's also has the autoscaler, with its own options."""
    cluster = ray_service()["rayClusterConfig"]
    head = cluster["headGroupSpec"]["template"]["spec"]
    head["containers"].append({"name": "autoscaler"} | cluster.get("autoscalerOptions", {}))
    return [head, *(group["template"]["spec"] for group in cluster["workerGroupSpecs"])]


def services(*profiles, folder=ROOT):
    command = [program("docker-compose"), *(f"--profile={p}" for p in profiles), "config"]
    done = subprocess.run([*command, "--format=json"], cwd=folder, capture_output=True, text=True)
    assert not done.returncode and not done.stderr
    return json.loads(done.stdout)["services"]


def status(server, host, path):
    """It goes to the test's own server on loopback. Only its header names the host."""
    return httpx.get(server.url + path, headers={"Host": host}, trust_env=False).status_code


def test_the_image_and_the_fleet_have_versions_that_the_project_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = map(Requirement, project["dependencies"] + project["optional-dependencies"]["ray"])
    allowed = {each.name: each.specifier for each in needed}
    assert re.search(r"torch==([\d.]+)", DOCKERFILE)[1] in allowed["torch"]
    assert ray_service()["rayClusterConfig"]["rayVersion"] in allowed["ray"]
    assert f"FROM python:{(ROOT / '.python-version').read_text().strip()}-" in DOCKERFILE


def test_under_compose_the_health_check_and_prometheus_are_answered(backbone, tmp_path):
    _, *arguments = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", DOCKERFILE)[1])
    prometheus = yaml.safe_load((ROOT / "docker/prometheus/prometheus.yml").read_text())
    (target,) = prometheus["scrape_configs"][0]["static_configs"][0]["targets"]
    env = services()["auricle"]["environment"]
    with Server(tmp_path, "--backbone", backbone.folder, env=env) as server:
        port = {"AURICLE_PORT": str(httpx.URL(server.url).port)}
        subprocess.run([sys.executable, *arguments], env=os.environ | port, check=True)
        assert status(server, target, "/metrics") == 200
        assert status(server, "site.invalid", "/metrics") == 403


def test_under_kubernetes_the_probes_and_every_name_are_answered(backbone, tmp_path):
    named = {each["kind"]: each for each in manifests() if each["metadata"]["name"] == "auricle"}
    (container,) = named["Deployment"]["spec"]["template"]["spec"]["containers"]
    paths = [
        container[f"{x}Probe"]["httpGet"]["path"] for x in ("startup", "readiness", "liveness")
    ]
    pods, names = ["192.0.2.7:8000", "[2001:db8::7]:8000"], ["auricle.default:8000", "ingress.test"]
    env = named["ConfigMap"]["data"] | {"AURICLE_STORE": str(tmp_path)}
    with Server(tmp_path, "--backbone", backbone.folder, env=env) as server:
        assert {status(server, host, path) for host in pods + names for path in paths} == {200}
        assert {status(server, host, "/tasks") for host in names} == {401}


def test_compose_starts_three_services_and_publishes_only_on_loopback():
    assert services().keys() == {"auricle", "prometheus", "grafana"}
    every = services("gpu", "train")
    assert {p["host_ip"] for each in every.values() for p in each.get("ports", [])} == {"127.0.0.1"}
    assert every["grafana"]["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_compose_gives_the_settings_file_to_the_servers_and_the_trainer(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / "auricle.env").write_text("AURICLE_ADMIN_TOKEN=mine\n")
    every = services("gpu", "train", folder=tmp_path)
    given = {name for name, x in every.items() if "mine" in x.get("environment", {}).values()}
    assert given == {"auricle", "auricle-gpu", "train"}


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
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}}
    for manifest in [*(pod | {"spec": spec} for spec in ray_pods()), *manifests()]:
        if manifest["kind"] != "RayService":
            schemas.validate(manifest, "1.37", strict=True)


def test_every_container_meets_the_restricted_pod_security_standard():
    (plain,) = [x["spec"]["template"]["spec"] for x in manifests() if x["kind"] == "Deployment"]
    for pod in plain, *ray_pods():
        for container in pod["containers"]:
            context = pod["securityContext"] | container.get("securityContext", {})
            assert context["runAsNonRoot"] and context["allowPrivilegeEscalation"] is False
            assert context["capabilities"] == {"drop": ["ALL"]}
            assert context["seccompProfile"] == {"type": "RuntimeDefault"}


def test_a_server_takes_the_threads_that_its_pod_asked_for_and_not_the_nodes():
    (plain,) = [x["spec"]["template"]["spec"] for x in manifests() if x["kind"] == "Deployment"]
    _, *workers = ray_pods()
    for pod in plain, *workers:
        (container,) = pod["containers"]
        sources = {each["name"]: each.get("valueFrom") for each in container.get("env", [])}
        assert sources["AURICLE_THREADS"] == {"resourceFieldRef": {"resource": "requests.cpu"}}
        assert container["resources"]["requests"]["cpu"]


def test_ray_builds_the_application_that_the_manifest_names():
    schema = pytest.importorskip("ray.serve.schema", reason="Ray is in the extra `ray`")
    config = yaml.safe_load(ray_service()["serveConfigV2"])
    (application,) = schema.ServeDeploySchema.model_validate(config).applications
    built = pkgutil.resolve_name(application.import_path)._bound_deployment
    assert [each.name for each in application.deployments] == [built.name]
    assert built.max_ongoing_requests > Settings().queue

"""A real Ray cluster on loopback, which `serve run` starts with the fleet on it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from auricle.client.client import Client
from tests.servers import TOKEN, free_port, wait_until

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or it would report that statistics are off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, keeps the node to loopback
}


class Fleet:
    def __init__(self, store, backbone, env, **deployment):
        self._port, self._deployment = free_port(), deployment
        self.url = f"http://127.0.0.1:{self._port}"
        self._env = os.environ | env | PRIVATE
        self._env |= {
            "RAY_ADDRESS": "local",  # never a cluster that is running already
            "RAY_DEDUP_LOGS": "0",
            "AURICLE_STORE": str(store),
            "AURICLE_BACKBONE": str(backbone),
            "AURICLE_ADMIN_TOKEN": TOKEN,
            "AURICLE_ALLOW_ANONYMOUS": "true",
            "AURICLE_REPLICA_PORT": str(free_port()),  # the replicas share one node
        }

    def __enter__(self):
        with ExitStack() as stack:
            # Short, as Ray makes sockets in it.
            self._home = home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            # Without this file, Ray's head asks the clouds' metadata services where it is.
            (home / "ray_bootstrap_config.yaml").write_text("{}")
            replica = {"name": "Replica", "ray_actor_options": {"num_cpus": 0}} | self._deployment
            application = {"import_path": "auricle_server.fleet:app", "deployments": [replica]}
            http = {"host": "127.0.0.1", "port": self._port}
            config = {"http_options": http, "applications": [application]}
            (home / "serve.yaml").write_text(json.dumps(config))
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("serve"), "run", "serve.yaml"],
                cwd=home,
                env=self._env | {"HOME": str(home), "RAY_TMPDIR": str(home)},
                stdout=stack.enter_context((home / "log").open("a")),
                stderr=subprocess.STDOUT,
            )
            stack.callback(self._kill)
            try:
                wait_until(lambda: self.process.poll() is not None or self._ready(), 300)
                assert self.process.poll() is None
            except AssertionError:
                raise RuntimeError(f"The fleet did not start:\n{self.log}") from None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def log(self):
        return (self._home / "log").read_text()

    @property
    def replicas(self):
        """Each living replica's own URL, by its process's ID."""
        found = re.findall(r"pid=(\d+).*own port is (\d+)", self.log)
        ports = {int(pid): port for pid, port in found if psutil.pid_exists(int(pid))}
        return {pid: f"http://127.0.0.1:{port}" for pid, port in ports.items()}

    def _ready(self):
        with suppress(httpx.TransportError):
            reply = self.replicas and httpx.get(f"{self.url}/readyz", trust_env=False, verify=False)
            return reply and reply.is_success

    def _kill(self):
        with suppress(psutil.NoSuchProcess):
            driver = psutil.Process(self.process.pid)
            for process in (family := [*driver.children(recursive=True), driver]):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(family, 1)
        self.process.wait()


@contextmanager
def load(fleet, clip, task, retries):
    """Four clients. Gives the version that answered each request, and raises if one is lost."""
    versions, done = [], threading.Event()

    def send():
        with Client(fleet.url, token=TOKEN, timeout_s=120, retries=retries) as client:
            while not done.is_set():
                versions.append(client.classify(clip, task).version)

    with ThreadPoolExecutor(4) as threads:
        clients = [threads.submit(send) for _ in range(4)]
        try:
            yield versions
        finally:
            done.set()
        for client in clients:
            client.result()

"""A real `auricle serve` process on a free port."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import SkipTest

COMMAND = str(Path(sys.executable).with_name("auricle"))
TOKEN = "test-token"
ADMIN = {"Authorization": f"Bearer {TOKEN}"}


class Server:
    def __init__(self, store, *flags, token=TOKEN, env=None, wait=True):
        self.store, self._wait = store, wait
        self._command = [COMMAND, "serve", "--port", "0", "--store", *map(str, (store, *flags))]
        self._env = os.environ | ({"AURICLE_ADMIN_TOKEN": token} if token else {}) | (env or {})

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("a+")
        self.process = subprocess.Popen(self._command, env=self._env, stderr=self._log)
        if not self._wait:
            return self
        deadline = time.monotonic() + 300
        while not (ready := re.search(r"Ready at (\S+) ", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"The server did not start:\n{self.log}")
            time.sleep(0.01)
        self.url = ready[1]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()


def auricle(*arguments, **env):
    """Run the command to its end."""
    command = [COMMAND, *map(str, arguments)]
    env = os.environ | {name: str(value) for name, value in env.items()}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


def program(name):
    if path := shutil.which(name):
        return path
    raise SkipTest(f"{name} is not on PATH; .ci/run installs it")  # the benchmarks have no pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.005)
    return result

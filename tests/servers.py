"""A real `auricle serve` process on a free port."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("auricle"))
TOKEN = "test-token"


class Server:
    def __init__(self, store, *flags, token=TOKEN, env=None):
        self.store = store
        self._command = [COMMAND, "serve", "--port", "0", "--store", *map(str, (store, *flags))]
        self._env = os.environ | ({"AURICLE_ADMIN_TOKEN": token} if token else {}) | (env or {})

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile("a+")
        self.process = subprocess.Popen(self._command, env=self._env, stderr=self._log)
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

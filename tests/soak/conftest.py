"""`make soak` runs these at full size. Otherwise they are short, and hold no figure to its bar."""

import gc

import psutil
import pytest

from auricle.client.client import Client
from tests.servers import TOKEN, Server


class Soak:
    def __init__(self, full):
        self.full, self.missed = full, []

    def size(self, short, full):
        return full if self.full else short

    def bar(self, what, figure, most):
        """For speed and memory, which a busy machine would fail."""
        print(f"\n  {what}: {figure:.4g} (at most {most:.4g})", end="")
        if self.full and not figure <= most:
            print(" MISSED", end="")
            self.missed.append(what)

    def none(self, what, found, among):
        print(f"\n  {what}: {len(found)} of {among} (at most 0)", end="")
        assert among and not found, f"{what}: {found[:5]}"

    def finish(self):
        assert not self.missed

    @staticmethod
    def memory_mb(server):
        return psutil.Process(server.process.pid).memory_info().rss / 2**20


@pytest.fixture
def soak(request):
    print(f"\n{request.node.name}", end="")
    gc.freeze()  # walking torch's objects takes 200 ms, which would count as the server's latency
    yield (soak := Soak(request.config.getoption("--soak")))
    gc.unfreeze()
    soak.finish()


@pytest.fixture
def own_server(backbone, tmp_path):
    with Server(tmp_path / "store", "--backbone", backbone.folder, "--queue", 16) as server:
        yield server
        assert server.process.poll() is None and "Traceback" not in server.log


@pytest.fixture
def admin(own_server):
    with Client(own_server.url, token=TOKEN, timeout_s=120, retries=0) as client:
        yield client

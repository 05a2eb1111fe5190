"""A server in this process, with the CUDA runner on the CPU."""

import pytest
import torch
from fastapi.testclient import TestClient

from auricle.engine.cuda.runner import Gpu
from auricle.store.store import Store
from auricle_server.app import create_app
from auricle_server.auth import Gate
from auricle_server.service import Service
from auricle_server.settings import Settings
from tests.makers import random_task, tone, wav
from tests.servers import TOKEN

PROBES = "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/v2/models/t/ready"


@pytest.mark.parametrize(
    ("error", "afterwards"),
    [
        (torch.AcceleratorError("CUDA error: an illegal memory access was encountered"), 503),
        (torch.OutOfMemoryError("CUDA out of memory."), 200),
        (torch.AcceleratorError("CUDA error: out of memory\nSearch for"), 200),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"), 200),
    ],
)
def test_only_an_error_that_lasts_fails_the_probes(
    backbone, tmp_path, monkeypatch, error, afterwards
):
    def fail(*_, **__):
        raise error

    def classify():
        return http.post("/classify?task=t", content=wav(tone(440))).status_code

    monkeypatch.setattr("auricle.engine.engine.open_device", lambda *_: Gpu("cpu", "fp32"))
    monkeypatch.setattr("gc.freeze", lambda: None)
    store, file = Store(tmp_path), random_task(backbone, "t")
    store.publish("t", file.to_bytes(), file.manifest)
    service = Service(Settings(backbone=[str(backbone.folder)], log_requests=False), store)
    app = create_app(service, Gate(store.keys, TOKEN, require_keys=False))
    http = TestClient(app, "http://localhost")
    assert classify() == 200 and {http.get(path).status_code for path in PROBES} == {200}
    with monkeypatch.context() as patch:
        patch.setattr(torch, "stack", fail)
        assert classify() == 503
    assert {classify(), *(http.get(path).status_code for path in PROBES)} == {afterwards}

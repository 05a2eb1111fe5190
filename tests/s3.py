"""A real S3 server on loopback, and a proxy that watches and spoils what is sent to it."""

import json
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.servers import free_port, wait_until

KEY_ID, READER_ID, NO_LIST_ID, SECRET = "writer-id", "reader-id", "no-list-id", "test-secret"


class Seaweed:
    """The gateway is a process of its own, so that S3 can be stopped and started in a moment."""

    def __init__(self, weed, folder):
        self._weed, self._folder, self._stack = weed, folder, ExitStack()
        self.port, self._filer, self._filer_grpc = free_port(), free_port(), free_port()
        self.env = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def __enter__(self):
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": can}
            for key, can in [
                (KEY_ID, ["Admin", "Read", "List", "Write"]),
                (READER_ID, ["Read", "List"]),
                (NO_LIST_ID, ["Read"]),
            ]
        ]
        (self._folder / "s3.json").write_text(json.dumps({"identities": identities}))
        ports = [f"-{p}.port{g}={free_port()}" for p in ("master", "volume") for g in ("", ".grpc")]
        with self._stack:
            self._run(
                *("server", "-ip=127.0.0.1", "-dir=.", "-master.telemetry=false", *ports),
                *("-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=20"),
                *("-volume.minFreeSpace=100MiB", "-filer", "-filer.localSocket=filer.sock"),
                *(f"-filer.port={self._filer}", f"-filer.port.grpc={self._filer_grpc}"),
            )
            first = f"http://127.0.0.1:{self._filer}/buckets/bucket/first"
            wait_until(lambda: _status("PUT", first, content=b"makes a bucket and a volume") == 201)
            self.start()
            wait_until(self._takes_writes)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self):
        self.gateway = self._run(
            *("s3", "-ip.bind=127.0.0.1", f"-port={self.port}", f"-port.grpc={free_port()}"),
            *("-port.iceberg=0", "-config=s3.json", "-localSocket=s3.sock"),
            f"-filer=127.0.0.1:{self._filer}.{self._filer_grpc}",
        )
        wait_until(lambda: _status("GET", f"{self.env['AWS_ENDPOINT_URL']}/healthz") == 200)

    @contextmanager
    def stopped(self):
        self.gateway.kill()
        self.gateway.wait()
        try:
            yield
        finally:
            self.start()

    def new_store(self):
        return f"s3://bucket/stores/{uuid.uuid4().hex}"

    def _takes_writes(self):
        """For its first 15 s, the master keeps writes waiting for volumes, and can drop them."""
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

        config = {name.lower(): value for name, value in self.env.items()}
        store = S3Store("bucket", config=config, client_options={"allow_http": True})
        with suppress(BaseError), ThreadPoolExecutor(32) as threads:
            return list(threads.map(lambda n: store.put(f"warm/{n}", b"x"), range(32)))

    def _run(self, *arguments):
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen([self._weed, *arguments], cwd=self._folder, stderr=log)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


def _status(method, url, **request):
    with suppress(httpx.TransportError):
        return httpx.request(method, url, trust_env=False, verify=False, **request).status_code


class Proxy(ThreadingHTTPServer):
    """`answer(method, path, forward)` gives the status. `forward()` asks S3, and gives its.

    A status that S3 did not give is sent with `body`.
    """

    request_queue_size = 128

    def __init__(self, s3):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream, self.seen, self.body = s3.port, [], b""
        self.answer = lambda method, path, forward: forward()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        body, real = self.rfile.read(int(self.headers.get("content-length", 0))), {}

        def forward():
            with closing(HTTPConnection("127.0.0.1", self.server.upstream)) as s3:
                s3.request(self.command, self.path, body, self.headers)
                reply = s3.getresponse()
                real[reply.status] = reply.getheaders(), reply.read()
            return reply.status

        self.server.seen.append((self.command, self.path))
        status = self.server.answer(self.command, self.path, forward)
        headers, content = real.get(status, ([("ETag", '"made-up"')], self.server.body))
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = forward

"""A bare HTTP client, so that a request's time is the server's."""

import http.client
import json
import time
from typing import Any
from urllib.parse import urlsplit


class Connection:
    """Posts as `curl -F file=@clip` does, on a connection that stays open."""

    def __init__(self, url: str) -> None:
        self._http = http.client.HTTPConnection(urlsplit(url).netloc)
        self._used = time.monotonic()

    def classify(self, audio: bytes, task: str) -> dict[str, Any]:
        if time.monotonic() - self._used > 4:  # the server closes idle connections after 5 s
            self._http.close()
        head = b'--bench\r\nContent-Disposition: form-data; name="file"; filename="clip"\r\n\r\n'
        headers = {"Content-Type": "multipart/form-data; boundary=bench"}
        self._http.request(
            "POST", f"/classify?task={task}", head + audio + b"\r\n--bench--", headers
        )
        response = self._http.getresponse()
        reply = json.loads(response.read())
        self._used = time.monotonic()
        if response.status != 200:
            raise RuntimeError(reply)
        return reply

"""Durable, atomic objects in S3. The endpoint and the credentials come from AWS_* variables."""

import re
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from auricle.errors import BadSetting, StoreError, Unavailable

_URL = re.compile(r"s3://([\w.-]+)((?:/[\w.=+-]+)*)/?(\?publishers=one)?", re.ASCII)
RACES = 32
_CONFLICTS = 10
_NOT_ATOMIC = (
    "let two writers create the same object, so it could lose a publish. Upgrade it and start "
    "again. Or, if only one process ever writes, end its store's URL with ?publishers=one."
)
_UNCONDITIONAL = "ignores If-None-Match, so it could lose a publish. Upgrade it, or use another."
_PERMISSIONS = {
    "read": "s3:GetObject and s3:ListBucket",  # without the second, a missing object is denied
    "list": "s3:ListBucket",
    "write": "s3:PutObject",
    "remove": "s3:DeleteObject",
}
# obstore raises its PermissionDeniedError for neither a list nor a delete that S3 denies.
_DENIED = re.compile(r"status code: 40[13]\b|\(code: AccessDenied\)")
_REDIRECTED = "Received redirect without LOCATION"  # obstore's words for S3's 301
_WRONG_REGION = _REDIRECTED, "AuthorizationHeaderMalformed", "IllegalLocationConstraintException"


class Bucket:
    remote = True

    def __init__(self, url: str) -> None:
        if not (parts := _URL.fullmatch(url)) or {".", ".."} & set(parts[2].split("/")):
            raise BadSetting(  # without the URL, which may hold a password
                "An S3 store is s3://BUCKET/PREFIX, in letters, digits and . _ - = +. Credentials "
                "go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self._name = f"s3://{parts[1]}{parts[2]}"
        self._s3 = _client(parts[1], parts[2], patience_s=5)
        # An upload takes time, and some servers make the loser of a race wait for many seconds.
        self._writes = _client(parts[1], parts[2], patience_s=120)
        self._alone = bool(parts[3])
        self._sound: bool | None = None
        self._turn = threading.Lock()  # this process's own writers need not race each other
        self._outage: str | None = None
        self._probe = threading.Lock()

    def read(self, key: str, most: int | None = None) -> bytes | None:
        with self._asking("read", key):
            try:
                reply = self._s3.get(key, options={"range": (0, most)} if most else {})
                return bytes(reply.bytes())
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):  # or a lost bucket would be a store with no keys
                    raise
                return None
            except BaseError as error:
                if "InvalidRange" not in str(error):
                    raise
                return b""

    def names(self, key: str) -> list[str]:
        with self._asking("list", key):
            found = self._s3.list_with_delimiter(key)
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    def walk(self, key: str) -> list[str]:
        with self._asking("list", key):
            return [each["path"] for page in self._s3.list(key, chunk_size=1000) for each in page]

    def put(self, key: str, data: bytes) -> None:
        self._trust()
        with self._asking("write", key):
            self._writes.put(key, data, use_multipart=False)

    def create(self, key: str, data: bytes) -> bool:
        self._trust()
        with self._turn:
            for _ in range(_CONFLICTS):
                if self._put_if_absent(key, data):
                    return True
                # A write whose answer was lost is sent again, and is then refused by its own
                # first attempt. And S3 can refuse a write for a rival's that never lands.
                if (found := self.read(key)) is not None:
                    return found == data
        raise StoreError(f"{self._name} refuses to create {key}, and does not hold it. Try again.")

    def share(self, source: str, key: str, data: bytes) -> bool:
        return False

    def remove(self, key: str) -> None:
        with self._asking("remove", key), suppress(FileNotFoundError):
            self._s3.delete(key)

    def _put_if_absent(self, key: str, data: bytes) -> bool:
        with self._asking("write", key):
            try:
                self._writes.put(key, data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def _trust(self) -> None:
        """Not until the first write, so that credentials that only read are enough to serve."""
        with self._turn:
            if self._sound is None:
                with ThreadPoolExecutor(RACES) as threads:
                    self._sound = all(list(threads.map(lambda _: self._race(), range(RACES))))
        if not self._sound:
            fault = _UNCONDITIONAL if self._alone else _NOT_ATOMIC
            raise StoreError(f"The server behind {self._name} {fault}")

    def _race(self) -> bool:
        """Whether one of two writers loses. A lone publisher's take turns, as its real ones do."""
        key, at_once = f"checks/{uuid.uuid4().hex}", 1 if self._alone else 2
        start = threading.Barrier(at_once)

        def write(data: bytes) -> bool:
            start.wait()
            return self._put_if_absent(key, data)

        with ThreadPoolExecutor(at_once) as threads:
            wins = sum(threads.map(write, [b"1", b"2"]))
        self.remove(key)
        return wins < 2

    @contextmanager
    def _asking(self, verb: str, key: str) -> Iterator[None]:
        """In an outage one call at a time waits for S3. The rest fail, so they fill no queue."""
        if (outage := self._outage) and not self._probe.acquire(blocking=False):
            raise Unavailable(outage)
        try:
            yield
            self._outage = None
        except (BaseError, FileNotFoundError) as error:
            # Only the cause: S3's own text can quote the request's credentials.
            failed = f"Cannot {verb} {key} in {self._name}: {_cause(str(error))}."
            if advice := _advice_for_refusal(str(error), verb):
                self._outage = None
                kind = StoreError if verb in ("write", "remove") else Unavailable
                raise kind(f"{failed} {advice}") from None
            self._outage = message = (
                f"{failed} Check that S3 is up, that the bucket exists, and the AWS_* variables."
            )
            raise Unavailable(message) from None
        finally:
            if outage:
                self._probe.release()


def _client(bucket: str, prefix: str, patience_s: float) -> S3Store:
    try:
        return S3Store(
            bucket,
            prefix=prefix or None,
            client_options={
                "allow_http": True,  # used only if AWS_ENDPOINT_URL asks for it
                "connect_timeout": timedelta(seconds=2),
                "read_timeout": timedelta(seconds=patience_s),
                "timeout": timedelta(minutes=5),
            },
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )
    except BaseError:
        raise BadSetting(
            "The AWS_* variables are not valid. Set both AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY or neither, and give AWS_ENDPOINT_URL as a URL."
        ) from None


def _cause(error: str) -> str:
    if "/latest/api/token" in error:  # the last place that credentials are looked for
        return "no credentials were found"
    if _REDIRECTED in error:
        return "S3 answered with a redirect"
    for pattern in r"<Code>(\w+)</Code>", r"\(code: (\w+)\)", r"status code: (\d+)":
        if code := re.search(pattern, error):
            return f"S3 answered {code[1]}"
    return "there was no answer"


def _advice_for_refusal(error: str, verb: str) -> str | None:
    """None unless S3 is up, and refuses because of a setting."""
    if any(sign in error for sign in _WRONG_REGION):
        return "The bucket is in another region. Set AWS_REGION to the bucket's own."
    if _DENIED.search(error):
        return f"Check the credentials, and that they allow {_PERMISSIONS[verb]}."
    return None

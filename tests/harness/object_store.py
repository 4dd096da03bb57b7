"""A real SeaweedFS on loopback, and a proxy in front of it that misbehaves on request."""

import contextlib
import http.server
import itertools
import json
import shutil
import socket
import ssl
import struct
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from .cluster import TOOLS, die_with_parent, free_port, wait_for

WEED = TOOLS / "seaweedfs/bin/weed"
GRPC_DISTANCE = 10000  # it listens that far above each port too
ACCESS_KEY, SECRET_KEY, BUCKET = "tester-AK", "tester/secret+key", "bulkhead"


def signed_curl() -> list[str]:
    return ["curl", "--silent", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3",
            "--user", f"{ACCESS_KEY}:{SECRET_KEY}", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]


def directory_vault(name: str, path: Path | str) -> str:
    """The statement that makes one."""
    return f'CREATE STORAGE VAULT {name} PROPERTIES ("type" = "directory", "path" = "{path}")'


def is_put(method: str, _path: str) -> bool:
    """For FaultyProxy.failing."""
    return method == "PUT"


class ObjectStore:
    """A context manager. There is one bucket, in which each vault has a root of its own.

    A new SeaweedFS stalls writes for its first 15 seconds. With `ready=False`, call `wait_until_ready` before use.
    """

    def __init__(self, ready: bool = True) -> None:
        self.waits = ready

    def __enter__(self) -> "ObjectStore":
        if not WEED.exists():
            raise RuntimeError("SeaweedFS is not installed: `./run test` installs it")
        self.folder = Path(tempfile.mkdtemp(prefix="seaweedfs-"))
        self.roots = (f"root{number}" for number in itertools.count(1))
        identity = {"name": "tester", "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
                    "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.ports = {part: free_port(twin=GRPC_DISTANCE) for part in ("master", "volume", "filer", "s3")}
        self.port = self.ports["s3"]
        ports = [f"-{part}.port={port}" for part, port in self.ports.items()]
        command = [WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
                   "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=0", *ports,
                   "-s3", "-s3.port.iceberg=0", "-s3.config=s3.json", "-s3.domainName=localhost",
                   "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log,
                                            preexec_fn=die_with_parent)
        try:
            if self.waits:
                self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()  # it outlives SIGTERM by half a minute
        self.process.wait()
        shutil.rmtree(self.folder)
        for part, port in self.ports.items():
            Path(f"/tmp/seaweedfs-{part}-grpc-{port + GRPC_DISTANCE}.sock").unlink(missing_ok=True)

    def wait_until_ready(self) -> None:
        """The first write passes even while later ones would stall."""
        wait_for("bucket", lambda: self._request("PUT", "")[0] in (200, 409), 60)
        for key in ("/first", "/second"):
            wait_for("write", lambda key=key: self._request("PUT", key, b"yes", seconds=1)[0] == 200, 60)

    def url(self, path: str) -> str:
        return f"http://127.0.0.1:{self.port}/{BUCKET}{path}"

    def _request(self, method: str, path: str, body: bytes | None = None, seconds: int = 30) -> tuple[int, bytes]:
        command = [*signed_curl(), "--max-time", str(seconds), "--request", method, "--write-out", "%{http_code}",
                   self.url(path)]
        if body is not None:
            command += ["--header", "Content-Type: application/octet-stream", "--data-binary", "@-"]
        answer = subprocess.run(command, input=body or b"", capture_output=True, check=False).stdout
        if (status := int(answer[-3:])) == 0:
            time.sleep(0.1)
        return status, answer[:-3]

    def _succeed(self, method: str, path: str, body: bytes | None = None) -> bytes:
        status, answer = self._request(method, path, body)
        assert status // 100 == 2, (status, answer)
        return answer

    def new_root(self) -> str:
        return next(self.roots)

    def create_vault(self, name: str, root: str, port: int = 0, **more: str) -> str:
        """The statement. `port` is a proxy's; in the names of `more`, "s3_" stands for "s3."."""
        properties = {"type": "S3", "s3.endpoint": f"http://127.0.0.1:{port or self.port}", "s3.region": "us-east-1",
                      "s3.bucket": BUCKET, "s3.root.path": root, "s3.access_key": ACCESS_KEY,
                      "s3.secret_key": SECRET_KEY, "provider": "S3"}
        properties |= {key if key == "s3_validity_check" else key.replace("s3_", "s3."): v for key, v in more.items()}
        pairs = ", ".join(f'"{key}" = "{value}"' for key, value in properties.items())
        return f"CREATE STORAGE VAULT {name} PROPERTIES ({pairs})"

    def objects(self, root: str) -> dict[str, int]:
        """The size of each object below `root`, by its whole key."""
        found, after = {}, ""
        while True:
            page = ElementTree.fromstring(self._succeed("GET", f"/?{after}list-type=2&prefix={quote(root + '/', '')}"))
            found |= {item.findtext("{*}Key"): int(item.findtext("{*}Size")) for item in page.iterfind("{*}Contents")}
            if page.findtext("{*}IsTruncated") != "true":
                return {key: size for key, size in found.items() if not key.endswith("/")}
            after = f"continuation-token={quote(page.findtext('{*}NextContinuationToken'), '')}&"

    def unfinished_uploads(self, root: str) -> list[str]:
        page = ElementTree.fromstring(self._succeed("GET", f"/?prefix={quote(root + '/', '')}&uploads="))
        return [upload.findtext("{*}Key") for upload in page.iterfind("{*}Upload")]

    def get(self, key: str) -> bytes:
        return self._succeed("GET", f"/{quote(key)}")

    def put(self, key: str, body: bytes) -> None:
        self._succeed("PUT", f"/{quote(key)}", body)

    def put_numbered(self, pattern: str, body: bytes) -> None:
        """One object for each number of a range in the key, such as [1-100]."""
        self._succeed("PUT", f"/{pattern}", body)

    def delete(self, key: str) -> None:
        self._succeed("DELETE", f"/{quote(key)}")


class FaultyProxy(http.server.ThreadingHTTPServer):
    """A context manager that passes requests on to a store, and counts them by method in `requests`.

    The faults are "down" (connections are reset), "hang" (until the fault ends), "slow" (by `delay` seconds), "503",
    "403", "error in 200", "cut" (the answer breaks off half way) and "lost" (the store acts, but no answer comes).
    """

    request_queue_size = 256
    tls: ssl.SSLContext | None = None  # set it to serve https

    def __init__(self, store: ObjectStore) -> None:
        self.port, self.target = free_port(), store.port
        super().__init__(("127.0.0.1", self.port), _Relay)
        self.requests: Counter[str] = Counter()
        self.faults = 0  # how many requests have met one
        self.delay = 0.3
        self._lock = threading.Lock()
        self._fault: tuple[str, Callable[[str, str], bool], float] | None = None
        self._healed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.socket.close()

    def finish_request(self, request: socket.socket, address: object) -> None:
        with self.tls.wrap_socket(request, server_side=True) if self.tls else contextlib.nullcontext(request) as stream:
            super().finish_request(stream, address)

    def handle_error(self, *_: object) -> None:
        """Clients give up on it."""

    @contextlib.contextmanager
    def failing(self, fault: str, times: float = float("inf"),
                when: Callable[[str, str], bool] = lambda _method, _path: True) -> Iterator[None]:
        """For the first `times` requests that `when` chooses."""
        self._healed.clear()
        self._fault = (fault, when, self.faults + times)
        try:
            yield
        finally:
            self._fault = None
            self._healed.set()

    def fault_for(self, method: str, path: str) -> str | None:
        with self._lock:
            self.requests[method] += 1
            fault, when, until = self._fault or (None, None, 0)
            if self.faults >= until or not when(method, path):
                return None
            self.faults += 1
        if fault == "hang":
            self._healed.wait()
        if fault == "slow":
            time.sleep(self.delay)
        return fault


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FaultyProxy

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault_for(self.command, self.path)
        if fault in ("down", "hang"):
            self.reset()
        elif fault == "403":
            self.answer(403, {}, b"<Error><Code>AccessDenied</Code></Error>")
        elif fault in ("503", "error in 200"):
            refusal = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
            self.answer(503 if fault == "503" else 200, {}, refusal)
        else:
            self.forward(body, fault)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body: bytes, fault: str | None) -> None:
        with contextlib.closing(HTTPConnection("127.0.0.1", self.server.target)) as store:
            store.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
            reply = store.getresponse()
            content = reply.read()
        if fault == "lost" or (fault == "cut" and not content):
            self.reset()
            return
        kept = {name: value for name, value in reply.getheaders() if name.lower() in ("etag", "content-range")}
        self.answer(reply.status, kept, content, len(content) // 2 if fault == "cut" else len(content))

    def answer(self, status: int, headers: dict[str, str], content: bytes, sent: int | None = None) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[:sent])
        self.close_connection = sent is not None and sent < len(content)

    def reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def log_message(self, *_: object) -> None:
        pass

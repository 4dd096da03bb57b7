"""A Bulkhead cluster of real processes on loopback, driven only through its command line.

The environment variable BULKHEAD names the binary.
"""

import contextlib
import ctypes
import fcntl
import os
import random
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import pymysql

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("BULKHEAD", ROOT / "build/bulkhead")).resolve()
TOOLS = Path(os.environ.get("BENCH_HOME", Path.home() / ".cache/bulkhead-bench"))
CLIENT_PATH = f"{TOOLS}/mysql/bin:{os.environ['PATH']}"  # Debian's own `mysql` is MariaDB's client
FAULT = re.compile(r"Sanitizer|runtime error:|Assertion .* failed")
LIBC = ctypes.CDLL(None)
PR_SET_PDEATHSIG = 1

_ports_given: set[int] = set()
_port_claims = os.open(Path(tempfile.gettempdir()) / f"bulkhead-ports-{os.getuid()}", os.O_RDWR | os.O_CREAT, 0o600)


def free_port(count: int = 1, twin: int = 0) -> int:
    """The first of `count` free ports, below the range that outgoing connections draw from; and so is its `twin`."""
    while True:
        first = random.SystemRandom().randrange(10000, 32000 - twin)
        ports = {*range(first, first + count), first + twin}
        if not ports & _ports_given and all(map(_claim, ports)):
            _ports_given.update(ports)
            return first


def _claim(port: int) -> bool:
    """Locking its byte keeps other test processes off the port, even while its daemon is down."""
    with socket.socket() as probe, contextlib.suppress(OSError):
        fcntl.lockf(_port_claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
        probe.bind(("127.0.0.1", port))
        return True
    return False


def die_with_parent() -> None:
    LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def wait_for(what: str, condition: Callable[[], object], seconds: float = 20) -> float:
    """Returns how long `condition` took to hold; a refused connection or query counts as not yet."""
    start, last = time.monotonic(), None
    while time.monotonic() - start < seconds:
        try:
            if condition():
                return time.monotonic() - start
        except pymysql.MySQLError as error:
            last = error
        time.sleep(0.02)
    raise TimeoutError(f"no {what} within {seconds} s ({last})")


def cpu_seconds(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Node:
    """One daemon. A new `start` reuses its directory, ports and log."""

    def __init__(self, folder: Path, port: int, arguments: list[object], env: dict[str, str]) -> None:
        self.folder, self.port, self.env = folder, port, env
        self.address = f"127.0.0.1:{port}"
        self.command = [str(word) for word in (BINARY, *arguments, "--dir", folder)]
        self.start()

    def start(self) -> None:
        with open(f"{self.folder}.log", "ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log,
                                            preexec_fn=die_with_parent)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Asks it to stop cleanly, which is when leaks are reported."""
        # In this order: the leak checker stops the exiting process, and hangs if a SIGCONT undoes that.
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.send_signal(signal.SIGABRT)
            self.process.wait()

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def log(self) -> str:
        return Path(f"{self.folder}.log").read_text(errors="replace")

    def fault(self) -> str | None:
        """A crash or a sanitizer's report. Being killed, or refusing to start, is a test's own business."""
        log, code = self.log(), self.process.poll() or 0
        if found := FAULT.search(log):
            return f"{self.folder.name}: {log[max(found.start() - 200, 0) :][:6000]}"
        if code < 0 and -code not in (signal.SIGKILL, signal.SIGTERM):
            return f"{self.folder.name} ended by {signal.Signals(-code).name}:\n{log[-2000:]}"
        return None

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def anonymous_bytes(self) -> int:
        """Resident memory, mapped files aside."""
        _, resident, files, *_ = Path(f"/proc/{self.process.pid}/statm").read_text().split()
        return (int(resident) - int(files)) * os.sysconf("SC_PAGE_SIZE")

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process)

    def disk_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())


class Cluster:
    """A context manager, whose exit fails if any daemon crashed, leaked or would not stop."""

    frontend: Node
    default_store: ClassVar[Any] = None  # the ObjectStore of shared_tables.shared_by_default

    def __init__(self, backends: int, *backend_options: object, frontend_options: tuple[object, ...] = ()) -> None:
        self.size, self.backend_options, self.frontend_options = backends, backend_options, frontend_options
        self.password = secrets.token_hex(8)
        self.port, self.http_port, self.rpc_port = free_port(), free_port(), free_port()
        self.env = {**os.environ, "BULKHEAD_ROOT_PASSWORD": self.password}
        self.backends: list[Node] = []

    def __enter__(self) -> "Cluster":
        if not BINARY.exists():
            raise SystemExit(f"{BINARY} is not built")
        self.folder = Path(tempfile.mkdtemp(prefix="bulkhead-"))
        self.prepare_folder()
        self.start_frontends()
        try:
            self.wait_until_ready()
            self.set_default_vault()
            for _ in range(self.size):
                self.add_backend(*self.backend_options)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for node in self.nodes():
                node.stop()
            self.check()
        finally:
            self.clean_up()

    def clean_up(self) -> None:
        shutil.rmtree(self.folder)

    def start_frontends(self) -> None:
        ports = ["--mysql-port", self.port, "--http-port", self.http_port, "--rpc-port", self.rpc_port]
        folder = self.folder / "fe"
        self.frontend = Node(folder, self.port, ["fe", *ports, *self.frontend_options], self.environment(folder))

    def set_default_vault(self) -> None:
        if self.default_store:
            self.sql(self.default_store.create_vault("usual", self.folder.name), "SET usual AS DEFAULT STORAGE VAULT")

    def prepare_folder(self) -> None:
        """For a subclass that starts from stored files."""

    def environment(self, _folder: Path) -> dict[str, str]:
        """Of the daemon that is about to be made there."""
        return self.env

    def nodes(self) -> list[Node]:
        return [*self.backends, self.frontend]

    def check(self) -> None:
        if faults := [fault for node in self.nodes() if (fault := node.fault())]:
            raise AssertionError("\n".join(faults))

    def joining_options(self) -> list[object]:
        return ["--fe", f"127.0.0.1:{self.rpc_port}", "--token-file", self.folder / "fe/cluster.token"]

    def add_backend(self, *options: object, port: int = 0) -> Node:
        port = port or free_port()
        arguments = ["be", "--port", port, "--http-port", free_port(), *self.joining_options(), *options]
        folder = self.folder / f"be{len(self.backends)}"
        node = Node(folder, port, arguments, self.environment(folder))
        self.backends.append(node)
        self._wait_for_node(node, lambda: self.is_alive(node))
        return node

    def wait_until_ready(self) -> None:
        """Until the frontend answers and every running backend is alive."""
        self._wait_for_node(self.frontend, lambda: self.sql("SELECT 1"))
        for node in self.backends:
            if node.process.poll() is None:
                self._wait_for_node(node, lambda node=node: self.is_alive(node))

    def _wait_for_node(self, node: Node, condition: Callable[[], object]) -> None:
        wait_for(f"answer from {node.folder.name}", lambda: node.process.poll() is not None or condition())
        if node.process.poll() is not None:
            raise RuntimeError(f"{node.folder.name} exited:\n{node.log()[-4000:]}")

    def is_alive(self, node: Node) -> bool:
        rows = self.sql("SHOW BACKENDS", named=True)
        return any(int(row["HeartbeatPort"]) == node.port and row["Alive"] == "true" for row in rows)

    def connect(self, user: str = "root", database: str | None = None, **options: Any) -> pymysql.Connection:
        """Every user of a test cluster has the same password."""
        usual = {"password": self.password, "autocommit": True, "local_infile": True, "read_timeout": 120}
        return pymysql.connect(host="127.0.0.1", port=self.port, user=user, database=database, **usual | options)

    def sql(self, *statements: str, user: str = "root", named: bool = False) -> list:
        """Runs the statements on a new connection and returns the last one's rows."""
        kind = pymysql.cursors.DictCursor if named else pymysql.cursors.Cursor
        with self.connect(user) as connection, connection.cursor(kind) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def cli(self, program: str, *options: str, script: str = "", user: str = "root") -> subprocess.CompletedProcess:
        """Runs a real client, such as mysql or mariadb, with `script` as its input."""
        path = shutil.which(program, path=CLIENT_PATH)
        if not path:
            raise RuntimeError(f"{program} is not installed: `./run test` installs it")
        command = [path, "--no-defaults", "--host=127.0.0.1", f"--port={self.port}", f"--user={user}", *options]
        return subprocess.run(command, input=script, env={**os.environ, "MYSQL_PWD": self.password},
                              capture_output=True, text=True, timeout=120, check=False)

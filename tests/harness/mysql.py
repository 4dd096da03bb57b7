"""A real MySQL server on loopback, to compare Bulkhead with."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pymysql

from harness.cluster import TOOLS, die_with_parent, free_port, wait_for


@dataclass
class MySQLServer:
    port: int
    password: str = ""

    def connect(self, **options: Any) -> pymysql.Connection:
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True, **options)


@contextlib.contextmanager
def mysql_server(*options: str) -> Iterator[MySQLServer]:
    """Its data is thrown away, so it keeps no binary log and syncs nothing."""
    program = TOOLS / "mysql/bin/mysqld"
    if not program.exists():
        raise RuntimeError(f"{program} is not installed: `./run test` installs it")
    with tempfile.TemporaryDirectory(prefix="mysql-") as folder:
        command = [program, "--no-defaults", "--user=root", f"--datadir={folder}/data", f"--log-error={folder}/log",
                   "--innodb-flush-method=nosync", "--skip-log-bin", *options]
        subprocess.run([*command, "--initialize-insecure"], check=True)
        server = MySQLServer(free_port())
        place = ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket", "--mysqlx=OFF"]
        with subprocess.Popen([*command, *place], preexec_fn=die_with_parent) as process:
            try:
                wait_for("answer from mysqld", lambda: server.connect().close() or True, seconds=120)
                yield server
            finally:
                process.kill()

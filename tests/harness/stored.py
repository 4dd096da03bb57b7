"""Clusters that a release stored, which every later one must open whole.

`python3 -m harness.stored NAME` runs the scripts in tests/cluster/stored on the current binary, and keeps the
directories as NAME.tar.xz, together with what that binary read from them. The archive also has the frontend as it was
once converted to etcd, and etcd's keys after one more change.
"""

import hashlib
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

from harness.cluster import ROOT, Cluster
from harness.etcd import Etcd, encoded

STORED = ROOT / "tests/cluster/stored"
BACKENDS = {9871: "online", 9872: "offline"}  # a catalog knows its backends by address
PASSWORD = "stored"
LOGGED_DATABASE = "only_in_the_log"


class StoredCluster(Cluster):
    def __init__(self, archive: Path | None) -> None:
        super().__init__(0)
        self.archive = archive
        self.password = self.env["BULKHEAD_ROOT_PASSWORD"] = PASSWORD

    def prepare_folder(self) -> None:
        self.came_from = Path.cwd()
        os.chdir(self.folder)  # where the stored vault is
        if self.archive:
            with tarfile.open(self.archive) as files:
                files.extractall(self.folder)

    def clean_up(self) -> None:
        os.chdir(self.came_from)
        super().clean_up()

    def start_backends(self) -> None:
        for port, tag in BACKENDS.items():
            self.add_backend("--tag", tag, port=port)

    def digest(self, query: str, user: str = "root") -> str:
        rows = sorted(map(repr, self.sql(query, user=user)))
        return f"{len(rows)} rows, {hashlib.sha256(''.join(rows).encode()).hexdigest()[:16]}"


class StoredReplicated(StoredCluster):
    def prepare_folder(self) -> None:
        super().prepare_folder()
        shutil.rmtree("fe")
        os.rename("replicated", "fe")
        self.etcd = Etcd(self.folder, 1)
        for key, value in json.loads(Path("etcd.json").read_text()).items():
            assert "header" in self.etcd.leader().call("kv/put", {"key": encoded(key), "value": value})
        self.frontend_options = ("--etcd", self.etcd.urls)

    def clean_up(self) -> None:
        self.etcd.close()
        super().clean_up()


def store_replicated(cluster: StoredCluster, files: tarfile.TarFile) -> None:
    etcd = Etcd(cluster.folder, 1)
    cluster.frontend.command += ["--etcd", etcd.urls]

    def run_frontend_for(statement: str) -> None:
        cluster.frontend.start()
        cluster.wait_until_ready()
        cluster.sql(statement)
        cluster.frontend.stop()

    run_frontend_for("CREATE DATABASE converted")
    for name in "catalog.db", "ensemble.id", "cluster.token":
        files.add(f"fe/{name}", f"replicated/{name}")
    run_frontend_for(f"CREATE DATABASE {LOGGED_DATABASE}")
    Path("etcd.json").write_text(json.dumps({key: encoded(value) for key, value in etcd.read().items()}, indent=1))
    files.add("etcd.json")
    etcd.close()


def store(name: str) -> None:
    with StoredCluster(None) as cluster:
        cluster.start_backends()
        os.mkdir("vault")
        done = cluster.cli("mysql", script="".join(path.read_text() for path in sorted(STORED.glob("*.sql"))))
        if done.returncode:
            raise SystemExit(done.stderr)
        tables = [f"shop.{row[0]}" for row in cluster.sql("SHOW TABLES FROM shop")]
        answers = {table: cluster.digest(f"SELECT * FROM {table}") for table in tables}
        (cluster.folder / "answers.json").write_text(json.dumps(answers, indent=1))
        for node in cluster.nodes():
            node.stop()
        with tarfile.open(STORED / f"{name}.tar.xz", "w:xz") as files:
            for path in ["answers.json", "fe/catalog.db", "be0", "be1", "vault"]:
                files.add(path)
            store_replicated(cluster, files)


if __name__ == "__main__":
    store(sys.argv[1])

"""A cluster with several frontends, replicated on a real etcd."""

import contextlib
import copy
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pymysql

from harness.cluster import Cluster, Node, free_port, wait_for
from harness.etcd import Etcd
from harness.faulty_disk import preloading
from harness.faulty_network import SHIM, make_links, set_cut_ports

CHANGES_OF_ROLE = re.compile(r"frontend ready|taken up the leader's duties|no longer leads")


class Frontend(Node):
    def __init__(self, cluster: "Ensemble", folder: Path, options: tuple[object, ...]) -> None:
        self.cluster, self.http_port, self.rpc_port = cluster, free_port(), free_port()
        port = free_port()
        ports = ["--mysql-port", port, "--http-port", self.http_port, "--rpc-port", self.rpc_port]
        super().__init__(folder, port, ["fe", *ports, *options], cluster.environment(folder))

    def view(self) -> Cluster:
        """The cluster, for any helper that takes one, as reached through this frontend."""
        view = copy.copy(self.cluster)
        view.frontend, view.port, view.http_port, view.rpc_port = self, self.port, self.http_port, self.rpc_port
        return view

    def connect(self, *arguments: Any, **options: Any) -> pymysql.Connection:
        return self.view().connect(*arguments, **options)

    def sql(self, *statements: str, **options: Any) -> list:
        return self.view().sql(*statements, **options)

    def wait_until_ready(self) -> None:
        """Until it answers, and sees every running backend alive."""
        Cluster.wait_until_ready(self.view())

    def is_running(self) -> bool:
        """Neither dead nor frozen."""
        with contextlib.suppress(OSError):  # another thread may kill it meanwhile
            return self.process.poll() is None and ") T " not in Path(f"/proc/{self.process.pid}/stat").read_text()
        return False

    def leads(self) -> bool:
        """By its own account."""
        return self.is_running() and "duties" in ["", *CHANGES_OF_ROLE.findall(self.log())][-1]


class Ensemble(Cluster):
    """Cluster's own `sql`, `connect` and ports are those of the first frontend, which need not lead."""

    def __init__(self, backends: int = 1, *backend_options: object, frontends: int = 3, members: int = 1,
                 frontend_options: tuple[object, ...] = (), partitionable: bool = False) -> None:
        super().__init__(backends, *backend_options, frontend_options=frontend_options)
        self.frontend_count, self.member_count, self.partitionable = frontends, members, partitionable
        self.frontends: list[Frontend] = []

    def start_frontends(self) -> None:
        self.token_file = self.folder / "cluster.token"
        self.token_file.write_text(secrets.token_urlsafe(32))
        self.etcd = self.start_etcd()
        for _ in range(self.frontend_count):
            self.add_frontend(wait=False)

    def clean_up(self) -> None:
        self.etcd.close()
        super().clean_up()

    def prepare_folder(self) -> None:
        if self.partitionable:
            self.env = preloading(self.env, self.folder, (SHIM,))

    def environment(self, folder: Path) -> dict[str, str]:
        return self.env | make_links(folder) if self.partitionable else self.env

    def start_etcd(self) -> Etcd:
        return Etcd(self.folder, self.member_count, relayed=self.partitionable and self.member_count > 1)

    def nodes(self) -> list[Node]:
        return [*self.backends, *self.frontends]

    def joining_options(self) -> list[object]:
        addresses = ",".join(f"127.0.0.1:{frontend.rpc_port}" for frontend in self.frontends)
        return ["--fe", addresses, "--token-file", self.token_file]

    def add_frontend(self, *options: object, wait: bool = True, replicated: bool = True) -> Frontend:
        """The options override the cluster's."""
        joining = ["--token-file", self.token_file, *(["--etcd", self.etcd.urls] if replicated else [])]
        node = Frontend(self, self.folder / f"fe{len(self.frontends)}", (*joining, *self.frontend_options, *options))
        if not self.frontends:
            self.frontend, self.port, self.http_port, self.rpc_port = node, node.port, node.http_port, node.rpc_port
        self.frontends.append(node)
        if wait:
            node.wait_until_ready()
        return node

    def add_backend(self, *options: object, port: int = 0) -> Node:
        node = super().add_backend(*options, port=port)
        self.wait_until_ready()
        return node

    def wait_until_ready(self) -> None:
        for frontend in self.frontends:
            if frontend.is_running():
                frontend.wait_until_ready()

    def leader(self, besides: Frontend | None = None) -> Frontend:
        """Waits until exactly one running frontend leads."""
        found: list[Frontend] = []

        def is_settled() -> bool:
            found[:] = [frontend for frontend in self.frontends if frontend is not besides and frontend.leads()]
            return len(found) == 1

        wait_for("leader", is_settled)
        return found[0]

    def followers(self) -> list[Frontend]:
        leader = self.leader()
        return [frontend for frontend in self.frontends if frontend is not leader and frontend.is_running()]

    @contextlib.contextmanager
    def cut_off(self, node: Frontend, *, etcd: bool = True, colleagues: bool = True,
                backends: bool = False) -> Iterator[None]:
        """Needs `partitionable`. Answers are lost, though requests may arrive; clients still reach it."""
        assert self.partitionable
        others = [other for other in self.frontends if other is not node and colleagues]
        cuts = [(node, self.etcd.ports if etcd else [])]
        cuts += [(node, [other.rpc_port, other.http_port]) for other in others]
        cuts += [(other, [node.rpc_port, node.http_port]) for other in others]
        for backend in self.backends if backends else []:
            cuts += [(node, [backend.port]), (backend, [node.rpc_port])]
        for daemon, ports in cuts:
            set_cut_ports(daemon, ports, cut=True)
        try:
            yield
        finally:
            for daemon, ports in cuts:
                set_cut_ports(daemon, ports, cut=False)


class ThroughFollower(Ensemble):
    """Two frontends, of which Cluster's own `sql`, `connect` and ports reach the one that does not lead."""

    def __init__(self, backends: int) -> None:
        super().__init__(backends, frontends=2)

    def __enter__(self) -> "ThroughFollower":
        super().__enter__()
        node = self.frontend = self.followers()[0]
        self.port, self.http_port, self.rpc_port = node.port, node.http_port, node.rpc_port
        shutil.copy(self.leader().folder / "root.cnf", node.folder)  # only the first leader writes one
        return self

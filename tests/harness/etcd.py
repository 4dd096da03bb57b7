"""Real members of etcd on loopback, with their data in a test's folder."""

import base64
import contextlib
import http.client
import json
import os
import selectors
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

from harness.cluster import Node, free_port, wait_for


class Member(Node):
    def __init__(self, folder: Path, port: int, options: list[object]) -> None:
        self.folder, self.port, self.address = folder, port, f"127.0.0.1:{port}"
        self.env = {"PATH": os.environ["PATH"]}  # no proxy, and no ETCD_ settings
        self.command = [str(word) for word in ("etcd", "--name", folder.name, "--data-dir", folder, *options)]
        self.start()

    def call(self, path: str, request: dict, seconds: float = 5) -> dict:
        """To the gateway, without TLS. A member that does not answer gives nothing."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds)
        with contextlib.closing(connection), contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            connection.request("POST", f"/v3/{path}", json.dumps(request))
            return json.load(connection.getresponse())
        return {}

    def is_leader(self) -> bool:
        status = self.call("maintenance/status", {}, 0.3)
        return "leader" in status and status["leader"] == status["header"]["member_id"]


class PeerRelay:
    """Carries what members say to each other, so that one can be cut off. Go ignores a preloaded library."""

    def __init__(self, routes: dict[int, int]) -> None:
        """From each member's advertised port to the one that it listens on."""
        self.routes, self.cut, self.closing = routes, set[int](), False
        self.selector = selectors.DefaultSelector()
        for port in routes:
            self.selector.register(socket.create_server(("127.0.0.1", port)), selectors.EVENT_READ)
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def close(self) -> None:
        self.closing = True
        self.thread.join()

    def _run(self) -> None:
        while not self.closing:
            for key, _ in self.selector.select(0.1):
                if key.data is None:
                    self._accept(key.fileobj)
                elif key.fileobj.fileno() >= 0:
                    self._pass_on(key.fileobj, *key.data)
        for key in list(self.selector.get_map().values()):
            key.fileobj.close()

    def _accept(self, listener: socket.socket) -> None:
        caller, port = listener.accept()[0], listener.getsockname()[1]
        try:
            callee = socket.create_connection(("127.0.0.1", self.routes[port]), timeout=0.05)
        except OSError:
            caller.close()
            return
        ends = {port}
        for one, other in (caller, callee), (callee, caller):
            one.settimeout(0.05)  # for a frozen member, whose buffers fill
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.selector.register(one, selectors.EVENT_READ, (other, ends))

    def _pass_on(self, source: socket.socket, sink: socket.socket, ends: set[int]) -> None:
        with contextlib.suppress(OSError):
            data = source.recv(65536)
            if len(ends) == 1:  # a caller names itself in its first request
                ends.update(port for port in self.routes if b"X-Peerurls: http://127.0.0.1:%d" % port in data)
            if data and not ends & self.cut:
                sink.sendall(data)
                return
        for end in source, sink:
            self.selector.unregister(end)
            end.close()


class Etcd:
    """With `relayed`, members can be cut off. `options` are each member's."""

    def __init__(self, folder: Path, size: int, *options: object, relayed: bool = False, scheme: str = "http") -> None:
        self.peer_ports = [free_port() for _ in range(size)]
        routes = {port: free_port() if relayed else port for port in self.peer_ports}
        self.relay = PeerRelay(routes) if relayed else None
        everyone = ",".join(f"etcd{i}=http://127.0.0.1:{port}" for i, port in enumerate(self.peer_ports))
        quick = ["--heartbeat-interval", 10, "--election-timeout", 100] if size == 1 else []  # to start
        self.members: list[Member] = []
        for i, (advertised, listening) in enumerate(routes.items()):
            port = free_port()
            url = f"{scheme}://127.0.0.1:{port}"
            self.members.append(Member(folder / f"etcd{i}", port, [
                "--listen-client-urls", url, "--advertise-client-urls", url, "--initial-cluster", everyone,
                "--listen-peer-urls", f"http://127.0.0.1:{listening}", "--pre-vote",
                "--initial-advertise-peer-urls", f"http://127.0.0.1:{advertised}", *quick, *options]))
        self.ports = [member.port for member in self.members]
        self.urls = ",".join(f"{scheme}://{member.address}" for member in self.members)

    def close(self) -> None:
        for member in self.members:
            member.kill()
        if self.relay:
            self.relay.close()

    def leader(self) -> Member:
        found: list[Member] = []
        wait_for("leader of etcd", lambda: found.extend(filter(Member.is_leader, self.members)) or found)
        return found[0]

    @contextlib.contextmanager
    def cut_off(self, member: Member) -> Iterator[None]:
        """From the other members. Frontends still reach it."""
        port = self.peer_ports[self.members.index(member)]
        self.relay.cut.add(port)
        try:
            yield
        finally:
            self.relay.cut.discard(port)

    def read(self, prefix: str = "/bulkhead/") -> dict[str, bytes]:
        pairs = self.leader().call("kv/range", span(prefix))
        assert "header" in pairs, pairs
        return {base64.b64decode(pair["key"]).decode(): base64.b64decode(pair.get("value", ""))
                for pair in pairs.get("kvs", [])}

    def delete(self, prefix: str = "/bulkhead/") -> None:
        assert "header" in self.leader().call("kv/deleterange", span(prefix))


def encoded(data: str | bytes) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def span(prefix: str) -> dict[str, str]:
    return {"key": encoded(prefix), "range_end": encoded(prefix[:-1] + chr(ord(prefix[-1]) + 1))}

"""A relay on loopback that makes a server seem far away, for little CPU."""

import contextlib
import os
import socket
import socketserver
import threading
import time

from harness.cluster import free_port

PIECE_BYTES = 1 << 16  # what a pipe holds
BURST_SECONDS = 0.005  # so that oversleeping costs no bandwidth


class SlowLink(socketserver.ThreadingTCPServer):
    """A context manager. Answers share one bandwidth, in bytes a second, and each begins `latency` seconds late."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, target_port: int, bandwidth: float, latency: float) -> None:
        self.port, self.target_port, self.bandwidth, self.latency = free_port(), target_port, bandwidth, latency
        self._lock, self._free_at = threading.Lock(), 0.0
        super().__init__(("127.0.0.1", self.port), _Relay)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def book(self, size: int) -> float:
        """Returns when so many more bytes will have passed."""
        with self._lock:
            self._free_at = max(self._free_at, time.monotonic() - BURST_SECONDS) + size / self.bandwidth
            return self._free_at


def sleep_until(moment: float) -> None:
    if (left := moment - time.monotonic()) > 0:
        time.sleep(left)


class _Relay(socketserver.StreamRequestHandler):
    server: SlowLink
    disable_nagle_algorithm = True
    asked_at = 0.0

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_requests, args=(target,), daemon=True).start()
            self.pass_answers(target)

    def pass_requests(self, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := self.request.recv(1 << 20):
                self.asked_at = time.monotonic()
                target.sendall(piece)
            target.shutdown(socket.SHUT_WR)

    def pass_answers(self, target: socket.socket) -> None:
        outlet, inlet = os.pipe()
        with open(outlet), open(inlet, "w"), contextlib.suppress(OSError):
            while size := os.splice(target.fileno(), inlet, PIECE_BYTES):
                sleep_until(self.asked_at + self.server.latency)
                sleep_until(self.server.book(size))
                while size:
                    size -= os.splice(outlet, self.request.fileno(), size)

"""A faulty cluster whose backends can also be cut off from the others."""

import contextlib
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.cluster import Node
from harness.faulty_disk import FaultyCluster

WHOLE = struct.pack("ii", 0, 0)
SHIM = Path(__file__).with_suffix(".c")


def make_links(folder: Path) -> dict[str, str]:
    """Returns what to add to the environment of the daemon there."""
    links = folder.with_suffix(".links")
    links.write_bytes(WHOLE + bytes(65536))
    return {"FAULTY_NETWORK": str(links)}


def set_cut_ports(node: Node, ports: Iterable[int], *, cut: bool) -> None:
    """Whether it hears nothing on the connections that it makes to these."""
    with node.folder.with_suffix(".links").open("r+b", buffering=0) as links:
        for port in ports:
            links.seek(len(WHOLE) + port)
            links.write(bytes([cut]))


class PartitionableCluster(FaultyCluster):
    shims = (*FaultyCluster.shims, SHIM)

    def environment(self, folder: Path) -> dict[str, str]:
        return super().environment(folder) | make_links(folder)

    @contextlib.contextmanager
    def cut_off(self, node: Node, *, from_frontend: bool) -> Iterator[None]:
        """From the other backends in any case."""
        with node.folder.with_suffix(".links").open("r+b", buffering=0) as links:
            links.write(struct.pack("ii", 1, 0 if from_frontend else self.rpc_port))
            try:
                yield
            finally:
                links.seek(0)
                links.write(WHOLE)

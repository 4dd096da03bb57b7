"""Making the tables of every cluster shared ones, and comparing a bucket with a catalog."""

import contextlib
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator

from .cluster import Cluster, wait_for
from .object_store import ObjectStore
from .stream_load import Call

IN_VAULT = LOOSE = 0


@contextlib.contextmanager
def shared_by_default(store: ObjectStore) -> Iterator[None]:
    """Each cluster that starts meanwhile has a default vault there, named as its folder is."""
    Cluster.default_store = store
    try:
        yield
    finally:
        Cluster.default_store = None


def clear_caches(cluster: Cluster) -> None:
    assert Call(cluster, "/api/file_cache?op=clear&sync=true", 0, method="GET").reply()["status"] == "OK"


def current_counters(cluster: Cluster) -> Counter[str]:
    """The sums over all backends, as of their next heartbeats."""
    def rows() -> list[dict]:
        return cluster.sql("SHOW BACKEND COUNTERS", named=True)

    seen = [int(row["Heartbeats"]) for row in rows()]
    wait_for("heartbeat", lambda: all(int(row["Heartbeats"]) > last for row, last in zip(rows(), seen, strict=True)))
    totals: Counter[str] = Counter()
    for row in rows():
        totals.update({name: int(value) for name, value in row.items() if name.startswith(("Cache", "Vault"))})
    return totals


def stored_objects(store: ObjectStore, root: str) -> set[int]:
    return {int(key.rpartition("/")[2], 16) for key in store.objects(f"{root}/data")}


def _keys(cluster: Cluster, table: str) -> list[tuple[int, int]]:
    with contextlib.closing(sqlite3.connect(f"file:{cluster.frontend.folder}/catalog.db?mode=ro", uri=True)) as catalog:
        return [struct.unpack_from(">QQ", key) for key, in catalog.execute(f"SELECT key FROM {table}")]


def recorded_objects(cluster: Cluster) -> set[int]:
    return {number for _, number in _keys(cluster, "objects")}


def has_only_used_objects(cluster: Cluster, store: ObjectStore, root: str) -> bool:
    """Whether the bucket has just those that tables and prepared writes refer to."""
    if any(backend == IN_VAULT for backend, _ in _keys(cluster, "garbage")):
        return False
    return stored_objects(store, root) == {number for family, number in _keys(cluster, "objects") if family != LOOSE}

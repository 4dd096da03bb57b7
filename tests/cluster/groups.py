"""What the tests of isolation, replication and cancellation share."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

from harness.cluster import Cluster, wait_for
from harness.shared_tables import stored_objects

WORK = ("FragmentsRun", "RowsScanned", "BytesScanned", "BytesExchanged", "RowsLoaded", "FilesReceived")


def add_group(cluster, tag, size, *options):
    """Starts tagged backends, and makes a user of the same name who runs on them."""
    nodes = [cluster.add_backend("--tag", tag, *options) for _ in range(size)]
    cluster.sql(f"CREATE USER {tag} IDENTIFIED BY '{cluster.password}'", f"GRANT ALL ON *.* TO {tag}",
                f"SET PROPERTY FOR '{tag}' 'resource_tags.location' = '{tag}'")
    return nodes


def create_table(cluster, name, allocation, buckets=4, **properties):
    """`allocation` maps tags to counts of replicas."""
    properties["replication_allocation"] = ",".join(f"tag.location.{tag}:{n}" for tag, n in allocation.items())
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
    cluster.sql("CREATE DATABASE IF NOT EXISTS d",
                f"CREATE TABLE d.{name} (k BIGINT, v BIGINT) DISTRIBUTED BY HASH(k) BUCKETS {buckets} "
                f"PROPERTIES ({listed})")


def fill(cluster, name, first, count, user="root"):
    cluster.sql(f"INSERT INTO d.{name} SELECT number + {first}, (number + {first}) % 1000 "
                f"FROM numbers('number' = '{count}')", user=user)


@contextlib.contextmanager
def online_and_offline():
    """A cluster with those two groups of one backend each, and ten rows in d.t on both."""
    with Cluster(0) as cluster:
        add_group(cluster, "online", 1)
        add_group(cluster, "offline", 1)
        create_table(cluster, "t", {"online": 1, "offline": 1})
        fill(cluster, "t", 0, 10)
        yield cluster


def fill_with_noise(cluster, name, megabytes):
    cluster.sql(f"INSERT INTO d.{name} SELECT number, number * number * 7919 % 2147483647 * 2147483629 "
                f"FROM numbers('number' = '{megabytes * 110_000}')")


@contextlib.contextmanager
def load_in_progress(cluster, tmp_path, user="root", table="d.t"):
    """Gives the future of a LOAD DATA that has been sent some rows, and whose file ends on leaving."""
    path = tmp_path / "rows"
    os.mkfifo(path)
    with ThreadPoolExecutor() as pool:
        load = pool.submit(cluster.sql, f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {table}", user=user)
        with contextlib.suppress(BrokenPipeError), open(path, "w") as file:
            file.writelines(f"{-k}\t0\n" for k in range(1, 100_000))
            yield load


def holds_exactly(cluster, name, count, user="root"):
    """Whether the table's keys add up to those of 0 to count - 1."""
    [(rows, total)] = cluster.sql(f"SELECT count(*), sum(k) FROM d.{name}", user=user)
    return (rows, int(total or 0)) == (count, count * (count - 1) // 2)


def revive(cluster):
    """Starts whatever has been killed."""
    for node in cluster.nodes():
        if node.process.poll() is not None:
            node.start()
    cluster.wait_until_ready()


def statuses(cluster):
    """Each backend's latest heartbeat, by port."""
    rows = cluster.sql("SHOW BACKEND COUNTERS", named=True)
    names = ("Heartbeats", "RunningQueries", *WORK)
    return {int(row["HeartbeatPort"]): {name: int(row[name]) for name in names} for row in rows}


def work_counters(cluster, nodes):
    """From heartbeats sent after this call began, so they count all that has been done."""
    before = statuses(cluster)

    def are_fresh():
        now = statuses(cluster)
        return all(now[node.port]["Heartbeats"] >= before[node.port]["Heartbeats"] + 2 for node in nodes)

    wait_for("heartbeats", are_fresh)
    after = statuses(cluster)
    return {node: {name: after[node.port][name] for name in WORK} for node in nodes}


def segment_files(node):
    """Once the small ones have left the log, as they do when writes pause. Under --shared, the vault's objects."""
    if Cluster.default_store:
        return stored_objects(Cluster.default_store, node.folder.parent.name)
    if node.process.poll() is None:
        wait_for("an empty log", lambda: not any((node.folder / "log").iterdir()))
    return {path.name for path in (node.folder / "data").iterdir()}

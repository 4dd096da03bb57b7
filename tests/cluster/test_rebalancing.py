"""Replicas follow the declared placement as backends come and go, and nobody notices."""

import collections
import contextlib
import itertools
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import add_group, create_table, fill, fill_with_noise, holds_exactly, revive
from harness.cluster import wait_for

BATCH = 50


def configure(cluster, **options):
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    cluster.sql(f"ADMIN SET FRONTEND CONFIG ({listed})")


def moves(cluster):
    return cluster.sql("SHOW REPLICA MOVES", named=True)


def settle(cluster):
    wait_for("the moves to end", lambda: not moves(cluster))


def backends(cluster):
    return {int(row["HeartbeatPort"]): row for row in cluster.sql("SHOW BACKENDS", named=True)}


def shares(cluster, table):
    """How many of the table's replicas each port has."""
    ports = {row["BackendId"]: port for port, row in backends(cluster).items()}
    return collections.Counter(ports[row["BackendId"]] for row in cluster.sql(f"SHOW TABLETS FROM {table}", named=True))


def retag(node, tag):
    return f"ALTER SYSTEM MODIFY BACKEND '{node.address}' SET ('tag.location' = '{tag}')"


def decommission(node):
    return f"ALTER SYSTEM DECOMMISSION BACKEND '{node.address}'"


def refused(cluster, statement, message, user="root"):
    with pytest.raises(pymysql.MySQLError, match=message):
        cluster.sql(statement, user=user)


@contextlib.contextmanager
def traffic(cluster, user):
    """Writes d.t and d.u and reads their join throughout, and fails on any error or wrong answer."""
    done, acknowledged = threading.Event(), [0]

    def write():
        for first in itertools.takewhile(lambda _: not done.wait(0.01), itertools.count(0, BATCH)):
            for name in "t", "u":
                fill(cluster, name, first, BATCH, user)
            acknowledged[0] = first + BATCH

    def read():
        while not done.wait(0.01):
            least = acknowledged[0]
            [(rows, total)] = cluster.sql("SELECT count(*), sum(t.k) FROM d.t JOIN d.u ON t.k = u.k", user=user)
            assert rows >= least and int(total or 0) == rows * (rows - 1) // 2

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(write), pool.submit(read)]
        try:
            wait_for("rows", lambda: acknowledged[0])
            yield
        finally:
            done.set()
            for worker in workers:
                worker.result()
    assert holds_exactly(cluster, "u", acknowledged[0], user)


def test_backends_come_and_go_under_reads_and_writes(start_cluster):
    cluster = start_cluster(0, frontend_options=("--tablet-repair-delay-factor-second", 1))
    nodes, shards = add_group(cluster, "a", 4), 7
    create_table(cluster, "t", {"a": 3}, buckets=shards, colocate_with="g")
    cluster.sql("CREATE TABLE d.u (k BIGINT, v BIGINT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) "
                "PROPERTIES ('colocate_with' = 'g')")
    create_table(cluster, "other", {"a": 2}, buckets=3)
    fill(cluster, "other", 0, 100)

    def ends_even_on(nodes):
        settle(cluster)
        joined, other = shares(cluster, "d.t"), shares(cluster, "d.other")
        assert joined == shares(cluster, "d.u") and set(joined) == {node.port for node in nodes}
        for counts in joined, other, joined + other:
            each = [counts[node.port] for node in nodes]
            assert max(each) - min(each) <= 1
        assert (joined.total(), other.total()) == (3 * shards, 6)

    with traffic(cluster, "a"):
        nodes += [cluster.add_backend("--tag", "a") for _ in range(2)]
        ends_even_on(nodes)
        cluster.sql(retag(nodes.pop(0), "b"))
        ends_even_on(nodes)
        drained = nodes.pop(0)
        cluster.sql(decommission(drained))
        ends_even_on(nodes)
        assert drained.port not in backends(cluster)
        drained.kill()
        cluster.sql("CREATE TABLE GROUP d.wider SHARDS 10 PROPERTIES ('replication_allocation' = 'tag.location.a:3')",
                    "ALTER TABLE d.t SET ('table_group' = 'wider')", "ALTER TABLE d.u SET ('table_group' = 'wider')")
        shards = 10
        ends_even_on(nodes)
        killed = nodes.pop(0)
        killed.kill()
        wait_for("its death", lambda: not cluster.is_alive(killed))
        ends_even_on(nodes)
    assert holds_exactly(cluster, "other", 100, "a")


def test_a_slow_drain_shows_its_progress_and_survives_a_restart(start_cluster):
    options = ("--repair-megabytes-per-second", 1, "--repair-moves-per-backend", 1)
    cluster = start_cluster(2, frontend_options=options)
    old, new = cluster.backends
    create_table(cluster, "t", {"default": 1})
    fill_with_noise(cluster, "t", 20)
    cluster.sql(decommission(old), decommission(old))
    assert backends(cluster)[old.port]["SystemDecommissioned"] == "true"
    cluster.frontend.kill()
    revive(cluster)
    wait_for("the drain to resume", lambda: [move["State"] for move in moves(cluster)] == ["COPYING", "WAITING"])
    copying, waiting = moves(cluster)
    assert (copying["Tables"], copying["Cause"], copying["State"]) == ("d.t", "DECOMMISSION", "COPYING")
    assert (copying["Source"], copying["Destination"]) == (old.address, new.address)
    assert copying["BytesCopied"] < copying["BytesTotal"]
    assert waiting["State"] == "WAITING" and "repair_moves_per_backend" in waiting["Reason"]

    cluster.sql(f"CANCEL DECOMMISSION BACKEND '{old.address}'")
    assert not moves(cluster) and shares(cluster, "d.t") == {old.port: 2, new.port: 2}
    configure(cluster, drop_backend_after_decommission="false")
    cluster.sql(decommission(old))
    configure(cluster, repair_megabytes_per_second=1000)
    settle(cluster)
    assert backends(cluster)[old.port]["TabletNum"] == "0"
    configure(cluster, drop_backend_after_decommission="true")
    wait_for("the backend to go", lambda: list(backends(cluster)) == [new.port])
    assert holds_exactly(cluster, "t", 20 * 110_000)


def test_a_drain_waits_for_a_transaction_whose_files_are_there(start_cluster):
    cluster = start_cluster(2)
    create_table(cluster, "t", {"default": 1})
    with cluster.connect(autocommit=False) as connection:
        connection.query("INSERT INTO d.t SELECT number, 0 FROM numbers('number' = '100')")
        cluster.sql(decommission(cluster.backends[0]))
        time.sleep(1.5)
        assert "transactions" in moves(cluster)[0]["Reason"]
        connection.commit()
    wait_for("the backend to go", lambda: len(backends(cluster)) == 1)
    cluster.backends[0].kill()
    assert holds_exactly(cluster, "t", 100)


def test_a_dead_backend_is_waited_for_unless_repair_is_asked_for(start_cluster):
    cluster = start_cluster(3)
    dead, emptied, _ = cluster.backends
    for name, replicas in ("t", 2), ("later", 2), ("single", 1):
        create_table(cluster, name, {"default": replicas}, buckets=3)
        fill(cluster, name, 0, 100)
    settle(cluster)
    dead.kill()
    wait_for("its death", lambda: len(moves(cluster)) == 5)
    assert all("tablet_repair_delay_factor_second" in move["Reason"] for move in moves(cluster))
    cluster.sql("ADMIN REPAIR TABLE d.t", "ADMIN REPAIR TABLE d.single")
    wait_for("repair", lambda: dead.port not in shares(cluster, "d.t"))
    assert shares(cluster, "d.later")[dead.port] == 2
    assert "no live backend" in cluster.sql("SHOW REPLICA MOVES WHERE Tables = 'd.single'")[0][-1]
    cluster.sql("ADMIN CANCEL REPAIR TABLE d.single")

    revive(cluster)
    settle(cluster)
    cluster.sql("DROP TABLE d.single FORCE")
    settle(cluster)
    emptied.kill()
    shutil.rmtree(emptied.folder)
    revive(cluster)
    settle(cluster)
    dead.kill()
    assert holds_exactly(cluster, "t", 100) and holds_exactly(cluster, "later", 100)
    cluster.sql(f"ALTER SYSTEM DROPP BACKEND '{dead.address}', '{emptied.address}'")
    assert len(cluster.sql("SHOW REPLICA STATUS FROM d.t WHERE STATUS = 'MISSING'")) >= 3


def test_changes_are_previewed_refused_or_warned_of(start_cluster):
    cluster = start_cluster(0)
    [a], [b] = add_group(cluster, "a", 1), add_group(cluster, "b", 1)
    create_table(cluster, "t", {"a": 1})
    fill(cluster, "t", 0, 1000)
    size = sum(int(row["LocalDataSize"]) for row in cluster.sql("SHOW TABLETS FROM d.t", named=True))
    to_b = "ALTER TABLE d.t SET ('replication_allocation' = 'tag.location.b:1')"
    assert cluster.sql(f"EXPLAIN {to_b}") == [("d.t", 4, size, "'a'@'%'", "")]
    assert cluster.sql(f"EXPLAIN {to_b}", user="b") == [("d.t", 4, size, "", "")]
    [(table, _, moved, losers, warning)] = cluster.sql(f"EXPLAIN {retag(a, 'b')}")
    assert (table, moved, losers) == ("d.t", 0, "'a'@'%'") and "too few backends" in warning
    assert "is lost" in cluster.sql(f"EXPLAIN ALTER SYSTEM DROPP BACKEND '{a.address}'")[0][-1]
    assert not cluster.sql("EXPLAIN ALTER TABLE d.t ADD COLUMN w INT")
    assert shares(cluster, "d.t") == {a.port: 4} and len(cluster.sql("DESC d.t")) == 2

    for prefix in "", "EXPLAIN ":
        refused(cluster, prefix + decommission(a), "After decommission, partition .* d.t")
        refused(cluster, prefix + to_b.replace("b:1", "b:2"), "Failed to find enough backend")
        refused(cluster, prefix + retag(a, "b"), "Node_priv", user="a")
    for statement in "SHOW REPLICA MOVES", "ADMIN REPAIR TABLE d.t", f"CANCEL DECOMMISSION BACKEND '{a.address}'":
        refused(cluster, statement, "Access denied", user="a")
    refused(cluster, "CANCEL DECOMMISSION BACKEND '127.0.0.1:1'", r"Backend does not exist\[127.0.0.1:1\]")

    [(_, _, warning)] = cluster.sql(retag(a, "c"), "SHOW WARNINGS")
    assert "d.t would be short" in warning
    assert all("too few backends" in move["Reason"] for move in moves(cluster))
    refused(cluster, decommission(a), "After decommission")
    refused(cluster, "SELECT * FROM d.t", "no queryable replicas", user="b")
    for user in "a", "b":
        refused(cluster, "SET PROPERTY 'allow_resource_tag_downgrade' = 'true'", "Access denied", user=user)
        cluster.sql(f"SET PROPERTY FOR {user} 'allow_resource_tag_downgrade' = 'true'")
        assert holds_exactly(cluster, "t", 1000, user)
    fill(cluster, "t", 1000, 10, "a")
    cluster.sql(retag(b, "a"))
    settle(cluster)
    assert shares(cluster, "d.t") == {b.port: 4} and holds_exactly(cluster, "t", 1010, "a")


def test_one_statement_moves_present_and_future_partitions(start_cluster):
    cluster = start_cluster(0)
    _, [b] = add_group(cluster, "a", 1), add_group(cluster, "b", 1)
    cluster.sql("CREATE DATABASE d PROPERTIES ('replication_allocation' = 'tag.location.a:1')",
                "CREATE TABLE d.t (k BIGINT, v BIGINT) PARTITION BY RANGE(k) (PARTITION p VALUES LESS THAN (50))",
                "ALTER TABLE d.t ADD PARTITION q VALUES LESS THAN (100) DISTRIBUTED BY RANDOM BUCKETS 3")
    fill(cluster, "t", 0, 100)
    cluster.sql("ALTER TABLE d.t SET ('replication_allocation' = 'tag.location.b:1', "
                "'default.replication_allocation' = 'tag.location.b:1')",
                "ALTER TABLE d.t ADD PARTITION r VALUES LESS THAN (200)")
    fill(cluster, "t", 100, 100)
    settle(cluster)
    assert set(shares(cluster, "d.t")) == {b.port} and holds_exactly(cluster, "t", 200, "b")


def test_a_renamed_backend_keeps_its_replicas(start_cluster):
    cluster = start_cluster(1)
    [node] = cluster.backends
    create_table(cluster, "t", {"default": 1})
    fill(cluster, "t", 0, 100)
    node.stop()
    cluster.sql(f"ALTER SYSTEM MODIFY BACKEND '{node.address}' HOSTNAME 'localhost'")
    node.command += ["--host", "localhost"]
    revive(cluster)
    assert [row["Host"] for row in backends(cluster).values()] == ["localhost"]
    assert holds_exactly(cluster, "t", 100)

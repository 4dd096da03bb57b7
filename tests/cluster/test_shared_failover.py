"""Shared tables while frontends, backends and the store come and go."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pymysql
import pytest

from groups import fill, holds_exactly
from harness.cluster import wait_for
from harness.ensemble import Ensemble
from harness.object_store import FaultyProxy, is_put
from harness.shared_tables import clear_caches, has_only_used_objects, stored_objects
from harness.stream_load import Call, stream_load
from harness.threads import alongside

OUTCOME_UNKNOWN = 1180


@pytest.fixture(scope="module")
def running(object_store):
    with FaultyProxy(object_store) as proxy, Ensemble(1, frontends=2) as cluster:
        cluster.proxy, cluster.root = proxy, object_store.new_root()
        cluster.objects = lambda: stored_objects(object_store, cluster.root)
        cluster.is_tidy = lambda: has_only_used_objects(cluster, object_store, cluster.root)
        cluster.sql(object_store.create_vault("v", cluster.root, proxy.port))
        yield cluster


@pytest.fixture
def site(running):
    """Two frontends, and the shared table d.t. Dropping it must leave the bucket empty."""
    running.sql("CREATE DATABASE d PROPERTIES ('storage_vault_name' = 'v')",
                "CREATE TABLE d.t (k BIGINT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 2")
    yield running
    running.sql("DROP DATABASE d FORCE")
    wait_for("an empty bucket", lambda: not running.objects())
    running.check()


def restart_leader(cluster):
    leader = cluster.leader()
    leader.stop()
    cluster.leader(besides=leader)
    leader.start()
    cluster.wait_until_ready()


def test_leaders_change_under_writes_and_a_prepared_load(site):
    assert stream_load(site, "d.t", "-1\t0\n", {"label": "later", "two_phase_commit": "true"})["Status"] == "Success"
    acknowledged, doubtful, keys, done = set(), set(), itertools.count(), threading.Event()

    def write(frontend):
        while not done.wait(0.01):
            key = next(keys)
            try:
                frontend.sql(f"INSERT INTO d.t VALUES ({key}, 1), (-2, {key})")
                acknowledged.add(key)
            except pymysql.MySQLError as error:
                if error.args[0] == OUTCOME_UNKNOWN or error.args[0] >= 2000:  # the client's own
                    doubtful.add(key)

    site.proxy.delay = 0.05
    writers = [partial(write, frontend) for frontend in site.frontends * 2]
    with site.proxy.failing("slow", when=is_put), alongside(done, writers):
        for _ in range(2):
            restart_leader(site)
            wanted = len(acknowledged) + 10
            wait_for("writes", lambda wanted=wanted: len(acknowledged) > wanted)
    verdict = Call(site.leader().view(), "/api/d/_stream_load_2pc", 0, {"label": "later", "txn_operation": "commit"})
    assert verdict.reply()["status"] == "Success"
    wait_for("a tidy bucket", site.is_tidy)
    clear_caches(site)
    found = [key for key, in site.sql("SELECT k FROM d.t ORDER BY k")]
    assert found[:2] == [-2, -1] and acknowledged <= set(found[2:]) <= acknowledged | doubtful


def test_objects_stay_for_a_query_on_a_follower(site):
    fill(site, "t", 0, 200_000)
    needed = site.objects()
    clear_caches(site)
    with site.followers()[0].connect() as connection, connection.cursor(pymysql.cursors.SSCursor) as cursor:
        cursor.execute("SELECT k, repeat('x', 400) FROM d.t")
        cursor.fetchone()
        site.sql("CREATE TABLE d.other AS SELECT 1 AS k", "DROP TABLE d.t FORCE", "DROP TABLE d.other FORCE")
        wait_for("a collection", lambda: site.objects() <= needed)
        assert site.objects() == needed
        assert 1 + sum(1 for _ in cursor) == 200_000


@pytest.mark.parametrize("source, target", [("", "v"), ("v", "")])
def test_a_move_that_the_store_fails_changes_nothing(site, source, target):
    move = "ALTER TABLE d.t SET ('storage_vault_name' = '{}')".format
    site.sql(move(source))
    fill(site, "t", 0, 1000)
    clear_caches(site)
    with site.proxy.failing("403"), pytest.raises(pymysql.MySQLError, match="Storage vault 'v'.*403"):
        site.sql(move(target))
    assert site.sql("SHOW PARTITIONS FROM d.t", named=True)[0]["RemoteStoragePolicy"] == source
    with site.proxy.failing("503", times=3):
        site.sql(move(target))
    assert site.sql("SHOW PARTITIONS FROM d.t", named=True)[0]["RemoteStoragePolicy"] == target
    assert holds_exactly(site, "t", 1000)


def test_daemons_stop_cleanly_while_the_store_hangs(site):
    fill(site, "t", 0, 1000)
    site.sql("CREATE TABLE d.dropped AS SELECT 1 AS k")
    clear_caches(site)
    leader, [backend] = site.leader(), site.backends
    work = ["DROP TABLE d.dropped FORCE", "INSERT INTO d.t VALUES (0, 0)", "SELECT sum(v) FROM d.t",
            "BACKUP DATABASE d TO v", "SHOW SNAPSHOT ON v", "WARM UP COMPUTE GROUP default WITH TABLE d.t"]
    with ThreadPoolExecutor(len(work)) as pool, site.proxy.failing("hang"):
        faults = site.proxy.faults
        for statement in work:
            pool.submit(leader.sql, statement)
        wait_for("stuck requests", lambda: site.proxy.faults >= faults + 4)
        for node in leader, backend:
            node.stop()
            assert node.process.returncode == 0
    leader.start()
    backend.start()
    site.wait_until_ready()
    assert holds_exactly(site, "t", 1000)

"""Limits on queries and connections hold for all frontends together."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from groups import add_group, revive
from harness.clients import refused
from harness.cluster import wait_for
from harness.ensemble import Ensemble
from queueing import ENDLESS, FULL, SCAN, Group
from watching import started


@pytest.fixture(scope="module")
def cluster():
    with Ensemble(0) as running:
        add_group(running, "online", 1)
        running.sql("GRANT USAGE_PRIV ON WORKLOAD GROUP '%' TO online", "CREATE DATABASE d",
                    "CREATE TABLE d.t (k BIGINT, v BIGINT) UNIQUE KEY (k) "
                    "PROPERTIES ('replication_allocation' = 'tag.location.online:1')",
                    "INSERT INTO d.t SELECT number, number FROM numbers('number' = '10')")
        yield running


@pytest.fixture
def group(cluster):
    """It is watched and altered through the first follower."""
    with contextlib.closing(Group(cluster.followers()[0].view())) as made:
        yield made
    revive(cluster)
    cluster.check()


def start(group, statement, frontend):
    return group.start(statement, group.connect(via=frontend))


def totals(frontend, group):
    return frontend.sql("SELECT admitted, refused FROM information_schema.workload_queues "
                        f"WHERE workload_group_name = '{group.name}'")


def test_places_are_given_in_order_of_arrival_and_the_rest_refused(cluster, group):
    leader, (one, other) = cluster.leader(), cluster.followers()
    group.alter(max_queue_size=2)
    statements = [f"{ENDLESS} LIMIT {n}" for n in (1, 2, 3)]
    futures = [start(group, *pair) for pair in zip(statements, (one, leader, other), strict=True)]
    assert group.counts() == (1, 2)
    for frontend in cluster.frontends:
        with refused(FULL):
            start(group, SCAN, frontend).result()
    for turn in 1, 2:
        group.kill(futures[turn - 1])
        group.await_counts(1, 2 - turn)
        running = one.sql("SELECT `sql` FROM information_schema.active_queries WHERE query_status = 'RUNNING'")
        assert running == [(statements[turn],)]
    assert totals(other, group) == [(3, 3)]


def test_a_waiter_on_a_follower_times_out_or_follows_a_raised_limit(cluster, group):
    one, other = cluster.followers()
    start(group, ENDLESS, one)
    waiter = start(group, SCAN, other)
    for millis in 0, 50:
        group.alter(queue_timeout=millis)
        with refused("query queue timeout"):
            start(group, SCAN, other).result()
    group.alter(max_concurrency=2)
    assert waiter.result() == [(10,)]


def test_a_new_limit_counts_what_runs_already(cluster, group):
    one, other = cluster.followers()
    group.alter(max_concurrency=2**31 - 1, max_queue_size=0)
    start(group, ENDLESS, one)
    group.alter(max_concurrency=1)
    wait_for("a refusal", lambda: FULL in str(start(group, SCAN, other).exception()))


def test_lookups_and_forwarded_writes_take_one_place_each(cluster, group):
    def work(frontend):
        with group.connect(via=frontend).cursor() as cursor:
            for k in range(1, 10):
                cursor.execute(f"INSERT INTO d.t VALUES ({k}, {k})")
                for _ in range(3):
                    cursor.execute(f"SELECT v FROM d.t WHERE k = {k}")
                    assert cursor.fetchall() == ((k,),)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, cluster.frontends))
    assert totals(cluster, group) == [(108, 0)]
    assert group.counts() == (0, 0)


def test_a_dead_follower_gives_up_its_places(cluster, group):
    one, other = cluster.followers()
    start(group, ENDLESS, other)
    waiter = start(group, SCAN, one)
    other.kill()
    assert waiter.result() == [(10,)]


def test_no_query_fails_while_the_leader_is_frozen_and_the_next_learns_who_runs(cluster, group):
    leader, (one, other) = cluster.leader(), cluster.followers()
    group.alter(max_concurrency=3, max_queue_size=0, queue_timeout=0)
    running = [start(group, ENDLESS, one), start(group, ENDLESS, one)]
    with leader.frozen():
        assert other.sql(f"SET workload_group = {group.name}", SCAN, user="online") == [(10,)]
        beyond_its_share = group.pool.submit(group.sql, SCAN)
        cluster.leader(besides=leader)
        assert beyond_its_share.result() == [(10,)]
    running.append(start(group, ENDLESS, other))
    group.await_counts(3, 0)
    for frontend in one, other:
        with refused(FULL):
            start(group, SCAN, frontend).result()
    assert not any(future.done() for future in running)


def test_a_users_connections_are_counted_on_every_frontend(cluster):
    leader, (one, other) = cluster.leader(), cluster.followers()
    cluster.sql(f"CREATE USER few IDENTIFIED BY '{cluster.password}'", "GRANT ALL ON d.* TO few",
                "SET PROPERTY FOR 'few' 'max_user_connections' = '2', 'resource_tags.location' = 'online'")
    with one.connect("few") as first:
        first.query("INSERT INTO d.t VALUES (1, 1)")  # its twin on the leader is no connection
        with other.connect("few"):
            for frontend in cluster.frontends:
                with refused("max_user_connections"):
                    frontend.connect("few")
        wait_for("a free place", lambda: leader.sql("SELECT 1", user="few"))


def test_a_pool_has_its_slots_once_and_is_reloaded_everywhere(start_ensemble, tmp_path):
    tree = tmp_path / "pools.conf"
    tree.write_text("drill.exec.rm { pool_name: root, memory: 1, child_pools: [{ pool_name: only, memory: 1, "
                    "queue { max_query_memory_per_node: 1G, max_admissible: 1, max_waiting: 0 } }] }")
    cluster = start_ensemble(frontend_options=("--pools", tree))
    cluster.sql("CREATE DATABASE d", "CREATE TABLE d.t (k BIGINT, v BIGINT)", "INSERT INTO d.t VALUES (0, 0)")
    one, other = cluster.followers()
    running = "SELECT running_query_num FROM information_schema.workload_queues WHERE workload_group_name = 'only'"
    with started(one.view(), ENDLESS):
        wait_for("its place", lambda: other.sql(running) == [(1,)])
        for frontend in cluster.frontends:
            with refused(FULL):
                frontend.sql(SCAN)

        tree.write_text(tree.read_text().replace("max_admissible: 1", "max_admissible: 7"))
        assert other.sql("ADMIN RELOAD RESOURCE POOLS", "SHOW WARNINGS") == []
        for frontend in cluster.frontends:
            assert "reloaded" in frontend.log()
            assert frontend.sql(SCAN)

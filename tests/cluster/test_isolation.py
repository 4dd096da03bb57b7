"""A user's work runs in that user's group, whatever happens to another."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import add_group, create_table, fill, holds_exactly, revive, work_counters
from harness.cluster import Cluster, wait_for

ROWS = 300_000  # enough for a query to be spread over its group
SHUFFLED_JOIN = "SELECT count(*), count(DISTINCT a.v) FROM d.t a JOIN d.t b ON a.k = b.k + 1"


@pytest.fixture(scope="module")
def running():
    with Cluster(0) as cluster:
        cluster.online, cluster.offline = add_group(cluster, "online", 2), add_group(cluster, "offline", 2)
        create_table(cluster, "t", {"online": 2, "offline": 1}, min_load_replica_num=3)
        fill(cluster, "t", 0, ROWS)
        yield cluster


@pytest.fixture
def groups(running):
    revive(running)
    return running


def answers_rightly(cluster, user):
    return holds_exactly(cluster, "t", ROWS, user) and cluster.sql(SHUFFLED_JOIN, user=user) == [(ROWS - 1, 1000)]


def test_queries_move_nothing_outside_their_group(groups):
    assert answers_rightly(groups, "offline")
    before = work_counters(groups, groups.backends)
    assert answers_rightly(groups, "online")
    after = work_counters(groups, groups.backends)
    for node in groups.offline:
        assert after[node] == before[node]
    for node in groups.online:
        for counter in ("FragmentsRun", "RowsScanned", "BytesScanned", "BytesExchanged"):
            assert after[node][counter] > before[node][counter]

    plan = "\n".join(line for (line,) in groups.sql(f"EXPLAIN {SHUFFLED_JOIN}", user="online"))
    assert all(node.address in plan for node in groups.online)
    assert not any(node.address in plan for node in groups.offline)


def test_a_load_costs_the_other_group_only_a_file_write(groups):
    create_table(groups, "loaded", {"online": 1, "offline": 1})
    before = work_counters(groups, groups.backends)
    fill(groups, "loaded", 0, 1000, user="offline")
    after = work_counters(groups, groups.backends)

    def change(nodes):
        return {name: sum(after[node][name] - before[node][name] for node in nodes) for name in after[nodes[0]]}

    assert change(groups.offline)["RowsLoaded"] == 1000
    assert {name for name, amount in change(groups.online).items() if amount} == {"FilesReceived"}
    assert holds_exactly(groups, "loaded", 1000, "online")


def test_a_frozen_group_delays_no_other(groups):
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as frozen:
        for node in groups.online:
            frozen.enter_context(node.frozen())
        stuck = pool.submit(answers_rightly, groups, "online")
        assert holds_exactly(groups, "t", ROWS, "offline")
        assert all(groups.is_alive(node) for node in groups.online), "it answered before anyone gave up on them"
        assert answers_rightly(groups, "offline")
        with pytest.raises(pymysql.MySQLError, match="no queryable replicas"):
            stuck.result()
        assert answers_rightly(groups, "offline")
    groups.wait_until_ready()
    assert answers_rightly(groups, "online")


def test_a_killed_group_harms_no_other(groups):
    for node in groups.offline:
        node.kill()
    assert answers_rightly(groups, "online")
    with pytest.raises(pymysql.MySQLError, match="no queryable replicas"):
        groups.sql("SELECT count(*) FROM d.t", user="offline")
    assert groups.sql("SELECT 1 + 1", user="offline") == [(2,)]


def test_a_read_that_loses_a_backend_is_retried_within_its_group(groups):
    victim = groups.online[0]
    before = work_counters(groups, groups.offline)
    with ThreadPoolExecutor() as pool, victim.frozen():
        read = pool.submit(groups.sql, SHUFFLED_JOIN, user="online")
        wait_for("the query", lambda: SHUFFLED_JOIN in str(groups.sql("SHOW FULL PROCESSLIST")))
        victim.kill()
        assert read.result() == [(ROWS - 1, 1000)]
    assert work_counters(groups, groups.offline) == before


def test_a_read_outlasts_a_frozen_backend_of_its_own_group(groups):
    with groups.online[1].frozen():
        assert groups.sql(SHUFFLED_JOIN, user="online") == [(ROWS - 1, 1000)]
        wait_for("the backend to be given up", lambda: not groups.is_alive(groups.online[1]))

"""A workload group's queue: who runs, who waits and who is refused."""

import contextlib
import socket
import threading
import time

import pytest

from groups import online_and_offline
from harness.clients import refused
from harness.cluster import wait_for
from harness.stream_load import Call, load_path, stream_load
from queueing import ENDLESS, FULL, NUMBERS, SCAN, Group
from wire import Wire

DIGITS = " UNION ALL ".join(f"SELECT {n} AS n" for n in range(100))


@pytest.fixture(scope="module")
def cluster():
    with online_and_offline() as running:
        running.sql("GRANT USAGE_PRIV ON WORKLOAD GROUP '%' TO online, offline")
        yield running


@pytest.fixture
def group(cluster):
    with contextlib.closing(Group(cluster)) as made:
        yield made
    cluster.check()


@pytest.fixture
def table(cluster):
    name = f"d.u{next(NUMBERS)}"
    cluster.sql(f"CREATE TABLE {name} (k BIGINT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1 "
                "PROPERTIES ('replication_allocation' = 'tag.location.online:1, tag.location.offline:1')",
                f"INSERT INTO {name} VALUES (1, 0)")
    return name


def test_past_the_waiting_limit_is_refused(group):
    group.alter(max_concurrency=2, max_queue_size=1)
    first, _, waiter = group.start(ENDLESS), group.start(ENDLESS), group.start(SCAN)
    assert group.counts() == (2, 1)
    with refused(FULL):
        group.sql(SCAN)
    group.kill(first)
    assert waiter.result() == [(10,)]
    assert group.counts() == (1, 0)


def test_waiting_ends_with_the_shorter_timeout(group):
    group.alter(max_concurrency=0)
    with refused("query queue timeout"):
        group.sql("SET max_execution_time = 50", SCAN)
    for millis in (0, 50):
        group.alter(queue_timeout=millis)
        with refused(f"query queue timeout: it waited {millis} ms"):
            group.sql(SCAN)
    assert group.counts() == (0, 0)


def test_waiters_run_in_order_of_arrival_on_the_data_of_that_time(group, table):
    holder = group.start(ENDLESS)
    for digit in range(1, 6):
        group.start(f"UPDATE {table} SET v = v * 10 + {digit} WHERE k = 1")
    group.cluster.sql(f"UPDATE {table} SET v = 9 WHERE k = 1")  # no waiter holds its lock
    reader = group.start(f"SELECT sum(v) FROM {table}")
    group.kill(holder)
    assert reader.result() == [(912345,)]


def test_waiters_hold_no_thread_and_can_leave(group):
    group.alter(max_concurrency=0)
    killed, dropped, *others = [group.start(SCAN) for _ in range(20)]
    assert group.cluster.sql(SCAN, user="online") == [(10,)]
    group.kill(killed)
    dropped.connection._sock.shutdown(socket.SHUT_RDWR)
    group.await_counts(0, 18)
    group.alter(max_concurrency=3)
    assert [future.result() for future in others] == [[(10,)]] * 18


def test_what_is_never_queued(group):
    group.alter(max_concurrency=0, max_queue_size=0)
    for statement in ("SELECT 1", "SELECT @@version_comment LIMIT 1", "SELECT now(), connection_id() UNION SELECT 1, 2",
                      "SHOW PROCESSLIST", f"EXPLAIN {SCAN}", "SELECT count(*) FROM information_schema.tables",
                      "SELECT count(*) FROM information_schema.columns, information_schema.schemata"):
        assert group.sql(statement)
    assert "never queued" in group.sql("EXPLAIN SELECT 1")[-1][0]
    assert group.sql("SET bypass_workload_group = true", SCAN, user="root") == [(10,)]
    with refused(FULL):
        group.sql(SCAN.replace("SELECT", "SELECT /*+ SET_VAR(bypass_workload_group = true) */"))


def test_every_kind_of_work_counts(group, table):
    lookup = f"SELECT v FROM {table} WHERE k = 1"
    group.alter(max_queue_size=0)
    group.start(ENDLESS)
    for statement in (lookup, f"INSERT INTO {table} VALUES (2, 2)", f"INSERT INTO {table} SELECT * FROM d.t",
                      f"DELETE FROM {table} WHERE k = 1", f"CREATE TABLE {table}_copy AS SELECT * FROM d.t",
                      "SELECT sum(number) FROM numbers(10000000)", "SELECT sum(number) FROM numbers(10)",
                      "SELECT sleep(0)", f"WITH v AS ({DIGITS}) SELECT sum(a.n * b.n * c.n) FROM v a, v b, v c "
                      "WHERE a.n + b.n + c.n > 0"):
        with refused(FULL):
            group.sql(lookup.replace("SELECT", "SELECT /*+ SET_VAR(workload_group = normal) */"), statement)
    with refused(FULL):
        group.cluster.sql(lookup, lookup, f"SET workload_group = {group.name}", lookup, user="online")
    assert FULL in stream_load(group.cluster, table, "3\t3\n", {"workload_group": group.name}, user="online")["Message"]
    assert group.cluster.sql(f"SELECT * FROM {table}") == [(1, 0)]


def test_a_query_without_a_table_holds_a_place_and_obeys_policies(group):
    holder, waiter = group.start("SELECT sleep(600)"), group.start("SELECT sleep(0)")
    [(query, status), (_, behind)] = group.sql("SELECT QUERY_ID, QUERY_STATUS FROM information_schema.active_queries")
    assert (status, behind) == ("RUNNING", "WAIT_IN_QUEUE")
    assert "the frontend" in str(group.cluster.sql(f"SHOW QUERY PROFILE {query}"))
    group.cluster.sql("CREATE WORKLOAD POLICY slow CONDITIONS (query_time > 100) ACTIONS (cancel_query) "
                      f"PROPERTIES ('workload_group' = '{group.name}')")
    with refused("cancelled by workload policy slow"):
        holder.result(20)
    assert waiter.result() == [(0,)]


def test_writes_that_waited_happen_once(group, table):
    holder = group.start(ENDLESS)
    writes = [group.start(f"INSERT INTO {table} WITH LABEL waited VALUES (2, 2)"),
              group.start(f"CREATE TABLE {table}_copy AS SELECT * FROM d.t")]
    load = Call(group.cluster, load_path(table), 4, {"workload_group": group.name, "label": "too"}, user="online")
    load.send(b"3\t3\n")
    group.await_counts(1, 3)
    group.kill(holder)
    assert (load.reply()["NumberLoadedRows"], [write.result() for write in writes]) == (1, [[], []])
    assert group.sql(f"SELECT (SELECT sum(v) FROM {table}), count(*) FROM {table}_copy") == [(5, 10)]


def test_a_full_resource_group_holds_up_no_other(group):
    group.alter(max_queue_size=0)
    group.start(ENDLESS, group.connect("offline"))
    with refused(FULL):
        group.sql(SCAN, user="offline")
    assert group.sql(SCAN) == [(10,)]


@pytest.mark.parametrize("write", ["UPDATE {} SET v = 7 WHERE k = 1", "INSERT INTO {} VALUES (1, 7)"])
def test_waiting_for_a_lock_gives_up_the_place(group, table, write):
    owner, statement = group.connect().cursor(), write.format(table)
    owner.execute("BEGIN")
    owner.execute(f"UPDATE {table} SET v = 5 WHERE k = 1")
    blocked = group.pool.submit(group.sql, statement)
    wait_for("the write", lambda: any(row[-1] == statement for row in group.cluster.sql("SHOW PROCESSLIST")))
    for _ in range(5):
        owner.execute(SCAN)
    owner.execute("COMMIT")
    blocked.result()
    assert group.sql(f"SELECT v FROM {table}") == [(7,)]


def test_waiting_for_a_resharding_gives_up_the_place(group, table):
    """The switch outwaits the first transaction, and then holds back new writes until the second has ended."""
    def begin(key):
        cursor = group.connect().cursor()
        cursor.execute("BEGIN")
        cursor.execute(f"INSERT INTO {table} VALUES ({key}, 0)")
        return cursor

    def count_up():
        count = 0
        while not change.done():
            group.sql(f"UPDATE {table} SET v = v + 1 WHERE k = 1")
            count += 1
        return count

    def is_held_back():
        old = "SELECT 1 FROM information_schema.active_queries WHERE QUERY_TIME_MS > 30"
        return group.cluster.sql(old) and group.counts() == (0, 0) and group.cluster.sql(old)

    first = begin(2)
    change = group.pool.submit(group.cluster.sql, f"ALTER TABLE {table} DISTRIBUTED BY HASH (k) BUCKETS 2")
    wait_for("the wait", lambda: "WAITING_TXN" in str(group.cluster.sql("SHOW TABLE MOVES FROM d")))
    second, updates = begin(3), group.pool.submit(count_up)
    first.execute("COMMIT")
    wait_for("a write without a place", is_held_back)
    second.execute(SCAN)
    second.execute("COMMIT")
    change.result(60)
    count = updates.result(60)
    assert group.sql(f"SELECT sum(v) FROM {table}") == [(count,)]


def test_a_connection_does_not_wait_for_its_own_cursor(group):
    group.alter(max_queue_size=0)
    with Wire(group.cluster) as connection:
        client = connection.login()
        client.query(f"SET workload_group = {group.name}")
        client.open_cursor(client.prepare("SELECT number, repeat('x', 1000) FROM numbers(1000000000)")[0])
        assert client.query(SCAN)
        with refused(FULL):
            group.sql(SCAN, user="root")
    group.await_counts(0, 0)


def test_dropping_a_group_turns_its_waiters_away(group):
    holder, waiter = group.start(ENDLESS), group.start(SCAN)
    group.cluster.sql(f"DROP WORKLOAD GROUP {group.name}")
    with refused("does not exist"):
        waiter.result()
    group.kill(holder)


def test_a_lowered_limit_admits_nobody_until_it_is_met(group):
    group.alter(max_concurrency=3)
    holders, waiter = [group.start(ENDLESS) for _ in range(3)], group.start(SCAN)
    group.alter(max_concurrency=1)
    for running in (2, 1):
        group.kill(holders.pop())
        assert group.counts() == (running, 1)
    group.kill(holders.pop())
    assert waiter.result() == [(10,)]


def test_a_limit_holds_while_it_is_lowered_under_load(group):
    stop = threading.Event()

    def flood():
        with group.connect().cursor() as cursor:
            while not stop.is_set():
                cursor.execute("SELECT sleep(0.01 + k) FROM d.t WHERE k + 1 = 1")

    floods = [group.pool.submit(flood) for _ in range(10)]
    try:
        for limit in (8, 4, 2, 1):
            group.alter(max_concurrency=limit)
            wait_for("the limit", lambda limit=limit: group.counts()[0] == limit)
            until = time.monotonic() + 0.2
            while time.monotonic() < until:
                assert group.counts()[0] <= limit
    finally:
        stop.set()
    assert [future.result() for future in floods] == [None] * 10

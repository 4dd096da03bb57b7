"""What a follower passes to the leader, what spans the frontends, and reserved frontends.

tests/sql and the tests that are marked `also_through_follower` cover the rest of forwarding.
"""

import contextlib
import json
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

import wire
from groups import add_group, create_table, fill, load_in_progress
from harness.clients import ask
from harness.cluster import wait_for
from harness.ensemble import Ensemble
from harness.object_store import directory_vault
from harness.stream_load import Call, load_path, stream_load
from test_compute_groups import warm_up
from test_console import visit
from watching import ENDLESS, started
from wire import Wire, counted, refusal

IN_TRANSACTION, BLOB, TINY = 1, 252, 1
DENIED, KILL_DENIED, UNKNOWN_ID, OUTCOME_UNKNOWN, CANCELLED, TIMEOUT = 1227, 1095, 1094, 1180, 1317, 3024
SLOW_INSERT = "INSERT INTO d.t SELECT k, sleep(600 + k) FROM d.t WHERE k + 1 = 1"


@contextlib.contextmanager
def two_groups():
    """With a leader, a follower and a frontend that is reserved for `online`."""
    with Ensemble(0, frontends=2, frontend_options=("--audit-all",)) as cluster:
        cluster.add_frontend("--reserved-for", "online")
        add_group(cluster, "online", 1)
        add_group(cluster, "offline", 1)
        create_table(cluster, "t", {"online": 1, "offline": 1})
        fill(cluster, "t", 0, 10)
        yield cluster


@pytest.fixture(scope="module")
def site():
    with two_groups() as cluster:
        yield cluster


@pytest.fixture
def leader(site):
    return site.leader().view()


@pytest.fixture
def follower(site):
    yield site.followers()[0].view()
    site.check()


@pytest.fixture
def reserved(site):
    return site.frontends[-1].view()


@pytest.fixture
def table(site):
    site.sql("DROP TABLE IF EXISTS d.u FORCE",
             "CREATE TABLE d.u (k BIGINT, v STRING) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 1 "
             "PROPERTIES ('replication_allocation' = 'tag.location.online:1,tag.location.offline:1')")
    return "d.u"


@contextlib.contextmanager
def error(code, words=""):
    with pytest.raises(pymysql.MySQLError) as caught:
        yield
    assert caught.value.args[0] == code and words in caught.value.args[1], caught.value


def memory_used(cluster):
    return int(cluster.sql("SHOW STATUS LIKE 'Memory_used'")[0][1])


@pytest.mark.usefixtures("table")
def test_the_leader_runs_it_as_the_caller(leader, follower):
    facts = ("concat_ws(' ', user(), current_user(), connection_id(), database(), @a, @b, @@query_tags, "
             "from_unixtime(0))")
    with follower.connect("online", "d", bind_address="127.0.0.9") as connection:
        ask(connection, "SET @a = 1.50, @b = 'two', time_zone = '+05:00', query_tags = 'team:x'",
            f"INSERT INTO u SELECT 1, {facts}")
        [(stored, own)] = ask(connection, f"SELECT v, {facts} FROM u")
        assert stored == own and own.startswith(f"online@127.0.0.9 online@% {connection.thread_id()} d 1.50 two")
    for frontend, count in (follower, 1), (leader, 0):
        frontend.sql("SELECT 1 AS the_end")
        log = frontend.frontend.folder / "audit.log"
        wait_for("the audit", lambda log=log: "the_end" in log.read_text())
        assert log.read_text().count("INSERT INTO u SELECT 1") == count


def test_what_it_changes_comes_back(follower, reserved, table):
    with follower.connect() as connection:
        assert ask(connection, "SET GLOBAL wait_timeout = 4321, @x = 7, SESSION query_timeout = 9",
                   "SELECT @x, @@query_timeout, @@global.wait_timeout") == [(7, 9, 4321)]
        assert reserved.sql("SELECT @@wait_timeout") == [(4321,)]
        ask(connection, "SET GLOBAL wait_timeout = DEFAULT", "CREATE DATABASE IF NOT EXISTS d")
        assert [row[1] for row in connection.show_warnings()] == [1007]
        ask(connection, "SET autocommit = 0", "SAVEPOINT s", f"INSERT INTO {table} VALUES (1, 'undone')",
            "ROLLBACK TO s", f"INSERT INTO {table} VALUES (2, 'kept')", "SET @x = 8")
        assert connection.server_status & IN_TRANSACTION and not reserved.sql(f"SELECT * FROM {table}")
        ask(connection, "SET autocommit = 1")
        assert not connection.server_status & IN_TRANSACTION and ask(connection, "SELECT @x") == [(8,)]
        assert reserved.sql(f"SELECT * FROM {table}") == [(2, "kept")]


def test_long_data_and_cursors_in_a_transaction(leader, follower, table):
    with Wire(follower) as client:
        client.login().query("BEGIN")
        insert = client.prepare(f"INSERT INTO {table} VALUES (?, ?)")[0]
        for _ in range(3):
            client.command(wire.LONG_DATA, struct.pack("<IH", insert, 1) + b"x" * 500)
        client.execute(insert, (TINY, b"\1"), (BLOB, b""))
        before = memory_used(leader), memory_used(follower)
        endless = client.open_cursor(client.prepare(f"SELECT v FROM {table}, numbers(1000000000)")[0])
        client.execute(insert, (TINY, b"\2"), (BLOB, counted(b"y")))
        short = client.open_cursor(client.prepare(f"SELECT k FROM {table}")[0])
        assert len(client.fetch(short, 9)) == 2
        client.query("COMMIT")
        assert {len(row) for row in client.fetch(endless, 5000)} == {1505}
        assert memory_used(leader) - before[0] < 16 << 20 and memory_used(follower) - before[1] < 16 << 20
        assert refusal(client.execute, insert, (BLOB, counted(b"no number")), (TINY, b"\1"))
    wait_for("its end", lambda: not leader.sql("SELECT * FROM information_schema.active_queries"))
    assert leader.sql(f"SELECT k, length(v) FROM {table} ORDER BY k") == [(1, 1500), (2, 1)]


def test_a_forwarded_statement_ends_like_any_other(leader, follower):
    with error(TIMEOUT):
        follower.sql("SET insert_timeout = 1", SLOW_INSERT)
    with Wire(follower) as client:
        client.login().command(wire.QUERY, SLOW_INSERT.encode())
        wait_for("the insert", lambda: leader.sql("SELECT * FROM information_schema.active_queries"))
    wait_for("its end", lambda: not leader.sql("SELECT * FROM information_schema.active_queries"))


@pytest.mark.parametrize("sql", [ENDLESS, SLOW_INSERT], ids=["read", "write"])
def test_statements_are_listed_once_and_killed_from_anywhere(leader, follower, reserved, sql):
    runner = follower if sql == ENDLESS else leader
    for victim in "{connection}", "'{id}'":
        with started(follower, sql, "offline") as query:
            rows = [row for row in reserved.sql("SHOW FULL PROCESSLIST", named=True) if row["Info"] == sql]
            assert [(row["Id"], row["FE"]) for row in rows] == [(query.connection, follower.frontend.address)]
            assert leader.sql("SELECT id FROM information_schema.processlist WHERE user = 'offline' "
                              "AND command = 'Query'") == [(query.connection,)]
            assert reserved.sql("SELECT frontend_instance FROM information_schema.active_queries") == [
                (runner.frontend.address,)]
            wait_for("a profile", lambda query=query: reserved.sql(f"SHOW QUERY PROFILE '{query.id}'"))
            assert {row[1] for row in reserved.sql("SHOW PROCESSLIST", user="online")} == {"online"}
            assert not reserved.sql("SELECT * FROM information_schema.active_queries", user="online")
            with error(1105, "not yours"):
                reserved.sql(f"SHOW QUERY PROFILE '{query.id}'", user="online")
            kill = "KILL QUERY " + victim.format(**vars(query))
            with error(KILL_DENIED):
                reserved.sql(kill, user="online")
            reserved.sql(kill)
            with error(CANCELLED):
                query.future.result(20)


def test_connections_are_killed_from_anywhere(leader, follower):
    with follower.connect() as victim, leader.connect() as killer:
        killer.kill(victim.thread_id())
        with pytest.raises(pymysql.OperationalError):
            victim.ping(reconnect=False)
        for unknown in victim.thread_id(), 7, 630000001:
            with error(UNKNOWN_ID):
                ask(killer, f"KILL {unknown}")


def test_the_console_and_policies_reach_every_frontend(leader, follower):
    visitor = visit(leader, "root")
    with started(follower, ENDLESS) as query:
        [shown] = [row for row in visitor.overview()["queries"] if row["sql"] == ENDLESS]
        assert str(shown["query"]) == query.id
        assert visitor.request("/console/kill", {**shown, "started": shown["started"] + 1}) == 404
        assert visitor.request("/console/kill", shown) == 200
        with error(CANCELLED):
            query.future.result(20)
    leader.sql("CREATE WORKLOAD POLICY slow CONDITIONS (query_time > 100) ACTIONS (cancel_query)")
    try:
        with error(CANCELLED, "workload policy slow"):
            follower.sql(ENDLESS)
    finally:
        leader.sql("DROP WORKLOAD POLICY slow")


def test_options_change_here_or_everywhere(site, follower):
    def values(key):
        return sorted(node.sql(f"ADMIN SHOW FRONTEND CONFIG LIKE '{key}'")[0][1] for node in site.frontends)

    follower.sql("ADMIN SET ALL FRONTENDS CONFIG ('slow_query_ms' = '6000')",
                 "ADMIN SET FRONTEND CONFIG ('slow_query_ms' = '7000', 'repair_moves_per_backend' = '9')")
    assert values("slow-query-ms") == ["6000", "6000", "7000"] and values("repair-moves-per-backend") == ["9"] * 3


def test_backups_and_warm_ups_are_the_leaders_jobs(leader, follower, tmp_path):
    follower.sql(directory_vault("safe", tmp_path), "GRANT USAGE_PRIV ON STORAGE VAULT safe TO online",
                 "CREATE DATABASE kept",
                 "CREATE TABLE kept.t (k INT) PROPERTIES ('storage_vault_name' = 'safe')")
    follower.sql("INSERT INTO kept.t VALUES (7)", "BACKUP SNAPSHOT kept.once TO safe",
                 "RESTORE SNAPSHOT again.once FROM safe", user="online")
    assert follower.sql("SELECT k FROM again.t", user="online") == [(7,)]
    assert warm_up(follower, "COMPUTE GROUP offline WITH TABLE kept.t")["Status"] == "FINISHED"
    for listing in "SHOW BACKUP FROM kept", "SHOW RESTORE FROM again", "SHOW WARM UP JOB":
        assert follower.sql(listing) == leader.sql(listing) != []


def test_a_reserved_frontend_serves_only_its_groups(leader, follower, reserved, table):
    with error(DENIED, follower.frontend.address):
        reserved.connect("offline")
    call = Call(reserved, load_path(table), 4, user="offline").send(b"1\tx\n")
    assert str(leader.http_port) in call.reply()["Message"] and call.response.status == 403
    assert stream_load(reserved, table, "2\ty\n", user="online")["Status"] == "Success"
    with reserved.connect("online") as connection:
        for _ in range(2):  # the second is a key lookup
            assert ask(connection, f"SELECT v FROM {table} WHERE k = 2") == [("y",)]
        leader.sql("SET PROPERTY FOR 'online' 'resource_tags.location' = 'online,offline'")
        try:
            with error(DENIED, "reserved for resource group online"):
                ask(connection, f"SELECT v FROM {table} WHERE k = 2")
        finally:
            leader.sql("SET PROPERTY FOR 'online' 'resource_tags.location' = 'online'")
        assert ask(connection, f"INSERT INTO {table} VALUES (3, 'z')", f"SELECT count(*) FROM {table}") == [(2,)]


def test_other_groups_work_never_reaches_a_reserved_frontend(site, leader, follower, reserved, table):
    doors = [leader.http_port, follower.http_port]
    doors += [int(node.command[node.command.index("--http-port") + 1]) for node in site.backends]
    with reserved.connect("online") as dashboard:
        before = dict(ask(dashboard, "SHOW STATUS"))
        for key, port in enumerate(doors):
            assert stream_load(site, table, f"{key}\tx\n", user="offline", port=port)["Status"] == "Success"
        for frontend in leader, follower:
            frontend.sql(f"INSERT INTO {table} SELECT k + 100, v FROM {table}", user="offline")
        after = dict(ask(dashboard, "SHOW STATUS"))
        assert (after["Connections"], int(after["Questions"])) == (before["Connections"], int(before["Questions"]) + 1)
        with follower.frontend.frozen():
            assert ask(dashboard, f"SELECT count(*) FROM {table}") == [(12,)]


def test_a_frozen_frontend_is_left_out_with_a_warning(site, leader, follower):
    with follower.connect() as absent, leader.connect() as connection:
        with follower.frontend.frozen():
            assert absent.thread_id() not in [row[0] for row in ask(connection, "SHOW PROCESSLIST")]
            assert follower.frontend.address in connection.show_warnings()[0][2]
        wait_for("its return", lambda: absent.thread_id() in [row[0] for row in site.sql("SHOW PROCESSLIST")])


def test_a_follower_that_dies_frees_what_its_sessions_held(site, leader, follower, table):
    with follower.connect() as connection:
        ask(connection, "BEGIN WITH LABEL held", f"INSERT INTO {table} VALUES (1, 'lost')")
        follower.frontend.kill()
        leader.sql(f"INSERT INTO {table} VALUES (2, 'x')", f"UPDATE {table} SET v = 'free'")
    assert leader.sql(f"SELECT * FROM {table}") == [(2, "free")]
    follower.frontend.start()
    site.wait_until_ready()


def test_small_writes_ride_out_a_leader_that_stops(site, follower):
    old, stopped = site.leader(), threading.Event()

    def write(writer):
        count = 0
        with follower.connect() as connection:
            while not stopped.is_set():
                count += connection.query(f"INSERT INTO d.t VALUES ({-writer}, 0)")
        return count

    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(write, range(1, 5))
        try:
            wait_for("writes", lambda: follower.sql("SELECT count(*) > 20 FROM d.t WHERE k < 0") == [(1,)])
            old.stop()
        finally:
            stopped.set()
        assert follower.sql(f"SELECT count(*) = {sum(counts)} FROM d.t WHERE k < 0") == [(1,)]
    follower.sql("DELETE FROM d.t WHERE k < 0")
    old.start()
    site.wait_until_ready()


def test_sessions_outlive_the_leader_but_their_writes_do_not(site, follower, reserved, table, tmp_path):
    old = site.leader()
    with (follower.connect() as written, reserved.connect() as committing, reserved.connect() as unwritten,
          reserved.connect("online") as dashboard, ThreadPoolExecutor() as pool):
        for key, connection in enumerate([written, committing]):
            ask(connection, "BEGIN", f"INSERT INTO {table} VALUES ({key}, 'first half')")
        ask(unwritten, "BEGIN", "SAVEPOINT s", f"SELECT * FROM {table}")
        body = Call(follower, load_path("d.t"), None, user="offline").send(b"1\t1\n")
        slow = pool.submit(follower.sql, SLOW_INSERT)
        with load_in_progress(follower, tmp_path, "offline") as load:
            wait_for("the loads", lambda: len(old.sql("SELECT * FROM information_schema.active_queries")) >= 2)
            old.kill()
        assert ask(dashboard, "SELECT count(*) FROM d.t") == [(10,)]
        for future in slow, load:
            with error(OUTCOME_UNKNOWN, "unknown"):
                future.result(20)
        assert "unknown" in json.loads(body.text())["Message"] and body.response.status == 503

        for statement in f"INSERT INTO {table} VALUES (7, 'second half')", "SET autocommit = 1", "COMMIT":
            with error(CANCELLED, "rolled back"):
                ask(written, statement)
        with error(CANCELLED, "rolled back"):
            ask(committing, "COMMIT")
        ask(unwritten, f"INSERT INTO {table} VALUES (8, 'undone')", "ROLLBACK TO s",
            f"INSERT INTO {table} VALUES (9, 'whole')", "COMMIT")
        assert site.leader() is follower.frontend
        assert ask(written, f"SELECT * FROM {table}") == [(9, "whole")]

        follower.frontend.kill()  # so the reserved one leads, for want of any other
        assert ask(dashboard, "SELECT count(*) FROM d.t") == [(10,)]
        assert stream_load(reserved, table, "10\tlast\n", user="online")["Status"] == "Success"
    old.start()
    follower.frontend.start()
    site.wait_until_ready()
    wait_for("it to give way", lambda: site.leader() is not reserved.frontend)

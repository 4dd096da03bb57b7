"""Sessions: cancelling, limits, rights and back-pressure."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

import wire
from harness.cluster import wait_for
from wire import Refused, Wire


def start(cluster, sql, user="root"):
    """Returns a client whose statement is running."""
    client = Wire(cluster).login(user)
    client.command(wire.QUERY, sql.encode())
    wait_for("running statement", lambda: info_of(cluster, client) == [sql])
    return client


def info_of(cluster, client):
    return [row["Info"] for row in cluster.sql("SHOW FULL PROCESSLIST", named=True) if row["Id"] == client.id]


@pytest.fixture
def user(cluster, database):
    name = f"user_{database}"
    cluster.sql(f"CREATE USER {name} IDENTIFIED BY '{cluster.password}'")
    yield name
    cluster.sql(f"DROP USER {name}")


def test_kill_query_keeps_the_connection(cluster):
    with start(cluster, "SELECT sleep(600)") as client:
        cluster.sql(f"KILL QUERY {client.id}")
        with pytest.raises(Refused, match="interrupted"):
            client.result()
        cluster.sql(f"KILL QUERY {client.id}")  # idle, so the next statement is spared
        assert client.query("SELECT 1") == [b"\x011"]
        cluster.sql(f"KILL CONNECTION {client.id}")
        assert client.is_closed()


def test_hanging_up_ends_the_statement(cluster):
    client = start(cluster, "SELECT sleep(600)")
    client.close()
    wait_for("end of the session", lambda: not info_of(cluster, client))


def test_waiting_statements_hold_no_thread(cluster):
    clients = [start(cluster, "SELECT sleep(600)") for _ in range(20)]
    assert cluster.sql("SELECT 1") == [(1,)]
    for client in clients:
        client.close()


def test_timeouts(cluster, user):
    with pytest.raises(pymysql.MySQLError, match="3024"):
        cluster.sql("SET max_execution_time = 50", "SELECT sleep(600)")
    cluster.sql(f"SET PROPERTY FOR '{user}' 'query_timeout' = '1'")
    with pytest.raises(pymysql.MySQLError, match="timeout: 1 s"):
        cluster.sql("SET query_timeout = 900", "SELECT sleep(600)", user=user)
    with Wire(cluster) as idler:
        idler.login().query("SET wait_timeout = 1")
        assert idler.is_closed()


def test_a_load_cannot_raise_its_users_timeout(cluster, database, user, tmp_path):
    cluster.sql(f"CREATE TABLE {database}.t (k INT)", f"GRANT LOAD_PRIV ON {database}.t TO {user}",
                f"SET PROPERTY FOR '{user}' 'insert_timeout' = '1'")
    (tmp_path / "rows").write_text("600\n")
    with pytest.raises(pymysql.MySQLError, match="timeout: 1 s"):
        cluster.sql(f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE {database}.t (@seconds) "
                    "SET k = sleep(@seconds) PROPERTIES ('timeout' = '900')", user=user)


def test_a_user_sees_and_kills_only_their_own(cluster, user):
    with start(cluster, "SELECT sleep(600)") as roots, start(cluster, "SELECT sleep(600)", user) as own:
        assert {row[1] for row in cluster.sql("SHOW PROCESSLIST", user=user)} == {user}
        with pytest.raises(pymysql.MySQLError, match="1095"):
            cluster.sql(f"KILL {roots.id}", user=user)
        with pytest.raises(pymysql.MySQLError, match="1227"):
            cluster.sql("SET GLOBAL query_timeout = 1", user=user)
        with cluster.connect(user) as connection:
            connection.kill(own.id)
        assert own.is_closed()


def test_logging_in_to_a_database_needs_a_right_to_it(cluster, database, user):
    with pytest.raises(pymysql.MySQLError, match="1044"):
        cluster.connect(user, database)
    with pytest.raises(pymysql.MySQLError, match="Unknown database 'nowhere'"):
        cluster.connect(database="nowhere")


def test_global_variables_reach_only_new_sessions(cluster):
    assert cluster.sql("SET GLOBAL time_zone = '+08:00'", "SELECT @@time_zone") == [("SYSTEM",)]
    assert cluster.sql("SET GLOBAL time_zone = DEFAULT", "SELECT @@time_zone, @@global.time_zone") == [
        ("+08:00", "SYSTEM")]


def test_global_variables_outlast_the_frontend(start_cluster):
    cluster = start_cluster(0)
    cluster.sql("SET GLOBAL time_zone = '+08:00', query_timeout = 5", "SET GLOBAL query_timeout = DEFAULT")
    cluster.frontend.kill()
    cluster.frontend.start()
    cluster.wait_until_ready()
    assert cluster.sql("SELECT @@time_zone, @@query_timeout") == [("+08:00", 900)]


def test_connection_limits(start_cluster):
    cluster = start_cluster(0, frontend_options=("--max-connections", 2))
    cluster.sql(*(f"CREATE USER {name} IDENTIFIED BY '{cluster.password}'" for name in "ab"),
                "SET PROPERTY FOR 'a' 'max_user_connections' = '1'")
    with cluster.connect("a"):
        with pytest.raises(pymysql.MySQLError, match="max_user_connections"):
            cluster.connect("a")
        with cluster.connect("b"):
            with pytest.raises(pymysql.MySQLError, match="Too many connections"):
                cluster.connect("b")
            assert cluster.sql("SELECT 1") == [(1,)]
    wait_for("a free place", lambda: cluster.sql("SELECT 1", user="a"))


def test_a_client_that_does_not_read_holds_back_its_query(cluster, database):
    cluster.sql(f"CREATE TABLE {database}.t AS SELECT number AS k FROM numbers('number' = '300000')")
    before = cluster.frontend.resident_bytes()
    with start(cluster, f"SELECT k, repeat('x', 1000) FROM {database}.t") as client:
        client.definitions(client.receive()[0])
        cluster.sql("SELECT sleep(1)")
        assert info_of(cluster, client) != [None]
        assert cluster.frontend.resident_bytes() - before < 50e6
        assert len({client.receive()[:8] for _ in range(30_000)}) == 30_000


def test_statements_may_be_abandoned_at_any_moment(cluster, database):
    cluster.sql(f"CREATE TABLE {database}.t AS SELECT number AS k FROM numbers('number' = '20000')",
                f"CREATE TABLE {database}.loaded (k INT)")
    statements = [f"SELECT k, repeat('x', 200) FROM {database}.t", "SELECT repeat('x', 300000); " * 20,
                  f"SELECT count(*) FROM {database}.t a JOIN {database}.t b ON a.k = b.k + 1",
                  f"LOAD DATA LOCAL INFILE 'f' INTO TABLE {database}.loaded", "SHOW FULL PROCESSLIST; USE nowhere",
                  f"SET @a = 1; USE {database}; SELECT sleep(600)"]

    def misbehave(seed):
        rng = random.Random(seed)
        with Wire(cluster) as client, contextlib.suppress(Refused, ConnectionError):
            sql = rng.choice(statements)
            client.login(flags=wire.MULTI_STATEMENTS | wire.LOCAL_FILES).command(wire.QUERY, sql.encode())
            if sql.startswith("LOAD") and client.receive():
                client.send(rng.choice([b"1\n", b"bad\n"]) * rng.randrange(1, 100_000))
            time.sleep(rng.choice([0, 0.001, 0.02]))
            if rng.random() < 0.6:
                cluster.sql(f"KILL {rng.choice(['QUERY', 'CONNECTION'])} {client.id}")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(misbehave, range(120)))
    wait_for("end of every session", lambda: len(cluster.sql("SHOW PROCESSLIST")) == 1)
    assert cluster.sql(f"SELECT count(*) FROM {database}.loaded") == [(0,)]


def test_stopping_the_frontend_ends_running_statements(start_cluster):
    cluster = start_cluster(0)
    with start(cluster, "SELECT sleep(600)") as client, Wire(cluster):
        cluster.frontend.stop()
        assert cluster.frontend.process.returncode == 0
        assert client.is_closed()

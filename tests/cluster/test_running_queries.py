"""Queries stop when they are told to, stream under back-pressure, and fail alone."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import create_table, fill, statuses, work_counters
from harness.cluster import Cluster, wait_for

ROWS = 300_000
ENDLESS = "SELECT count(*) FROM d.t a JOIN d.t b ON (a.k * 31 + b.k) % 1000003 = a.v + b.v"
MEGABYTE = 1 << 20


@pytest.fixture(scope="module")
def cluster():
    with Cluster(3) as running:
        create_table(running, "t", {"default": 1}, buckets=6)
        fill(running, "t", 0, ROWS)
        yield running


def running_queries(cluster):
    return [status["RunningQueries"] for status in statuses(cluster).values()]


def wait_until_idle(cluster):
    wait_for("the query to stop", lambda: running_queries(cluster) == [0, 0, 0])


def close_socket(_, connection):
    connection._sock.shutdown(socket.SHUT_RDWR)


def kill_query(cluster, connection):
    cluster.sql(f"KILL QUERY {connection.thread_id()}")


def restart_frontend(cluster, _):
    cluster.frontend.kill()
    cluster.frontend.start()
    cluster.wait_until_ready()


@pytest.mark.parametrize("stop", [kill_query, close_socket, restart_frontend])
def test_a_query_stops_on_every_backend(cluster, stop):
    connection = cluster.connect()
    with ThreadPoolExecutor() as pool:
        query = pool.submit(connection.query, ENDLESS)
        wait_for("the query to start", lambda: running_queries(cluster) == [1, 1, 1])
        stop(cluster, connection)
        with pytest.raises(pymysql.MySQLError):
            query.result()
    wait_until_idle(cluster)


def test_a_timeout_stops_a_query_and_keeps_the_connection(cluster):
    with cluster.connect() as connection, connection.cursor() as cursor:
        cursor.execute("SET query_timeout = 1")
        with pytest.raises(pymysql.MySQLError) as raised:
            cursor.execute(ENDLESS)
        assert raised.value.args[0] == 3024
        assert cursor.execute("SELECT 1") == 1
    wait_until_idle(cluster)


@pytest.mark.parametrize("sql", [
    "SELECT count(*) FROM d.t WHERE concat(repeat('a', 5000), k) LIKE concat('%', repeat('a_', 2000), 'b%')",
    "SELECT count(*) FROM d.t WHERE regexp_count(concat(repeat('a', 8000), k), 'a(?=(a|b)*[0-9])') = 0",
    "SELECT " + ", ".join(f"regexp_count(repeat('a', {8000 + n}), 'a(?=(a|b)*$)')" for n in range(2000)),
    "SELECT json_extract(concat(repeat('[', 250), repeat('1,', 10000000), number, repeat(',0]', 250)), "
    "concat('$', repeat('[last-1]', 250))) FROM numbers(1)",
], ids=["like", "regexp", "planning", "json"])
def test_a_timeout_stops_work_inside_one_batch(cluster, sql):
    """Each would take minutes to reach the end of its first batch."""
    with cluster.connect(read_timeout=20) as connection, connection.cursor() as cursor:
        cursor.execute("SET max_execution_time = 200")
        with pytest.raises(pymysql.MySQLError) as raised:
            cursor.execute(sql)
        assert raised.value.args[0] == 3024
    wait_until_idle(cluster)


def test_a_fault_under_many_cases_is_found_at_once(cluster):
    expression = "number * 9223372036854775807"
    for spared in range(60):
        expression = f"if(number <> {spared}, {expression}, 0)"
    with pytest.raises(pymysql.MySQLError, match="1690"):
        cluster.sql("SET query_timeout = 10", f"SELECT sum({expression}) FROM numbers(1000)")


def test_a_limit_ends_an_endless_query(cluster):
    assert len(cluster.sql("SELECT a.k, b.k FROM d.t a, d.t b LIMIT 5")) == 5
    wait_until_idle(cluster)


def test_a_slow_client_holds_back_its_query_and_no_other(cluster):
    before, nodes = cluster.frontend.resident_bytes(), cluster.backends
    with cluster.connect() as connection:
        fifty_million = "SELECT k, number FROM d.t, numbers('number' = '170')"
        connection._execute_command(pymysql.constants.COMMAND.COM_QUERY, fifty_million)
        connection._rfile.read(MEGABYTE)
        wait_for("a stall", lambda: work_counters(cluster, nodes) == work_counters(cluster, nodes))
        assert max(running_queries(cluster)) == 1
        assert cluster.sql("SELECT count(DISTINCT v) FROM d.t") == [(1000,)]
        assert cluster.frontend.resident_bytes() - before < 50 * MEGABYTE
    wait_until_idle(cluster)


def test_a_query_over_its_memory_limit_fails_alone(cluster):
    with pytest.raises(pymysql.MySQLError) as raised:
        cluster.sql("SET exec_mem_limit = 4000000", "SELECT max(repeat(k, 100000)) FROM d.t")
    assert raised.value.args[0] == 1041
    assert cluster.sql("SELECT count(*) FROM d.t") == [(ROWS,)]


def test_an_error_on_one_backend_ends_the_query(cluster):
    with pytest.raises(pymysql.MySQLError) as raised:
        cluster.sql("SELECT v, sum(IF(k = 77, k, 0) * 9223372036854775807) FROM d.t GROUP BY v")
    assert raised.value.args[0] == 1690
    wait_until_idle(cluster)


def test_an_empty_build_side_on_some_backends_stalls_no_other(cluster):
    """Only one backend reads the probe side to its end; the others move on to the next exchange."""
    probe = "SELECT x.k FROM d.t x, numbers('number' = '8') WHERE x.k + number >= 0"
    join = f"SELECT p.k FROM ({probe}) p JOIN (SELECT k + 1 AS j FROM d.t WHERE k * k = 25) b ON p.k + 0 = b.j"
    both = f"{join} UNION ALL SELECT count(*) FROM d.t GROUP BY k + 1"
    assert cluster.sql(f"SELECT count(*) FROM ({both}) u") == [(8 + ROWS,)]


def test_explain_analyze_reports_each_backend(cluster):
    plan = "\n".join(line for (line,) in cluster.sql("EXPLAIN ANALYZE SELECT v, count(*) FROM d.t GROUP BY v"))
    assert all(node.address in plan for node in cluster.backends)
    assert "rows" in plan

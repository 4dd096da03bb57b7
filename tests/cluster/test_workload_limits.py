"""What backends and the frontend do to keep a heavy group from hurting the others."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import add_group, create_table
from harness.cluster import Cluster, wait_for
from harness.threads import alongside
from watching import await_memory

ROWS = 500_000
OUT_OF_MEMORY = 1041
NEIGHBOUR = "SELECT count(*) FROM (SELECT k % 20000 FROM d.t GROUP BY 1) g"
SPILLER = "SELECT count(*), max(n) FROM (SELECT concat(s, k), count(*) n FROM d.t GROUP BY 1) g"
WIDE = "(SELECT k, repeat(concat(k, s), 200) s FROM d.t WHERE k < 40000)"
UNSPILLABLE = f"SELECT max(a.s) FROM {WIDE} a JOIN {WIDE} b ON a.s < b.s"
SCAN = "SELECT sum(v % 7) > 0 FROM d.t"


@pytest.fixture(scope="module")
def cluster():
    with Cluster(1, "--memory-limit", "400M", "--threads", 2) as running:
        running.sql("CREATE DATABASE d", "CREATE TABLE d.t (k BIGINT, v BIGINT, s STRING)",
                    "INSERT INTO d.t SELECT number, crc32(number) * 1000003, concat(repeat('x', 60), number % 1000) "
                    f"FROM numbers({ROWS})")
        yield running


@contextlib.contextmanager
def group(cluster, properties):
    """Gives a function that runs a statement in it."""
    cluster.sql(f"CREATE WORKLOAD GROUP g PROPERTIES ({properties})")
    try:
        yield lambda *statements: cluster.sql("SET workload_group = g", *statements)
    finally:
        cluster.sql("DROP WORKLOAD GROUP g")
        cluster.check()


@contextlib.contextmanager
def neighbours(cluster):
    stop = threading.Event()

    def work():
        while True:
            assert cluster.sql(NEIGHBOUR) == [(20000,)]
            if stop.wait(0.01):
                return

    with alongside(stop, [work] * 2):
        yield


def holding(megabytes):
    wide = f"(SELECT k, repeat(concat(k, s), 15) s FROM d.t WHERE k < {megabytes * 1000})"
    return f"SELECT max(sleep(600 + a.k)) FROM {wide} a JOIN {wide} b ON a.s >= b.s"


@pytest.mark.parametrize("limit", ["'memory_limit' = '10%', 'enable_memory_overcommit' = 'false'",
                                   "'max_memory_percent' = '10%'"])
def test_a_hog_spills(cluster, limit):
    with group(cluster, limit) as sql, neighbours(cluster):
        assert sql(SPILLER) == [(ROWS, 1)]
        assert "spilled" in str(sql(f"EXPLAIN ANALYZE {SPILLER}"))


def test_a_memory_limit_binds_when_it_is_lowered_under_load(cluster):
    stop = threading.Event()

    def flood(sql):
        """A query that was too far along to spill is cancelled."""
        while not stop.is_set():
            try:
                assert sql(SPILLER) == [(ROWS, 1)]
            except pymysql.MySQLError as error:
                if error.args[0] != OUT_OF_MEMORY:
                    raise

    with group(cluster, "'max_memory_percent' = '90'") as sql, neighbours(cluster), ThreadPoolExecutor() as pool:
        flooding = pool.submit(flood, sql)
        try:
            for percent in (40, 20, 10):
                sql(SPILLER.replace("d.t", "d.t WHERE k < 1000"))
                cluster.sql(f"ALTER WORKLOAD GROUP g PROPERTIES ('max_memory_percent' = '{percent}')")
        finally:
            stop.set()
        flooding.result()
        assert "spilled" in str(sql(f"EXPLAIN ANALYZE {SPILLER}"))


def test_lowering_a_memory_limit_cancels_a_query_that_cannot_give_any_back(cluster):
    with group(cluster, "'max_memory_percent' = '90'") as sql, ThreadPoolExecutor() as pool:
        holder = pool.submit(sql, "SET query_timeout = 20", holding(60))
        await_memory(cluster, holder, 55)
        cluster.sql("ALTER WORKLOAD GROUP g PROPERTIES ('max_memory_percent' = '5')")
        assert holder.exception(30).args[0] == OUT_OF_MEMORY


def test_hints_set_limits_within_the_users_own(cluster):
    def hinted(hint, statement, user="root"):
        return cluster.sql(statement.replace("SELECT", f"SELECT /*+ SET_VAR({hint}) */", 1), user=user)

    assert "spilled" in str(hinted("exec_mem_limit = 40M", f"EXPLAIN ANALYZE {SPILLER}"))
    with pytest.raises(pymysql.MySQLError, match=r"timeout: 1 s"):
        hinted("parallel_pipeline_task_num = 2, query_timeout = 1", "SELECT sleep(600)")
    cluster.sql(f"CREATE USER modest IDENTIFIED BY '{cluster.password}'", "GRANT SELECT ON d.* TO modest",
                "SET PROPERTY FOR modest 'exec_mem_limit' = '41943040'")
    assert "spilled" in str(hinted("exec_mem_limit = 8589934592", f"EXPLAIN ANALYZE {SPILLER}", "modest"))


def test_overcommit_uses_what_is_free(cluster):
    with group(cluster, "'memory_limit' = '1%'") as sql:
        assert "spilled" not in str(sql(f"EXPLAIN ANALYZE {SPILLER}"))


@pytest.mark.parametrize(("overcommit", "limit"), [("false", "workload group 'g'"), ("true", "the backend")])
def test_a_hog_that_cannot_spill_is_cancelled(cluster, overcommit, limit):
    with group(cluster, f"'memory_limit' = '10%', 'enable_memory_overcommit' = '{overcommit}'") as sql:
        with neighbours(cluster), pytest.raises(pymysql.MySQLError, match=limit) as raised:
            sql("SET query_timeout = 60", UNSPILLABLE)
        assert raised.value.args[0] == OUT_OF_MEMORY
        assert sql(NEIGHBOUR) == [(20000,)]


@pytest.mark.parametrize(("properties", "is_spared"), [("'min_memory_percent' = '70'", True),
                                                       ("'memory_limit' = '1%'", False)])
def test_who_gives_way_when_the_backend_is_full(cluster, properties, is_spared):
    """The holder has most of the memory, and a smaller query in `normal` then wants more than is left."""
    with group(cluster, properties) as sql, ThreadPoolExecutor() as pool:
        holder = pool.submit(sql, holding(200))
        try:
            await_memory(cluster, holder, 190)
            asker = pool.submit(cluster.sql, holding(165))
            loser, winner = (asker, holder) if is_spared else (holder, asker)
            assert loser.exception(60).args[0] == OUT_OF_MEMORY
            assert not winner.done()
        finally:
            for row in cluster.sql("SHOW PROCESSLIST"):
                if "sleep" in (row[-1] or ""):
                    cluster.sql(f"KILL {row[0]}")


def test_scans_are_held_to_the_rate_until_it_is_lifted(cluster):
    with group(cluster, "'read_bytes_per_second' = '1000'") as sql, ThreadPoolExecutor() as pool:
        held = pool.submit(sql, SCAN)
        wait_for("the scan", lambda: cluster.sql("SHOW WORKLOAD GROUPS LIKE 'g'")[0][-2] == "1")
        with pytest.raises(pymysql.MySQLError, match="execution time exceeded"):
            sql("SET max_execution_time = 500", SCAN)
        assert cluster.sql(SCAN) == [(1,)]
        assert not held.done()
        cluster.sql("ALTER WORKLOAD GROUP g PROPERTIES ('read_bytes_per_second' = '-1')")
        assert held.result(30) == [(1,)]


def test_a_flood_of_slow_plans_holds_up_only_its_own_queries(start_cluster):
    cluster = start_cluster(0)
    for tag in ("online", "offline"):
        add_group(cluster, tag, 1)
    create_table(cluster, "t", {"online": 1, "offline": 1})
    endless = "SELECT " + ", ".join(f"regexp_count(repeat('a', {8000 + n}), 'a(?=(a|b)*$)')" for n in range(2000))
    with contextlib.ExitStack() as stack:
        flood = [stack.enter_context(cluster.connect("offline")) for _ in range(40)]
        own = stack.enter_context(cluster.connect("offline", read_timeout=20)).cursor()
        for connection in flood:
            connection._execute_command(pymysql.constants.COMMAND.COM_QUERY, endless)
        wait_for("the flood", lambda: sum("regexp" in (row[-1] or "") for row in cluster.sql("SHOW PROCESSLIST")) == 40)
        assert cluster.sql("INSERT INTO d.t VALUES (1, 2)", "SELECT sum(v) FROM d.t", user="online") == [(2,)]
        assert own.execute("SHOW PROCESSLIST") == 41
        for connection in flood:
            own.execute(f"KILL QUERY {connection.thread_id()}")


def test_a_pool_that_does_not_wait_passes_over_a_backend_without_room(start_cluster, tmp_path):
    def leaf(name, waits):
        return (f"{{pool_name: {name}, memory: 0.1, selector.tag: {name}, "
                f"queue {{max_query_memory_per_node: 1G, wait_for_preferred_nodes: {waits}}}}}")

    tree = tmp_path / "pools.conf"
    leaves = f"{leaf('loyal', 'true')}, {leaf('fickle', 'false')}"
    tree.write_text(f"drill.exec.rm {{pool_name: root, child_pools: [{leaves}]}}")
    cluster = start_cluster(0, frontend_options=("--pools", tree))
    small, large = (cluster.add_backend("--memory-limit", limit) for limit in ("100M", "4G"))

    def backends_of(tag):
        explain = "EXPLAIN SELECT count(*) FROM (SELECT DISTINCT number * 1000003 FROM numbers(2000000)) n"
        plans = str([cluster.sql(f"SET query_tags = {tag}", explain) for _ in range(4)])
        return {node for node in (small, large) if node.address in plans}

    assert backends_of("loyal") == {small, large}
    assert backends_of("fickle") == {large}
    large.kill()
    wait_for("its death", lambda: not cluster.is_alive(large))
    assert backends_of("fickle") == {small}

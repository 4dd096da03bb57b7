"""Under a small memory limit, operators spill and give the answers that they give without one."""

import re

import pymysql
import pytest

from harness.cluster import Cluster

ROWS = 500_000
LIMIT = "SET exec_mem_limit = '32M'"
OUT_OF_MEMORY = 1041

# `u` is unique and sparse. `k` has repeats and NULLs, and a and b share only some of its values.
FILL = """INSERT INTO d.{name}
SELECT number, number * 1000003, IF(number % 97 = 0, NULL, number % 300000 * {step} * 1000003),
       concat(repeat('x', 40 + number % 30), number % 350000 * {step}), 0
FROM numbers('number' = '{rows}')"""

PAIRS = "SELECT count(*), count(a.id), count(b.id), sum(a.id * 7 + b.id), sum(crc32(a.s)), sum(crc32(b.s)) FROM a"
LEFT_ROWS = "SELECT count(*), sum(id), sum(crc32(s)) FROM a"
MATCH = "SELECT * FROM b WHERE b.k = a.k AND b.s <> a.s"
ONE_KEY_MATCH = "SELECT * FROM b WHERE b.zero = a.zero AND b.k BETWEEN a.k AND a.k + 9 AND b.s <> a.s"

JOINS = {
    "inner": f"{PAIRS} JOIN b ON a.k = b.k",
    "text keys": f"{PAIRS} JOIN b ON a.s = b.s AND a.id % 2 = b.id % 2",
    "null-safe": f"{PAIRS} JOIN b ON a.k <=> b.k AND a.id % 1000 = b.id % 1000",
    "left": f"{PAIRS} LEFT JOIN b ON a.k = b.k AND a.id > b.id",
    "right": f"{PAIRS} RIGHT JOIN b ON a.k = b.k AND a.id > b.id",
    "left, built on the left": f"{PAIRS} LEFT JOIN b ON a.k = b.k WHERE a.id < {ROWS * 3 // 4}",
    "full": f"{PAIRS} FULL JOIN b ON a.k = b.k",
    "semi": f"{LEFT_ROWS} WHERE id >= 0 AND EXISTS ({MATCH} AND b.id < {ROWS * 3 // 4})",
    "anti": f"{LEFT_ROWS} WHERE NOT EXISTS ({MATCH} AND b.id < {ROWS * 3 // 4})",
    "right semi": f"{LEFT_ROWS} WHERE id < {ROWS * 3 // 4} AND EXISTS ({MATCH})",
    "right anti": f"{LEFT_ROWS} WHERE id < {ROWS * 3 // 4} AND NOT EXISTS ({MATCH})",
    "semi, on one key": f"{LEFT_ROWS} WHERE id < 9000 AND EXISTS ({ONE_KEY_MATCH})",
    "anti, on one key": f"{LEFT_ROWS} WHERE id < 9000 AND NOT EXISTS ({ONE_KEY_MATCH})",
    "mark": f"{LEFT_ROWS} WHERE id % 5 = 0 OR EXISTS ({MATCH})",
    "not in": "SELECT m, count(*) FROM (SELECT s NOT IN (SELECT IF(id = 5, NULL, s) FROM b) AS m FROM a) t "
              "GROUP BY m ORDER BY m",
    "single": "SELECT count(t), sum(crc32(t)) FROM (SELECT (SELECT s FROM b WHERE b.u = a.k) AS t FROM a) x",
}
CASES = {
    **{name: ("JOIN", sql) for name, sql in JOINS.items()},
    "grouping": ("AGGREGATE", "SELECT count(*), sum(n * crc32(s)), sum(top) FROM "
                              "(SELECT s, count(*) AS n, max(id) AS top FROM a GROUP BY s) g"),
    "distinct": ("AGGREGATE", "SELECT id % 3, count(DISTINCT s) FROM a GROUP BY 1 ORDER BY 1"),
    "distinct in a cube": ("AGGREGATE", "SELECT count(DISTINCT s) FROM (SELECT a.id, b.s FROM a JOIN b USING (id) "
                                        "WHERE a.id < 150000) x GROUP BY CUBE (id % 2, id % 3, id % 5) ORDER BY 1"),
    "sort": ("SORT", f"SELECT id, s FROM a ORDER BY s DESC, id LIMIT 20 OFFSET {ROWS - 1000}"),
    "window": ("WINDOW", "SELECT sum(r * id), sum(crc32(p)) FROM (SELECT id, row_number() OVER w AS r, "
                         "lag(s) OVER w AS p FROM a WINDOW w AS (PARTITION BY id % 999 ORDER BY s, id)) x"),
    "shared rows": ("SHARE", "WITH c AS (SELECT id, reverse(s) AS t, rand() < 2 AS kept FROM a) "
                             "SELECT sum(crc32(t) * kept) FROM c UNION ALL SELECT sum(id * length(t)) FROM c "
                             "ORDER BY 1"),
}


@pytest.fixture(scope="module")
def cluster():
    with Cluster(1, "--threads", 2, "--memory-limit", "1G") as running:
        running.sql("CREATE DATABASE d")
        for name, step in (("a", 2), ("b", 3)):
            running.sql(f"CREATE TABLE d.{name} (id BIGINT, u BIGINT, k BIGINT, s VARCHAR(100), zero INT)",
                        FILL.format(name=name, step=step, rows=ROWS))
        yield running


def spilling_operators(plan):
    """An operator's line is followed by its measurements."""
    text = "\n".join(line for (line,) in plan)
    return "\n".join(re.findall(r"^(.*)\n.*KiB spilled$", text, re.MULTILINE))


@pytest.mark.parametrize("case", CASES)
def test_spilling_changes_no_answer(cluster, case):
    operator, sql = CASES[case]
    assert cluster.sql("USE d", LIMIT, sql) == cluster.sql("USE d", sql)
    plan = cluster.sql("USE d", LIMIT, f"EXPLAIN ANALYZE {sql}")
    assert operator in spilling_operators(plan).upper(), plan


def test_grouping_sets_spill_within_a_workload_group_too(cluster):
    cluster.sql("CREATE WORKLOAD GROUP tight PROPERTIES ('max_memory_percent' = '3%')")
    sql = "SELECT count(DISTINCT s) FROM a WHERE id < 150000 GROUP BY CUBE (id % 2, id % 3, id % 5) ORDER BY 1"
    assert cluster.sql("USE d", "SET workload_group = 'tight'", sql) == cluster.sql("USE d", sql)


def test_finished_branches_of_a_union_leave_their_memory_to_the_rest(cluster):
    counts = range(150000, 150024)
    sql = " UNION ALL ".join(f"SELECT count(DISTINCT s) FROM a WHERE id < {count}" for count in counts)
    assert sorted(cluster.sql("USE d", LIMIT, sql)) == sorted(cluster.sql("USE d", sql))


def test_a_spilled_key_with_no_room_for_its_index_is_joined_without(cluster):
    right = "SELECT IF(number < 900000, 0, number) AS k, number % 1000 AS x FROM numbers('number' = '1200000')"
    left = "SELECT -number AS k, 996 + number % 2 AS x FROM numbers('number' = '1500000')"
    sql = f"SELECT count(r.x) FROM ({left}) l LEFT JOIN ({right}) r ON l.k = r.k AND l.x < r.x"
    assert cluster.sql(LIMIT, sql) == [(900 * 3,)]


def test_a_key_that_cannot_fit_fails_only_its_query(cluster):
    one_key = f"{PAIRS} JOIN b ON a.id DIV {ROWS} = b.id DIV {ROWS} AND a.s < b.s"
    with cluster.connect(database="d") as connection, connection.cursor() as cursor:
        cursor.execute(LIMIT)
        with pytest.raises(pymysql.MySQLError) as raised:
            cursor.execute(one_key)
        assert raised.value.args[0] == OUT_OF_MEMORY
        cursor.execute("SELECT count(*) FROM a")
        assert cursor.fetchall() == ((ROWS,),)
    assert not list((cluster.backends[0].folder / "spill").iterdir())


def test_running_totals_do_not_hold_a_key_that_a_join_would_stream(cluster):
    """Nearly all of the left rows have one key, which no estimate shows."""
    cluster.sql("CREATE TABLE d.skewed (id INT, k INT, x INT)",
                "INSERT INTO d.skewed SELECT number, IF(number < 20000, number % 100, 100), number % 1000 "
                "FROM numbers('number' = '1500000')",
                "CREATE TABLE d.even AS SELECT number % 100 AS k, number % 997 AS x FROM numbers('number' = '50000')")
    sql = "SELECT a.id % 3, count(*) FROM skewed a JOIN even b ON a.k = b.k AND b.x < a.x GROUP BY 1 ORDER BY 1"
    assert cluster.sql("USE d", LIMIT, sql) == cluster.sql("USE d", sql)

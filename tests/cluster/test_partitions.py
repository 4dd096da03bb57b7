"""Partitioned tables: pruning, placement, loads, the clock and dumps."""

import datetime
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import pymysql
import pytest

from groups import add_group, revive
from harness.cluster import wait_for
from harness.stream_load import stream_load


@pytest.fixture
def sql(cluster, database):
    """Runs a statement in a fresh database, on one connection."""
    with cluster.connect(database=database) as connection, connection.cursor() as cursor:
        def run(statement):
            cursor.execute(statement)
            return list(cursor.fetchall())
        yield run


def explain(sql, query):
    return "\n".join(line for line, in sql(f"EXPLAIN {query}"))


def names(sql, table="t"):
    return [row[1] for row in sql(f"SHOW PARTITIONS FROM {table}")]


def test_show_data_adds_up_partitions(cluster, sql):
    sql("CREATE TABLE t (k INT) AUTO PARTITION BY LIST (k) () DISTRIBUTED BY HASH (k) BUCKETS 2 "
        "PROPERTIES ('replication_num' = '1')")
    sql("CREATE VIEW v AS SELECT 1")
    sql("INSERT INTO t VALUES (1), (2), (2)")
    (name, _, size, replicas, rows, remote_size), _ = sql("SHOW DATA FROM t")
    assert (name, int(replicas), int(rows)) == ("t", 0 if cluster.default_store else 4, 3)
    assert float((remote_size if cluster.default_store else size).split()[0]) > 0
    assert [row[:3] for row in sql("SHOW DATA")] == [("t", size, replicas), ("Total", size, replicas)]


def test_conditions_leave_out_partitions(sql):
    sql("CREATE TABLE t (d DATETIME NOT NULL, k INT) PARTITION BY RANGE(d) "
        "(FROM ('2023-01-01') TO ('2025-01-01') INTERVAL 1 MONTH)")
    for condition, count in {
        "d >= '2024-02-01' AND d < '2024-03-01'": 1,
        "d BETWEEN '2024-02-01' AND '2024-03-01'": 2,
        "d IN ('2023-05-05', '2024-05-05')": 2,
        "d < '2023-02-01' OR (d > '2024-12-09' AND k = 1)": 2,
        "d < '2023-02-01' OR k = 1": 24,
        "year(d) = 2024": 12,
        "date(d) = '2024-02-29'": 1,
        "date_trunc(d, 'quarter') = '2024-04-01'": 3,
        "date_format(d, '%Y-%m') = '2023-07'": 1,
        "d + INTERVAL 1 DAY < '2023-02-02'": 1,
        "month(d) = 3": 24,
        "d > '2030-01-01'": 0,
    }.items():
        found = re.search(r"partitions=(\d+)/24", explain(sql, f"SELECT * FROM t WHERE {condition}"))
        assert (int(found[1]) if found else 0) == count, condition


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        form = rng.choice(["({} AND {})", "({} OR {})", "NOT ({} OR {})"])
        return form.format(random_condition(rng, depth - 1), random_condition(rng, depth - 1))
    operand = rng.choice(["a", "a", "b", "b", "a + 2", "3 - a", "a % 3", "a + b", "CAST(b AS DOUBLE)"])
    values = [rng.choice([*range(-6, 7), "NULL", 2.5]) for _ in range(3)]
    comparison = rng.choice(["=", "<>", "<", "<=", ">", ">=", "<=>"])
    return rng.choice([f"{operand} {comparison} {values[0]}"] * 3 + [
        f"{operand} IS NULL", f"{operand} IN ({', '.join(map(str, values))})"])


@pytest.mark.parametrize("layout", ["range", "ranges", "list"])
def test_pruning_loses_no_row(sql, layout):
    rng = random.Random(layout)
    pairs = sorted(rng.sample([(a, b) for a in range(-4, 5) for b in range(-4, 5)], 12))
    bounds = [*(f"({a}, {b})" for a, b in pairs), "(4, MAXVALUE)"] if layout == "ranges" else ["(-3)", "(0)", "(1)"]
    ranges = ", ".join(f"PARTITION p{i} VALUES LESS THAN {bound}" for i, bound in enumerate([*bounds, "MAXVALUE"][:13]))
    lists = ", ".join(f"PARTITION p{i} VALUES IN ({pair}, (NULL, {i}))" for i, pair in enumerate(pairs))
    clause = {"range": f"RANGE(a) ({ranges})", "ranges": f"RANGE(a, b) ({ranges})",
              "list": f"LIST(a, b) ({lists}, PARTITION other)"}[layout]
    sql(f"CREATE TABLE t (a INT, b TINYINT) PARTITION BY {clause} DISTRIBUTED BY HASH(b) BUCKETS 2")
    sql("CREATE TABLE plain AS SELECT nullif(number % 10, 9) - 4 AS a, nullif(number DIV 10, 9) - 4 AS b "
        "FROM numbers(100)")
    sql("INSERT INTO t SELECT * FROM plain")
    for _ in range(60):
        query = f"SELECT a, b FROM {{}} WHERE {random_condition(rng, 2)} ORDER BY a, b"
        assert sql(query.format("t")) == sql(query.format("plain")), query


def test_key_lookups_find_their_partition(sql):
    sql("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k) PARTITION BY RANGE(k) (FROM (0) TO (20) INTERVAL 10) "
        "DISTRIBUTED BY HASH(k) BUCKETS 1")
    sql("ALTER TABLE t ADD PARTITION wide VALUES LESS THAN (30) DISTRIBUTED BY HASH(k) BUCKETS 4")
    sql("INSERT INTO t SELECT number, -number FROM numbers(30)")
    for k in range(35):
        assert sql(f"SELECT v FROM t WHERE k = {k}") == [(-k,)] * (k < 30)
        assert sql(f"SELECT v FROM t PARTITION (wide) WHERE k = {k}") == [(-k,)] * (20 <= k < 30)


def test_joins_stay_local_while_partitions_share_a_group(sql):
    sql("CREATE TABLE t (p INT, k INT) PARTITION BY RANGE(p) (FROM (0) TO (4) INTERVAL 1) "
        "DISTRIBUTED BY HASH(k) BUCKETS 6 PROPERTIES ('replication_num' = '1')")
    sql("INSERT INTO t SELECT number % 4, number DIV 4 FROM numbers(4000)")
    query = "SELECT count(*) FROM t a JOIN t b USING (k)"
    assert len(re.findall(r"(?i)\bsend\b", explain(sql, query))) == 1
    assert sql(query) == [(16000,)]
    sql("ALTER TABLE t ADD PARTITION odd VALUES LESS THAN (5) DISTRIBUTED BY HASH(k) BUCKETS 5")
    sql("INSERT INTO t SELECT 4, number FROM numbers(1000)")
    assert sql(query) == [(25000,)]
    assert sql("SELECT count(*), min(n) FROM (SELECT count(*) AS n FROM t GROUP BY k) c") == [(1000, 5)]


def test_scattered_rows_keep_their_order_in_a_unique_table(sql, tmp_path):
    sql("CREATE TABLE t (k INT, v INT, s STRING) UNIQUE KEY(k) AUTO PARTITION BY LIST(k) () "
        "DISTRIBUTED BY HASH(k) BUCKETS 1")
    (tmp_path / "rows").write_text("".join(f"{i % 20}\t{i}\ttoo long to be inline {i}\n" for i in range(300_000)))
    sql(f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE t")
    assert sql("SELECT v, s FROM t ORDER BY k") == [
        (i, f"too long to be inline {i}") for i in range(299_980, 300_000)]


def test_a_row_with_no_partition_is_filtered(sql, tmp_path):
    sql("CREATE TABLE t (k INT) PARTITION BY RANGE(k) (FROM (0) TO (8) INTERVAL 4)")
    (tmp_path / "rows").write_text("".join(f"{k}\n" for k in [*range(9), "x"]))
    load = f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE t {{}} PROPERTIES ('max_filter_ratio' = '{{}}')"
    with pytest.raises(pymysql.Error, match=r"no partition for this tuple: \(k\) = \('8'\)"):
        sql("INSERT INTO t SELECT number FROM numbers(9)")
    with pytest.raises(pymysql.Error, match=r"too many filtered rows \(2 of 10"):
        sql(load.format("", 0.15))
    sql(load.format("", 0.2))
    sql(load.format("PARTITION (p_4_8)", 0.6))
    assert sql("SELECT count(*), sum(k) FROM t") == [(12, 50)]


def test_a_stream_load_reports_rows_outside_its_partitions(cluster, database, sql):
    sql("CREATE TABLE t (k INT) PARTITION BY RANGE(k) (FROM (0) TO (8) INTERVAL 4)")
    for ratio, status in [(0, "Fail"), (0.7, "Success")]:
        reply = stream_load(cluster, f"{database}.t", "1\n5\n9\n", {"partitions": "p_4_8", "max_filter_ratio": ratio})
        assert (reply["Status"], reply["NumberFilteredRows"], "ErrorURL" in reply) == (status, 2, True)
    assert sql("SELECT k FROM t") == [(5,)]


def test_concurrent_writers_make_each_partition_once(cluster, database, sql):
    sql("CREATE TABLE t (d DATE NOT NULL, k INT) UNIQUE KEY(d) AUTO PARTITION BY RANGE(date_trunc(d, 'week')) () "
        "DISTRIBUTED BY HASH(d) BUCKETS 2")
    insert = f"INSERT INTO {database}.t SELECT date_add('2024-01-01', INTERVAL number DAY), {{}} FROM numbers(70)"
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(cluster.sql, map(insert.format, range(6))))
    assert len(names(sql)) == 10
    assert sql("SELECT count(*), count(DISTINCT k) FROM t") == [(70, 1)]


def test_readers_see_an_overwrite_whole(cluster, database, sql):
    sql("CREATE TABLE t (k INT, v INT) PARTITION BY RANGE(k) (FROM (0) TO (100) INTERVAL 25) "
        "DISTRIBUTED BY HASH(k) BUCKETS 2")
    sql("INSERT INTO t SELECT number, 0 FROM numbers(100)")
    done = threading.Event()

    def overwrite():
        try:
            cluster.sql(*(f"INSERT OVERWRITE TABLE {database}.t SELECT k, v + 1 FROM {database}.t" for _ in range(15)))
        finally:
            done.set()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(overwrite)
        while not done.is_set():
            assert sql("SELECT count(*), count(DISTINCT v) FROM t") == [(100, 1)]
        writing.result()
    assert sql("SELECT min(v) FROM t") == [(15,)]


DUMP = """CREATE TABLE `t` (
  `d` date NULL,
  `k` int NULL
) ENGINE=OLAP
DUPLICATE KEY(`d`, `k`)
PARTITION BY RANGE(`d`)
(PARTITION p0 VALUES [('0000-01-01'), ('2001-01-01')),
PARTITION p2001 VALUES [('2001-01-01'), ('2002-01-01')),
PARTITION p2002 VALUES [('2002-01-01'), ('2003-01-01')))
DISTRIBUTED BY HASH(`k`) BUCKETS 3
PROPERTIES (
"replication_allocation" = "tag.location.default: 1",
"dynamic_partition.enable" = "true",
"dynamic_partition.time_unit" = "YEAR",
"dynamic_partition.time_zone" = "Etc/UTC",
"dynamic_partition.start" = "-2147483648",
"dynamic_partition.end" = "1",
"dynamic_partition.prefix" = "p",
"dynamic_partition.replication_allocation" = "tag.location.default: 2",
"dynamic_partition.buckets" = "2",
"dynamic_partition.create_history_partition" = "false",
"dynamic_partition.history_partition_num" = "-1",
"dynamic_partition.hot_partition_num" = "0",
"dynamic_partition.reserved_history_periods" = "NULL",
"dynamic_partition.storage_policy" = "",
"storage_medium" = "hdd"
);"""


def test_dynamic_partitions_follow_their_rule(cluster, sql):
    one, two = ("0", "0") if cluster.default_store else ("1", "2")  # replicas
    sql(DUMP)
    year = datetime.datetime.now(datetime.timezone.utc).year
    assert [(row[1], row[8], row[9]) for row in sql("SHOW PARTITIONS FROM t")][2:] == [
        ("p2002", "3", one), (f"p{year}", "2", two), (f"p{year + 1}", "2", two)]
    assert sql("SHOW DYNAMIC PARTITION TABLES")[0][:8] == ("t", "true", "YEAR", "-2147483648", "1", "p", "2", two)
    with pytest.raises(pymysql.Error, match="Dynamic Partition Table"):
        sql("ALTER TABLE t DROP PARTITION p0")
    sql("ALTER TABLE t SET ('dynamic_partition.start' = '-2', 'dynamic_partition.create_history_partition' = 'true', "
        "'dynamic_partition.reserved_history_periods' = '[2001-06-01,2001-06-02]')")
    assert names(sql) == ["p2001", *(f"p{year + offset}" for offset in range(-2, 2))]
    sql("ALTER TABLE t SET ('dynamic_partition.enable' = 'false')")
    sql("ALTER TABLE t DROP PARTITION p2001")


@pytest.mark.parametrize("definition", [
    DUMP,
    "CREATE TABLE t (a BIGINT, b DATETIME(3)) PARTITION BY RANGE(a, b) (PARTITION `x y` VALUES LESS THAN (5), "
    "PARTITION q VALUES LESS THAN (5, MAXVALUE) ('replication_num' = '1'), "
    "PARTITION r VALUES [(6, '2024-01-01'), (MAXVALUE)))",
    r"CREATE TABLE t (s STRING) AUTO PARTITION BY LIST(s) (PARTITION a VALUES IN ('it''s \\', NULL), PARTITION b)",
    "CREATE TABLE t (d DATE NOT NULL) PARTITION BY RANGE(date_trunc(d, 'MONTH')) ()",
], ids=["dump", "ranges", "list", "auto"])
def test_a_shown_definition_makes_the_same_table(sql, definition):
    sql(definition)
    [(_, shown)], before = sql("SHOW CREATE TABLE t"), sql("SHOW PARTITIONS FROM t")
    sql("DROP TABLE t FORCE")
    sql(shown)
    assert sql("SHOW CREATE TABLE t") == [("t", shown)]
    name_range_allocation = itemgetter(1, 6, 16)
    assert [*map(name_range_allocation, sql("SHOW PARTITIONS FROM t"))] == [*map(name_range_allocation, before)]


@pytest.mark.local_only("it allocates replicas by partition")
def test_each_partition_is_read_where_it_is_allocated(start_cluster):
    cluster = start_cluster(0)
    [hot] = add_group(cluster, "hot", 1)
    add_group(cluster, "cold", 1)
    cluster.sql("CREATE DATABASE d",
                "CREATE TABLE d.t (k INT) PARTITION BY RANGE(k) (PARTITION old VALUES LESS THAN (10) "
                "('replication_allocation' = 'tag.location.cold:1'), FROM (10) TO (30) INTERVAL 10) "
                "DISTRIBUTED BY HASH(k) BUCKETS 2 PROPERTIES ('replication_allocation' = 'tag.location.hot:1')",
                "INSERT INTO d.t SELECT number FROM numbers(30)")

    def count(user, condition):
        try:
            return cluster.sql(f"SELECT count(*) FROM d.t WHERE {condition}", user=user)[0][0]
        except pymysql.Error as error:
            assert "no queryable replicas" in str(error)
            return None

    assert [count("hot", "k >= 10"), count("hot", "k >= 9"), count("cold", "k < 10"), count("root", "TRUE")] == [
        20, None, 10, 30]
    cluster.sql("ALTER TABLE d.t MODIFY PARTITION p_10_20 SET ('replication_allocation' = 'tag.location.cold:1')",
                "ALTER TABLE d.t SET ('default.replication_allocation' = 'tag.location.cold:1')",
                "ALTER TABLE d.t ADD PARTITION new VALUES LESS THAN (40)")
    wait_for("the move", lambda: count("hot", "k = 15") is None)
    cluster.frontend.kill()
    revive(cluster)
    hot.kill()
    cluster.sql("INSERT INTO d.t VALUES (35)", user="cold")
    assert [count("cold", "k < 20 OR k >= 30"), count("cold", "k = 25")] == [21, None]


def test_the_frontend_applies_dynamic_rules_by_itself(start_cluster):
    cluster = start_cluster(2)
    cluster.sql("CREATE DATABASE d", "USE d", DUMP.replace("-2147483648", "-1"), "RECOVER PARTITION p2002 FROM t")
    cluster.frontend.kill()
    revive(cluster)
    wait_for("the old partition to go", lambda: "p2002" not in names(cluster.sql, "d.t"))
    assert len(names(cluster.sql, "d.t")) == 2


def test_a_small_write_with_no_partition_fails_alone(cluster, database, sql):
    sql("CREATE TABLE t (k INT, v INT) UNIQUE KEY(k) PARTITION BY RANGE(k) (FROM (0) TO (4) INTERVAL 2) "
        "DISTRIBUTED BY HASH(k) BUCKETS 1")

    def write(k):
        for v in range(12):
            cluster.sql(f"INSERT INTO {database}.t VALUES ({k}, {v})")

    with ThreadPoolExecutor(5) as pool:
        writes = [pool.submit(write, k) for k in range(5)]
    assert [bool(each.exception()) for each in writes] == [False] * 4 + [True]
    assert sql("SELECT k, v FROM t PARTITION (p_2_4) ORDER BY k") == [(2, 11), (3, 11)]


@pytest.mark.parametrize("autocommit", [0, 1])
def test_a_few_rows_find_their_partitions_among_many(sql, autocommit):
    sql("CREATE TABLE t (v INT, k INT NOT NULL DEFAULT '77') DUPLICATE KEY(v) "
        "PARTITION BY RANGE(k) (FROM (0) TO (100) INTERVAL 1) DISTRIBUTED BY HASH(v) BUCKETS 2")
    sql(f"SET autocommit = {autocommit}")
    sql("INSERT INTO t (k, v) VALUES (90, 1), (3, 2), (90, 3), (41, 4)")
    sql("INSERT INTO t (v) VALUES (5)")
    with pytest.raises(pymysql.MySQLError, match="no partition for this tuple"):
        sql("INSERT INTO t VALUES (6, 3), (7, 100)")
    sql("COMMIT")
    found = {k: sql(f"SELECT SUM(v) FROM t WHERE k = {k}")[0][0] for k in (3, 41, 77, 90)}
    assert found == {3: 2, 41: 4, 77: 5, 90: 4}

"""UPDATE, DELETE and the loads that do more than replace rows, on real groups of backends."""

import itertools
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
from pymysql.constants import CLIENT

import wire
from groups import add_group, revive, work_counters
from harness.cluster import Cluster, wait_for

KEYS = {"unique": "UNIQUE KEY (k)", "duplicate": "DUPLICATE KEY (k)"}
ALLOCATION = "'replication_allocation' = 'tag.location.pair:1,tag.location.solo:1'"


@pytest.fixture(scope="module")
def running():
    """Each of `pair` has half the shards, so a write there deletes from files that its backend lacks."""
    with Cluster(0) as cluster:
        yield cluster, {"pair": add_group(cluster, "pair", 2), "solo": add_group(cluster, "solo", 1)}


@pytest.fixture
def cluster(running):
    cluster, _ = running
    cluster.sql("DROP DATABASE IF EXISTS d FORCE", f"CREATE DATABASE d PROPERTIES ({ALLOCATION})")
    yield cluster
    cluster.check()


def create(cluster, key, properties=""):
    cluster.sql(f"CREATE TABLE d.t (k INT, v BIGINT, s VARCHAR(20)) {key} "
                f"DISTRIBUTED BY HASH(k) BUCKETS 4 {properties}")


def random_statement(random_, unique):
    """As Bulkhead and SQLite spell it."""
    low = random_.randrange(9000)
    where = random_.choice([
        f"k = {low}", f"k = {low % 20}", f"k BETWEEN {low} AND {low + 300}", f"k % 11 = {low % 11}",
        f"s = 's{low % 40}'", f"v IS NULL AND k > {low}",
        f"k IN (SELECT x.k + 1 FROM t x WHERE x.k % 50 = {low % 50})",
    ])
    kind = random_.choice(["insert"] * 3 + ["update"] * 3 + ["delete", "move", "join"])
    if kind == "insert":
        keys = random_.sample(range(random_.choice((20, 9000))), 15) if low % 4 else range(low, low + 5000)
        rows = ",".join(f"({key},{random_.choice((key, low, 'NULL'))},'s{key % 40}')" for key in keys)
        return f"INSERT INTO t VALUES {rows}", f"INSERT OR REPLACE INTO t VALUES {rows}"
    if kind == "move" and unique:
        moved = f"CREATE TEMP TABLE m AS SELECT k + 3, v, s FROM t WHERE {where}; DELETE FROM t WHERE {where}"
        moved += "; INSERT OR REPLACE INTO t SELECT * FROM m; DROP TABLE m"
        return f"UPDATE t SET k = k + 3 WHERE {where}", moved
    return ({
        "update": f"UPDATE t SET v = {random_.choice(('v + 1', 'NULL', low))}, s = 's{low % 40}' WHERE {where}",
        "delete": f"DELETE FROM t WHERE {where}",
        "move": f"UPDATE t SET k = k + 3 WHERE {where}",
        "join": f"UPDATE t SET v = o.n FROM (SELECT k - k % 4 AS n FROM t WHERE {where}) o WHERE k = o.n",
    }[kind],) * 2


@pytest.mark.parametrize(("model", "seed"), [("unique", 1), ("duplicate", 2)])
def test_random_statements_agree_with_sqlite(cluster, model, seed):
    create(cluster, KEYS[model])
    random_, twin = random.Random(seed), sqlite3.connect(":memory:", isolation_level=None)
    twin.execute(f"CREATE TABLE t (k INT {'PRIMARY KEY' * (model == 'unique')}, v INT, s TEXT)")
    cursors = [cluster.connect(user, "d", client_flag=CLIENT.FOUND_ROWS).cursor() for user in ("pair", "solo")]
    totals = "SELECT count(*), sum(k), sum(v), sum(k * v), count(DISTINCT s) FROM t"
    for _ in range(20):
        cursor, ending = random_.choice(cursors), random_.choice((None, None, "COMMIT", "COMMIT", "ROLLBACK"))
        for side in (cursor, twin) if ending else ():
            side.execute("BEGIN")
        for _ in range(random_.randint(1, 4)):
            ours, theirs = random_statement(random_, model == "unique")
            before, count = twin.total_changes, cursor.execute(ours)
            for statement in theirs.split(";"):
                twin.execute(statement)
            assert ours != theirs or count == twin.total_changes - before, ours
            cursor.execute(totals)
            assert cursor.fetchone() == twin.execute(totals).fetchone(), ours[:200]
        for side in (cursor, twin) if ending else ():
            side.execute(ending)
    everything = "SELECT * FROM t ORDER BY k, v, s"
    for cursor in cursors:
        cursor.execute(everything)
        assert list(cursor.fetchall()) == twin.execute(everything).fetchall()


@pytest.mark.parametrize("sequenced", [False, True])
def test_random_loads_agree_with_a_dictionary(cluster, tmp_path, sequenced):
    """Whole and partial rows and delete signs, with keys that repeat within and between loads."""
    create(cluster, KEYS["unique"], "PROPERTIES ('function_column.sequence_col' = 'v')" * sequenced)
    random_, rows, path = random.Random(3), {}, tmp_path / "rows"
    for number in range(24):
        partial, lines, before = number % 3 == 2, [], dict(rows)
        for line in range(random_.choice((1, 30, 5000))):
            k, v, sign = random_.randrange(1000), random_.randrange(number, number + 20), random_.random() < 0.2
            lines.append(f"{k}\t{v}\t{number}.{line}\t{sign:d}\n")
            _, old_text, old_sign = before.get(k, (0, None, True))
            if not sequenced or v >= rows.get(k, (0,))[0]:
                rows[k] = (v, (None if old_sign else old_text) if partial else f"{number}.{line}", sign)
        path.write_text("".join(lines))
        cluster.sql(f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE d.t (k, v, {'@s' if partial else 's'}, op) "
                    f"PROPERTIES ('merge_type' = 'MERGE', 'delete' = 'op = 1', 'partial_columns' = '{partial}')",
                    user=random_.choice(("pair", "solo")))
        expected = sorted((k, v, s) for k, (v, s, sign) in rows.items() if not sign)
        assert list(cluster.sql("SELECT * FROM d.t ORDER BY k", user="pair")) == expected


def test_a_load_that_deletes_needs_only_keys_and_another_field_may_be_the_sequence(cluster, tmp_path):
    cluster.sql("CREATE TABLE d.t (k INT, v INT NOT NULL) UNIQUE KEY (k) "
                "PROPERTIES ('function_column.sequence_type' = 'int')")

    def load(text, fields, **properties):
        (tmp_path / "rows").write_text(text)
        listed = "".join(f", '{key}' = '{value}'" for key, value in properties.items())
        cluster.sql(f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE d.t FIELDS TERMINATED BY ',' ({fields}) "
                    f"PROPERTIES ('function_column.sequence_col' = 'at'{listed})")
        return sorted(cluster.sql("SELECT * FROM d.t"))

    assert load("1,10,5\n1,11,4\n2,20,5\n3,30,5\n", "k, v, at") == [(1, 10), (2, 20), (3, 30)]
    assert load("1,4\n2,6\n", "k, at", merge_type="DELETE") == [(1, 10), (3, 30)]
    assert load("4,\\N,6\n", "k, v, at", merge_type="DELETE") == [(1, 10), (3, 30)]
    assert load("2,21,5,0\n3,0,5,1\n", "k, v, at", hidden_columns="__DORIS_DELETE_SIGN__") == [(1, 10)]
    with pytest.raises(pymysql.MySQLError, match="DELETE ON clause"):
        load("1,1,9\n", "k, v, at", merge_type="MERGE")


@pytest.mark.parametrize("model", KEYS)
def test_concurrent_increments_are_all_kept_while_files_are_merged(cluster, model):
    create(cluster, KEYS[model])
    cluster.sql("INSERT INTO d.t SELECT number, 0, '' FROM numbers(20000)")

    def work(number):
        with cluster.connect(("pair", "solo")[number % 2], "d").cursor() as cursor:
            for turn in range(4):
                assert cursor.execute("UPDATE t SET v = v + 1 WHERE k = 0") == 1
                assert cursor.execute(f"UPDATE t SET v = v + 1 WHERE k IN (1, {turn + 2})") == 2
                cursor.execute(f"INSERT INTO t VALUES ({-1 - number * 8 - turn}, 0, '')")
                assert cursor.execute(f"DELETE FROM t WHERE k = {-1 - number * 8 - turn}") == 1

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    for user in ("pair", "solo"):
        assert list(cluster.sql("SELECT v FROM d.t WHERE v > 0 ORDER BY k", user=user)) == [(64,)] * 2 + [(16,)] * 4
        assert list(cluster.sql("SELECT count(*) FROM d.t", user=user)) == [(20000,)]


def test_steady_updates_do_not_starve_the_merge_of_a_table_without_keys(cluster):
    create(cluster, KEYS["duplicate"])
    cluster.sql("INSERT INTO d.t SELECT number, 0, left(md5(number), 20) FROM numbers(200000)", user="solo")
    done = threading.Event()

    def stored_bytes():
        return sum(int(row["LocalDataSize"]) + int(row["RemoteDataSize"])
                   for row in cluster.sql("SHOW TABLETS FROM d.t", named=True))

    def update(first):
        with cluster.connect("solo", "d").cursor() as cursor:
            keys = itertools.takewhile(lambda _: not done.is_set(), itertools.count(first, 4))
            return sum(cursor.execute(f"UPDATE t SET v = v + 1 WHERE k = {key % 1000 * 100}") for key in keys)

    before = stored_bytes()
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(update, range(4))
        try:
            cluster.sql("DELETE FROM d.t WHERE k % 100 > 0", user="solo")
            wait_for("the space of the deleted rows", lambda: stored_bytes() < before / 10)
        finally:
            done.set()
    assert list(cluster.sql("SELECT count(*), sum(v) FROM d.t", user="pair")) == [(2000, sum(counts))]


@pytest.mark.local_only("it counts the files that replicas receive")
@pytest.mark.parametrize("model", KEYS)
def test_other_groups_only_receive_files_which_survive_a_restart(running, cluster, model):
    _, nodes = running
    create(cluster, KEYS[model])
    cluster.sql("INSERT INTO d.t SELECT number, 0, '' FROM numbers(50000)", user="solo")
    before = work_counters(cluster, nodes["pair"])
    cluster.sql("UPDATE d.t SET v = 1 WHERE k % 100 = 0", "DELETE FROM d.t WHERE k % 100 = 1", user="solo")
    for node, after in work_counters(cluster, nodes["pair"]).items():
        assert {name for name in after if after[name] != before[node][name]} == {"FilesReceived"}
    for node in cluster.nodes():
        node.kill()
    revive(cluster)
    assert list(cluster.sql("SELECT count(*), sum(v) FROM d.t", user="pair")) == [(49500, 500)]


def test_counts_and_info_are_those_of_mysql(cluster):
    create(cluster, KEYS["unique"])
    cluster.sql("INSERT INTO d.t VALUES (1, 1, ''), (2, 2, '')")
    with cluster.connect(database="d") as connection:
        assert connection.query("UPDATE t SET v = 2") == 1
        assert b"Rows matched: 2  Changed: 1  Warnings: 0" in connection._result.message
    with wire.Wire(cluster) as client:
        client.login()
        statement, columns, parameters = client.prepare("UPDATE d.t SET v = ? WHERE k = ?")
        assert (columns, parameters) == (0, 2)
        client.execute(statement, (1, b"\7"), (1, b"\2"))
    assert "WRITE d.t" in str(cluster.sql("EXPLAIN DELETE FROM d.t WHERE k = 1"))
    assert sorted(cluster.sql("SELECT k, v FROM d.t")) == [(1, 2), (2, 7)]


@pytest.mark.parametrize("granted", ["SELECT_PRIV", "LOAD_PRIV"])
def test_changing_rows_needs_the_rights_to_load_and_to_read(cluster, granted):
    create(cluster, KEYS["unique"])
    user = f"only_{granted}"
    cluster.sql(f"CREATE USER {user} IDENTIFIED BY '{cluster.password}'", f"GRANT {granted} ON d.t TO {user}",
                f"SET PROPERTY FOR '{user}' 'resource_tags.location' = 'solo'")
    for statement in ("UPDATE d.t SET v = 1", "DELETE FROM d.t WHERE v = 1",
                      "INSERT INTO d.t VALUES (1, 1, '') ON DUPLICATE KEY UPDATE v = s"):
        with pytest.raises(pymysql.MySQLError) as refusal:
            cluster.sql(statement, user=user)
        assert refusal.value.args[0] == 1142

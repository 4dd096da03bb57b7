"""AGGREGATE KEY tables under every kind of write, concurrent loaders and merges."""

import random
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import add_group, revive, work_counters
from harness.cluster import wait_for
from harness.stream_load import Call, stream_load

COLUMNS = "total BIGINT SUM, low INT MIN, high INT MAX, latest INT REPLACE, known INT REPLACE_IF_NOT_NULL"
FOLDS = [lambda a, b: a + b, min, max, None, lambda _, b: b]


def fold(model, key, value):
    """Every value column is given `value`."""
    model[key] = tuple(value if combine is None or old is None else old if value is None else combine(old, value)
                       for combine, old in zip(FOLDS, model.get(key, [None] * len(FOLDS)), strict=True))


def lines(rows):
    return "".join("\t".join("\\N" if cell is None else str(cell) for cell in (key, *[value] * 5)) + "\n"
                   for key, value in rows)


def insert(cluster, table, rows, user="root"):
    cells = ",".join(repr((key, *[value] * 5)).replace("None", "NULL") for key, value in rows)
    with cluster.connect(user) as connection, connection.cursor() as cursor:
        return cursor.execute(f"INSERT INTO {table} VALUES {cells}")


def stream(cluster, table, rows, user="root"):
    reply = stream_load(cluster, table, lines(rows), user=user)
    assert reply["Status"] == "Success", reply
    return reply["NumberLoadedRows"]


def contents(cluster, table, user="root"):
    rows = cluster.sql(f"SELECT * FROM {table}", user=user)
    found = {row[0]: tuple(row[1:]) for row in rows}
    assert len(found) == len(rows), "a key is there twice"
    return found


@pytest.mark.parametrize(("seed", "key_type", "spell"), [(1, "INT", int), (2, "VARCHAR(40)", "key-{:020}".format)])
def test_concurrent_loaders_lose_nothing_across_merges(start_cluster, seed, key_type, spell):
    """All write the shared keys, NULL among them. Each also has keys of its own, for which the order is known.
    Group c has no replica."""
    writers, tags = 4, ("a", "b", "c")
    cluster = start_cluster(0)
    for tag in tags:
        add_group(cluster, tag, 2 if tag == "a" else 1)
    cluster.sql("CREATE DATABASE d", f"CREATE TABLE d.t (k {key_type}, {COLUMNS}) DISTRIBUTED BY HASH(k) BUCKETS 2 "
                "PROPERTIES ('replication_allocation' = 'tag.location.a:1,tag.location.b:1')")
    shared = [None, *map(spell, range(-20, 0))]

    def write(number):
        random_, written = random.Random(seed * 100 + number), []
        own = [spell(key) for key in range(number, 2000, writers)]
        for _ in range(12):
            rows = [(random_.choice(random_.choice((shared, own, own))),
                     random_.choice((None, random_.randrange(-99, 99))))
                    for _ in range(random_.choice((1, 1, 5, 50, 1500)))]
            assert random_.choice((insert, stream))(cluster, "d.t", rows, random_.choice(tags)) == len(rows)
            written += rows
        return written

    model = {}
    with ThreadPoolExecutor(writers) as pool:
        for rows in pool.map(write, range(writers)):
            for key, value in rows:
                fold(model, key, value)

    def settled(rows):
        return {key: values[:3] if key in shared else values for key, values in rows.items()}

    wait_for("a merge", lambda: any(int(tablet["VersionCount"]) < int(tablet["Version"]) / 2
                                    for tablet in cluster.sql("SHOW TABLETS FROM d.t", named=True)))
    if not cluster.default_store:  # any group reads a shared table
        with pytest.raises(pymysql.MySQLError, match="no queryable replicas"):
            cluster.sql("INSERT INTO d.t SELECT * FROM d.t", user="c")
    for tag in ("a", "b"):
        assert settled(contents(cluster, "d.t", tag)) == settled(model)


@pytest.fixture
def table(cluster, database):
    cluster.sql(f"CREATE TABLE {database}.t (k INT, {COLUMNS}) DISTRIBUTED BY HASH(k) BUCKETS 2")
    return f"{database}.t"


def test_a_long_file_keeps_its_order(cluster, table, tmp_path):
    rows, model = [(n % 1000, n if n % 7 else None) for n in range(150_000)], {}
    for key, value in rows:
        fold(model, key, value)
    (tmp_path / "rows").write_text(lines(rows))
    with cluster.connect(local_infile=True) as connection, connection.cursor() as cursor:
        assert cursor.execute(f"LOAD DATA LOCAL INFILE '{tmp_path / 'rows'}' INTO TABLE {table}") == len(rows)
    assert contents(cluster, table) == model


def test_an_overflow_fails_only_its_load(cluster, table):
    stream_load(cluster, table, f"1\t{2**63 - 2}\n", {"columns": "k,total"})
    reply = stream_load(cluster, table, "2\t1\n1\t1\n1\t1\n", {"columns": "k,total"})
    assert reply["Status"] == "Fail"
    assert "total" in reply["Message"]
    stream_load(cluster, table, "1\t1\n", {"columns": "k,total", "group_commit": "sync_mode"})
    assert contents(cluster, table) == {1: (2**63 - 1, None, None, None, None)}


@pytest.mark.parametrize("key_type", ["INT", "VARCHAR(9)"])
def test_a_small_write_reads_little_of_a_large_table(cluster, database, key_type):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k {key_type}, {COLUMNS}) DISTRIBUTED BY HASH(k) BUCKETS 2")

    def scanned():
        return sum(int(counters["RowsScanned"]) for counters in work_counters(cluster, cluster.backends).values())

    cluster.sql(f"INSERT INTO {table} (k, total) SELECT number, 1 FROM numbers('number' = '500000')")
    before = scanned()
    for write in (insert, stream):
        write(cluster, table, [(1, 1), (99_999, 1)])
    assert 0 < scanned() - before < 50_000
    stream(cluster, table, [(None, 1), (1, 1)])
    stream(cluster, table, [(None, 1), (2, 1)])
    assert cluster.sql(f"SELECT count(*), max(total), sum(total = 2) FROM {table}")[0] == (500_001, 4, 2)


def test_rows_without_a_partition_are_counted_as_they_were_sent(cluster, database):
    cluster.sql(f"CREATE TABLE {database}.t (k INT, {COLUMNS}) "
                "PARTITION BY RANGE (k) (PARTITION p VALUES LESS THAN (10))")
    reply = stream_load(cluster, f"{database}.t", lines([(1, 1)] * 5 + [(10, 1)] * 3), {"max_filter_ratio": 0.5})
    assert (reply["NumberLoadedRows"], reply["NumberFilteredRows"]) == (5, 3)


def test_a_transaction_adds_to_its_own_writes(cluster, table):
    add, total = f"INSERT INTO {table} (k, total) VALUES (1, 1)", f"SELECT total FROM {table} WHERE k = 1"
    with cluster.connect() as connection, connection.cursor() as cursor, ThreadPoolExecutor(1) as pool:
        for statement in (add, "BEGIN", add, "ROLLBACK", "BEGIN", add, add, total):
            cursor.execute(statement)
        assert cursor.fetchall() == ((3,),)
        assert cluster.sql(total)[0] == (1,)
        insert(cluster, table, [(2, 1)])  # another key is not locked
        waiting = pool.submit(stream, cluster, table, [(1, 10)])
        cursor.execute("COMMIT")
        waiting.result()
    assert cluster.sql(total)[0] == (13,)


def test_a_prepared_load_is_added_once(start_cluster):
    cluster, table = start_cluster(1), "d.t"
    cluster.sql("CREATE DATABASE d", f"CREATE TABLE {table} (k INT, {COLUMNS})")
    reply = stream_load(cluster, table, lines([(1, 1)]), {"two_phase_commit": "true"})
    cluster.frontend.kill()
    revive(cluster)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(insert, cluster, table, [(1, 10)])
        headers = {"txn_id": reply["TxnId"], "txn_operation": "commit"}
        assert Call(cluster, "/api/d/_stream_load_2pc", 0, headers).reply()["status"] == "Success"
        waiting.result()
    assert contents(cluster, table) == {1: (11, 1, 10, 10, 10)}


def test_show_create_table_makes_the_same_table(cluster, database, table):
    [(_, created)] = cluster.sql(f"SHOW CREATE TABLE {table}")
    assert "`total` bigint SUM NULL" in created
    assert "AGGREGATE KEY(`k`)" in created
    cluster.sql(f"CREATE TABLE {database}.twin LIKE {table}", f"DROP TABLE {table}", f"USE {database}", created)
    assert cluster.sql(f"SHOW CREATE TABLE {table}")[0][1] == created
    assert cluster.sql(f"SHOW CREATE TABLE {database}.twin")[0][1] == created.replace("`t`", "`twin`")

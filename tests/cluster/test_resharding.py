"""Moving a table to another group or vault, and resharding it, while it is read and written."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pymysql
import pytest

from groups import add_group, create_table, fill, holds_exactly, load_in_progress, revive, segment_files, work_counters
from harness.cluster import Cluster, wait_for
from harness.object_store import directory_vault
from harness.stream_load import Call, stream_load
from harness.threads import alongside

ROWS = 20_000
WRITERS = 3
STEP_BYTES = 16 << 20  # for each new shard
SHAPES = {
    "duplicate": "v BIGINT) DUPLICATE KEY (k, j)",
    "unique": "v BIGINT) UNIQUE KEY (k, j)",
    "aggregate": "v BIGINT SUM) AGGREGATE KEY (k, j)",
    "sequenced": "v BIGINT) UNIQUE KEY (k, j)",
    "partitioned": "v BIGINT) UNIQUE KEY (k, j) AUTO PARTITION BY LIST (j) ()",
}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Cluster(3) as cluster:
        cluster.vaults = {name: tmp_path_factory.mktemp(name) for name in ("v", "w")}
        cluster.sql(*(directory_vault(name, path) for name, path in cluster.vaults.items()))
        yield cluster


@pytest.fixture
def three(started):
    started.sql("CREATE DATABASE d")
    yield started
    revive(started)
    started.sql("DROP DATABASE d FORCE")


def shard_count(cluster, name="t"):
    [count] = {int(row["Buckets"]) for row in cluster.sql(f"SHOW PARTITIONS FROM d.{name}", named=True)}
    return count


def moves(cluster):
    return cluster.sql("SHOW TABLE MOVES FROM d", named=True)


def await_transaction_wait(cluster):
    wait_for("a wait", lambda: [row for row in moves(cluster) if row["State"] == "WAITING_TXN"])


class Writer:
    """Changes the keys that are its own, and knows what they should hold."""

    def __init__(self, cluster, shape, number):
        self.cluster, self.shape, self.number = cluster, shape, number
        self.random = random.Random(number)
        self.rows = dict.fromkeys(range(number, ROWS, WRITERS), 1)
        self.fresh = itertools.count(ROWS * WRITERS + number, WRITERS)
        self.values = itertools.count(2)
        self.cursor = cluster.connect(database="d").cursor()

    def new_row(self):
        old = self.shape != "duplicate" and self.random.random() < 0.7
        k, v = self.old_key() if old else next(self.fresh), next(self.values)
        self.rows[k] = v + (self.rows.get(k, 0) if self.shape == "aggregate" else 0)
        return k, k // 10_000, v

    def old_key(self):
        return self.random.randrange(self.number, ROWS, WRITERS)

    def insert(self):
        self.cursor.execute("INSERT INTO t VALUES (%s, %s, %s)", self.new_row())

    def update(self):
        k, v = self.old_key(), next(self.values)
        if self.shape not in ("aggregate", "sequenced"):
            assert self.cursor.execute("UPDATE t SET v = %s WHERE k = %s", (v, k)) == (k in self.rows)
            self.rows.update({k: v} if k in self.rows else {})

    def delete(self):
        k = self.old_key()
        assert self.cursor.execute("DELETE FROM t WHERE k = %s", (k,)) == (self.rows.pop(k, None) is not None)

    def transaction(self):
        self.cursor.execute("BEGIN")
        for change in (self.insert, self.delete, self.insert):
            change()
        self.cursor.execute("COMMIT")

    def stream(self):
        body = "".join("{}\t{}\t{}\n".format(*self.new_row()) for _ in range(5))
        assert stream_load(self.cluster, "d.t", body)["Status"] == "Success"

    def read(self):
        self.cursor.execute(f"SELECT count(*), sum(k), sum(v) FROM t WHERE k % {WRITERS} = {self.number}")
        assert self.cursor.fetchone() == (len(self.rows), sum(self.rows), sum(self.rows.values()))
        k = self.old_key()
        self.cursor.execute("SELECT v FROM t WHERE k = %s AND j = %s", (k, k // 10_000))
        assert list(self.cursor.fetchall()) == ([(self.rows[k],)] if k in self.rows else [])

    def run(self, stop):
        actions = [self.insert, self.update, self.delete, self.transaction, self.stream, self.read]
        with self.cursor.connection:  # so that one that fails leaves the others no locks to wait for
            while not stop.is_set():
                self.random.choice(actions)()
            self.read()


@pytest.mark.parametrize("shape", SHAPES)
def test_no_read_or_write_fails_or_goes_wrong_while_a_table_is_resharded_or_moved(three, shape):
    sequence = ", 'function_column.sequence_col' = 'v'" if shape == "sequenced" else ""
    three.sql(f"CREATE TABLE d.t (k BIGINT NOT NULL, j INT NOT NULL, {SHAPES[shape]} DISTRIBUTED BY HASH (k) BUCKETS 2 "
              f"PROPERTIES ('replication_num' = '2'{sequence})",
              f"INSERT INTO d.t SELECT number, number DIV 10000, 1 FROM numbers('number' = '{ROWS}')",
              "CREATE TABLE GROUP d.g PROPERTIES ('shard_count' = '3', 'replication_num' = '1')")
    stop = threading.Event()
    with alongside(stop, [partial(Writer(three, shape, number).run, stop) for number in range(WRITERS)]):
        for change, count in [("DISTRIBUTED BY HASH (j, k) BUCKETS 5", 5), ("SET ('table_group' = 'g')", 3),
                              ("DISTRIBUTED BY HASH (k) BUCKETS 4 PROPERTIES ('table_group' = '')", 4),
                              ("SET ('storage_vault_name' = 'v')", 4), ("DISTRIBUTED BY HASH (k) BUCKETS 2", 2),
                              ("SET ('storage_vault_name' = 'w')", 2), ("SET ('storage_vault_name' = '')", 2)]:
            three.sql(f"ALTER TABLE d.t {change}")
            assert shard_count(three) == count
    assert not moves(three)


@pytest.mark.parametrize("model", ["DUPLICATE", "UNIQUE"])
def test_rows_may_be_deleted_between_the_steps_of_a_large_copy(three, model):
    count = 520_000
    noise = ", ".join(f"rand() AS {name}" for name in "abcdef")
    three.sql(f"CREATE TABLE d.t {model} KEY (k) DISTRIBUTED BY HASH (k) BUCKETS 6 "
              f"PROPERTIES ('replication_num' = '1') AS SELECT number AS k, {noise} FROM numbers('number' = '{count}')")
    assert three.sql("SHOW TABLE STATUS FROM d", named=True)[0]["Data_length"] > 1.2 * STEP_BYTES
    with ThreadPoolExecutor() as pool:
        change = pool.submit(three.sql, "ALTER TABLE d.t DISTRIBUTED BY HASH (k) BUCKETS 1")
        while not change.done():
            count -= 1
            three.sql(f"DELETE FROM d.t WHERE k = {count}")
        change.result()
    assert shard_count(three) == 1 and holds_exactly(three, "t", count)


def test_the_switch_waits_for_writes_under_way_and_holds_up_no_other(three, tmp_path):
    create_table(three, "t", {"default": 2}, buckets=2)
    prepared = stream_load(three, "d.t", b"0\t0\n", {"two_phase_commit": "true"})
    with three.connect() as connection, ThreadPoolExecutor() as pool:
        connection.cursor().execute("BEGIN")
        connection.cursor().execute("INSERT INTO d.t VALUES (1, 1)")
        with load_in_progress(three, tmp_path) as load:
            change = pool.submit(three.sql, "ALTER TABLE d.t DISTRIBUTED BY HASH (k) BUCKETS 3")
            await_transaction_wait(three)
            fill(three, "t", 2, 98)
            with pytest.raises(pymysql.Error, match="being resharded"):
                three.sql("ALTER TABLE d.t SET ('colocate_with' = 'g')")
        load.result()
        connection.commit()
        assert not change.done()
        verdict = {"txn_id": prepared["TxnId"], "txn_operation": "commit"}
        assert Call(three, "/api/d/_stream_load_2pc", 0, verdict).reply()["status"] == "Success"
        change.result()
    assert three.sql("SELECT count(*) FROM d.t WHERE k < 0") == [(99_999,)]
    three.sql("DELETE FROM d.t WHERE k < 0")
    assert shard_count(three) == 3 and holds_exactly(three, "t", 100)


@pytest.mark.parametrize("properties", ["", "PROPERTIES ('storage_vault_name' = 'v')"])
def test_resharding_follows_partitions_and_outlives_a_backend(three, properties):
    three.sql("CREATE TABLE d.t (k BIGINT NOT NULL, v BIGINT) UNIQUE KEY (k) PARTITION BY RANGE (k) "
              "(FROM (0) TO (3000) INTERVAL 1000) DISTRIBUTED BY HASH (k) BUCKETS 2")
    fill(three, "t", 0, 3000)
    with three.connect() as connection, ThreadPoolExecutor() as pool:
        connection.cursor().execute("BEGIN")
        connection.cursor().execute("INSERT INTO d.t VALUES (0, 1)")
        change = pool.submit(three.sql, f"ALTER TABLE d.t DISTRIBUTED BY HASH (k) BUCKETS 3 {properties}")
        await_transaction_wait(three)
        three.backends[0].kill()
        three.sql("TRUNCATE TABLE d.t PARTITION (p_1000_2000)", "ALTER TABLE d.t DROP PARTITION p_2000_3000",
                  "ALTER TABLE d.t ADD PARTITION rest VALUES LESS THAN MAXVALUE")
        fill(three, "t", 500, 4500)
        connection.commit()
        change.result()
    assert shard_count(three) == 3 and holds_exactly(three, "t", 5000)


def kill_statement(cluster):
    [row] = [row for row in cluster.sql("SHOW FULL PROCESSLIST", named=True) if (row["Info"] or "").startswith("ALTER")]
    cluster.sql(f"KILL QUERY {row['Id']}")


def crash(cluster):
    cluster.frontend.kill()
    revive(cluster)


def stop(cluster):
    cluster.frontend.stop()
    revive(cluster)


@pytest.mark.parametrize("interrupt", [kill_statement, crash, stop])
def test_an_interrupted_resharding_leaves_the_table_and_no_files(three, interrupt):
    wait_for("no files", lambda: not any(segment_files(node) for node in three.backends))
    create_table(three, "t", {"default": 3}, buckets=2)
    fill(three, "t", 0, 1000)
    three.sql("CREATE TABLE GROUP d.g SHARDS 3")
    before = [segment_files(node) for node in three.backends]
    with three.connect() as connection, ThreadPoolExecutor() as pool:
        connection.cursor().execute("BEGIN")
        connection.cursor().execute("INSERT INTO d.t VALUES (-1, 1)")
        change = pool.submit(three.sql, "ALTER TABLE d.t SET ('table_group' = 'g')")
        await_transaction_wait(three)
        assert [(row["TableGroup"], row["RowsDone"], row["Progress"]) for row in moves(three)] == [("g", 1000, "100%")]
        interrupt(three)
        assert isinstance(change.exception(), pymysql.Error)
    assert shard_count(three) == 2 and holds_exactly(three, "t", 1000) and not moves(three)
    wait_for("the copy's deletion", lambda: [segment_files(node) for node in three.backends] == before)
    three.sql("ALTER TABLE d.t SET ('table_group' = 'g')")
    assert shard_count(three) == 3 and holds_exactly(three, "t", 1000)


def has_objects(cluster, vault):
    return any(path.is_file() for path in cluster.vaults[vault].rglob("*"))


def test_a_move_between_vaults_and_disks_frees_what_it_leaves(three):
    def partitions():
        rows = three.sql("SHOW PARTITIONS FROM d.t", named=True)
        return [(row["Buckets"], row["ReplicationNum"], row["RemoteStoragePolicy"]) for row in rows]

    def keys_are_in_their_shards():
        return all(three.sql(f"SELECT COUNT(*) FROM d.t WHERE k = {k}") == [(1,)] for k in range(490, 510))

    three.sql("CREATE TABLE d.t (k BIGINT NOT NULL, v BIGINT) PARTITION BY RANGE (k) "
              "(PARTITION p VALUES LESS THAN (500)) DISTRIBUTED BY HASH (k) BUCKETS 2",
              "ALTER TABLE d.t ADD PARTITION q VALUES LESS THAN (1000) DISTRIBUTED BY HASH (k) BUCKETS 5")
    fill(three, "t", 0, 1000)
    with three.connect() as connection, ThreadPoolExecutor() as pool:
        connection.cursor().execute("BEGIN")
        connection.cursor().execute("INSERT INTO d.t VALUES (-1, 1)")
        change = pool.submit(three.sql, "ALTER TABLE d.t SET ('storage_vault_name' = 'w')")
        await_transaction_wait(three)
        assert moves(three)[0]["Progress"] == "100%" and has_objects(three, "w")
        kill_statement(three)
        assert isinstance(change.exception(), pymysql.Error)
    assert partitions() == [("2", "3", ""), ("5", "3", "")]

    three.sql("ALTER TABLE d.t SET ('storage_vault_name' = 'v')")
    assert partitions() == [("2", "0", "v"), ("5", "0", "v")]
    wait_for("empty disks", lambda: not any(map(segment_files, three.backends)) and not has_objects(three, "w"))
    assert holds_exactly(three, "t", 1000) and keys_are_in_their_shards()
    three.sql("ALTER TABLE d.t MODIFY DISTRIBUTION DISTRIBUTED BY HASH (k) BUCKETS 3",
              "ALTER TABLE d.t SET ('storage_vault_name' = '', 'replication_num' = '2')")
    assert partitions() == [("2", "2", ""), ("5", "2", "")]
    wait_for("an empty vault", lambda: not has_objects(three, "v"))
    assert holds_exactly(three, "t", 1000) and keys_are_in_their_shards()


def test_a_move_there_and_back_keeps_a_dynamic_rules_buckets(three):
    three.sql("CREATE TABLE d.t (day DATE NOT NULL) PARTITION BY RANGE (day) () DISTRIBUTED BY HASH (day) BUCKETS 2 "
              "PROPERTIES ('dynamic_partition.time_unit' = 'YEAR', 'dynamic_partition.end' = '1', "
              "'dynamic_partition.prefix' = 'p', 'dynamic_partition.buckets' = '5')")
    before = three.sql("SHOW CREATE TABLE d.t")
    three.sql("ALTER TABLE d.t SET ('storage_vault_name' = 'v')", "ALTER TABLE d.t SET ('storage_vault_name' = '')")
    assert three.sql("SHOW CREATE TABLE d.t") == before and shard_count(three) == 5


def test_a_move_copies_files_as_they_are_and_resharding_runs_in_the_callers_group():
    with Cluster(0) as cluster:
        a, b = add_group(cluster, "a", 1), add_group(cluster, "b", 2)
        create_table(cluster, "t", {"a": 1}, colocate_with="old")
        create_table(cluster, "u", {"b": 1}, colocate_with="new")
        fill(cluster, "t", 0, 1000, user="a")
        files = segment_files(a[0])
        for change in ["SET", "DISTRIBUTED BY HASH (v) PROPERTIES"]:
            [row] = cluster.sql(f"EXPLAIN ALTER TABLE d.t {change} ('colocate_with' = 'new')", named=True)
            assert row["ReplicasToCopy"] == 4 and row["BytesToMove"] and row["UsersLosingAccess"] == "'a'@'%'"
        cluster.sql("ALTER TABLE d.t SET ('colocate_with' = 'new')")
        wait_for("the move", lambda: holds_exactly(cluster, "t", 1000) and not moves(cluster))
        wait_for("the old copies' deletion", lambda: not segment_files(a[0]))
        assert segment_files(b[0]) | segment_files(b[1]) == files and holds_exactly(cluster, "t", 1000, user="b")
        [group] = cluster.sql("SHOW PROC '/colocation_group'", named=True)
        assert group["GroupName"].endswith("_new") and group["IsStable"] == "true"

        before = work_counters(cluster, a + b)
        cluster.sql("ALTER TABLE d.t DISTRIBUTED BY HASH (v) BUCKETS 2 PROPERTIES ('colocate_with' = '', "
                    "'replication_allocation' = 'tag.location.a: 1, tag.location.b: 1')", user="b")
        after = work_counters(cluster, a + b)
        loaded = [after[node]["RowsLoaded"] - before[node]["RowsLoaded"] for node in a + b]
        assert loaded[0] == 0 and sum(loaded) == 1000 and holds_exactly(cluster, "t", 1000, user="a")


def test_a_move_says_which_backend_it_waits_for(three):
    create_table(three, "t", {"default": 1})
    create_table(three, "u", {"default": 3}, colocate_with="g")
    fill(three, "t", 0, 1000)
    dead = three.backends[0]
    with dead.frozen():
        three.sql("ALTER TABLE d.t SET ('colocate_with' = 'g')")
        dead.kill()
    wait_for("a reason", lambda: moves(three)[0]["Msg"] == f"backend {dead.address} is down")
    assert moves(three)[0]["State"] == "WAITING"
    revive(three)
    wait_for("the move", lambda: not moves(three))
    assert holds_exactly(three, "t", 1000)


def test_a_dump_restores_a_group_with_its_members(three):
    def layout():
        return [(row["ShardCount"], row["Tables"]) for row in three.sql("SHOW TABLE GROUPS FROM d", named=True)]

    three.sql("CREATE TABLE GROUP d.g PROPERTIES ('shard_count' = '6', 'replication_num' = '2')",
              "CREATE TABLE d.t (k BIGINT, v BIGINT) DISTRIBUTED BY HASH (k) PROPERTIES ('table_group' = 'g')",
              "CREATE TABLE d.u (a TEXT) DISTRIBUTED BY RANDOM PROPERTIES ('table_group' = 'g')")
    fill(three, "t", 0, 100)
    before, dump = layout(), three.cli("mysqldump", "--databases", "d").stdout
    for prelude in "", "DROP DATABASE d FORCE;":
        assert three.cli("mysql", script=prelude + dump).returncode == 0
        assert layout() == before and holds_exactly(three, "t", 100)


def test_the_default_shard_count_follows_the_cores_and_an_uneven_one_is_warned_of():
    with Cluster(3, "--threads", "2") as cluster:
        cluster.sql("CREATE DATABASE d PROPERTIES ('replication_num' = '1')", "CREATE TABLE d.t (k INT)")
        assert shard_count(cluster) == 6
        assert not cluster.sql("CREATE TABLE GROUP d.even SHARDS 9", "SHOW WARNINGS")
        [(_, _, warning)] = cluster.sql("CREATE TABLE GROUP d.odd SHARDS 4", "SHOW WARNINGS")
        assert warning == "4 shards cannot be spread evenly over the 3 backends of tag 'default'; 6 could"


def test_groups_are_guarded_by_privileges_on_their_database(three):
    three.sql(f"CREATE USER reader IDENTIFIED BY '{three.password}'", "CREATE TABLE GROUP d.g",
              "CREATE TABLE d.t (k INT) PROPERTIES ('table_group' = 'g')",
              "CREATE TABLE d.secret (k INT) PROPERTIES ('table_group' = 'g')", "GRANT SELECT_PRIV ON d.t TO reader")
    assert [row["Tables"] for row in three.sql("SHOW TABLE GROUPS FROM d", user="reader", named=True)] == ["t"]
    for statement in ["CREATE TABLE GROUP d.h", "CREATE TABLE GROUP __global__h", "DROP TABLE GROUP d.g",
                      "ALTER TABLE GROUP d.g SET ('replication_num' = '1')", "ALTER TABLE d.t SET ('table_group' = '')",
                      "ALTER TABLE d.t DISTRIBUTED BY HASH (k)", "ALTER DATABASE d SET DEFAULT TABLE GROUP g"]:
        with pytest.raises(pymysql.Error, match="denied"):
            three.sql(statement, user="reader")

"""Transactions as several connections see them, and across crashes."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from fuzz import crashes
from groups import add_group, create_table, fill, holds_exactly, revive, segment_files
from harness.cluster import wait_for
from harness.faulty_disk import FaultyCluster
from harness.stream_load import Call, stream_load

IN_TRANSACTION = 1


class Client:
    def __init__(self, cluster, database, **options):
        self.connection = cluster.connect(database=database, **options)

    def __call__(self, *statements):
        with self.connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall())

    def info(self, statement):
        self(statement)
        return self.connection._result.message.decode()  # noqa: SLF001 PyMySQL has no other way to it

    def fails(self, code, *statements):
        with pytest.raises(pymysql.MySQLError) as caught:
            self(*statements)
        assert caught.value.args[0] == code, caught.value


@pytest.fixture
def clients(cluster, database):
    """Three connections to a unique table `u` and a duplicate one `d`, each of one shard and ten rows."""
    made = [Client(cluster, database) for _ in range(3)]
    for name, model in (("u", "UNIQUE"), ("d", "DUPLICATE")):
        made[0](f"CREATE TABLE {name} (k INT, v INT) {model} KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1",
                f"INSERT INTO {name} SELECT number, 0 FROM numbers('number' = '10')")
    yield made
    for client in made:
        with contextlib.suppress(pymysql.MySQLError):
            client.connection.close()


@contextlib.contextmanager
def waiting(client, statement, observer):
    """Runs the statement meanwhile, and gives its future once the server has it."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(client, statement)
        wait_for("the statement", lambda: any(statement in row for row in observer("SHOW FULL PROCESSLIST")))
        yield future


@pytest.mark.also_through_follower
def test_others_see_all_of_it_or_none(clients):
    a, b, _ = clients
    totals = "SELECT (SELECT SUM(v) FROM u), (SELECT SUM(v) FROM d)"
    b("SELECT v FROM u WHERE k = 1")  # so that the next is a key lookup
    assert "'label':'both', 'status':'PREPARE'" in a.info("BEGIN WITH LABEL `both`")
    assert "'label':'both', 'status':'PREPARE'" in a.info("INSERT INTO u VALUES (1, 5)")
    a("UPDATE d SET v = 1")
    assert a.connection.server_status & IN_TRANSACTION
    assert a("SELECT v FROM u WHERE k = 1") == [(5,)] and b(totals) == [(0, 0)]
    b("INSERT INTO u VALUES (2, 100)", "INSERT INTO d VALUES (2, 100)")
    assert a(totals) == [(105, 110)]
    b.fails(1105, "INSERT INTO d WITH LABEL `both` VALUES (0, 0)")
    assert b("SHOW TRANSACTION WHERE LABEL = 'both'")[0][3] == "PREPARE"
    assert "'status':'VISIBLE'" in a.info("COMMIT")
    assert not a.connection.server_status & IN_TRANSACTION
    assert b(totals) == [(105, 110)]
    assert [row[2] for row in b("SHOW LOAD WHERE Label = 'both'")] == ["FINISHED"]


@pytest.mark.parametrize("ending", ["close", "kill", "reset", "timeout"])
@pytest.mark.also_through_follower
def test_an_abandoned_transaction_is_rolled_back(clients, ending):
    a, b, _ = clients
    a(*["SET insert_timeout = 1, query_timeout = 1"] * (ending == "timeout"), "BEGIN WITH LABEL lost",
      "UPDATE u SET v = 1")
    if ending == "close":
        a.connection.close()
    elif ending == "kill":
        b(f"KILL {a.connection.thread_id()}")
    elif ending == "reset":
        a.connection._execute_command(0x1F, b"")  # noqa: SLF001 COM_RESET_CONNECTION
    b("UPDATE u SET v = v + 2")
    assert b("SELECT SUM(v) FROM u") == [(20,)]
    assert b("SHOW TRANSACTION WHERE LABEL = 'lost'")[0][3] == "ABORTED"
    if ending == "timeout":
        a.fails(3024, "COMMIT")


def test_only_writers_of_the_same_keys_wait(clients):
    a, b, c = clients
    a("BEGIN", "UPDATE u SET v = v + 1 WHERE k BETWEEN 3 AND 5", "INSERT INTO u VALUES (8, 8)", "DELETE FROM d")
    b("SET innodb_lock_wait_timeout = 0", "UPDATE u SET v = 7 WHERE k > 6", "DELETE FROM u WHERE k IN (0, 2)",
      "INSERT INTO u VALUES (6, 6)", "INSERT INTO d VALUES (1, 1)")
    for statement in ("UPDATE u SET v = 1 WHERE k = 5", "DELETE FROM u WHERE v = 9", "INSERT INTO u VALUES (4, 4)",
                      "INSERT INTO u SELECT k, v + 1 FROM u WHERE k = 3", "DELETE FROM d WHERE k = 1"):
        b.fails(1205, statement)
    with waiting(c, "UPDATE u SET v = v + 10 WHERE k = 4", b) as update:
        a("COMMIT")
    update.result()
    assert b("SELECT * FROM u ORDER BY k") == [(1, 0), (3, 1), (4, 11), (5, 1), (6, 6), (7, 7), (8, 8), (9, 7)]
    assert b("SELECT * FROM d") == [(1, 1)]


@pytest.mark.also_through_follower
def test_for_update_keeps_rows_as_they_were_read(clients):
    a, b, _ = clients
    for k in (1, 2):
        assert a("BEGIN", f"SELECT v FROM u WHERE k = {k} FOR UPDATE") == [(0,)]
    b("SET innodb_lock_wait_timeout = 0", "UPDATE u SET v = 1 WHERE k = 3")
    b.fails(1205, "UPDATE u SET v = 1 WHERE k = 2")
    a("COMMIT")
    b("UPDATE u SET v = 1 WHERE k = 2")


def test_an_overwrite_from_its_own_table_loses_no_other_write(cluster, database, clients):
    a, b, _ = clients
    with ThreadPoolExecutor(2) as pool:
        appends = pool.submit(a, *["INSERT INTO d VALUES (10, 1)"] * 60)
        updates = pool.submit(b, *["UPDATE d SET v = v + 1 WHERE k = 1"] * 20)
        while not (appends.done() and updates.done()):
            cluster.sql(f"INSERT OVERWRITE TABLE {database}.d SELECT k, SUM(v) FROM {database}.d GROUP BY k")
    assert a("SELECT k, SUM(v) FROM d WHERE v > 0 GROUP BY k ORDER BY k") == [(1, 20), (10, 60)]


@pytest.mark.also_through_follower
def test_a_wait_can_be_killed(clients):
    a, b, c = clients
    a("BEGIN", "DELETE FROM u")
    with waiting(b, "UPDATE u SET v = 1", c) as update:
        c(f"KILL QUERY {b.connection.thread_id()}")
    assert update.exception().args[0] == 1317


@pytest.mark.also_through_follower
def test_a_deadlock_rolls_one_back(clients):
    a, b, c = clients
    a("BEGIN", "UPDATE u SET v = v + 1 WHERE k = 1")
    b("BEGIN", "UPDATE u SET v = v + 1 WHERE k = 2")
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(client, f"UPDATE u SET v = v + 1 WHERE k = {k}", "COMMIT")
                   for client, k in ((a, 2), (b, 1))]
    assert [future.exception().args[0] for future in futures if future.exception()] == [1213]
    a("COMMIT")
    b("COMMIT")
    assert c("SELECT k, v FROM u WHERE v > 0 ORDER BY k") == [(1, 1), (2, 1)]


@pytest.mark.usefixtures("clients")
def test_concurrent_increments_all_count(cluster, database):
    def increment(number):
        client = Client(cluster, database, autocommit=number % 2)
        for _ in range(15):
            client("UPDATE d SET v = v + 1 WHERE k = 1", "UPDATE u SET v = v + 1 WHERE k = 1", "COMMIT")
        client.connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(4)))
    assert cluster.sql(f"SELECT u.v, d.v FROM {database}.u JOIN {database}.d USING (k) WHERE k = 1") == [(60, 60)]


def test_merges_go_on_beneath_it_and_within_it(cluster, database, clients):
    a, b, _ = clients
    a("BEGIN", "DELETE FROM u WHERE k = 1", "UPDATE u SET v = 1 WHERE k = 2", "DELETE FROM d WHERE k < 5")
    for k in range(100, 130):
        b(f"INSERT INTO u VALUES ({k}, 0)", f"INSERT INTO d VALUES ({k}, 0)")

    def files(table):
        return int(cluster.sql(f"SHOW TABLETS FROM {database}.{table}", named=True)[0]["VersionCount"])

    wait_for("a merge", lambda: files("u") < 20)
    for k in range(200, 300):
        a(f"INSERT INTO u VALUES ({k}, 1)", f"INSERT INTO d VALUES ({k}, 1)")
        if k % 10 == 9:
            a(f"DELETE FROM u WHERE k = {k - 1}", f"DELETE FROM d WHERE k = {k - 1}")
    a("COMMIT")
    assert [b(f"SELECT COUNT(*), SUM(v) FROM {table}") for table in "ud"] == [[(129, 91)], [(125, 90)]]
    assert files("u") < 100


def test_deleted_keys_stay_gone_while_others_write_around_them(clients):
    a, b, _ = clients
    a("BEGIN")
    for k in range(10):
        a(f"DELETE FROM u WHERE k = {k}")
        for other in range(3):  # enough for merges, whose files have the deleted keys again
            b(f"INSERT INTO u VALUES ({100 + 3 * k + other}, 0)")
        assert a("SELECT COUNT(*), SUM(k < 10) FROM u") == [(12 + 2 * k, 9 - k)]
    a("COMMIT")
    assert b("SELECT COUNT(*), MIN(k) FROM u") == [(30, 100)]


@pytest.mark.local_only("it moves a replica")
def test_it_follows_replicas_that_move_and_outlives_its_writer(start_cluster):
    cluster = start_cluster(0)
    [old], [new] = add_group(cluster, "a", 1), add_group(cluster, "b", 1)
    cluster.sql("CREATE DATABASE d", """CREATE TABLE d.u (k INT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1
                PROPERTIES ('replication_allocation' = 'tag.location.a: 1')""",
                "INSERT INTO d.u VALUES (1, 1), (2, 2), (3, 3)")
    client = Client(cluster, "d", user="a")
    client("BEGIN", "DELETE FROM u WHERE k = 1", "INSERT INTO u VALUES (2, 20)", "SELECT * FROM u")
    cluster.sql(f"ALTER SYSTEM MODIFY BACKEND '{new.address}' SET ('tag.location' = 'a')",
                f"ALTER SYSTEM MODIFY BACKEND '{old.address}' SET ('tag.location' = 'b')")
    wait_for("the move", lambda: segment_files(new) and len(cluster.sql("SHOW TABLETS FROM d.u")) == 1)
    assert client("SELECT * FROM u ORDER BY k") == [(2, 20), (3, 3)]
    old.kill()
    wait_for("its loss", lambda: not cluster.is_alive(old))
    client("UPDATE u SET v = v + 1", "COMMIT")
    assert cluster.sql("SELECT * FROM d.u ORDER BY k") == [(2, 21), (3, 4)]


def conclude(cluster, operation, **name):
    return Call(cluster, "/api/d/_stream_load_2pc", 0, {"txn_operation": operation, **name}).reply()


def test_prepared_loads_outlast_the_frontend(start_cluster):
    cluster = start_cluster(1)
    cluster.sql("CREATE DATABASE d", "CREATE TABLE d.u (k INT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1")
    for number, label in enumerate(["first", "second", "never"]):
        headers = {"label": label, "two_phase_commit": "true"}
        assert stream_load(cluster, "d.u", f"0\t{number}\n{number + 1}\t0\n", headers)["Status"] == "Success"
    cluster.frontend.kill()
    revive(cluster)
    cluster.sql("INSERT INTO d.u VALUES (0, 9), (1, 9)", "ALTER TABLE d.u ADD COLUMN w INT")
    assert conclude(cluster, "abort", label="never")["status"] == "Success"
    wait_for("its file to go", lambda: len(segment_files(cluster.backends[0])) == 3)
    for label in ("second", "first"):
        assert conclude(cluster, "commit", label=label)["status"] == "Success"
    assert "is already visible" in conclude(cluster, "commit", label="first")["msg"]
    assert cluster.sql("SELECT k, v FROM d.u ORDER BY k") == [(0, 0), (1, 0), (2, 0)]


def test_a_prepared_load_expires(start_cluster):
    cluster = start_cluster(1, frontend_options=("--precommit-timeout-second", 1))
    create_table(cluster, "t", {"default": 1})
    assert stream_load(cluster, "d.t", "1\t1\n", {"label": "late", "two_phase_commit": "true"})["Status"] == "Success"
    wait_for("its file to go", lambda: not segment_files(cluster.backends[0]))
    assert "is already aborted" in conclude(cluster, "commit", label="late")["msg"]
    assert stream_load(cluster, "d.t", "0\t1\n", {"label": "late"})["Status"] == "Success"
    assert holds_exactly(cluster, "t", 1)


def test_a_crash_leaves_no_files_of_open_transactions(start_cluster):
    cluster = start_cluster(1)
    create_table(cluster, "t", {"default": 1}, buckets=1)
    fill(cluster, "t", 0, 10)
    committed = segment_files(cluster.backends[0])
    Client(cluster, "d")("BEGIN", *["INSERT INTO t VALUES (1, 1)"] * 5)
    cluster.frontend.kill()
    revive(cluster)
    wait_for("their deletion", lambda: segment_files(cluster.backends[0]) == committed)


def test_a_live_copy_of_the_catalog_deletes_no_later_load(start_cluster):
    cluster = start_cluster(1)
    create_table(cluster, "t", {"default": 1}, buckets=1)
    fill(cluster, "t", 0, 10)
    [(backup,)] = cluster.sql("ADMIN BACKUP CATALOG")
    fill(cluster, "t", 10, 10)
    files = segment_files(cluster.backends[0])
    cluster.frontend.stop()
    (cluster.frontend.folder / backup).replace(cluster.frontend.folder / "catalog.db")
    revive(cluster)
    warning = "has been restored" if cluster.default_store else "has no record of"  # only backends are listed
    wait_for("a warning", lambda: warning in cluster.frontend.log())
    assert segment_files(cluster.backends[0]) == files


@pytest.mark.parametrize("full", ["backend", "frontend"])
def test_a_full_disk_fails_a_load_whole(full):
    with FaultyCluster(1) as cluster:
        [backend] = cluster.backends
        create_table(cluster, "t", {"default": 1})
        fill(cluster, "t", 0, 100)
        committed, disk = segment_files(backend), cluster.disk(backend if full == "backend" else cluster.frontend)
        trials = [(0, 100), (1000, 400_000), (1_000_000 * (full == "backend"), 400_000)]
        if cluster.default_store and full == "backend":
            del trials[0]  # so few rows go from its memory to the vault
        for room, rows in trials:
            disk.leave_room(room)
            with pytest.raises(pymysql.MySQLError, match=r"No space left|disk is full"):
                cluster.sql(f"INSERT INTO d.t SELECT number, rand() * 1e15 FROM numbers('number' = '{rows}')")
        assert holds_exactly(cluster, "t", 100)
        disk.leave_room(None)
        wait_for("the load's files to go", lambda: segment_files(backend) == committed)
        fill(cluster, "t", 100, 100)
        assert holds_exactly(cluster, "t", 200)


def test_crashes_lose_nothing_and_show_nothing_partial():
    crashes.run(seed=1, kills=12)

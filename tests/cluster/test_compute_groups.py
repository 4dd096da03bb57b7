"""Compute groups: who may use one, how it is chosen, where the work then runs, and warming its caches."""

import contextlib
import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import add_group, create_table, fill, holds_exactly, work_counters
from harness.cluster import Cluster, wait_for
from harness.ensemble import Ensemble
from harness.object_store import directory_vault
from harness.stream_load import stream_load

TAGS = "abcde"
ROWS = 3000
SCAN = "SELECT sum(v) FROM d.shared WHERE k % 2 = 0"


def create_shared(cluster, name, buckets=6, vault="v"):
    cluster.sql(f"CREATE TABLE d.{name} (k BIGINT, v BIGINT) UNIQUE KEY (k) DISTRIBUTED BY HASH (k) BUCKETS {buckets} "
                f"PROPERTIES ('storage_vault_name' = '{vault}', 'disable_auto_compaction' = 'true')")


@pytest.fixture(scope="module")
def five(object_store):
    """Groups a to e of one backend each, with d.local on a and b, and d.shared."""
    with Cluster(0) as cluster:
        cluster.tags = {add_group(cluster, tag, 1, "--threads", "2")[0]: tag for tag in TAGS}
        cluster.root = object_store.new_root()
        cluster.sql(object_store.create_vault("v", cluster.root))
        create_table(cluster, "local", {"a": 1, "b": 1})
        create_shared(cluster, "shared")
        fill(cluster, "local", 0, ROWS, user="a")
        fill(cluster, "shared", 0, ROWS, user="a")
        yield cluster


@pytest.fixture
def guest(five):
    """A user whose resource tag is a, and who is granted b."""
    five.sql(f"CREATE USER guest IDENTIFIED BY '{five.password}'", "GRANT ALL ON *.* TO guest",
             "SET PROPERTY FOR 'guest' 'resource_tags.location' = 'a'", "GRANT USAGE_PRIV ON COMPUTE GROUP b TO guest")
    yield five
    five.sql("DROP USER guest")


@contextlib.contextmanager
def running_only_in(cluster, tags):
    before = work_counters(cluster, cluster.backends)
    yield
    after = work_counters(cluster, cluster.backends)
    assert {cluster.tags[node] for node in cluster.backends
            if any(after[node][name] > before[node][name] for name in ("FragmentsRun", "RowsScanned"))} == set(tags)


def current_group(cursor):
    cursor.execute("SHOW COMPUTE GROUPS WHERE IsCurrent = 'TRUE'")
    return cursor.fetchone()[0]


def owners(cluster, table, group):
    return [row["BackendId"] for row in cluster.sql(f"USE @{group}", f"SHOW TABLETS FROM d.{table}", named=True)]


def test_five_groups_read_one_copy_in_the_bucket(five, object_store):
    objects = object_store.objects(five.root)
    with running_only_in(five, TAGS):
        assert all(holds_exactly(five, "shared", ROWS, user=tag) for tag in TAGS)
    tablets = five.sql("SHOW TABLETS FROM d.shared", named=True)
    assert object_store.objects(five.root) == objects
    stored = sum(int(row["RemoteDataSize"]) for row in tablets)
    assert stored <= sum(objects.values()) < 2 * stored and {row["LocalDataSize"] for row in tablets} == {"0"}


def test_a_choice_governs_every_kind_of_work(guest):
    guest.sql("CREATE TABLE d.sums (k BIGINT, v BIGINT SUM) AGGREGATE KEY (k) PROPERTIES ('storage_vault_name' = 'v', "
              "'disable_auto_compaction' = 'true')")
    lookup = "SELECT v FROM d.shared WHERE k = 7"
    work = [SCAN, lookup, lookup, "SELECT count(*) FROM d.local JOIN d.shared USING (k)",
            "INSERT INTO d.sums VALUES (1, 1)", "INSERT INTO d.sums SELECT k, v FROM d.local",
            "DELETE FROM d.sums WHERE k = 2", "SELECT sum(number) FROM numbers('number' = '200000')"]
    with running_only_in(guest, "a"):
        guest.sql(*work, user="guest")
    with running_only_in(guest, "b"):
        guest.sql("USE @b", *work, user="guest")
        for header in "compute_group", "cloud_cluster":
            assert stream_load(guest, "d.sums", "1\t1\n", {header: "b"}, user="guest")["Status"] == "Success"
        guest.sql("SELECT /*+ SET_VAR(compute_group = 'b') */ sum(v) FROM d.shared", user="guest")
        guest.sql("SET PROPERTY 'default_compute_group' = 'b'", *work, user="guest")
    assert guest.sql("SELECT v FROM d.sums WHERE k = 1") == [(8,)]
    with pytest.raises(pymysql.Error, match="no queryable replicas.*compute group is .*not in that compute group"):
        guest.sql("USE @c", "SELECT sum(v) FROM d.local")


def test_small_writes_of_different_choices_are_not_committed_together(guest):
    create_shared(guest, "small", buckets=1)

    def write(number):
        values = (f"INSERT INTO d.small VALUES ({number * 100 + row}, 0)" for row in range(10))
        guest.sql(f"USE @{'ab'[number % 2]}", *values, user="guest")

    before = work_counters(guest, guest.backends)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    after = work_counters(guest, guest.backends)
    assert [after[node]["RowsLoaded"] - before[node]["RowsLoaded"] for node in guest.backends] == [40, 40, 0, 0, 0]


def test_the_ways_of_choosing(guest):
    for statement, database in [("USE d@b", "d"), ("USE `d@b`", "d"), ("USE internal.d@`b`", "d"), ("USE @b", None),
                                ("SET compute_group = 'b'", None), ("SET cloud_cluster = 'b'", None)]:
        assert guest.sql(statement, "SELECT database(), @@compute_group", user="guest") == [(database, "b")]
    with guest.connect("guest", "d@b") as connection, connection.cursor() as cursor:
        assert current_group(cursor) == "b"
        connection.select_db("d")
        assert current_group(cursor) == "b"
        connection.select_db("@a")
        for target in "d@c", "d@nowhere", "absent@b":
            with pytest.raises(pymysql.Error, match="denied|Unknown database"):
                connection.select_db(target)
        assert current_group(cursor) == "a" and cursor.execute("SELECT * FROM shared LIMIT 1")
    for client, target in itertools.product(("mysql", "mariadb"), ("d@b", "d@`b`")):
        script = f"use {target};\nSELECT database(), @@compute_group;"
        ran = guest.cli(client, "--skip-column-names", script=script, user="guest")
        assert (ran.returncode, ran.stdout) == (0, "d\tb\n"), ran.stderr
    guest.sql("CREATE DATABASE `x@b`")
    assert guest.sql("USE `x@b`", "SELECT database(), @@compute_group", user="guest") == [("x@b", "")]


def test_nothing_reaches_a_group_that_is_not_granted(guest):
    for statement in ["USE @c", "SET compute_group = 'c'", "SET PROPERTY 'default_compute_group' = 'c'",
                      "SELECT /*+ SET_VAR(compute_group = 'c') */ sum(v) FROM d.shared",
                      "GRANT USAGE_PRIV ON COMPUTE GROUP c TO guest", "WARM UP COMPUTE GROUP b WITH TABLE d.shared",
                      "SHOW WARM UP JOB", "ALTER SYSTEM RENAME COMPUTE GROUP b z"]:
        with pytest.raises(pymysql.Error, match="denied"):
            guest.sql(statement, user="guest")
    with pytest.raises(pymysql.Error, match="denied"):
        guest.connect("guest", "d@c")
    assert "denied" in stream_load(guest, "d.shared", "1\t1\n", {"compute_group": "c"}, user="guest")["Message"]
    for statement, error in [("USE @nowhere", "does not exist"), ("SET GLOBAL compute_group = 'a'", "SESSION variable"),
                             ("SET PROPERTY FOR 'guest' 'default_compute_group' = 'c'", "denied")]:
        with pytest.raises(pymysql.Error, match=error):
            guest.sql(statement)
    assert guest.sql("SHOW COMPUTE GROUPS", user="guest") == [("a", "TRUE", "guest", 1), ("b", "FALSE", "guest", 1)]
    assert guest.sql("SHOW CLUSTERS LIKE 'b'") == [("b", "FALSE", "b, guest", 1)]


def test_a_revoke_counts_from_the_next_statement(guest):
    guest.sql("CREATE ROLE visitors", "GRANT USAGE_PRIV ON COMPUTE GROUP 'c' TO ROLE visitors",
              "GRANT visitors TO guest")
    [grants] = guest.sql("SHOW GRANTS", user="guest", named=True)
    assert grants["ComputeGroupPrivs"] == "b: Usage_priv; c: Usage_priv"
    work = ["SELECT v FROM shared WHERE k = 7", SCAN, "INSERT INTO shared VALUES (7, 7)"]
    with guest.connect("guest", "d@c") as connection, connection.cursor() as cursor:
        for statement in work[:2] * 2:
            cursor.execute(statement)
        guest.sql("DROP ROLE visitors")
        for statement in work:
            with pytest.raises(pymysql.Error, match="USAGE.*compute group 'c'"):
                cursor.execute(statement)
        cursor.execute("USE @b")
        assert cursor.execute(SCAN) == 1


def test_a_user_with_only_grants_stays_on_one_of_them(five):
    five.sql(f"CREATE USER roamer IDENTIFIED BY '{five.password}'", "GRANT SELECT_PRIV ON *.* TO roamer")
    with pytest.raises(pymysql.Error, match="No backend available to read table d.shared.*default"):
        five.sql(SCAN, user="roamer")
    five.sql("GRANT USAGE_PRIV ON COMPUTE GROUP e TO roamer", "GRANT USAGE_PRIV ON COMPUTE GROUP d TO roamer")
    with running_only_in(five, "d"):
        five.sql(*[SCAN] * 4, user="roamer")
    five.sql(f"ALTER SYSTEM MODIFY BACKEND '{five.backends[3].address}' SET ('disable_query' = 'true')")
    assert five.sql("SHOW COMPUTE GROUPS WHERE IsCurrent = 'TRUE'", user="roamer")[0][0] == "e"
    five.sql(f"ALTER SYSTEM MODIFY BACKEND '{five.backends[3].address}' SET ('disable_query' = 'false')")


def test_a_rename_keeps_replicas_rights_and_defaults(guest):
    guest.sql("SET PROPERTY FOR 'guest' 'default_compute_group' = 'b'",
              "CREATE WORKLOAD GROUP w FOR b PROPERTIES ('cpu_share' = '9')",
              "GRANT USAGE_PRIV ON WORKLOAD GROUP w TO guest")
    for names, error in [("b a", "already exists"), ("b default", "'default'"), ("z y", "does not exist"),
                         ("b `no-good`", "Invalid tag")]:
        with pytest.raises(pymysql.Error, match=error):
            guest.sql(f"ALTER SYSTEM RENAME COMPUTE GROUP {names}")
    guest.sql("ALTER SYSTEM RENAME COMPUTE GROUP b B")
    assert "tag.location.B: 1, tag.location.a: 1" in guest.sql("SHOW CREATE TABLE d.local")[0][1]
    assert not guest.sql("SHOW REPLICA MOVES") and holds_exactly(guest, "local", ROWS, user="b")
    groups = guest.sql("SET workload_group = 'w'", SCAN, "SHOW COMPUTE GROUPS", user="guest")
    assert groups[0] == ("B", "TRUE", "guest", 1)
    guest.sql("ALTER SYSTEM RENAME COMPUTE GROUP B b")


def job_once_ended(cluster, job):
    wait_for("the job's end", lambda: cluster.sql(f"SHOW WARM UP JOB WHERE id = {job}", named=True)[0]["FinishTime"])
    return cluster.sql(f"SHOW WARM UP JOB WHERE id = {job}", named=True)[0]


def warm_up(cluster, text):
    [(job,)] = cluster.sql(f"WARM UP {text}")
    return job_once_ended(cluster, job)


def test_warmed_groups_read_without_the_store(five, object_store, store_proxy):
    five.sql(object_store.create_vault("far", object_store.new_root(), store_proxy.port),
             "CREATE TABLE d.warm (k BIGINT NOT NULL, v DOUBLE, w DOUBLE) PARTITION BY RANGE (k) "
             "(FROM (0) TO (400000) INTERVAL 200000) DISTRIBUTED BY HASH (k) BUCKETS 2 "
             "PROPERTIES ('storage_vault_name' = 'far')")
    five.sql("INSERT INTO d.warm SELECT number, rand(), rand() FROM numbers('number' = '400000')", user="a")

    def reads_store(user, query):
        before = store_proxy.requests["GET"]
        five.sql(query, user=user)
        return store_proxy.requests["GET"] > before

    job = warm_up(five, "COMPUTE GROUP b WITH TABLE d.warm PARTITION p_0_200000 AND TABLE d.shared")
    assert (job["Status"], job["Type"], job["FinishBatch"], job["AllBatch"]) == ("FINISHED", "TABLE", 8, 8)
    assert not reads_store("b", "SELECT sum(v + w) FROM d.warm WHERE k < 200000")
    assert reads_store("b", "SELECT sum(v + w) FROM d.warm")

    assert reads_store("c", "SELECT sum(v) FROM d.warm")
    job = warm_up(five, "CLUSTER d WITH CLUSTER c")
    assert (job["Status"], job["Type"]) == ("FINISHED", "CLUSTER")
    assert not reads_store("d", "SELECT sum(v) FROM d.warm") and reads_store("d", "SELECT sum(w) FROM d.warm")

    with store_proxy.failing("hang"):
        first, second = (five.sql("WARM UP COMPUTE GROUP e WITH TABLE d.warm")[0][0] for _ in range(2))
        wait_for("a start", lambda: [row[2] for row in five.sql("SHOW WARM UP JOB")[-2:]] == ["RUNNING", "PENDING"])
        five.sql(f"CANCEL WARM UP JOB WHERE id = {first}")
    assert [job_once_ended(five, job)["Status"] for job in (first, second)] == ["CANCELLED", "FINISHED"]
    for statement, error in [(f"CANCEL WARM UP JOB WHERE id = {first}", "already ended"),
                             ("WARM UP COMPUTE GROUP a WITH TABLE d.local", "not in a storage vault"),
                             ("WARM UP COMPUTE GROUP a WITH TABLE d.warm PARTITION nope", "nope"),
                             ("WARM UP COMPUTE GROUP z WITH TABLE d.warm", "does not exist"),
                             ("WARM UP COMPUTE GROUP a WITH COMPUTE GROUP a", "itself")]:
        with pytest.raises(pymysql.Error, match=error):
            five.sql(statement)

    five.tags[five.add_backend("--tag", "tiny", "--cache-size", "16M")] = "tiny"
    five.sql("INSERT INTO d.warm SELECT number % 400000, rand(), rand() FROM numbers('number' = '800000')", user="e")
    work_counters(five, five.backends[4:])
    for source in "TABLE d.warm", "COMPUTE GROUP e":
        with pytest.raises(pymysql.Error, match="not enough"):
            five.sql(f"WARM UP COMPUTE GROUP tiny WITH {source}")
    assert warm_up(five, "COMPUTE GROUP tiny WITH TABLE d.warm FORCE")["Status"] == "FINISHED"
    five.sql("DROP TABLE d.warm FORCE")


def test_no_query_fails_while_backends_die_join_and_leave(tmp_path):
    with Cluster(3, "--tag", "g", "--threads", "2") as cluster:
        cluster.sql(directory_vault("v", tmp_path), "CREATE DATABASE d")
        create_shared(cluster, "t", buckets=12)
        fill(cluster, "t", 0, ROWS)
        stop = threading.Event()

        def read():
            while not stop.wait(0.005):
                assert holds_exactly(cluster, "t", ROWS)
                assert cluster.sql(*(f"SELECT v FROM d.t WHERE k = {k}" for k in range(1001, 1006))) == [(5,)]

        def settle(counts):
            wait_for("new owners", lambda: sorted(Counter(owners(cluster, "t", "g")).values()) == counts)
            assert holds_exactly(cluster, "t", ROWS)
            return owners(cluster, "t", "g")

        with ThreadPoolExecutor() as pool:
            reader = pool.submit(read)
            try:
                first = settle([4, 4, 4])
                cluster.backends[0].kill()
                assert sum(old != new for old, new in zip(first, settle([6, 6]), strict=True)) == 4
                cluster.backends[0].start()
                assert settle([4, 4, 4]) == first
                cluster.add_backend("--tag", "g", "--threads", "2")
                settle([3, 3, 3, 3])
                cluster.sql(f"ALTER SYSTEM DECOMMISSION BACKEND '{cluster.backends[1].address}'")
                wait_for("its removal", lambda: len(cluster.sql("SHOW BACKENDS")) == 3)
                cluster.sql(f"ALTER SYSTEM DROPP BACKEND '{cluster.backends[2].address}'")
                settle([6, 6])
            finally:
                stop.set()
            reader.result()
        assert not cluster.sql("SHOW REPLICA MOVES")


def test_a_choice_goes_to_the_leader_with_its_statement(tmp_path):
    with Ensemble(0, frontends=2) as cluster:
        cluster.tags = {add_group(cluster, tag, 1)[0]: tag for tag in "ab"}
        cluster.sql(directory_vault("v", tmp_path), "CREATE DATABASE d")
        create_shared(cluster, "shared")
        [follower] = [frontend.view() for frontend in cluster.frontends if not frontend.leads()]
        with running_only_in(cluster, "b"):
            assert stream_load(follower, "d.shared", "2\t2\n", {"compute_group": "b"})["Status"] == "Success"
            assert follower.sql("USE d@b", "INSERT INTO shared VALUES (4, 4)", SCAN) == [(6,)]
        assert warm_up(follower, "COMPUTE GROUP a WITH COMPUTE GROUP b")["Status"] == "FINISHED"

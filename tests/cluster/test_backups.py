"""BACKUP and RESTORE."""

import concurrent.futures
import itertools
import re
import threading

import pytest

from groups import segment_files
from harness.clients import refusal
from harness.cluster import Cluster, wait_for
from harness.object_store import directory_vault

SHOP = [
    "CREATE TABLE GROUP pair PROPERTIES ('shard_count' = '4', 'replication_num' = '2')",
    "CREATE TABLE GROUP unused PROPERTIES ('shard_count' = '2')",
    """CREATE TABLE orders (id BIGINT, note STRING) UNIQUE KEY (id) DISTRIBUTED BY HASH (id)
       PROPERTIES ('table_group' = 'pair')""",
    "CREATE TABLE items (id BIGINT, amount INT) DISTRIBUTED BY HASH (id) PROPERTIES ('table_group' = 'pair')",
    """CREATE TABLE visits (day INT, page STRING) COMMENT 'by day' PARTITION BY RANGE (day)
       (PARTITION early VALUES LESS THAN (10), PARTITION late VALUES LESS THAN (1000), PARTITION never VALUES
       LESS THAN (2000)) PROPERTIES ('storage_vault_name' = 'safe')""",
    "CREATE TABLE totals (k INT, v BIGINT SUM) AGGREGATE KEY (k) PROPERTIES ('storage_vault_name' = 'safe')",
    "CREATE TABLE tickets (id BIGINT NOT NULL AUTO_INCREMENT, who STRING)",
    "CREATE TABLE nothing (k INT)",
    "CREATE VIEW sold AS SELECT note, SUM(amount) AS amount FROM orders JOIN items USING (id) GROUP BY note",
    "INSERT INTO orders SELECT number, CONCAT('n', number % 7) FROM numbers('number' = '2000')",
    "INSERT INTO orders SELECT number * 3, 'again' FROM numbers('number' = '100')",
    "INSERT INTO items SELECT number, number % 11 FROM numbers('number' = '3000')",
    "DELETE FROM items WHERE amount = 3",
    "ALTER TABLE items ADD COLUMN colour STRING DEFAULT 'red'",
    "INSERT INTO visits SELECT number % 100, MD5(number) FROM numbers('number' = '5000')",
    "DELETE FROM visits WHERE page LIKE 'a%'",
    "INSERT INTO totals VALUES (1, 1), (2, 2)",
    "INSERT INTO totals VALUES (1, 10)",
    "INSERT INTO tickets (who) VALUES ('a'), ('b')",
    "INSERT INTO tickets VALUES (5000000, 'c')",
]
TABLES = ["items", "nothing", "orders", "sold", "tickets", "totals", "visits"]
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def safe(tmp_path_factory):
    return tmp_path_factory.mktemp("safe")


@pytest.fixture(scope="module")
def source(safe):
    """It has the database `shop`, and the snapshot `whole` of that in the vault `safe`."""
    with Cluster(2) as running:
        running.sql(directory_vault("safe", safe), "CREATE DATABASE shop", "USE shop", *SHOP,
                    "BACKUP SNAPSHOT whole TO safe")
        yield running


@pytest.fixture
def fresh():
    return f"copy{next(NUMBERS)}"


def contents(cluster, database):
    names = [name for name, in cluster.sql(f"SHOW TABLES FROM {database}")]
    return {name: sorted(cluster.sql(f"SELECT * FROM {database}.{name}")) for name in names}


def definition(cluster, table):
    return cluster.sql(f"SHOW CREATE TABLE {table}")[0][1]


def has_database(cluster, name):
    return (name,) in cluster.sql("SHOW DATABASES")


def test_a_copy_has_the_same_definitions_rows_and_estimates(source, fresh):
    source.sql(f"RESTORE SNAPSHOT {fresh}.whole FROM safe")
    assert contents(source, fresh) == contents(source, "shop")
    assert list(contents(source, fresh)) == TABLES
    for table in TABLES:
        assert definition(source, f"{fresh}.{table}") == definition(source, f"shop.{table}").replace("shop", fresh)
    explain = "EXPLAIN SELECT * FROM orders JOIN items USING (id) WHERE amount = 5"
    plans = [re.sub(rf"{name}|127[\d.:]+", "", str(source.sql(f"USE {name}", explain))) for name in (fresh, "shop")]
    assert plans[0] == plans[1]
    assert "unused" in str(source.sql(f"SHOW TABLE GROUPS FROM {fresh}"))
    assert [row["State"] for row in source.sql(f"SHOW RESTORE FROM {fresh}", named=True)] == ["FINISHED"]
    assert source.sql("SHOW BACKUP FROM shop WHERE SnapshotName = 'whole'", named=True)[0]["State"] == "FINISHED"


@pytest.mark.parametrize("storage", ["", ", 'storage_vault_name' = ''", ", 'storage_vault_name' = 'elsewhere'"])
def test_it_restores_into_an_empty_cluster(source, start_cluster, object_store, fresh, storage):
    root = object_store.new_root()
    source.sql(object_store.create_vault(fresh, root), f"BACKUP SNAPSHOT shop.night TO {fresh}")
    target = start_cluster(1)
    target.sql(object_store.create_vault("elsewhere", root))
    (_, timestamp, status), = target.sql("SHOW SNAPSHOT ON elsewhere WHERE SNAPSHOT = 'night'")
    assert status == "OK"
    target.sql(f"RESTORE SNAPSHOT shop.night FROM elsewhere PROPERTIES ('backup_timestamp' = '{timestamp}'{storage})",
               "DROP SNAPSHOT night ON elsewhere")
    assert object_store.objects(f"{root}/backups") == {}
    assert ("elsewhere" in definition(target, "shop.visits")) == ("''" not in storage)
    assert ("elsewhere" in definition(target, "shop.orders")) == ("elsewhere" in storage)
    for node in target.nodes():
        node.kill()
        node.start()
    target.wait_until_ready()
    assert contents(target, "shop") == contents(source, "shop")

    target.sql("USE shop", "INSERT INTO orders VALUES (3, 'third')", "INSERT INTO totals VALUES (1, 100)",
               "INSERT INTO tickets (who) VALUES ('d')")
    assert target.sql("SELECT note FROM shop.orders WHERE id = 3") == [("third",)]
    assert target.sql("SELECT v FROM shop.totals WHERE k = 1") == [(111,)]
    assert target.sql("SELECT id FROM shop.tickets WHERE who = 'd'")[0][0] > 5000000


def test_tables_and_partitions_are_chosen_and_renamed(source, fresh):
    source.sql(f"BACKUP SNAPSHOT shop.{fresh} TO safe ON (visits PARTITION (late), orders)",
               f"RESTORE SNAPSHOT {fresh}.{fresh} FROM safe ON (visits AS orders, orders AS visits)")
    late = sorted(source.sql("SELECT * FROM shop.visits WHERE day >= 10"))
    assert contents(source, fresh) == {"orders": late, "visits": contents(source, "shop")["orders"]}
    assert "already exists" in refusal(source, f"RESTORE SNAPSHOT {fresh}.whole FROM safe")
    source.sql(f"RESTORE SNAPSHOT {fresh}.whole FROM safe EXCLUDE (orders, visits, sold)")
    assert list(contents(source, fresh)) == [table for table in TABLES if table != "sold"]


@pytest.mark.parametrize(("statement", "words"), [
    ("BACKUP SNAPSHOT shop.whole TO safe", "already exists"),
    ("BACKUP SNAPSHOT shop.`../x` TO safe", "Incorrect snapshot name"),
    ("BACKUP SNAPSHOT shop.x TO safe ON (absent)", "doesn't exist"),
    ("BACKUP SNAPSHOT shop.x TO safe ON (visits PARTITION (absent))", "absent"),
    ("BACKUP SNAPSHOT shop.x TO absent", "does not exist"),
    ("BACKUP SNAPSHOT shop.x TO safe PROPERTIES ('type' = 'incremental')", "not supported"),
    ("RESTORE SNAPSHOT x.absent FROM safe", "does not exist"),
    ("RESTORE SNAPSHOT x.whole FROM safe PROPERTIES ('backup_timestamp' = '2001')", "of 2001 does not exist"),
    ("RESTORE SNAPSHOT x.whole FROM safe PROPERTIES ('replication_num' = '3')", "enough backend"),
    ("RESTORE SNAPSHOT x.whole FROM safe ON (orders AS t, items AS t)", "already exists"),
    ("RESTORE SNAPSHOT x.whole FROM safe ON (sold AS t, items AS t)", "already exists"),
    ("CANCEL BACKUP FROM shop", "No backup job"),
])
def test_mistakes_change_nothing(source, statement, words):
    before = source.sql("SHOW SNAPSHOT ON safe")
    assert words in refusal(source, statement)
    assert source.sql("SHOW SNAPSHOT ON safe") == before and not has_database(source, "x")


def test_it_is_one_moment_and_outlives_its_tables(source, fresh):
    source.sql(f"CREATE DATABASE {fresh}", f"USE {fresh}", "CREATE TABLE near (v INT)",
               "CREATE TABLE far (v INT) PROPERTIES ('storage_vault_name' = 'safe')")
    stop = threading.Event()

    def transfer():
        while not stop.is_set():
            source.sql(f"USE {fresh}", "BEGIN", "INSERT INTO near VALUES (1)", "INSERT INTO far VALUES (1)", "COMMIT")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writer = pool.submit(transfer)
        try:
            wait_for("rows", lambda: source.sql(f"SELECT COUNT(*) FROM {fresh}.far")[0][0] > 20)
            source.sql(f"BACKUP DATABASE {fresh} TO safe", f"BACKUP DATABASE {fresh} TO STORAGE VAULT safe")
        finally:
            stop.set()
        writer.result()
    source.sql(f"DROP DATABASE {fresh} FORCE", f"RESTORE DATABASE {fresh} FROM safe")
    restored = contents(source, fresh)
    assert restored["near"] == restored["far"] and len(restored["far"]) > 20


def test_a_dynamic_rule_is_switched_off_unless_reserved(source, fresh):
    source.sql(f"CREATE DATABASE {fresh}", f"USE {fresh}", """CREATE TABLE t (day DATE) PARTITION BY RANGE (day) ()
               PROPERTIES ('dynamic_partition.time_unit' = 'DAY', 'dynamic_partition.end' = '2',
                           'dynamic_partition.prefix' = 'p')""", f"BACKUP SNAPSHOT {fresh} TO safe",
               f"RESTORE SNAPSHOT {fresh} FROM safe ON (t AS still)",
               f"""RESTORE SNAPSHOT {fresh} FROM safe ON (t AS u)
                   PROPERTIES ('reserve_dynamic_partition_enable' = 'true')""")
    rules = source.sql(f"SHOW DYNAMIC PARTITION TABLES FROM {fresh}", named=True)
    assert {rule["TableName"]: rule["Enable"] for rule in rules} == {"t": "true", "still": "false", "u": "true"}


def test_damage_is_refused_and_leaves_nothing(source, safe, fresh):
    source.sql(f"BACKUP SNAPSHOT shop.{fresh} TO safe")
    *objects, manifest = sorted((safe / "backups" / fresh).glob("*/*"))
    restore = f"RESTORE SNAPSHOT {fresh}.{fresh} FROM safe PROPERTIES ('storage_vault_name' = '%s')"

    def flipped(data, at):
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]

    for path, damage, words in [
        (manifest, lambda data: b"", "no manifest"),
        (manifest, lambda data: data[:-1], "checksum"),
        (manifest, lambda data: b"\xef\xbb\xbf" + data, "damaged"),
        (manifest, lambda data: flipped(data, 9), "format"),
        (manifest, lambda data: flipped(data, len(data) // 2), "checksum"),
        (objects[0], lambda data: data[:-1], "too short"),
        (objects[0], lambda data: flipped(data, len(data) // 2), "checksum|corrupt"),
    ]:
        sound = path.read_bytes()
        path.write_bytes(damage(sound))
        for vault in ("", "safe"):
            assert re.search(words, refusal(source, restore % vault))
            assert not has_database(source, fresh)
        path.write_bytes(sound)
    assert source.sql(f"SHOW RESTORE FROM {fresh}", named=True)[-1]["State"] == "CANCELLED"
    source.sql(restore % "")


def test_a_cancelled_job_leaves_nothing(source, object_store, store_proxy, fresh):
    root = object_store.new_root()
    source.sql(object_store.create_vault(fresh, root, store_proxy.port))

    def cancel_once_stuck(kind, statement, database, method):
        """The first object passes."""
        seen = itertools.count()
        stuck = store_proxy.failing("hang", when=lambda verb, path: verb == method and "/0000" in path and next(seen))
        faults = store_proxy.faults
        with concurrent.futures.ThreadPoolExecutor() as pool, stuck:
            job = pool.submit(refusal, source, statement)
            wait_for("a hanging request", lambda: store_proxy.faults > faults)
            assert "only run one" in refusal(source, statement)
            assert source.sql(f"SHOW {kind} FROM {database}", named=True)[-1]["State"].endswith("LOADING")
            assert source.sql(f"SELECT * FROM information_schema.tables WHERE TABLE_SCHEMA = '{fresh}'") == []
            source.sql(f"CANCEL {kind} FROM {database}")
            assert "cancelled" in job.result()

    backup = f"BACKUP SNAPSHOT shop.night TO {fresh}"
    cancel_once_stuck("BACKUP", backup, "shop", "PUT")
    assert "OK" not in str(source.sql(f"SHOW SNAPSHOT ON {fresh}"))
    source.sql(backup)
    cancel_once_stuck("RESTORE", f"RESTORE SNAPSHOT {fresh}.night FROM {fresh}", fresh, "GET")
    assert not has_database(source, fresh)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_frontend_that_ends_in_a_restore_leaves_no_table_or_file(source, start_cluster, object_store, store_proxy,
                                                                   fresh, ending):
    root = object_store.new_root()
    source.sql(object_store.create_vault(fresh, root), f"BACKUP DATABASE shop TO {fresh}")
    target = start_cluster(1)
    target.sql(object_store.create_vault("v", root, store_proxy.port))
    restore = "RESTORE DATABASE shop FROM v PROPERTIES ('storage_vault_name' = '')"

    def files():
        return segment_files(target.backends[0])

    reads = itertools.count()
    stuck = store_proxy.failing("hang", when=lambda _, path: "/0000" in path and next(reads) == 1)
    with concurrent.futures.ThreadPoolExecutor() as pool, stuck:
        job = pool.submit(refusal, target, restore)
        wait_for("some files", lambda: store_proxy.faults and files())
        getattr(target.frontend, ending)()
        job.result()
    target.frontend.start()
    target.wait_until_ready()
    assert not has_database(target, "shop")
    wait_for("deletion of the files", lambda: not files())
    target.sql(restore)
    assert contents(target, "shop") == contents(source, "shop")


def test_jobs_outlive_a_backend_and_hold_only_their_own_tables(start_cluster, object_store, store_proxy):
    cluster = start_cluster(3)
    cluster.sql(object_store.create_vault("v", object_store.new_root(), store_proxy.port), "CREATE DATABASE d",
                "CREATE DATABASE other", "CREATE TABLE other.t AS SELECT 1 AS k")
    others = {path for backend in cluster.backends for path in segment_files(backend)}
    for name, storage in ("near", "'replication_num' = '3'"), ("far", "'storage_vault_name' = 'v'"):
        cluster.sql(f"CREATE TABLE d.{name} (k INT) DISTRIBUTED BY HASH (k) BUCKETS 6 PROPERTIES ({storage})",
                    f"INSERT INTO d.{name} SELECT number FROM numbers('number' = '1000')")
    victim = cluster.backends[0]

    def drop_another_table():
        cluster.sql("DROP TABLE other.t FORCE")
        wait_for("its files to go", lambda: not any(others & segment_files(backend) for backend in cluster.backends))

    for statement, meanwhile in ("BACKUP DATABASE d TO v", drop_another_table), ("RESTORE DATABASE d AS e FROM v", int):
        faults = store_proxy.faults
        with concurrent.futures.ThreadPoolExecutor() as pool:
            with store_proxy.failing("hang", when=lambda _, path: re.search("/backups/.*/0000", path)):
                job = pool.submit(cluster.sql, statement)
                wait_for("hanging requests", lambda faults=faults: store_proxy.faults >= faults + 3)
                meanwhile()
                victim.kill()
            job.result()
        victim.start()
        cluster.wait_until_ready()
    assert contents(cluster, "e") == contents(cluster, "d")
    assert "restored" not in str(cluster.sql("SHOW CREATE DATABASE e"))


def test_only_the_callers_group_does_the_copying(source, fresh):
    source.sql(f"CREATE USER far IDENTIFIED BY '{source.password}'", "GRANT ALL ON shop.* TO far",
               "GRANT USAGE_PRIV ON STORAGE VAULT safe TO far", "SET PROPERTY FOR far 'resource_tags.location' = 'far'")
    backup = f"BACKUP SNAPSHOT shop.{fresh} TO safe ON (%s)"
    assert "no queryable replicas" in refusal(source, backup % "orders", user="far")
    assert "No backend" in refusal(source, backup % "visits", user="far")


def test_nobody_gains_rows_or_rights_through_a_backup(source, fresh):
    source.sql(f"CREATE USER eve IDENTIFIED BY '{source.password}'", f"GRANT ALL ON {fresh}.* TO eve")
    restore = f"RESTORE SNAPSHOT {fresh}.whole FROM safe"
    assert "denied" in refusal(source, restore, user="eve")
    source.sql("GRANT USAGE_PRIV ON STORAGE VAULT safe TO eve")
    for statement in (restore, "BACKUP SNAPSHOT shop.hers TO safe", "SHOW BACKUP FROM shop", "CANCEL BACKUP FROM shop",
                      "SHOW SNAPSHOT ON safe", "DROP SNAPSHOT whole ON safe"):
        assert "denied" in refusal(source, statement, user="eve")
    source.sql("GRANT LOAD_PRIV ON shop.* TO eve")
    assert "denied" in refusal(source, "BACKUP SNAPSHOT shop.hers TO safe", user="eve")
    source.sql("GRANT SELECT_PRIV ON shop.* TO eve")
    source.sql(restore, f"BACKUP SNAPSHOT {fresh}.hers TO safe", user="eve")
    assert source.sql(f"SELECT DEFINER FROM information_schema.views WHERE TABLE_SCHEMA = '{fresh}'") == [("eve@%",)]

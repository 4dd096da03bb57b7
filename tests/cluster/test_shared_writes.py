"""Writes to shared tables: the objects that they make, and what becomes of them when something fails."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.cluster import Cluster, wait_for
from harness.object_store import FaultyProxy, is_put
from harness.shared_tables import clear_caches, has_only_used_objects, recorded_objects, stored_objects
from harness.stream_load import Call, stream_load

VAULT_ERROR = 1296
UNMERGED = "PROPERTIES ('disable_auto_compaction' = 'true')"


class Site(Cluster):
    """Database d keeps its tables in a vault behind `proxy`, and database near on the backends."""

    def __init__(self, store, proxy, backends):
        super().__init__(backends)
        self.store, self.proxy, self.root = store, proxy, store.new_root()

    def __enter__(self):
        super().__enter__()
        self.sql(self.store.create_vault("v", self.root, self.proxy.port), "CREATE DATABASE near",
                 "CREATE DATABASE d PROPERTIES ('storage_vault_name' = 'v')")
        return self

    def objects(self):
        return stored_objects(self.store, self.root)

    def fill(self, table, count, first=0):
        self.sql(f"INSERT INTO {table} SELECT number + {first}, 1 FROM numbers('number' = '{count}')")

    def create(self, name, rows=0, key="UNIQUE", properties=UNMERGED):
        self.sql(f"CREATE TABLE {name} (k BIGINT, v BIGINT) {key} KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 4 {properties}")
        if rows:
            self.fill(name, rows)

    def totals(self, table):
        return self.sql(f"SELECT COUNT(*), SUM(v) FROM {table}")[0]

    def await_collection(self):
        wait_for("tidy bucket", lambda: has_only_used_objects(self, self.store, self.root))

    def restart_frontend(self):
        self.frontend.kill()
        self.frontend.start()
        self.wait_until_ready()

    def replace_backends(self):
        for node in self.backends:
            node.kill()
            shutil.rmtree(node.folder, ignore_errors=True)
        self.add_backend()


@pytest.fixture(scope="module")
def common_site(object_store):
    with FaultyProxy(object_store) as proxy, Site(object_store, proxy, 2) as site:
        yield site


@pytest.fixture
def site(common_site):
    """Each test ends by dropping its tables, which must leave the bucket empty."""
    yield common_site
    for database in ("d", "near"):
        for name, in common_site.sql(f"SHOW TABLES FROM {database}"):
            common_site.sql(f"DROP TABLE {database}.{name} FORCE")
    wait_for("empty bucket", lambda: not common_site.objects())
    common_site.check()


@pytest.fixture
def own_site(object_store, store_proxy):
    with Site(object_store, store_proxy, 2) as site:
        yield site


def test_small_files_share_an_object_and_large_ones_have_their_own(site):
    site.create("d.t", 1000)
    assert len(site.objects()) == 1
    site.fill("d.t", 1000, first=500)  # four segments and four delete vectors
    assert len(site.objects()) == 2
    site.sql("CREATE TABLE d.large (k INT, v STRING) DISTRIBUTED BY HASH(k) BUCKETS 2 " + UNMERGED,
             "INSERT INTO d.large SELECT number, SHA2(CAST(number AS STRING), 512) FROM numbers('number' = '200000')")
    assert sum(size >= 4 << 20 for size in site.store.objects(site.root).values()) >= 2
    assert site.sql("SELECT COUNT(DISTINCT v) FROM d.large") == [(200000,)]
    wait_for("writers without copies", lambda: not any(any((node.folder / "data").iterdir()) for node in site.backends))


@pytest.mark.parametrize("way", ["INSERT", "Stream Load"])
def test_concurrent_small_loads_make_few_objects(site, way):
    writers, each, rows = 50, 10, 20
    site.create("d.t", key="DUPLICATE", properties="")

    def write(writer):
        with site.connect(ssl_disabled=True) as connection, connection.cursor() as cursor:
            for _ in range(each):
                if way == "INSERT":
                    cursor.execute("INSERT INTO d.t VALUES " + ", ".join(f"({k}, {writer})" for k in range(rows)))
                else:
                    body = "".join(f"{k}\t{writer}\n" for k in range(rows))
                    assert stream_load(site, "d.t", body)["Status"] == "Success"

    before = site.proxy.requests["PUT"]
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, range(writers)))
    assert site.totals("d.t") == (writers * each * rows, sum(range(writers)) * each * rows)
    assert site.proxy.requests["PUT"] - before <= writers * each / 10


def test_a_transaction_reads_its_writes_though_that_takes_more_objects_than_are_in_stock(site):
    tables = [f"d.t{number}" for number in range(24)]
    for table in tables:
        site.create(table, 20)
    upserts = [f"INSERT INTO {table} VALUES (1, 5)" for table in tables]
    assert site.sql("BEGIN", *upserts, "SELECT COUNT(*), SUM(v) FROM d.t0") == [(20, 24)]


def test_a_rollback_leaves_no_object_and_an_open_transaction_loses_none(site):
    site.create("d.t")
    site.create("d.other", 10)
    with site.connect(autocommit=False) as kept, site.connect(autocommit=False) as undone:
        dropped = site.objects()
        kept.query("INSERT INTO d.t VALUES (1, 1)")
        staged = site.objects() - dropped
        undone.query("INSERT INTO d.t VALUES (2, 1)")
        gone = site.objects() - staged
        undone.rollback()
        site.sql("DROP TABLE d.other FORCE")
        wait_for("collection", lambda: site.objects() == staged)
        kept.commit()
    wait_for("their records to go", lambda: not gone & recorded_objects(site))
    assert site.sql("SELECT k FROM d.t") == [(1,)]


def test_objects_stay_for_the_recycle_bin_and_for_a_query_of_any_table_that_had_them(site):
    site.create("d.t", 1000)
    site.sql("CREATE TABLE d.twin CLONE d.t", "DROP TABLE d.twin")
    objects = site.objects()

    def outlasts_a_collection():
        site.create("d.other", 10)
        site.sql("DROP TABLE d.other FORCE")
        wait_for("collection", lambda: site.objects() <= objects)
        return site.objects() == objects

    with ThreadPoolExecutor() as pool, site.connect() as reader:
        reading = pool.submit(reader.query, "SELECT SLEEP(60), k FROM d.t WHERE k = 1 OR v = 2")
        wait_for("query", lambda: any("SLEEP(60)" in str(row) for row in site.sql("SHOW FULL PROCESSLIST")))
        site.sql("DROP TABLE d.t FORCE")
        assert outlasts_a_collection()
        site.sql("RECOVER TABLE d.twin")
        assert site.totals("d.twin") == (1000, 1000)
        site.sql("DROP TABLE d.twin FORCE")
        assert outlasts_a_collection()
        site.sql(f"KILL QUERY {reader.thread_id()}")
        assert reading.exception()


def test_a_clone_writes_nothing_and_needs_the_rights_to_read_and_to_use_the_vault(site):
    site.create("d.t", 1000)
    site.sql(f"CREATE USER cloner IDENTIFIED BY '{site.password}'", "GRANT CREATE_PRIV ON near.* TO cloner")
    puts = site.proxy.requests["PUT"]
    for lacking in ("SELECT_PRIV ON d.t", "USAGE_PRIV ON STORAGE VAULT v"):
        with pytest.raises(pymysql.MySQLError, match="denied"):
            site.sql("CREATE TABLE near.twin CLONE d.t", user="cloner")
        site.sql(f"GRANT {lacking} TO cloner")
    site.sql("CREATE TABLE near.twin CLONE d.t", user="cloner")
    assert site.proxy.requests["PUT"] == puts
    source, clone = (re.findall(r"~(\d+) rows", str(site.sql(f"EXPLAIN SELECT v FROM {table} WHERE k < 100")))
                     for table in ("d.t", "near.twin"))
    assert source == clone and "100" in clone


@pytest.mark.parametrize("fault", ["503", "down", "lost", "slow"])
def test_a_write_outlasts_a_passing_fault(site, fault):
    site.create("d.t")
    faults = site.proxy.faults
    with site.proxy.failing(fault, times=2, when=is_put):
        site.fill("d.t", 100)
    assert site.proxy.faults > faults
    assert site.totals("d.t") == (100, 100)
    assert has_only_used_objects(site, site.store, site.root)


def test_a_store_that_stays_down_fails_writes_clearly_and_loses_nothing(site):
    site.create("d.t", 100)
    site.create("d.dropped", 100)
    tried = set()
    with site.proxy.failing("503", when=lambda *request: not tried.add(request)), ThreadPoolExecutor(100) as pool:
        site.sql("DROP TABLE d.dropped FORCE")
        waiting = [pool.submit(site.sql, f"INSERT INTO d.t VALUES ({k}, 5)") for k in range(20)]
        waiting += [pool.submit(site.fill, "d.t", 1, 100 + k) for k in range(60)]
        waiting += [pool.submit(site.sql, "SHOW SNAPSHOT ON v") for _ in range(20)]
        for statement in waiting:
            assert "Storage vault 'v'" in str(statement.exception()) and "503" in str(statement.exception())
    assert sum(is_put(*request) for request in tried) <= 16 * len(site.backends)  # none that was queued
    assert site.totals("d.t") == (100, 100)
    site.fill("d.t", 1, 100)
    site.sql("SHOW SNAPSHOT ON v")
    site.await_collection()


def test_upserts_that_cannot_read_the_store_fail_together(site):
    writers = 40
    site.create("d.t", 100)
    site.sql("SELECT sum(v) FROM d.t")
    clear_caches(site)
    connections = [site.connect(ssl_disabled=True) for _ in range(writers)]
    faults = site.proxy.faults
    with site.proxy.failing("403"), ThreadPoolExecutor(writers) as pool:
        writes = [pool.submit(connection.query, "INSERT INTO d.t VALUES (50, 5)") for connection in connections]
        assert {write.exception().args[0] for write in writes} == {VAULT_ERROR}
    assert site.proxy.faults - faults < writers  # none is tried again by itself
    assert site.totals("d.t") == (100, 100)


def test_a_store_that_hangs_holds_up_no_local_table(site):
    site.create("d.t", 100)
    site.create("d.dropped", 100)
    site.create("near.t")
    with ThreadPoolExecutor(40) as pool:
        with site.proxy.failing("hang"):
            faults = site.proxy.faults
            site.sql("DROP TABLE d.dropped FORCE")
            writes = [pool.submit(site.fill, "d.t", 1, 100 + k) for k in range(40)]
            wait_for("stuck requests", lambda: site.proxy.faults > faults + 4)
            site.fill("near.t", 100)
            site.sql("UPDATE near.t SET v = 2")
            assert site.totals("near.t") == (100, 200)
            assert not any(write.done() for write in writes)
        for write in writes:
            write.result()
    assert site.totals("d.t") == (140, 140)


def test_a_new_backend_answers_when_all_others_and_their_disks_are_gone(own_site):
    site = own_site
    for name, key in (("d.keyed", "UNIQUE"), ("d.plain", "DUPLICATE")):
        site.create(name, 10000, key, "")
        site.sql(f"DELETE FROM {name} WHERE k % 100 = 0", f"CREATE TABLE {name}_twin CLONE {name}")
        site.fill(name, 5000, first=10000)
    site.sql("DROP TABLE d.plain FORCE", "TRUNCATE TABLE d.keyed FORCE")
    headers = {"label": "later", "two_phase_commit": "true"}
    assert stream_load(site, "d.keyed_twin", "1\t101\n", headers)["Status"] == "Success"
    site.restart_frontend()
    site.await_collection()

    site.replace_backends()
    assert site.totals("d.plain_twin") == site.totals("d.keyed_twin") == (9900, 9900)
    verdict = Call(site, "/api/d/_stream_load_2pc", 0, {"label": "later", "txn_operation": "commit"}).reply()
    assert verdict["status"] == "Success"
    assert site.totals("d.keyed_twin") == (9900, 10000)


@pytest.mark.parametrize("victim", ["backends", "frontend"])
def test_an_upload_that_lands_after_its_load_has_died_is_deleted(own_site, victim):
    site = own_site
    site.create("d.t")
    site.proxy.delay = 1.8
    with site.proxy.failing("slow", times=1, when=is_put), ThreadPoolExecutor() as pool:
        write = pool.submit(site.fill, "d.t", 100)
        wait_for("upload", lambda: site.proxy.faults)
        site.restart_frontend() if victim == "frontend" else site.replace_backends()
        wait_for("late object", site.objects)
        rows = 0 if write.exception() else 100
    site.await_collection()
    assert site.totals("d.t")[0] == rows


def test_another_backend_takes_over_from_a_writer_that_dies_while_uploading(own_site):
    site = own_site
    site.create("d.t", 100)
    writer, heir = site.backends
    heir.stop()
    with site.proxy.failing("hang", times=1, when=is_put), ThreadPoolExecutor() as pool:
        write = pool.submit(site.sql, "INSERT INTO d.t VALUES (1, 101)")
        wait_for("upload", lambda: site.proxy.faults)
        heir.start()
        site.wait_until_ready()
        writer.kill()
        write.result()
    assert site.totals("d.t") == (100, 200)


def test_a_prepared_load_commits_after_its_writer_has_lost_its_delete_vectors(own_site):
    site = own_site
    site.backends[1].stop()
    site.create("d.t", 100)
    assert stream_load(site, "d.t", "1\t101\n", {"label": "later", "two_phase_commit": "true"})["Status"] == "Success"
    verdict = {"label": "later", "txn_operation": "commit"}
    with site.proxy.failing("hang", times=1, when=is_put):
        first = Call(site, "/api/d/_stream_load_2pc", 0, verdict)
        wait_for("upload", lambda: site.proxy.faults)
        site.backends[0].kill()
        assert first.reply()["status"] == "Fail"
    site.backends[0].start()
    site.wait_until_ready()
    assert Call(site, "/api/d/_stream_load_2pc", 0, verdict).reply()["status"] == "Success"
    assert site.totals("d.t") == (100, 200)


def test_files_are_merged_when_their_group_is_gone_and_stay_for_a_clone(own_site):
    site = own_site
    site.create("d.t")
    for first in range(0, 1000, 100):
        site.fill("d.t", 100, first)
    for node in site.backends:
        site.sql(f'ALTER SYSTEM MODIFY BACKEND "{node.address}" SET ("tag.location" = "heir")')
    unmerged = site.objects()
    site.sql("CREATE TABLE d.twin CLONE d.t", "ALTER TABLE d.t SET ('disable_auto_compaction' = 'false')")
    wait_for("merges", lambda: not site.sql("SHOW TABLETS FROM d.t WHERE VersionCount > 1"))
    site.await_collection()
    assert site.objects() > unmerged
    assert site.totals("d.twin") == (1000, 1000)
    site.sql("DROP TABLE d.twin FORCE")
    wait_for("merged objects alone", lambda: len(site.objects()) <= len(site.backends))
    assert site.totals("d.t") == (1000, 1000)


def test_two_groups_files_are_merged_together_once_one_is_gone_but_not_when_it_is_renamed(own_site):
    site = own_site
    other = site.backends[1].address
    site.sql(f'ALTER SYSTEM MODIFY BACKEND "{other}" SET ("tag.location" = "a")')
    site.create("d.t", 100)
    for first in range(100, 1000, 100):
        site.sql("USE @a", f"INSERT INTO d.t SELECT number + {first}, 1 FROM numbers('number' = '100')")
    site.sql("ALTER SYSTEM RENAME COMPUTE GROUP a b", "ALTER TABLE d.t SET ('disable_auto_compaction' = 'false')")

    def file_counts():
        return {int(row["VersionCount"]) for row in site.sql("SHOW TABLETS FROM d.t", named=True)}

    wait_for("a file for each group", lambda: file_counts() == {2})
    site.sql(f'ALTER SYSTEM DROPP BACKEND "{other}"')
    wait_for("one file", lambda: file_counts() == {1})
    assert site.totals("d.t") == (1000, 1000)


def test_a_packed_object_is_read_in_one_request_by_each_backend(site):
    site.sql("CREATE TABLE d.t (k BIGINT NOT NULL, v BIGINT) PARTITION BY RANGE (k) (FROM (0) TO (1000) INTERVAL 50) "
             f"DISTRIBUTED BY HASH (k) BUCKETS 8 {UNMERGED}")
    site.fill("d.t", 1000)

    def warm_up():
        [(job,)] = site.sql("WARM UP COMPUTE GROUP default WITH TABLE d.t")
        wait_for("its end", lambda: site.sql(f"SHOW WARM UP JOB WHERE id = {job}")[0][2] == "FINISHED")

    def requests_of(action):
        before = site.proxy.requests["GET"]
        action()
        return site.proxy.requests["GET"] - before

    warm_up()  # so that what the write began has ended
    for action in warm_up, lambda: site.totals("d.t"):
        clear_caches(site)
        assert len(site.backends) <= requests_of(action) <= len(site.backends) + 1  # a sweep may list uploads
        assert requests_of(lambda: site.totals("d.t")) <= 1
    restore = "RESTORE SNAPSHOT d.packed FROM v ON"
    for statement in ("BACKUP SNAPSHOT d.packed TO v", f"{restore} (t AS u)",
                      f"{restore} (t AS near) PROPERTIES ('storage_vault_name' = '')"):
        assert requests_of(lambda statement=statement: site.sql(statement)) < 10  # with listings and the manifest
    assert site.totals("d.u") == site.totals("d.near") == (1000, 1000)
    site.sql("DROP SNAPSHOT packed ON v")


def test_a_restored_catalog_deletes_no_older_object_until_it_is_confirmed(own_site):
    site = own_site
    site.create("d.old", 100)
    older = site.objects()
    site.frontend.stop()
    (site.frontend.folder / "catalog.witness").unlink()
    site.frontend.start()
    site.wait_until_ready()
    site.create("d.new", 100)
    site.sql("DROP TABLE d.old FORCE", "DROP TABLE d.new FORCE")
    wait_for("collection", lambda: site.objects() <= older)
    assert site.objects() == older
    site.sql("ADMIN CONFIRM RESTORED CATALOG")
    wait_for("empty bucket", lambda: not site.objects())

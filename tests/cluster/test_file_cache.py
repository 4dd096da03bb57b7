"""A backend's cache of shared tables: what it reads, what it keeps, and what goes wrong."""

import contextlib
import hashlib
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.cluster import Cluster, wait_for
from harness.faulty_disk import FaultyCluster
from harness.object_store import directory_vault
from harness.shared_tables import clear_caches, current_counters
from harness.stream_load import Call

ROWS, LIMIT = 300_000, 16 << 20
SUM = "SELECT sum(v) FROM d.t"
TOTAL = [(sum(k * k % 1_000_003 for k in range(ROWS)),)]


def create_tables(cluster, vault):
    cluster.sql(vault, "CREATE DATABASE d PROPERTIES ('storage_vault_name' = 'shelf')",
                "CREATE TABLE d.t (k BIGINT, v BIGINT, word STRING, digest STRING) UNIQUE KEY(k) "
                "DISTRIBUTED BY HASH(k) BUCKETS 1",
                "INSERT INTO d.t SELECT number, number * number % 1000003, "
                f"concat('a rather long word ', number div 70000), md5(number) FROM numbers('number' = '{ROWS}')")


@pytest.fixture(scope="module")
def running():
    with Cluster(1, "--cache-size", LIMIT) as cluster:
        create_tables(cluster, directory_vault("shelf", cluster.folder / "vault"))
        yield cluster


@pytest.fixture
def cold(running):
    clear_caches(running)
    yield running
    running.check()


@contextlib.contextmanager
def counting(cluster):
    before, change = current_counters(cluster), Counter()
    yield change
    change.update(current_counters(cluster) - before)


def copies(cluster):
    return list((cluster.backends[0].folder / "cache").iterdir())


def disk_taken(cluster):
    return sum(path.stat().st_blocks * 512 for path in copies(cluster))


def overwrite(path, start=0, end=-20_000):
    """By default, all but the footer."""
    with path.open("r+b") as file:
        size = len(range(path.stat().st_size)[start:end])
        file.seek(start)
        file.write(b"\x55" * size)


def test_only_the_columns_and_row_groups_that_are_needed_are_read(cold):
    assert cold.sql("SELECT count(*) FROM d.t WHERE k < 0 AND word = 'none'") == [(0,)]
    assert disk_taken(cold) < 50_000
    assert cold.sql("SELECT count(DISTINCT digest) FROM d.t WHERE word = 'a rather long word 4'") == [(20_000,)]
    one_group = disk_taken(cold)
    assert cold.sql(SUM) == TOTAL
    assert 500_000 < disk_taken(cold) - one_group < 1_200_000
    assert one_group < 1_200_000


def test_a_column_comes_in_one_request_whatever_else_is_cached(start_cluster):
    cold = start_cluster(1, "--cache-size", LIMIT, "--threads", 1)  # a second could ask before the scout has
    create_tables(cold, directory_vault("shelf", cold.folder / "vault"))
    clear_caches(cold)
    assert cold.sql("SELECT min(length(digest)) FROM d.t") == [(32,)]
    with counting(cold) as change:
        assert cold.sql("SELECT sum(v) FROM d.t WHERE length(digest) = 32") == TOTAL
    assert change["VaultReads"] == 1


def test_a_second_query_and_a_restart_read_nothing(cold):
    assert cold.sql(SUM) == TOTAL
    cold.backends[0].kill()
    cold.backends[0].start()
    wait_for("the sum", lambda: cold.sql(SUM) == TOTAL)
    counters = current_counters(cold)
    assert counters["VaultReads"] == counters["CacheMisses"] == 0 < counters["CacheHits"]
    assert counters["CacheBytes"] == disk_taken(cold)
    assert counters["CacheLimit"] == LIMIT


def test_lookups_and_upserts_read_what_is_not_cached(cold):
    for _ in range(2):
        assert cold.sql("SELECT digest FROM d.t WHERE k = 200000") == [(hashlib.md5(b"200000").hexdigest(),)]
    cold.sql("CREATE TABLE d.copy CLONE d.t", "DELETE FROM d.copy WHERE k = 3")
    clear_caches(cold)
    cold.sql("INSERT INTO d.copy VALUES (2, 0, '', '')")
    assert cold.sql("SELECT count(*), sum(v) FROM d.copy") == [(ROWS - 1, TOTAL[0][0] - 4 - 9)]
    cold.sql("DROP TABLE d.copy FORCE")


def test_a_search_of_a_text_key_reads_few_of_its_row_groups(cold):
    cold.sql("CREATE TABLE d.named (name VARCHAR(9), n INT) UNIQUE KEY(name) DISTRIBUTED BY HASH(name) BUCKETS 1",
             "INSERT INTO d.named SELECT lpad(number, 7, '0'), number FROM numbers('number' = '1048576')")
    answers = {"name = '0700000'": 1, "name = '07000000'": 0, "name < '0000009'": 9, "name > '1048570'": 5,
               "name BETWEEN '0065535' AND '0065536'": 2, "name = '0700000' AND name < '01'": 0,
               "name IN ('0000001', '0900000')": 2, "name LIKE '05%'": 100_000, "name LIKE '%999999'": 1}
    taken = []
    for condition, count in answers.items():
        clear_caches(cold)
        assert cold.sql(f"SELECT count(*) FROM d.named WHERE {condition}") == [(count,)], condition
        taken.append(disk_taken(cold))
    assert max(taken[:5]) < taken[-1] / 2
    clear_caches(cold)
    for number in (3, 3, 700_000, 700_000, 1_048_575):
        assert cold.sql(f"SELECT n FROM d.named WHERE name = '{number:07}'") == [(number,)]
    cold.sql("DROP TABLE d.named FORCE")


def test_an_upsert_reads_only_the_row_groups_near_its_keys(cold):
    cold.sql("CREATE TABLE d.spread (k BIGINT, v INT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1",
             "INSERT INTO d.spread SELECT number * number, 0 FROM numbers('number' = '655360')")
    keys = [[0], [65_535 ** 2], [131_071 ** 2 + 1], [196_608 ** 2], [262_143 ** 2, 262_144 ** 2], [655_359 ** 2]]
    taken = []
    for batch in keys:
        clear_caches(cold)
        cold.sql(f"INSERT INTO d.spread VALUES {', '.join(f'({key}, 1)' for key in batch)}")
        taken.append(disk_taken(cold))
    assert cold.sql("SELECT count(*), sum(v), count(DISTINCT k) FROM d.spread") == [(655_361, 7, 655_361)]
    assert max(taken) < disk_taken(cold) / 2
    cold.sql("DROP TABLE d.spread FORCE")


def test_queries_may_read_more_than_the_cache_holds(cold):
    cold.sql("CREATE TABLE d.big (k BIGINT, a STRING, b STRING, c STRING) DISTRIBUTED BY HASH(k) BUCKETS 2",
             "INSERT INTO d.big SELECT k, digest, md5(digest), md5(v) FROM d.t UNION ALL "
             "SELECT k + 1000000, md5(-k - 1), md5(concat(digest, 1)), md5(-v) FROM d.t")
    join = "SELECT count(*), sum(x.b = md5(y.digest)), min(length(x.c)) FROM d.big x JOIN d.t y ON x.a = y.digest"
    with counting(cold) as change, ThreadPoolExecutor() as pool:
        assert list(pool.map(cold.sql, [join] * 3)) == [[(ROWS, ROWS, 32)]] * 3
    assert change["VaultBytesRead"] > LIMIT
    assert LIMIT / 2 < disk_taken(cold) <= LIMIT
    cold.sql("DROP TABLE d.big FORCE")


def test_writes_fill_the_cache_and_dropped_files_leave_it(cold):
    cold.sql("CREATE TABLE d.brief (k BIGINT) DISTRIBUTED BY HASH(k) BUCKETS 3")
    with counting(cold) as change:
        cold.sql("INSERT INTO d.brief SELECT number FROM numbers('number' = '100')")
        assert cold.sql("SELECT sum(k) FROM d.brief") == [(4950,)]
    assert (change["VaultWrites"], change["VaultReads"], len(copies(cold))) == (1, 0, 3)
    clear_caches(cold)
    with counting(cold) as change:
        assert cold.sql("SELECT sum(k) FROM d.brief") == [(4950,)]
    assert change["VaultReads"] == 1
    cold.sql("DROP TABLE d.brief FORCE")
    wait_for("an empty backend", lambda: not copies(cold) and not any((cold.backends[0].folder / "data").iterdir()))


@pytest.mark.parametrize("stopped", [False, True])
def test_damaged_and_deleted_copies_are_read_again(cold, stopped):
    backend = cold.backends[0]
    for harm in (overwrite, lambda path: overwrite(path, end=None), lambda path: path.write_bytes(b"short"),
                 lambda path: shutil.rmtree(path.parent)):
        assert cold.sql(SUM) == cold.sql(SUM) == TOTAL
        if stopped:
            backend.kill()
        harm(max(copies(cold), key=lambda path: path.stat().st_mtime))
        if stopped:
            backend.start()
            wait_for("the backend", lambda: cold.sql("SELECT count(*) FROM d.t"))
        assert cold.sql(SUM) == TOTAL


def test_a_corrupt_or_missing_object_is_the_vaults_fault(cold):
    stored = min((cold.folder / "vault/data").glob("*/*"), key=lambda path: path.stat().st_mtime)
    original = stored.read_bytes()
    try:
        for harm in (overwrite, lambda path: overwrite(path, end=None), lambda path: path.unlink()):
            harm(stored)
            clear_caches(cold)
            with pytest.raises(pymysql.MySQLError, match="1296.*Storage vault 'shelf'"):
                cold.sql(SUM)
    finally:
        stored.write_bytes(original)
    assert cold.sql(SUM) == TOTAL
    assert "will be replaced" not in cold.backends[0].log()


def test_the_sound_start_of_a_corrupt_read_is_kept(cold):
    stored = min((cold.folder / "vault/data").glob("*/*"), key=lambda path: path.stat().st_mtime)
    original = stored.read_bytes()
    digests = "SELECT count(*) FROM d.t WHERE digest = md5(k)"
    try:
        overwrite(stored, len(original) * 3 // 4, len(original) * 3 // 4 + 100)  # most of the file is digests
        with pytest.raises(pymysql.MySQLError, match="bad checksum"):
            cold.sql(digests)
    finally:
        stored.write_bytes(original)
    assert disk_taken(cold) > 1_000_000
    assert cold.sql(digests) == [(ROWS,)]


def test_reads_from_vaults_are_held_to_the_rate(cold):
    cold.sql("CREATE WORKLOAD GROUP slow PROPERTIES ('remote_read_bytes_per_second' = '1000')")
    limited = ("SET workload_group = slow", "SET max_execution_time = 500", SUM)
    with pytest.raises(pymysql.MySQLError, match="execution time exceeded"):
        cold.sql(*limited)
    assert disk_taken(cold) < 600_000
    assert cold.sql(SUM) == TOTAL
    assert cold.sql(limited[0], SUM) == TOTAL


def test_only_an_administrator_clears_it(cold):
    cold.sql(f"CREATE USER reader IDENTIFIED BY '{cold.password}'", "GRANT SELECT_PRIV ON *.* TO reader", SUM)
    port = int(cold.sql("SHOW BACKENDS", named=True)[0]["HttpPort"])

    def status(query, **who):
        call = Call(cold, f"/api/file_cache?{query}", 0, method="GET", port=port, **who)
        call.text()
        return call.response.status

    assert [status("op=clear", user="reader"), status("op=clear", password="wrong"), status("op=x")] == [403, 401, 400]
    assert copies(cold)
    assert status("op=clear&sync=true") == 200
    assert not copies(cold)


def test_a_full_disk_leaves_queries_to_read_through_memory():
    with FaultyCluster(1) as cluster:
        create_tables(cluster, directory_vault("shelf", cluster.folder / "vault"))
        clear_caches(cluster)
        cluster.disk(cluster.backends[0]).leave_room(0)
        assert cluster.sql(SUM) == TOTAL
        assert disk_taken(cluster) == 0
        cluster.disk(cluster.backends[0]).leave_room(None)
        assert cluster.sql(SUM) == TOTAL
        assert disk_taken(cluster) > 500_000


def test_a_store_that_hangs_holds_up_only_those_who_need_it(start_cluster, object_store, store_proxy):
    cluster = start_cluster(1, "--threads", 1)
    create_tables(cluster, object_store.create_vault("shelf", object_store.new_root(), store_proxy.port))
    cluster.sql("CREATE DATABASE near", "CREATE TABLE near.t (k INT)", "INSERT INTO near.t VALUES (1)")
    clear_caches(cluster)
    assert cluster.sql(SUM) == TOTAL
    digests = "SELECT count(DISTINCT digest) FROM d.t"
    with ThreadPoolExecutor() as pool, store_proxy.failing("hang"):
        impatient = pool.submit(cluster.sql, "SET max_execution_time = 500", digests)
        wait_for("a read", lambda: store_proxy.faults)
        patient = pool.submit(cluster.sql, digests)
        assert cluster.sql(SUM) == TOTAL
        assert cluster.sql("SELECT sum(k) FROM near.t") == [(1,)]
        assert "execution time exceeded" in str(impatient.exception())
        assert not patient.done()
    assert patient.result() == [(ROWS,)]


def test_a_read_that_breaks_off_goes_on_from_where_it_was(start_cluster, object_store, store_proxy):
    cluster = start_cluster(1)
    create_tables(cluster, object_store.create_vault("shelf", object_store.new_root(), store_proxy.port))
    clear_caches(cluster)
    assert cluster.sql(SUM) == TOTAL
    with store_proxy.failing("cut", 4, lambda method, _: method == "GET"):
        assert cluster.sql("SELECT count(*) FROM d.t WHERE digest = md5(k)") == [(ROWS,)]
    assert store_proxy.faults == 4

"""Damage is found and mended, sick backends are routed around, and an old catalog deletes nothing."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from fuzz import chaos
from groups import add_group, create_table, fill, fill_with_noise, holds_exactly, revive, segment_files
from harness.cluster import Cluster, wait_for
from harness.faulty_network import PartitionableCluster
from harness.stream_load import Call, stream_load

ROWS = 50_000


@pytest.fixture(scope="module")
def running():
    with Cluster(0) as cluster:
        for tag in "ab":
            add_group(cluster, tag, 1)
        yield cluster


@pytest.fixture
def pair(running):
    """With one file of d.t in each of two groups, and no scrub."""
    running.sql("ADMIN SET FRONTEND CONFIG ('scrub_interval_second' = '86400')", "DROP DATABASE IF EXISTS d FORCE")
    wait_for("dropped files to go", lambda: not any(segment_files(node) for node in running.backends))
    create_table(running, "t", {"a": 1, "b": 1}, buckets=1)
    fill(running, "t", 0, ROWS)
    yield running
    running.check()


def files_of(node):
    return [node.folder / "data" / name for name in sorted(segment_files(node))]


def flip(path):
    """In the middle, leaving its size and time as they were."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        [byte] = file.peek(1)[:1]
        file.write(bytes([byte ^ 0x10]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def await_contents(path, contents):
    wait_for("a repair", lambda: path.exists() and path.read_bytes() == contents)


def conditions(cluster):
    return [(row["IsBad"], row["Status"]) for row in cluster.sql("SHOW REPLICA STATUS FROM d.t", named=True)]


def sums(cluster, user):
    return cluster.sql("SELECT count(*), sum(k), sum(v) FROM d.t", user=user)


@pytest.mark.parametrize("harm", [flip, os.unlink])
def test_the_scrub_mends_what_no_query_reads(pair, harm):
    [path] = files_of(pair.backends[0])
    contents = path.read_bytes()
    harm(path)
    pair.sql("ADMIN SET FRONTEND CONFIG ('scrub_interval_second' = '1')")
    await_contents(path, contents)
    wait_for("the time of the check",
             lambda: all(row["LstConsistencyCheckTime"] for row in pair.sql("SHOW TABLETS FROM d.t", named=True)))


def test_the_scrub_keeps_to_its_rate_and_is_counted(pair):
    def metrics(name):
        page = Call(pair, "/metrics", 0, method="GET").text()
        return [float(line.split()[-1]) for line in page.splitlines() if line.startswith(f"bulkhead_backend_{name}{{")]

    fill_with_noise(pair, "t", 3)
    paths = files_of(pair.backends[0])
    size, found = sum(path.stat().st_size for path in paths), sum(metrics("damaged_files_found_total"))
    before, began = metrics("scrubbed_bytes_total"), time.monotonic()
    flip(paths[0])
    pair.sql("ADMIN SET FRONTEND CONFIG ('scrub_interval_second' = '1', 'scrub_megabytes_per_second' = '1')")

    def has_read_all():
        read = [now - then for now, then in zip(metrics("scrubbed_bytes_total"), before, strict=True)]
        assert max(read) <= (time.monotonic() - began + 1.5) * 2**20
        return min(read) >= size

    wait_for("a pass", has_read_all)
    pair.sql("ADMIN SET FRONTEND CONFIG ('scrub_megabytes_per_second' = '16')")
    wait_for("its end", lambda: all(metrics("last_scrub_time_seconds")) and not any(metrics("damaged_files")))
    assert sum(metrics("damaged_files_found_total")) == found + 1


@pytest.mark.parametrize("harm", [flip, os.unlink])
def test_a_surplus_copy_outlasts_unnoticed_damage_to_the_one_that_is_kept(pair, harm):
    kept, surplus = pair.backends
    harm(files_of(kept)[0])
    pair.sql("ALTER TABLE d.t SET ('replication_allocation' = 'tag.location.a:1')")
    wait_for("the surplus to go", lambda: not segment_files(surplus))
    assert holds_exactly(pair, "t", ROWS, "a")


def test_a_file_beyond_repair_holds_up_only_its_own_shard_and_says_why(pair):
    source, _ = pair.backends
    create_table(pair, "lost", {"a": 1}, buckets=1)
    fill(pair, "lost", 0, ROWS)
    path = files_of(source)[-1]
    contents = path.read_bytes()
    flip(path)
    pair.sql("ALTER TABLE d.lost SET ('replication_allocation' = 'tag.location.b:1')")
    wait_for("a reason", lambda: "damaged file" in pair.sql("SHOW REPLICA MOVES")[0][-1])
    pair.sql("ALTER TABLE d.t SET ('replication_allocation' = 'tag.location.a:1')")
    wait_for("the other table's move", lambda: not segment_files(pair.backends[1]))
    path.write_bytes(contents)
    wait_for("the move", lambda: not pair.sql("SHOW REPLICA MOVES"))
    assert holds_exactly(pair, "lost", ROWS, "b")


def test_an_open_segment_and_its_delete_vector_are_not_trusted_once_touched(pair):
    pair.sql("DELETE FROM d.t WHERE k % 7 = 3")
    paths = files_of(pair.backends[0])
    assert len(paths) == 2
    expected = sums(pair, "a")
    for path in paths:
        contents = path.read_bytes()
        flip(path)
        assert sums(pair, "a") == expected
        await_contents(path, contents)


def test_another_file_in_its_place_is_not_served(pair):
    [path] = files_of(pair.backends[0])
    fill(pair, "t", ROWS, ROWS)
    shutil.copy(files_of(pair.backends[0])[1], path)
    assert holds_exactly(pair, "t", 2 * ROWS, "a")


def test_a_file_that_is_cut_short_under_a_scan_ends_no_backend(pair):
    [path] = files_of(pair.backends[0])
    contents = path.read_bytes()
    assert sums(pair, "a")
    with pair.connect("a") as connection, connection.cursor(pymysql.cursors.SSCursor) as cursor:
        cursor.execute("SELECT v, repeat('x', 1000) FROM d.t")
        os.truncate(path, 0)
        with pytest.raises(pymysql.MySQLError, match="is corrupt on backend"):
            cursor.fetchall()
    await_contents(path, contents)
    assert sums(pair, "a") == sums(pair, "b")


def test_with_every_copy_bad_queries_fail_until_one_is_put_back(pair):
    paths = [path for node in pair.backends for path in files_of(node)]
    contents = paths[0].read_bytes()
    for path in paths:
        flip(path)
    with pytest.raises(pymysql.MySQLError, match="is corrupt on backend .*, and no other supplied it"):
        sums(pair, "a")
    wait_for("the source to notice", lambda: paths[1].name in pair.backends[1].log())
    assert all(path.exists() for path in paths)
    wait_for("bad replicas", lambda: conditions(pair) == [("true", "VERSION_ERROR")] * 2)
    pair.backends[0].kill()
    logged = len(pair.backends[0].log())
    revive(pair)
    wait_for("the damage to be found again", lambda: paths[0].name in pair.backends[0].log()[logged:])
    assert conditions(pair) == [("true", "VERSION_ERROR")] * 2
    paths[1].write_bytes(contents)
    wait_for("an answer", lambda: holds_exactly(pair, "t", ROWS, "a"))
    wait_for("good replicas", lambda: conditions(pair) == [("false", "OK")] * 2)


def test_sick_backends_fail_nothing_that_another_can_serve():
    with PartitionableCluster(3) as cluster, ThreadPoolExecutor() as pool:
        create_table(cluster, "t", {"default": 3}, buckets=3)
        create_table(cluster, "loaded", {"default": 3}, buckets=3)
        fill(cluster, "t", 0, 300_000)

        def serve(first):
            reads = [pool.submit(holds_exactly, cluster, "t", 300_000) for _ in range(3)]
            loads = [pool.submit(stream_load, cluster, "d.loaded", f"{k}\t0\n", {}) for k in range(first, first + 3)]
            assert all(read.result() for read in reads)
            assert [load.result()["Message"] for load in loads] == ["OK"] * 3
            assert holds_exactly(cluster, "loaded", first + 3)

        with cluster.cut_off(cluster.backends[0], from_frontend=False):
            serve(0)
        cluster.disk(cluster.backends[0]).leave_room(0)
        wait_for("an answer", lambda: holds_exactly(cluster, "t", 300_000))
        serve(3)
        serve(6)
        cluster.disk(cluster.backends[0]).leave_room(None)
        with cluster.backends[1].frozen():
            serve(9)


def frontend_notice(cluster):
    return cluster.sql("SHOW FRONTENDS", named=True)[0]["ErrMsg"]


def test_a_copy_of_a_running_frontend_that_is_put_back_over_it_deletes_nothing(start_cluster, tmp_path):
    cluster = start_cluster(1)
    [backend], frontend = cluster.backends, cluster.frontend
    create_table(cluster, "t", {"default": 1}, buckets=1)
    fill(cluster, "t", 0, 100)
    frontend.stop()
    revive(cluster)
    assert not frontend_notice(cluster)
    fill(cluster, "t", 100, 100)
    with frontend.frozen():
        shutil.copytree(frontend.folder, tmp_path / "copy")
    fill(cluster, "t", 200, 100)
    files = segment_files(backend)
    frontend.stop()
    shutil.copytree(tmp_path / "copy", frontend.folder, dirs_exist_ok=True)
    revive(cluster)
    wait_for("an audit", lambda: "no record of" in frontend.log())
    assert frontend_notice(cluster) and segment_files(backend) >= files


@pytest.mark.parametrize("keeps_witness", [True, False])
def test_a_restored_catalog_deletes_nothing_until_it_is_confirmed(start_cluster, keeps_witness):
    cluster = start_cluster(1)
    [backend], folder = cluster.backends, cluster.frontend.folder
    for name in ("binned", "t"):
        create_table(cluster, name, {"default": 1}, buckets=1)
        fill(cluster, name, 0, 100)
    [(backup,)] = cluster.sql("DROP TABLE d.binned", "ADMIN BACKUP CATALOG")
    cluster.sql("RECOVER TABLE d.binned")
    files = segment_files(backend)
    cluster.frontend.stop()
    shutil.copy(backup, folder / "catalog.db")
    if not keeps_witness:
        (folder / "catalog.witness").unlink()
    revive(cluster)

    cluster.sql("ADMIN SET FRONTEND CONFIG ('catalog_trash_expire_second' = '0')", "TRUNCATE TABLE d.t FORCE")
    wait_for("the bin to empty", lambda: not cluster.sql("SHOW CATALOG RECYCLE BIN"))
    fill(cluster, "t", 0, 10)
    assert len(segment_files(backend)) == 3
    cluster.sql("DROP TABLE d.t FORCE")
    wait_for("only the new file to go", lambda: segment_files(backend) == files)
    time.sleep(0.5)
    assert segment_files(backend) == files

    assert "ADMIN CONFIRM" in frontend_notice(cluster)
    cluster.sql("ADMIN CONFIRM RESTORED CATALOG")
    assert not frontend_notice(cluster)
    wait_for("the old files to go", lambda: not segment_files(backend))
    with pytest.raises(pymysql.MySQLError, match="nothing to confirm"):
        cluster.sql("ADMIN CONFIRM RESTORED CATALOG")


def test_backends_tell_on_a_copy_of_a_running_frontend_that_is_put_back_after_a_kill(start_cluster):
    cluster = start_cluster(1)
    [backend], folder = cluster.backends, cluster.frontend.folder
    create_table(cluster, "t", {"default": 1}, buckets=1, disable_auto_compaction="true")
    fill(cluster, "t", 0, 100)
    with cluster.frontend.frozen():
        copy = {path: path.read_bytes() for path in folder.glob("catalog.*")}
    fill(cluster, "t", 100, 100)
    files = segment_files(backend)
    for node in cluster.nodes():
        node.kill()
    for path, content in copy.items():
        path.write_bytes(content)  # in place, so that the witness is still the same file
    revive(cluster)

    wait_for("the notice", lambda: "ADMIN CONFIRM" in frontend_notice(cluster))
    assert holds_exactly(cluster, "t", 100) and segment_files(backend) == files and len(files) == 2
    cluster.sql("ADMIN CONFIRM RESTORED CATALOG")
    wait_for("the later load's file to go", lambda: len(segment_files(backend)) == 1)
    cluster.frontend.kill()
    revive(cluster)
    time.sleep(0.5)
    assert not frontend_notice(cluster)


def test_a_backend_that_is_pointed_at_another_cluster_keeps_its_files(pair):
    node = pair.backends[0]
    files, command = segment_files(node), node.command
    with Cluster(0, frontend_options=("--token-file", pair.folder / "fe/cluster.token")) as other:
        node.stop()
        node.command = [word.replace(f":{pair.rpc_port}", f":{other.rpc_port}") for word in command]
        node.start()
        wait_for("a refusal", lambda: "belongs to another cluster" in node.log())
        node.stop()
    node.command = command
    assert segment_files(node) == files
    revive(pair)
    assert holds_exactly(pair, "t", ROWS, "a")


def test_chaos_loses_nothing():
    chaos.run(seed=1, minutes=0.05)

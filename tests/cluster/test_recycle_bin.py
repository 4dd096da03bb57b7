"""What is dropped keeps its files and its replicas until it is recovered, erased or too old."""

import pymysql
import pytest

from groups import add_group, create_table, fill, holds_exactly, revive, segment_files
from harness.cluster import wait_for


def in_bin(cluster, user="root"):
    return cluster.sql("SHOW CATALOG RECYCLE BIN", named=True, user=user)


@pytest.fixture
def filled(start_cluster):
    cluster = start_cluster(0)
    add_group(cluster, "a", 1)
    create_table(cluster, "t", {"a": 1})
    fill(cluster, "t", 0, 1000)
    return cluster


@pytest.mark.local_only("it moves a replica")
def test_dropped_rows_survive_a_restart_and_follow_their_group(filled):
    filled.sql("DROP DATABASE d")
    old, new = filled.backends[0], filled.add_backend("--tag", "a")
    filled.sql(f"ALTER SYSTEM MODIFY BACKEND '127.0.0.1:{old.port}' SET ('tag.location' = 'spare')")
    wait_for("the replicas to move", lambda: not segment_files(old))
    assert segment_files(new)
    filled.frontend.kill()
    revive(filled)
    assert sorted((row["Type"], row["Name"]) for row in in_bin(filled)) == [("Database", "d"), ("Table", "t")]
    filled.sql("RECOVER DATABASE d")
    assert holds_exactly(filled, "t", 1000, "a")
    assert not in_bin(filled)


def test_an_id_chooses_among_namesakes_and_erases_one(filled):
    first_files = segment_files(filled.backends[0])
    for rows in (10, 20):
        filled.sql("DROP TABLE d.t")
        create_table(filled, "t", {"a": 1})
        fill(filled, "t", 0, rows)
    filled.sql("DROP TABLE d.t")
    oldest, middle, _ = (row["TableId"] for row in in_bin(filled))
    filled.sql(f"RECOVER TABLE d.t {middle} AS middle", "RECOVER TABLE d.t",
               f"DROP CATALOG RECYCLE BIN WHERE 'TableId' = {oldest}")
    assert holds_exactly(filled, "middle", 10)
    assert holds_exactly(filled, "t", 20)
    wait_for("the erased files to go", lambda: not first_files & segment_files(filled.backends[0]))


def test_recovered_files_are_merged_without_a_write(filled):
    filled.sql("ALTER TABLE d.t SET ('disable_auto_compaction' = 'true')")
    for first in range(1000, 2000, 100):
        fill(filled, "t", first, 100)
    filled.sql("TRUNCATE TABLE d.t", "ALTER TABLE d.t SET ('disable_auto_compaction' = 'false')")
    filled.frontend.kill()
    revive(filled)
    filled.sql("RECOVER PARTITION t FROM d.t")
    wait_for("a merge", lambda: not filled.sql("SHOW TABLETS FROM d.t WHERE VersionCount > 1"))
    assert holds_exactly(filled, "t", 2000)


def test_the_bin_is_bounded_and_expires(filled):
    for _ in range(7):
        filled.sql("TRUNCATE TABLE d.t")
        fill(filled, "t", 0, 10)
    filled.sql("DROP DATABASE d", f"CREATE USER nobody IDENTIFIED BY '{filled.password}'")
    assert [row["Type"] for row in in_bin(filled)].count("Partition") == 5
    assert not in_bin(filled, "nobody")
    with pytest.raises(pymysql.MySQLError, match="denied"):
        filled.sql("RECOVER DATABASE d", user="nobody")
    filled.sql("ADMIN SET FRONTEND CONFIG ('catalog_trash_expire_second' = '0')")
    wait_for("the files to go", lambda: not segment_files(filled.backends[0]))
    assert not in_bin(filled)

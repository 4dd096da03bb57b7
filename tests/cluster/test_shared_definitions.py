"""Which vault a table goes to, and what is then shown of it. No backend is needed for a shared one."""

import pymysql
import pytest

from harness.cluster import Cluster
from harness.object_store import directory_vault

PLAIN = "(k INT NOT NULL)"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Cluster(0) as cluster:
        for name in "vw":
            path = tmp_path_factory.mktemp(name)
            cluster.sql(directory_vault(name, path))
        cluster.sql("CREATE DATABASE early", f"CREATE TABLE early.t {PLAIN} PROPERTIES ('storage_vault_name' = 'v')")
        cluster.tablets_without_backends = cluster.sql("SHOW REPLICA STATUS FROM early.t", named=True)
        for _ in range(2):
            cluster.add_backend()
        yield cluster


@pytest.fixture
def two(started):
    started.sql("CREATE DATABASE d")
    yield started
    started.sql("DROP DATABASE d FORCE", "UNSET DEFAULT STORAGE VAULT")


def vault_of(cluster, table):
    [vault] = {row["RemoteStoragePolicy"] for row in cluster.sql(f"SHOW PARTITIONS FROM d.{table}", named=True)}
    return vault


def test_a_shared_table_is_made_before_there_is_a_backend(two):
    assert [(row["BackendId"], row["Status"]) for row in two.tablets_without_backends] == [("-1", "DEAD")] * 6
    assert [row["ReplicaNum"] for row in two.sql("SHOW REPLICA DISTRIBUTION FROM early.t", named=True)] == ["3", "3"]
    assert two.sql("INSERT INTO early.t VALUES (1), (2)", "SELECT sum(k) FROM early.t") == [(3,)]
    [(_, size, replicas, remote), _] = two.sql("USE early", "SHOW DATA")
    assert float(size.split()[0]) == replicas == 0 and float(remote.split()[0]) > 0


def test_the_table_comes_before_its_database_and_the_default_and_dumps_keep_it(two):
    two.sql("USE d", f"CREATE TABLE on_disk {PLAIN}", "SET v AS DEFAULT STORAGE VAULT",
            f"CREATE TABLE by_default {PLAIN} PROPERTIES ('replication_num' = '9', 'min_load_replica_num' = '2')",
            "ALTER DATABASE d SET PROPERTIES ('storage_vault_name' = 'w')", "CREATE TABLE by_database AS SELECT 1 AS k",
            f"CREATE TABLE own {PLAIN} PROPERTIES ('storage_vault_name' = 'v', 'file_cache_ttl_seconds' = '60')",
            f"CREATE TABLE opted_out {PLAIN} PROPERTIES ('storage_vault_name' = '')",
            "CREATE TABLE like_own LIKE own", "CREATE TABLE like_local LIKE on_disk")
    expected = {"on_disk": "", "by_default": "v", "by_database": "w", "own": "v", "opted_out": "", "like_own": "v",
                "like_local": ""}
    assert {name: vault_of(two, name) for name in expected} == expected
    dump = two.cli("mysqldump", "--databases", "d").stdout
    assert '"file_cache_ttl_seconds" = "60"' in dump
    assert two.cli("mysql", script="DROP DATABASE d FORCE;" + dump).returncode == 0
    assert {name: vault_of(two, name) for name in expected} == expected
    two.sql(f"CREATE TABLE d.a {PLAIN}", "ALTER DATABASE d SET PROPERTIES ('storage_vault_name' = '')",
            f"CREATE TABLE d.b {PLAIN}")
    assert (vault_of(two, "a"), vault_of(two, "b")) == ("w", "v")


def test_a_group_is_in_one_vault_and_its_joins_stay_local(two):
    hashed = f"{PLAIN} DISTRIBUTED BY HASH (k)"
    two.sql("USE d", "CREATE TABLE GROUP g SHARDS 4 PROPERTIES ('storage_vault_name' = 'v')",
            f"CREATE TABLE a {hashed} PROPERTIES ('table_group' = 'g')",
            f"CREATE TABLE b {hashed} BUCKETS 4 PROPERTIES ('storage_vault_name' = 'v')",
            *(f"INSERT INTO {name} SELECT number FROM numbers('number' = '1000')" for name in "ab"),
            "ALTER TABLE b SET ('table_group' = 'g')", "ALTER TABLE GROUP g SET ('replication_num' = '9')")
    assert not two.sql("SHOW TABLE MOVES FROM d")
    join = "SELECT count(*) FROM d.a JOIN d.b USING (k)"
    plan = "\n".join(line for (line,) in two.sql(f"EXPLAIN {join}"))
    assert two.sql(join) == [(1000,)] and plan.count("RECEIVE") == 1  # the counts, and no rows
    [group] = two.sql("SHOW TABLE GROUPS FROM d", named=True)
    assert (group["ReplicaAllocation"], group["IsStable"]) == ("storage_vault_name: v", "true")
    assert len({owner for _, owner in two.sql(f"SHOW PROC '/colocation_group/{group['GroupId']}'")}) == 2
    assert '"storage_vault_name" = "v"' in two.sql("SHOW CREATE TABLE GROUP d.g")[0][1]
    for vault in "w", "":
        with pytest.raises(pymysql.Error, match="same storage vault"):
            two.sql(f"CREATE TABLE d.c {hashed} PROPERTIES ('colocate_with' = 'g', 'storage_vault_name' = '{vault}')")
    assert "leaves group 'g'" in two.sql("ALTER TABLE d.b SET ('storage_vault_name' = 'w')", "SHOW WARNINGS")[0][2]
    assert two.sql(join) == [(1000,)]


def test_later_partitions_are_shared_too_whatever_their_allocation(two):
    ignored = "('replication_allocation' = 'tag.location.nowhere: 3')"
    two.sql("USE d", "SET v AS DEFAULT STORAGE VAULT",
            f"CREATE TABLE manual {PLAIN} PARTITION BY RANGE (k) (PARTITION p VALUES LESS THAN (1) {ignored})",
            f"ALTER TABLE manual ADD PARTITION q VALUES LESS THAN (9) {ignored} DISTRIBUTED BY RANDOM BUCKETS 2",
            f"ALTER TABLE manual MODIFY PARTITION (*) SET {ignored}", f"ALTER TABLE manual SET {ignored}",
            f"CREATE TABLE auto {PLAIN} AUTO PARTITION BY LIST (k) ()",
            "CREATE TABLE dynamic (k DATE NOT NULL) PARTITION BY RANGE (k) () PROPERTIES ("
            "'dynamic_partition.time_unit' = 'DAY', 'dynamic_partition.end' = '2', 'dynamic_partition.prefix' = 'p', "
            "'dynamic_partition.buckets' = '3', 'dynamic_partition.replication_num' = '9')",
            "INSERT INTO manual VALUES (0), (5)", "INSERT INTO auto VALUES (0), (5)",
            "INSERT INTO dynamic VALUES (curdate())")
    for name, count in {"manual": 2, "auto": 2, "dynamic": 1}.items():
        assert vault_of(two, name) == "v" and two.sql(f"SELECT count(*) FROM d.{name}") == [(count,)]
    two.sql("ALTER TABLE d.manual DROP PARTITION q", "ALTER TABLE d.manual SET ('storage_vault_name' = '')")
    with pytest.raises(pymysql.Error, match="storage vault of table 'manual' has changed"):
        two.sql("RECOVER PARTITION q FROM d.manual")


def test_a_vault_that_is_not_the_default_needs_a_grant(two):
    two.sql(f"CREATE USER u IDENTIFIED BY '{two.password}'", "GRANT ALL ON *.* TO u", "SET v AS DEFAULT STORAGE VAULT",
            "SET PROPERTY FOR 'u' 'restrict_writes_to_resource_tags' = 'true'",
            f"CREATE TABLE d.model {PLAIN} PROPERTIES ('storage_vault_name' = 'w')")
    two.sql(f"CREATE TABLE d.t {PLAIN} PROPERTIES ('replication_allocation' = 'tag.location.other: 1')",
            "INSERT INTO d.t VALUES (1)", "INSERT INTO d.model VALUES (1)", user="u")
    in_w = "('storage_vault_name' = 'w')"
    statements = [f"CREATE TABLE d.a {PLAIN} PROPERTIES {in_w}", "CREATE TABLE d.b LIKE d.model",
                  f"ALTER TABLE d.t SET {in_w}", f"CREATE TABLE GROUP d.g PROPERTIES {in_w}",
                  f"ALTER DATABASE d SET PROPERTIES {in_w}"]
    for statement in statements:
        with pytest.raises(pymysql.Error, match="USAGE.*storage vault 'w'"):
            two.sql(statement, user="u")
    two.sql("GRANT USAGE_PRIV ON STORAGE VAULT w TO u")
    two.sql(*statements, user="u")
    assert two.sql("SHOW GRANTS FOR u", named=True)[0]["StorageVaultPrivs"] == "w: Usage_priv"


@pytest.mark.parametrize("properties, error", [("'storage_vault_name' = 'absent'", "'absent' does not exist"),
                                               ("'file_cache_ttl_seconds' = 'soon'", "must be between")])
def test_bad_properties_are_refused(two, properties, error):
    with pytest.raises(pymysql.Error, match=error):
        two.sql(f"CREATE TABLE d.t {PLAIN} PROPERTIES ({properties})")

"""What a release stored opens whole, and can be written to."""

import json

import pymysql
import pytest

from harness.stored import LOGGED_DATABASE, STORED, StoredCluster, StoredReplicated

ARCHIVES = sorted(STORED.glob("*.tar.xz"))
BEFORE_VAULTS_AND_ETCD = 2


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_cluster_opens_whole(archive):
    with StoredCluster(archive) as cluster:
        cluster.start_backends()
        answers = json.loads((cluster.folder / "answers.json").read_text())
        for _ in "after the upgrade", "after a restart":
            for user in "ada", "bob":
                assert {table: cluster.digest(f"SELECT * FROM {table}", user) for table in answers} == answers
            cluster.frontend.stop()
            cluster.frontend.start()
            cluster.wait_until_ready()

        assert cluster.sql("SELECT @@global.query_timeout") == [(123,)]
        assert "one of each" in cluster.sql("SHOW CREATE TABLE shop.everything")[0][1]
        with pytest.raises(pymysql.MySQLError, match="denied"):
            cluster.sql("DROP TABLE shop.stock", user="ada")

        cluster.sql("INSERT INTO shop.stock VALUES (10, 5), (11, 5), (5000, 5)", "INSERT INTO shop.unused VALUES (1)")
        changed = "SELECT count(*), sum(if(item IN (10, 11, 5000), amount, 0)) FROM shop.stock"
        assert cluster.sql(changed, user="bob") == [(1001, 15)]
        assert cluster.sql("SELECT a FROM shop.unused", user="ada") == [(1,)]


@pytest.mark.parametrize("archive", ARCHIVES[BEFORE_VAULTS_AND_ETCD:], ids=lambda path: path.name)
def test_a_stored_log_is_replayed_and_a_stored_backup_restored(archive):
    with StoredReplicated(archive) as cluster:
        cluster.start_backends()
        assert (LOGGED_DATABASE,) in cluster.sql("SHOW DATABASES")
        cluster.sql("RESTORE SNAPSHOT restored.kept FROM lake")
        for table, answer in json.loads((cluster.folder / "answers.json").read_text()).items():
            assert cluster.digest(f"SELECT * FROM {table}") == answer
            assert cluster.digest(f"SELECT * FROM {table.replace('shop.', 'restored.')}") == answer
